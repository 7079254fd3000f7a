"""`sf.quantiles`."""

from collections.abc import Iterable
from typing import Any

from steadfit.core.errors import UsageError
from steadfit.core.progress import track
from steadfit.data.dataset import as_dataset
from steadfit.losses import Quantile
from steadfit.models.linear import fit_problem
from steadfit.models.quantiles import Quantiles
from steadfit.solvers import Problem, Solver

MAX_TAUS = 1_000


def quantiles(
    data: Any,
    target: Any = None,
    taus: Iterable[float | Quantile] | float = (0.1, 0.5, 0.9),
    *,
    features: Any = None,
    solver: Solver | None = None,
    weights: Any = None,
    intercept: bool = True,
    **reading: Any,
) -> Quantiles:
    """Fit several quantiles of the target, reading the data once. Their predictions never cross."""
    given = taus if isinstance(taus, Iterable) and not isinstance(taus, str) else [taus]
    levels = sorted({(tau if isinstance(tau, Quantile) else Quantile(tau)).tau for tau in given})
    if not 1 <= len(levels) <= MAX_TAUS:
        raise UsageError(f"taus must hold from 1 to {MAX_TAUS:,} values, not {len(levels):,}.")
    dataset = as_dataset(data, target, features=features, weights=weights, **reading)
    problem = Problem(dataset.rows, intercept)
    fits = (
        fit_problem(dataset, problem, Quantile(tau), solver) for tau in track(levels, "Fitting quantiles")
    )
    return Quantiles(tuple(fits))
