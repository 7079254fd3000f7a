"""Everything that the report works out, before any of it is put into words."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.analysis.comparison import compare
from steadfit.analysis.effects import Effect, effects, errors_of
from steadfit.analysis.leaderboard import Comparison, Entry
from steadfit.analysis.suspects import Outliers, outliers
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.progress import track
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss, registered_name
from steadfit.models.linear import Fit, fit, fit_problem
from steadfit.rows import Block
from steadfit.solvers import Problem
from steadfit.solvers.iterative.descent import GradientDescent

LOSSES = ("mse", "mae", "huber", "mm")
SAMPLE_CELLS = 500_000  # of the rows on which features are ranked and the suspects' pull is measured
WIDE = 300  # terms, beyond which the report does without MM and the search for suspects
SECOND_SAMPLE = 5_000  # rows of the comparison without the suspects
SWAY = 0.1  # suspects matter once they move least squares by this share of a typical error
COMPARISON, SUSPECTS = "comparison", "suspects"


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Dataset
    fits: dict[str, Fit]  # by the name of the loss, on all the rows; least squares comes first
    comparison: Comparison | None
    outliers: Outliers | None
    failures: dict[str, str]  # why COMPARISON, SUSPECTS or the fit under some loss is missing
    compare: Callable[..., Comparison]  # with the user's loss and folds

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        loss: str | Loss | None = None,
        groups: str | None = None,
        time: str | None = None,
    ) -> "Study":
        """Only least squares must succeed: if it cannot, the table itself is at fault."""
        p = dataset.rows.n_columns
        usual = LOSSES if p <= WIDE else LOSSES[:-1]
        losses = {each.name: each for each in map(as_loss, (*usual, loss or "mse"))}
        fit = partial(_fit, dataset, Problem(dataset.rows))
        compared = partial(compare, loss=loss, losses=list(losses.values()), groups=groups, time=time)
        steps: dict[str, Callable[[], Any]] = {name: partial(fit, each) for name, each in losses.items()}
        steps |= {SUSPECTS: partial(outliers, dataset)} if p <= WIDE else {}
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
        return cls(dataset, fits, done.get(COMPARISON), done.get(SUSPECTS), failures, compared)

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
        return self.dataset.rows.sample(SAMPLE_CELLS // max(self.dataset.rows.n_columns, 10))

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
        gap = self.outliers.with_suspects.beta - self.outliers.without_suspects.beta
        return self.sound.total(np.abs(self.sound.X @ gap[1:] + gap[0])) / self.sound.weight

    @property
    def pulled(self) -> bool:
        """Whether the suspects change what least squares predicts."""
        return self.pull > SWAY * self._miss(self.outliers.without_suspects) if self.outliers else False

    @once
    def swayed(self) -> bool:
        """Whether they change that, or one of its coefficients by more than its margin of error."""
        if (
            not self.outliers
            or self.pulled
            or isinstance(rest := errors_of(self.outliers.without_suspects), str)
        ):
            return self.pulled
        return bool((np.abs(self.least_squares.beta - rest.beta) > 2 * rest.stderr).any())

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
        """Least squares, the familiar fit, unless it predicts worse or the suspects sway it."""
        if (result := self.comparison) is None:
            return None
        linear = [e for e in result.entries if e.kind == "linear" and e.loss.name in self.fits]
        if self.pulled and by_mae(result):  # a wild feature spoils MAE and Huber too
            misses = {e: self._miss(self.fits[e.loss.name]) for e in linear}
            linear = [e for e in linear if misses[e] <= (1 + SWAY) * min(misses.values())]
        linear.sort(key=lambda e: e.mae if by_mae(result) else e.held_out_loss)
        level = [e for e in linear if e.name in (result.best, *result.tied)]
        if not level and by_mae(result):
            level = [e for e in linear if e.mae <= linear[0].mae + linear[0].mae_error]
        familiar = self.least_squares.loss.name
        return min(level or linear[:1], key=lambda e: (e.loss.name == familiar) == self.swayed, default=None)

    @property
    def choice(self) -> Entry | None:
        """The model to use. Among those that are level, the mean comes first and k-NN last."""
        if (result := self.comparison) is None:
            return None
        entries = result["mean"], self.best_linear, result[result.best]
        return next(entry for entry in entries if entry and entry.name in (result.best, *result.tied))

    @once
    def lead(self) -> Fit:
        """The linear fit whose effects and residuals are shown."""
        best = self.fits[self.best_linear.loss.name] if self.best_linear else self.least_squares
        # Where most targets are equal, a robust fit is flat and only least squares has anything to show.
        telling = self.swayed or any(effect.clear for effect in effects(best, self.sound))
        return best if telling else self.least_squares

    @once
    def effects(self) -> list[Effect]:
        return effects(self.lead, self.sound)

    def _miss(self, fit: Fit) -> float:
        return self.sound.total(np.abs(self.sound.residual(fit.beta))) / self.sound.weight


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


def by_mae(result: Comparison) -> bool:
    return registered_name(result.judge) == "mae"


def _fit(dataset: Dataset, problem: Problem, loss: Loss) -> Fit:
    fit = fit_problem(dataset, problem, loss)
    errors_of(fit)  # the fit keeps them, and the progress bar covers their passes
    return fit
