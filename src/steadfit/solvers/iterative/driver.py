"""The one loop behind descent, SGD and zooming grids: stopping, history, printing and progress."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import inf, isfinite
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import UsageError
from steadfit.core.progress import track
from steadfit.solvers.base import History, Solution, Status
from steadfit.solvers.iterative.landscape import Landscape, Point

TOLERANCE = 1e-6  # on Point.error
SPARE = 1e-3  # by default a run goes on to this share of the tolerance, if it can
HOPELESS = 1e12  # growth of the loss at which a run of open length is given up
LIMIT = 10_000  # steps, when no count is given
MAX_STEPS = 10_000_000
MAX_HISTORY = 200_000_000  # numbers


@dataclass(frozen=True, eq=False)
class Run:
    landscape: Landscape
    points: list[Point]
    tolerance: float
    overflowed: bool
    exhausted: bool  # the rule had no further step

    @property
    def steps(self) -> int:
        return len(self.points) - 1

    @once
    def losses(self) -> Floats:
        return np.array([point.loss for point in self.points])

    @once
    def final(self) -> Point:
        """The last point; with corners, where a step need not go downhill, the best."""
        last = self.points[-1] if self.landscape.smooth else min(self.points, key=lambda point: point.height)
        return self.landscape.with_exact_zeros(last, self.tolerance) if last.error <= self.tolerance else last

    @once
    def converged_at(self) -> int | None:
        """The first step that passed the optimality check, if the final point passes it."""
        if not self.final.error <= self.tolerance:
            return None
        return next(i for i, point in enumerate(self.points) if point.error <= self.tolerance)

    @property
    def evidence(self) -> str:
        if self.landscape.smooth and self.landscape.l1 is None:
            return f"the relative gradient is {self.final.error:.2g}"
        if self.final.error == inf:
            return "the loss is not certified to be at its minimum"
        return f"the loss is above its certified minimum by {self.final.error:.2g} of a typical loss"

    def solution(self, status: Status, message: str, **details: Any) -> Solution:
        landscape, coordinates = self.landscape, self.landscape.coordinates
        path = np.array([point.at for point in self.points])
        with np.errstate(all="ignore"):
            gradients = np.array([landscape.subgradient(point) for point in self.points])
            norms = np.sqrt(np.vecdot(gradients, gradients))
            history = History(self.losses, coordinates.to_user(path), norms)
        beta, objective = coordinates.to_user(self.final.at), self.final.loss
        if landscape.loss is not landscape.reported_loss:
            objective = landscape.problem.objective(landscape.reported_loss, beta)
        details |= {"coordinates": coordinates, "path": path, "converged_at": self.converged_at}
        return Solution(beta, objective, landscape.reported_loss, status, message, history, details)


def drive(
    landscape: Landscape,
    start: Point,
    rule: Iterator[Point],
    *,
    count: int | None,
    limit: int,
    tolerance: float | None,
    verbose: bool,
    label: str,
) -> Run:
    """Take `count` steps of `rule`; without a count, up to `limit`, until the optimality check passes."""
    if count is not None and count * len(start.at) > MAX_HISTORY:
        raise UsageError(f"The history of {count:,} steps would hold over {MAX_HISTORY:,} numbers.")
    if not isfinite(start.loss):
        raise UsageError(f"The loss at the start is {start.loss}. Start nearer to the data.")
    aim = tolerance or SPARE * TOLERANCE
    patience = inf  # the spare digits may take about as many steps again as the others did
    ceiling = HOPELESS * (abs(start.loss) or inf)
    points, overflowed, stopped = [start], False, count is None and start.error <= aim
    most = min(limit, MAX_HISTORY // (1 + len(start.at))) if count is None else count
    if verbose:
        _print(landscape, 0, start)
    with np.errstate(all="ignore"):
        for point in track(islice(rule, 0 if stopped else most), label, count):
            if overflowed := not isfinite(point.loss):
                break
            points.append(point)
            if verbose:
                _print(landscape, len(points) - 1, point)
            if count is not None:
                continue
            if point.error <= TOLERANCE and not tolerance:
                patience = min(patience, 2 * len(points) + 100)
            good_enough = point.error <= (aim if len(points) < patience else TOLERANCE)
            if stopped := good_enough or point.loss > ceiling:
                break
    exhausted = not (stopped or overflowed) and len(points) <= most
    return Run(landscape, points, tolerance or TOLERANCE, overflowed, exhausted)


def _print(landscape: Landscape, step: int, point: Point) -> None:
    beta = landscape.coordinates.to_user(point.at)[1 - landscape.problem.intercept :]
    shown = ", ".join([f"{value:.6g}" for value in beta[:6]] + ["..."] * (len(beta) > 6))
    norm = np.linalg.norm(landscape.subgradient(point))
    print(f"step {step:>4}  loss {point.loss:<14.8g} gradient {norm:<10.3g} at ({shown})", flush=True)


def as_numbers(name: str, values: Any) -> Floats:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise UsageError(f"{name} must hold numbers, not {values!r}.") from None


def as_finite(name: str, values: Any) -> Floats:
    array = as_numbers(name, values)
    if not np.isfinite(array).all():
        raise UsageError(f"{name} must hold finite numbers, not {values!r}.")
    return array


def check_length(name: str, length: int, landscape: Landscape) -> None:
    """Settings list the intercept first, and leave it out in a model without one."""
    problem = landscape.problem
    if length != (wanted := problem.rows.n_columns + problem.intercept):
        order = "the intercept, then one for each column" if problem.intercept else "one for each column"
        raise UsageError(f"{name} has {length} entries, but this model needs {wanted}: {order}.")
