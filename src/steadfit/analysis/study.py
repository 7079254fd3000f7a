"""Everything that the report works out, before any of it is put into words."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.analysis.auto.target import is_lumped
from steadfit.analysis.collinear import collinear_sets
from steadfit.analysis.comparison import compare, usual_losses
from steadfit.analysis.leaderboard import Comparison, Entry
from steadfit.analysis.recoding import level_counts, with_common_baselines
from steadfit.analysis.suspects import Outliers, outliers
from steadfit.analysis.suspects.selection import without
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.progress import track
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss
from steadfit.models.fitting import fit, fit_problem, on_fewer_rows
from steadfit.models.knn import KNN
from steadfit.models.linear import Fit
from steadfit.models.preparing import problem_of
from steadfit.rows import Block
from steadfit.solvers import Problem
from steadfit.solvers.iterative.descent import GradientDescent

SAMPLE_CELLS = 500_000  # of the rows on which columns are compared and the suspects' pull is measured
LUMP_ROWS = 5_000
COMPARISON, SUSPECTS = "comparison", "suspects"


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Dataset  # with the commonest levels as baselines
    fits: dict[str, Fit]  # by the name of the loss, on all the rows; least squares comes first
    comparison: Comparison | None
    outliers: Outliers | None
    failures: dict[str, str]  # why COMPARISON, SUSPECTS or the fit under some loss is missing
    losses: dict[str, Loss]  # of `fits`, as they were asked for
    counts: dict[str, dict[str, int]]  # the rows in each level of each category

    @classmethod
    def of(cls, given: Dataset, loss: str | Loss | None = None) -> "Study":
        """Only least squares must succeed: if it cannot, the table itself is at fault."""
        counts = level_counts(given)
        dataset = with_common_baselines(given, counts)
        # A robust fit to a target that is mostly one value, or has only two, is all zeros and ones.
        usual = ("mse",) if is_lumped(given.rows.sample(LUMP_ROWS)) else usual_losses(given)
        losses = {each.name: each for each in map(as_loss, (*usual, loss or "mse"))}
        fit_under = partial(_fit, dataset, problem_of(dataset))
        steps: dict[str, Callable[[], Any]] = {
            name: partial(fit_under, each) for name, each in losses.items()
        }
        steps |= {SUSPECTS: partial(outliers, dataset), COMPARISON: partial(compare, given, loss=loss)}
        done: dict[str, Any] = {}
        failures = {}
        for name in track(steps, "Fitting"):
            try:
                done[name] = steps[name]()
            except DataError as reason:
                if not done:
                    raise
                failures[name] = str(reason)
        fits = {name: done[name] for name in losses if name in done}
        return cls(dataset, fits, done.get(COMPARISON), done.get(SUSPECTS), failures, losses, counts)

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

    def model(self) -> Fit | KNN:
        """The recommended one, fitted to all the rows."""
        if self.comparison is None:
            raise DataError(f"No model can be recommended. {self.failures[COMPARISON]}")
        return self.comparison.model

    @once
    def suspect_ids(self) -> list[int]:
        """One for each row that has a suspect cell."""
        return sorted({suspect.id for suspect in self.outliers or ()})

    @once
    def sound(self) -> Block:
        """A sample of the table's values without the suspects, whose wild cells would set every scale."""
        values = self.dataset.values
        sample = values.sample(max(SAMPLE_CELLS // max(values.n_columns, 10), 2_000))
        kept = np.flatnonzero(~np.isin(sample.ids, self.suspect_ids))
        return sample.take(kept) if len(kept) else sample

    @once
    def collinear(self) -> list[list[str]]:
        columns = zip(self.dataset.encoding.inputs, self.sound.X.T, strict=True)
        return collinear_sets({field.name: x for field, x in columns if not field.levels})

    @property
    def pull(self) -> float:
        """How far the suspects move the least-squares prediction of another row, on average."""
        assert self.outliers is not None
        whole, rest = self.outliers.with_suspects, self.outliers.without_suspects
        rows = self.dataset.with_values(self.sound, whole.encoding).rows.collect()
        gaps = whole.predict_design(rows.design) - rest.predict_design(rows.design)
        return rows.total(np.abs(gaps)) / rows.weight

    @once
    def readable(self) -> Entry | None:
        """The recommended model if it has effects to read, and otherwise the best that has."""
        if (result := self.comparison) is None:
            return None
        entries = [entry for entry in result.entries if self._has_terms(entry)]
        chosen = result[result.recommended]
        best = chosen if chosen in entries else min(entries, key=result.error, default=None)
        if best and best.kind == "linear" and _is_vague(self.fits[best.loss.name], self.least_squares):
            return result["linear"]
        return best

    @once
    def whole(self) -> Fit:
        """That model, on all the rows."""
        entry, result = self.readable, self.comparison
        if entry is None or result is None:
            return self.least_squares
        if entry.kind == "linear":
            return self.fits[entry.loss.name]
        model = result.model if entry.name == result.recommended else entry.model
        assert isinstance(model, Fit)
        return model

    @once
    def lead(self) -> Fit:
        """The same without the suspects: the fit whose effects are told."""
        whole = self.whole
        if self.suspect_ids and whole.dataset:
            rest = replace(whole.dataset, rows=without(whole.dataset.rows, np.array(self.suspect_ids)))
            with suppress(DataError):  # too few rows are left
                if whole.choices:  # the automatic model, whose curves take seconds to tune
                    return on_fewer_rows(whole, rest)
                return fit(rest, loss=self.losses[whole.loss.name])
        return whole

    @once
    def lead_counts(self) -> dict[str, dict[str, int]]:
        """`counts` for that fit's categories, which may be the automatic model's own."""
        return level_counts(self.whole.dataset) if self.whole.choices and self.whole.dataset else self.counts

    @property
    def giveaways(self) -> list[str]:
        entries = self.comparison.entries if self.comparison else ()
        automatic = (entry.model for entry in entries if entry.kind == "auto")
        return [sentence for model in automatic if isinstance(model, Fit) for sentence in model.giveaways]

    def _has_terms(self, entry: Entry) -> bool:
        return (
            entry.loss.name in self.fits
            if entry.kind == "linear"
            else bool(entry.hyperparameters.get("terms"))
        )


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


def _is_vague(robust: Fit, least_squares: Fit) -> bool:
    """Where many targets are tied, most of a median's intervals can be over twice as wide as the mean's."""
    own, usual = robust.errors_or_reason(), least_squares.errors_or_reason()
    if isinstance(own, str) or isinstance(usual, str):
        return not isinstance(usual, str)
    return bool(np.mean(own.stderr > 2 * usual.stderr) >= 0.5)


def _fit(dataset: Dataset, problem: Problem, loss: Loss) -> Fit:
    fit = fit_problem(dataset, problem, loss)
    fit.errors_or_reason()  # the fit keeps them, and the progress bar covers their passes
    return fit
