"""`sf.quantiles`: several quantile fits as one model, whose predictions never cross."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import UsageError
from steadfit.core.progress import track
from steadfit.data.dataset import Dataset, Encoding, as_dataset
from steadfit.inference import Units
from steadfit.losses import AnyPenalty, Quantile, as_penalty
from steadfit.models.base import Model
from steadfit.models.baselines import with_tame_baselines
from steadfit.models.fitting import fit_problem
from steadfit.models.linear import Fit
from steadfit.models.preparing import for_penalty, problem_of, suited
from steadfit.rows import Design
from steadfit.solvers import Solver, as_solver

MAX_TAUS = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Model):
    """Exact separate fits, in rising order of tau. `model[0.9]` is one of them."""

    kind = "quantiles"

    fits: tuple[Fit, ...]

    @property
    def taus(self) -> tuple[float, ...]:
        return tuple(cast(float, fit.loss.quantile_level) for fit in self.fits)

    @once
    def encoding(self) -> Encoding:
        return self.fits[0].encoding

    @once
    def dataset(self) -> Dataset | None:
        return self.fits[0].dataset

    @once
    def units(self) -> Units:
        return self.fits[0].units

    @property
    def intercept(self) -> Floats:
        return np.array([fit.intercept for fit in self.fits])

    @property
    def coef(self) -> Floats:
        """One row for each tau."""
        return np.array([fit.coef for fit in self.fits])

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits)

    def __getitem__(self, tau: float) -> Fit:
        nearest = int(np.abs(np.subtract(self.taus, tau)).argmin())
        if not abs(self.taus[nearest] - tau) < 1e-12:
            raise KeyError(f"No fit has tau {tau}. These have {', '.join(f'{t:g}' for t in self.taus)}.")
        return self.fits[nearest]

    def fitted(self, design: Design) -> Floats:
        """A column for each tau. Lines that cross are sorted, which never raises their summed loss."""
        predictions = design.fitted(np.array([fit.solution.beta for fit in self.fits]).T)
        predictions.sort(axis=1)
        return predictions

    def unknowable(self, design: Design) -> dict[int, str]:
        return self.fits[0].unknowable(design)

    def remarks(self, design: Design) -> dict[int, str]:
        return self.fits[0].remarks(design)

    def summary(self, errors: str = "robust", level: float = 0.95) -> str:
        return "\n\n".join(fit.summary(errors, level) for fit in self.fits)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.fits))

    def to_plain(self) -> dict[str, Any]:
        return {"fits": [fit.to_plain() for fit in self.fits]}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Quantiles":
        model = cls(tuple(map(Fit.from_plain, plain["fits"])))
        alike = all(fit.loss.quantile_level and fit.encoding == model.encoding for fit in model.fits)
        if not (model.fits and alike and all(low < high for low, high in pairwise(model.taus))):
            raise ValueError("'fits' must be quantile fits of the same columns, in rising order")
        return model


def quantiles(
    data: Any,
    target: Any = None,
    taus: Iterable[float | Quantile] | float = (0.1, 0.5, 0.9),
    *,
    features: Any = None,
    penalty: str | AnyPenalty | None = None,
    solver: Solver | str | None = None,
    weights: Any = None,
    intercept: bool = True,
    **reading: Any,
) -> Quantiles:
    """Fit several quantiles of the target, reading the data once. Their predictions never cross."""
    given = taus if isinstance(taus, Iterable) and not isinstance(taus, str) else [taus]
    levels = sorted({(tau if isinstance(tau, Quantile) else Quantile(tau)).tau for tau in given})
    if not 1 <= len(levels) <= MAX_TAUS:
        raise UsageError(f"taus must hold from 1 to {MAX_TAUS:,} values, not {len(levels):,}.")
    penalty, solver = as_penalty(penalty), as_solver(solver)
    dataset = as_dataset(
        data, target, features=features, weights=weights, intercept=intercept, caller=quantiles, **reading
    )

    def fit_each(dataset: Dataset) -> tuple[Fit, ...]:
        problem = problem_of(dataset, intercept)
        dataset, problem = for_penalty(dataset, problem) if penalty else suited(dataset, problem, solver)
        return tuple(
            fit_problem(dataset, problem, Quantile(tau), solver, penalty)
            for tau in track(levels, "Fitting quantiles")
        )

    fits = fit_each(dataset)
    return Quantiles(fit_each(rebased) if (rebased := with_tame_baselines(fits)) else fits)
