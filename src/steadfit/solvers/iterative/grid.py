"""Grid search: try every combination, then zoom in on the best."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.core.errors import DataError, UsageError
from steadfit.core.settings import whole_number
from steadfit.core.wording import counted
from steadfit.losses import Loss
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.iterative import steps
from steadfit.solvers.iterative.coordinates import decorrelated, raw, standardised
from steadfit.solvers.iterative.driver import LIMIT, TOLERANCE, Run, as_finite, check_length, drive
from steadfit.solvers.iterative.landscape import Landscape, Point
from steadfit.solvers.iterative.lasso import landscape_of
from steadfit.solvers.iterative.product import unit_vectors
from steadfit.solvers.iterative.surface import MAX_POINTS, check_size, heights
from steadfit.solvers.iterative.zoom import zoom
from steadfit.solvers.problem import Problem

FIRST_GRID = 2601  # points, when the settings do not say: 51 x 51 for a line
MAX_ZOOMS = 200
MAX_COEFFICIENTS = 50  # without ranges


@dataclass(frozen=True, eq=False)
class Grid:
    """The first grid of a search, in the user's units."""

    axes: tuple[Floats, ...]  # the values tried for the intercept, if any, and for each coefficient
    cost: Floats  # the mean loss, with a dimension for each axis of more than one value
    best: Floats  # the point that costs least


@dataclass(frozen=True)
class GridSearch(Solver):
    """Try every point of a grid, for any loss. `fit.details["grid"]` keeps the axes and the costs.

    ranges: (low, high) for the intercept and for each coefficient in the data's units, or one pair for
        all. Without them the search finds its own, and zooms until it converges.
    spacing: between the values tried; one number, or one for each range.
    points: how many values to try in each range, in place of a spacing.
    zoom: how many finer grids to lay round the best point; True goes on until it converges.
    verbose: print the best point of every grid.
    """

    ranges: Sequence[Sequence[float]] | Sequence[float] | None = None
    spacing: float | Sequence[float] | None = None
    _: KW_ONLY
    points: int | None = None
    zoom: int | bool | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.points is not None:
            whole_number("points", self.points, 2, MAX_POINTS)
        if not isinstance(self.zoom, bool | None):
            whole_number("zoom", self.zoom, 0, MAX_ZOOMS)
        if self.ranges is not None:
            ranges = np.atleast_2d(as_finite("ranges", self.ranges))
            if ranges.shape[1:] != (2,) or (ranges[:, 0] > ranges[:, 1]).any():
                raise UsageError(f"ranges must be pairs (low, high), not {self.ranges!r}.")
            object.__setattr__(self, "ranges", tuple(map(tuple, ranges.tolist())))
        if self.spacing is not None:
            spacing = as_finite("spacing", self.spacing)
            if spacing.ndim > 1 or (spacing <= 0).any():
                raise UsageError(f"spacing must be a positive number or a list of them: {self.spacing!r}.")
            if self.points is not None or self.ranges is None:
                raise UsageError("spacing goes with ranges, and in place of points.")
            object.__setattr__(self, "spacing", tuple(spacing.tolist()) if spacing.ndim else float(spacing))

    def accepts(self, loss: Loss) -> bool:
        return True

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        zooms = self.ranges is None if self.zoom is None else self.zoom
        is_unbounded = bool(zooms) and self.ranges is None
        landscape = landscape_of(problem, loss, raw, is_checked=bool(zooms))
        grid = evaluate(landscape, self._axes(landscape))
        free = landscape.coordinates.free
        axes = [grid.axes[j - 1 + problem.intercept] for j in free]
        bounds = np.array([(axis[0], axis[-1]) for axis in axes]).reshape(-1, 2).T
        if is_unbounded:
            coordinates = decorrelated if landscape.l1 is None else standardised
            landscape = landscape_of(problem, landscape.reported_loss, coordinates)
        with np.errstate(all="ignore"):
            first = landscape(landscape.coordinates.forward @ grid.best[free - 1 + problem.intercept])
        zoomed: list[Point] = []

        def rule() -> Iterator[Point]:
            for point in islice(zoom(landscape, first, None if is_unbounded else bounds), MAX_ZOOMS):
                zoomed.append(point)
                yield point
            # With several coefficients, no plane may lead down a crease of the loss. Subgradients do.
            if is_unbounded and zooms is True and landscape.is_checked:
                yield from steps.automatic(landscape, zoomed[-1] if zoomed else first)

        run = drive(
            landscape,
            first,
            rule(),
            count=None if zooms is True else int(zooms),
            limit=LIMIT,
            # Comparing costs gives the last digits slowly, except in the corner of a single plane.
            tolerance=None
            if landscape.l1 is not None or (len(free) <= 2 and not landscape.smooth)
            else TOLERANCE,
            verbose=self.verbose,
            label="Zooming",
        )
        searched = counted(grid.cost.size, "point")
        if zoomed:
            searched += f" and {counted(len(zoomed), 'zoom')}"
        if run.steps > len(zoomed):
            searched += f", then {counted(run.steps - len(zoomed), 'descent step')}"
        # Zooming creeps up to a bound without always touching it.
        margin = np.array([np.ptp(axis[:2]) for axis in axes]) * (1 / 64 if zooms else 1e-9)
        on_edge = (np.abs(run.final.at - bounds) < margin).any(axis=0) & (not is_unbounded)
        return _conclude(run, grid, searched, free[on_edge].tolist())

    def _axes(self, landscape: Landscape) -> list[Floats]:
        problem = landscape.problem
        wanted = problem.rows.n_columns + problem.intercept
        if self.ranges is None:
            ranges = _own_ranges(landscape)
        else:
            ranges = _one_each("ranges", np.array(self.ranges), landscape)
            ranges[np.array(problem.aliased, dtype=int) + problem.intercept] = 0.0
        low, high = ranges.T
        if self.spacing is None:
            varying = max(int((high > low).sum()), 1)
            points = self.points or max(min(int(FIRST_GRID ** (1 / varying) + 1e-9), 51), 3)
            counts = np.where(high > low, float(points), 1.0)
        else:
            spacing = _one_each("spacing", np.atleast_1d(self.spacing), landscape)
            with np.errstate(over="ignore"):
                counts = np.floor(np.minimum((high - low) / spacing, 1e18) + 1e-9) + 1
            last = low + spacing * (counts - 1)
            high = np.where(high - last < 1e-6 * spacing, high, last)
        if wanted:
            check_size(landscape, [int(count) for count in counts], sortable=problem.intercept)
        return [np.linspace(low[j], high[j], int(counts[j])) for j in range(wanted)]


def _one_each(name: str, values: Floats, landscape: Landscape) -> Floats:
    if len(values) == 1:
        return values.repeat(landscape.problem.rows.n_columns + landscape.problem.intercept, axis=0)
    check_length(name, len(values), landscape)
    return values


def _own_ranges(landscape: Landscape) -> Floats:
    """Round the anchor, which is usually least squares, by about the size of its residuals.

    Only the first two coefficients vary: zooming takes the others in turn.
    """
    problem, whitened = landscape.problem, landscape.whitened
    if whitened.rank > MAX_COEFFICIENTS:
        raise DataError(
            f"A grid over {whitened.rank:,} coefficients is too large; the limit is {MAX_COEFFICIENTS}. "
            "Use gradient descent, or leave the solver out."
        )
    uncorrelated = decorrelated(problem)
    centre = whitened.to_user(landscape.anchor.theta)
    reach = np.zeros_like(centre)
    if landscape.anchor.reach < np.inf:
        size = typical_size(landscape.glimpse.residual(landscape.anchor.beta)) or 1.0
    else:
        size = np.sqrt(whitened.variance) or problem.moments.deviation[-1] or 1.0
    moves = uncorrelated.backward @ np.eye(whitened.rank, 2)
    reach[uncorrelated.free[:2]] = 2 * size * np.linalg.norm(moves[:2], axis=1)
    if landscape.l1 is not None:  # which draws the minimum towards 0
        reach += np.abs(centre) * (reach > 0)
    return np.column_stack([centre - reach, centre + reach])[1 - problem.intercept :]


def evaluate(landscape: Landscape, axes: list[Floats]) -> Grid:
    """Axes of one value go into the origin, so that any number of coefficients may be held fixed."""
    skipped = 1 - landscape.problem.intercept
    varying = np.array([len(axis) > 1 for axis in axes], dtype=bool)
    held = np.where(varying, 0.0, [axis[0] for axis in axes])
    origin = landscape.coordinates.from_user(np.append(np.zeros(skipped), held))
    if varying.any():
        directions = unit_vectors(skipped + varying.nonzero()[0], skipped + len(axes))
        units = landscape.coordinates.from_user(directions)
        height = heights(landscape, origin, units, [axis for axis in axes if len(axis) > 1])
    else:
        height = np.array(landscape(origin).height)
    lowest = np.where(np.isnan(height), np.inf, height).argmin()
    best = held.copy()
    for j, index in zip(varying.nonzero()[0], np.unravel_index(lowest, height.shape), strict=True):
        best[j] = axes[j][index]
    height += landscape.anchor.base
    return Grid(tuple(axes), height, best)


def _conclude(run: Run, grid: Grid, searched: str, edges: list[int]) -> Solution:
    if run.converged_at is not None:
        return run.solution(Status.CONVERGED, f"Searched {searched}: {run.evidence}.", grid=grid)
    if edges:
        names = " and ".join("the intercept" if j == 0 else f"coefficient {j}" for j in edges)
        message = f"Searched {searched}; the lowest is at the end of the range for {names}. Widen it."
        return run.solution(Status.ON_EDGE, message, grid=grid)
    if run.landscape.is_checked:
        message = f"Searched {searched}: {run.evidence}. Leave the solver out for an exact fit."
    elif run.steps:
        message = f"Searched {searched}. The loss is not convex, so a better point may lie elsewhere."
    else:
        message = f"Searched {searched}. For a closer answer use more points, or zoom."
    return run.solution(Status.ON_GRID, message, grid=grid)
