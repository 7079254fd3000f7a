"""Everything that the report works out, before any of it is put into words."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.analysis.choice import MUCH, best_linear
from steadfit.analysis.comparison import compare
from steadfit.analysis.effects import Effect, effects
from steadfit.analysis.leaderboard import Comparison, Entry
from steadfit.analysis.recoding import Recoding
from steadfit.analysis.suspects import Outliers, outliers
from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.progress import track
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss
from steadfit.models.centring import problem_of
from steadfit.models.fitting import fit, fit_problem
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.solvers import Problem
from steadfit.solvers.iterative.descent import GradientDescent
from steadfit.terms import Category

LOSSES = ("mse", "mae", "huber", "mm")
SAMPLE_CELLS = 500_000  # of the rows on which features are ranked and the suspects' pull is measured
WIDE = 300  # terms beside the largest category, beyond which there is no MM and no search for suspects
SECOND_SAMPLE = 5_000  # rows of the comparison without the suspects
COMPARISON, SUSPECTS = "comparison", "suspects"


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Dataset
    fits: dict[str, Fit]  # by the name of the loss, on all the rows; least squares comes first
    comparison: Comparison | None
    outliers: Outliers | None
    failures: dict[str, str]  # why COMPARISON, SUSPECTS or the fit under some loss is missing
    losses: dict[str, Loss]  # of `fits`, as they were asked for
    compare: Callable[..., Comparison]  # with the user's loss and folds

    @classmethod
    def of(cls, dataset: Dataset, loss: str | Loss | None = None) -> "Study":
        """Only least squares must succeed: if it cannot, the table itself is at fault."""
        widths = [term.width for term in dataset.encoding.terms if isinstance(term, Category)]
        p = dataset.rows.n_columns - max(widths, default=0)
        usual = LOSSES if p <= WIDE else LOSSES[:-1]
        losses = {each.name: each for each in map(as_loss, (*usual, loss or "mse"))}
        fit_under = partial(_fit, dataset, problem_of(dataset))
        compared = partial(compare, auto=False, loss=loss, losses=list(losses.values()))
        steps: dict[str, Callable[[], Any]] = {
            name: partial(fit_under, each) for name, each in losses.items()
        }
        if p <= WIDE:
            steps[SUSPECTS] = partial(outliers, dataset)
        steps[COMPARISON] = partial(compared, dataset)
        limit = f"That takes minutes beyond {WIDE} terms, and there are {p:,}. It can be run by itself:"
        apart = {"MM": "steadfit fit --loss mm", SUSPECTS: "steadfit outliers"}
        failures = {name: f"{limit} {command}." for name, command in apart.items() if name not in steps}
        done: dict[str, Any] = {}
        for name in track(steps, "Fitting"):
            try:
                done[name] = steps[name]()
            except DataError as reason:
                if not done:
                    raise
                failures[name] = str(reason)
        fits = {name: done[name] for name in losses if name in done}
        return cls(dataset, fits, done.get(COMPARISON), done.get(SUSPECTS), failures, losses, compared)

    @property
    def target(self) -> str:
        return self.dataset.encoding.target

    @property
    def least_squares(self) -> Fit:
        return next(iter(self.fits.values()))

    @property
    def n_rows(self) -> int:
        return self.least_squares.n_rows

    @property
    def constant(self) -> bool:
        """Whether the target has one value only."""
        return bool(np.isnan(self.least_squares.r2))

    @once
    def sample(self) -> Block:
        return self.dataset.rows.sample(max(SAMPLE_CELLS // max(self.dataset.encoding.n_stored, 10), 2_000))

    @once
    def sound(self) -> Block:
        """The sample without the suspects, whose wild cells would set every scale."""
        kept = np.flatnonzero(~np.isin(self.sample.ids, [suspect.id for suspect in self.outliers or ()]))
        return self.sample.take(kept) if len(kept) else self.sample

    @once
    def pull(self) -> float:
        """How far the suspects move the least-squares prediction of another row, on average."""
        if not self.outliers:
            return 0.0
        gap = self.outliers.with_suspects.solution.beta - self.outliers.without_suspects.solution.beta
        return self._mean_size(self.sound.design.fitted(gap))

    @property
    def pulled(self) -> bool:
        """Whether the suspects change what least squares predicts."""
        return self.pull > MUCH * self._miss(self.outliers.without_suspects) if self.outliers else False

    @once
    def swayed(self) -> bool:
        """Whether they change that, or one of its coefficients by more than its margin of error."""
        if not self.outliers or self.pulled:
            return self.pulled
        rest = self._recoded(self.outliers.without_suspects).errors_or_reason()
        if isinstance(rest, str):
            return False
        return bool((np.abs(self._recoded(self.least_squares).beta - rest.beta) > 2 * rest.stderr).any())

    @once
    def without_suspects(self) -> Comparison | None:
        """The comparison again, where the suspects may have decided the first."""
        if self.outliers and self.pulled and self.comparison:
            with suppress(DataError):  # too few rows are left
                return self.compare(
                    self.outliers.without_suspects.dataset, losses="mse", max_rows=SECOND_SAMPLE
                )
        return None

    @once
    def best_linear(self) -> Entry | None:
        if self.comparison is None:
            return None
        misses = {name: self._miss(fit) for name, fit in self.fits.items()}
        return best_linear(self.comparison, misses, self.pulled, self.swayed)

    @property
    def lead(self) -> Fit:
        """The linear fit whose effects and residuals are shown."""
        return self._lead_and_effects[0]

    @once
    def effects(self) -> list[Effect]:
        """Levels are set against the commonest. Of two, against the baseline, which only picks the sign."""
        columns = {column.name: column for column in self.dataset.encoding.inputs}
        found = []
        for effect in self._lead_and_effects[1]:
            column = columns[effect.column.name]
            if len(column.levels) == 2 and column.levels != effect.column.levels:
                effect = effect._replace(column=column, step=column.levels[1], change=-effect.change)
            found.append(effect)
        return found

    @once
    def _lead_and_effects(self) -> tuple[Fit, list[Effect]]:
        best = self.fits[self.best_linear.loss.name] if self.best_linear else self.least_squares
        rows = self._recoding.block(self.sound)
        found = effects(self._recoded(best), rows)
        if best is self.least_squares or self.swayed or any(effect.clear for effect in found):
            return best, found
        # Where most targets are equal, a robust fit is flat and only least squares has anything to show.
        return self.least_squares, effects(self._recoded(self.least_squares), rows)

    @once
    def _recoding(self) -> Recoding:
        """A table of numbers alone is not worth fitting again."""
        return Recoding(self.dataset, sort_columns="category" in self.dataset.encoding.kinds)

    def _recoded(self, original: Fit) -> Fit:
        """The fit again, on levels that are numbered by how common they are and not by their names."""
        assert original.dataset is not None
        dataset = self._recoding.dataset(original.dataset)
        return original if dataset is original.dataset else fit(dataset, loss=self.losses[original.loss.name])

    def _miss(self, fit: Fit) -> float:
        return self._mean_size(self.sound.residual(fit.solution.beta))

    def _mean_size(self, values: Floats) -> float:
        return self.sound.total(np.abs(values)) / self.sound.weight


def slowed(result: Comparison) -> Comparison:
    """With a quarter of descent's step, if the tuned one takes one iteration and leaves no curve to see."""
    entries = list(result.entries)
    for i, entry in enumerate(entries):
        step, iterations = map(entry.hyperparameters.get, ("step", "iterations"))
        if step and iterations == 1 and isinstance(tuned := entry.model, Fit):
            refit = partial(fit, tuned.dataset, loss=tuned.loss, solver=GradientDescent(step / 4))
            entries[i] = replace(entry, get_model=refit)
            return replace(result, entries=tuple(entries))
    return result


def _fit(dataset: Dataset, problem: Problem, loss: Loss) -> Fit:
    fit = fit_problem(dataset, problem, loss)
    fit.errors_or_reason()  # the fit keeps them, and the progress bar covers their passes
    return fit
