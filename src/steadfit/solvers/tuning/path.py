"""The fits along a grid of strengths, as plain data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.wording import counted, number

MAX_KEPT = 300  # columns


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """One entry for each strength that was tried, from the strongest to the weakest."""

    strengths: Floats
    held_out: Floats  # the mean loss on rows that were held out
    stderr: Floats  # its standard error, from the spread among the folds
    intercept: Floats
    coef: Floats  # in the user's units: a row for each strength, and a column for each of `columns`
    columns: Ints  # positions in X: all of them, or of a wide X those with the largest coefficients
    deviations: Floats  # of `columns`; 0 for one that the strength does not act on
    n_nonzero: Ints  # of all the penalised coefficients, kept or not
    best: int  # the position of the chosen strength
    folds: int
    scheme: str  # "shuffled", "group" or "time"
    n_rows: int  # that took part: all, or a sample

    @classmethod
    def of(cls, betas: Floats, deviations: Floats, **rest: Any) -> "Path":
        """From a row of coefficients for each strength, intercept first."""
        coef, columns = betas[:, 1:], np.arange(len(deviations))
        if len(deviations) > MAX_KEPT:
            sizes = np.abs(coef) * deviations
            order = np.lexsort((-sizes.max(axis=0), -sizes[rest["best"]]))[:MAX_KEPT]
            columns = np.sort(order[sizes[:, order].any(axis=0)])
        counts = np.count_nonzero(coef[:, deviations > 0], axis=1)
        intercept, coef, deviations = betas[:, 0].copy(), coef[:, columns], deviations[columns]
        rest |= {"columns": columns, "deviations": deviations, "n_nonzero": counts}
        return cls(intercept=intercept, coef=coef, **rest)

    def through(self, beta: Floats) -> "Path":
        """With the exact fit to all the rows at the chosen strength."""
        intercept, coef = self.intercept.copy(), self.coef.copy()
        intercept[self.best], coef[self.best] = beta[0], beta[1:][self.columns]
        return replace(self, intercept=intercept, coef=coef)

    def check_loaded(self) -> None:
        shape = len(self.strengths), len(self.columns)
        by_strength = self.strengths, self.held_out, self.stderr, self.intercept, self.n_nonzero
        if not (
            all(values.shape == shape[:1] for values in by_strength)
            and self.coef.shape == shape
            and self.columns.shape == self.deviations.shape == shape[1:]
            and 0 <= self.best < shape[0]
            and (self.strengths > 0).all()
            and (self.columns >= 0).all()
        ):
            raise ValueError("the parts of 'path' do not match")

    def __repr__(self) -> str:
        best, loss = number(self.strengths[self.best]), number(self.held_out[self.best])
        return f"<Path of {counted(len(self.strengths), 'strength')}: best {best}, held-out loss {loss}>"
