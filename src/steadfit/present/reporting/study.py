"""Everything that the report works out, before any of it is put into words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from steadfit.analysis.comparison import Comparison, Entry, compare
from steadfit.analysis.suspects import Outliers, outliers
from steadfit.dataset import Dataset
from steadfit.errors import DataError
from steadfit.losses import Loss, as_loss
from steadfit.models.linear import Fit, fit_problem
from steadfit.models.uncertainty import Errors, Unavailable
from steadfit.progress import track
from steadfit.rows import Block
from steadfit.solvers import Problem

LOSSES = ("mse", "mae", "huber", "mm")
SAMPLE_CELLS = 500_000  # of the rows on which features are ranked and the suspects' pull is measured
SWAY = 0.1  # suspects matter once they move least squares by this share of a typical error
COMPARISON, SUSPECTS = "comparison", "suspects"


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Dataset
    fits: dict[str, Fit]  # by the name of the loss, on all the rows; least squares comes first
    comparison: Comparison | None
    outliers: Outliers | None
    failures: dict[str, str]  # why COMPARISON, SUSPECTS or the fit under some loss is missing

    @classmethod
    def of(
        cls, dataset: Dataset, loss: str | Loss | None = None, groups: Any = None, time: Any = None
    ) -> "Study":
        """Only least squares must succeed: if it cannot, the table itself is at fault."""
        losses = {each.name: each for each in map(as_loss, (*LOSSES, loss or "mse"))}
        fit = partial(_fit, dataset, Problem(dataset.rows))
        steps: dict[str, Callable[[], Any]] = {name: partial(fit, each) for name, each in losses.items()}
        steps[SUSPECTS] = partial(outliers, dataset)
        steps[COMPARISON] = partial(compare, dataset, loss=loss, groups=groups, time=time)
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
        return cls(dataset, fits, done.get(COMPARISON), done.get(SUSPECTS), failures)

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

    @cached_property
    def sample(self) -> Block:
        return self.dataset.rows.sample(SAMPLE_CELLS // max(self.dataset.rows.n_columns, 10))

    @cached_property
    def sound(self) -> Block:
        """The sample without the suspects, whose wild cells would set every scale."""
        kept = np.flatnonzero(~np.isin(self.sample.ids, [suspect.id for suspect in self.outliers or ()]))
        return self.sample.take(kept) if len(kept) else self.sample

    @cached_property
    def pull(self) -> float:
        """How far the suspects move the least-squares prediction of another row, on average."""
        if not self.outliers:
            return 0.0
        gap = self.outliers.with_suspects.beta - self.outliers.without_suspects.beta
        return self.sound.total(np.abs(self.sound.X @ gap[1:] + gap[0])) / self.sound.weight

    @property
    def swayed(self) -> bool:
        if not self.outliers:
            return False
        errors = np.abs(self.sound.residual(self.outliers.without_suspects.beta))
        return self.pull > SWAY * self.sound.total(errors) / self.sound.weight

    @cached_property
    def best_linear(self) -> Entry | None:
        """Least squares, the familiar fit, unless it predicts worse or the suspects sway it."""
        if (result := self.comparison) is None:
            return None
        linear = [e for e in result.entries if e.kind == "linear" and _loss_name(e) in self.fits]
        linear.sort(key=lambda e: e.held_out_loss if result.judge.name == result.loss.name else e.mae)
        level = [e for e in linear if e.name in (result.best, *result.tied)]
        level = level or [e for e in linear if e.mae <= linear[0].mae + linear[0].mae_error]
        familiar = self.least_squares.loss.name
        return min(level, key=lambda e: (_loss_name(e) == familiar) == self.swayed, default=None)

    @property
    def choice(self) -> Entry | None:
        """The model to use. Among those that are level, the mean comes first and k-NN last."""
        if (result := self.comparison) is None:
            return None
        if result["mean"].name in (result.best, *result.tied):
            return result["mean"]
        linear = self.best_linear
        return linear if linear and linear.name in (result.best, *result.tied) else result[result.best]

    @property
    def lead(self) -> Fit:
        """The linear fit whose effects and residuals are shown."""
        return self.fits[_loss_name(self.best_linear)] if self.best_linear else self.least_squares


def errors_of(fit: Fit) -> Errors | str:
    """The robust standard errors, or why there are none."""
    try:
        return fit.errors()
    except Unavailable as reason:
        return str(reason)


def _fit(dataset: Dataset, problem: Problem, loss: Loss) -> Fit:
    fit = fit_problem(dataset, problem, loss)
    errors_of(fit)  # the fit keeps them, and the progress bar covers their passes
    return fit


def _loss_name(entry: Entry) -> str:
    assert isinstance(entry.model, Fit)
    return entry.model.loss.name
