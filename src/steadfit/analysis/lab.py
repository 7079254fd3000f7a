"""What the explorer shows, worked out by the library's own solvers. Nothing here knows of a browser."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from contourpy import contour_generator
from scipy.spatial import ConvexHull

from steadfit.core.arrays import Floats, typical_size
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.data.dataset import Dataset
from steadfit.data.encoding import Encoding
from steadfit.losses import as_loss, settings_of
from steadfit.rows import ArrayRows, Block
from steadfit.solvers import History, Problem, Solution, Solver, solve
from steadfit.solvers.iterative.coordinates import raw
from steadfit.solvers.iterative.descent import GradientDescent
from steadfit.solvers.iterative.grid import GridSearch
from steadfit.solvers.iterative.sgd import SGD
from steadfit.solvers.iterative.surface import cost_surface
from steadfit.terms import Powers

LOSSES = ("MSE", "MAE", "Huber")
DESCENT, MOMENTUM, LINE_SEARCH, BATCHES, GRID = METHODS = (
    "Gradient descent",
    "Descent with momentum",
    "Descent with line search",
    "Stochastic descent",
    "Grid search",
)
MAX_ROWS = 10_000  # larger tables are explored on a sample
MAX_ITERATIONS = 500
SURFACE = 81, 41  # heights and slopes behind the contours; only the slopes cost a pass each
RINGS = 12


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows to explore, and the columns of X that vary among them, by position."""

    rows: Block
    n_total: int
    encoding: Encoding
    features: dict[int, str]
    strongest: int

    @classmethod
    def of(cls, dataset: Dataset) -> "Sample":
        rows, encoding = dataset.rows.sample(MAX_ROWS), dataset.encoding
        n_total = dataset.rows.reduce(lambda block: block.n)
        moments = Problem(ArrayRows.of(rows)).moments
        varying = np.flatnonzero(moments.deviation[:-1])
        if not len(varying):
            raise DataError("There is nothing to explore: no feature takes more than one value.")
        labels = [
            f"{name} (days since 1970)" if kind == "time" else name
            for name, kind in zip(encoding.names, encoding.kinds, strict=True)
        ]
        features = {j: labels[j] for j in varying.tolist()}
        covariance = rows.pull(rows.y - moments.mean[-1])[1:]
        strength = np.abs(covariance[varying]) / moments.deviation[varying]
        return cls(rows, n_total, encoding, features, int(varying[strength.argmax()]))

    def points(self, feature: int) -> Floats:
        """x, y and the weights. These average 1, which is the weight of a point that the user adds."""
        rows = self.rows
        x = rows.design.select([feature])[:, 0]
        for term, span in zip(self.encoding.terms, self.encoding.spans, strict=True):
            if isinstance(term, Powers) and span.start <= feature < span.stop:  # stored about a centre
                x = term.values(rows.design, span) ** term.powers[feature - span.start]
        return np.array([x, rows.y, rows.weigh(np.full(rows.n, rows.n / rows.weight))])


@dataclass(frozen=True)
class Settings:
    loss: str = LOSSES[0]
    method: str = DESCENT
    step: float = 0.1
    iterations: int = 200
    start: tuple[float, float] = (0.0, 0.0)  # a point
    spacing: float = 0.05  # of the grid, as a share of the range in view


@dataclass(frozen=True, eq=False)
class Lab:
    """One set of rows. A `point` is an intercept and a slope on the column as searched, a `line` on x.

    `bounds` are (low, high) for each of a point's two numbers.
    """

    x: Floats
    y: Floats
    w: Floats
    standardise: bool
    _exact: dict[str, Solution] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if len(self.x) < 2 or not np.ptp(self.x) > 0:
            raise DataError("A line needs points at two different places. Add some, or press Reset.")

    @once
    def _scaling(self) -> tuple[float, float]:
        if not self.standardise:
            return 0.0, 1.0
        moments = self._problem_on(self.x).moments
        return float(moments.mean[0]), float(moments.deviation[0])

    @once
    def _column(self) -> Floats:
        mean, deviation = self._scaling
        return (self.x - mean) / deviation

    @once
    def problem(self) -> Problem:
        return self._problem_on(self._column)

    def _problem_on(self, x: Floats) -> Problem:
        return Problem(ArrayRows(x[:, None], self.y, None if np.ptp(self.w) == 0 else self.w))

    def line(self, point: Floats) -> Floats:
        mean, deviation = self._scaling
        return np.array([point[0] - point[1] * mean / deviation, point[1] / deviation])

    def point(self, line: Floats) -> Floats:
        mean, deviation = self._scaling
        return np.array([line[0] + line[1] * mean, line[1] * deviation])

    def exact(self, loss: str) -> Solution:
        if loss not in self._exact:
            self._exact[loss] = solve(self.problem, as_loss(loss.lower()))
        return self._exact[loss]

    def goal(self, loss: str) -> Solution:
        """The minimum of the loss that a search follows.

        With most rows on one line, Huber's delta vanishes and its loss is flat. Its shape is then MAE's.
        """
        best = self.exact(loss)
        delta = settings_of(best.loss).get("delta")
        if delta is None:
            return best
        negligible = 1e-3 * typical_size(self.y - np.median(self.y)) + 1e-12 * typical_size(self.y)
        return self.exact("MAE") if delta <= negligible else best

    @once
    def narrowness(self) -> float:
        """The largest curvature of MSE over its smallest: 1 for round contours."""
        curvatures = raw(self.problem).curvatures
        return float(curvatures[0] / curvatures[-1])

    def units(self, loss: str) -> Floats:
        """The changes of the intercept and of the slope that move the line by a typical residual."""
        residuals = self.problem.rows.collect().residual(self.goal(loss).beta)
        noise = max(typical_size(residuals), 1e-6 * typical_size(self.y)) or 1.0
        moments = self.problem.moments
        return np.array([noise, noise / np.hypot(moments.mean[0], moments.deviation[0])])

    def bounds(self, settings: Settings) -> Floats:
        """A view centred on the minimum, with the start in it.

        A grid has no start. Its view reaches just past the flat line, so that coarse grids try useful slopes.
        """
        minimum, units = self.goal(settings.loss).beta, self.units(settings.loss)
        start = (minimum[0], 0.0) if settings.method == GRID else settings.start
        half = max(1.4 * float(np.abs((start - minimum) / units).max()), 2.0) * units
        return np.column_stack([minimum - half, minimum + half])

    def rings(self, loss: str, bounds: Floats) -> list[Floats]:
        """The outlines of contours, about evenly spaced within `bounds`.

        A grid of intercepts would cut a slanting valley into beads. So the grid is of slopes and of the
        line's height at the mean, where the valley runs along an axis.
        """
        best, mean = self.goal(loss), self.problem.moments.mean[0]
        shear = np.array([[1.0, 0.0], [mean, 1.0]])  # point @ shear = (height, slope)
        margin = 0.02 * np.ptp(bounds, axis=1)  # keeps the edges of the grid out of view
        corners = np.reshape(np.meshgrid(*(bounds + np.outer(margin, [-1, 1]))), (2, -1)).T @ shear
        low, high, bottom = corners.min(axis=0), corners.max(axis=0), best.beta @ shear
        even = [np.linspace(low[k], high[k], SURFACE[k]) for k in (0, 1)]
        # More heights near the valley's floor, which may be narrower than a cell.
        near = (high[0] - low[0]) * np.linspace(-0.3, 0.3, 21) ** 3
        heights = np.union1d(even[0], (bottom[0] + near).clip(low[0], high[0]))
        slopes = np.union1d(even[1], bottom[1].clip(low[1], high[1]))
        centred = self._problem_on(self._column - mean)
        cost = cost_surface(centred, best.loss, bottom, (0, 1), heights, slopes)
        intercepts = heights[:, None] - mean * slopes
        in_view = (bounds[0, 0] <= intercepts) & (intercepts <= bounds[0, 1])
        seen = cost[in_view & np.isin(heights, even[0])[:, None] & np.isfinite(cost)]
        if not len(seen):
            return []
        tracer = contour_generator(heights, slopes, cost.T, fill_type="OuterOffset")
        rings = []
        for level in np.quantile(seen, np.linspace(0, 1, RINGS + 2)[1:-1] ** 2):
            pieces: Any = tracer.filled(-np.inf, level)[0]
            if len(pieces):
                # Below any level of a convex loss lies one convex region, however the grid has cut it up.
                outline = np.vstack(pieces)
                hull = ConvexHull((outline - low) / (high - low), qhull_options="QJ")
                rings.append(outline[hull.vertices] @ np.linalg.inv(shear))
        return rings

    def suggested_step(self, loss: str, start: tuple[float, float]) -> float:
        """A stable step that covers a small share of the way at first, so that there is something to see."""
        best = self.goal(loss)
        probe = solve(self.problem, best.loss, GradientDescent(1.0, 0, start, scale=False))
        assert probe.history is not None
        slope, stable = probe.history.gradient_norm[0], probe.details["largest_stable_step"] or np.inf
        way, share = float(np.linalg.norm(best.beta - start)), 0.1
        if slope and not best.loss.smooth:
            # A step rattles in a corner by its own length, and the nearest corner is the valley's floor.
            to_floor = (probe.history.loss[0] - best.objective) / slope
            way, share = to_floor if 0 < to_floor < way else way, 0.02
        step = share * way / slope if slope else 0.0
        return float(f"{min(step or 0.1, 0.45 * stable):.1g}")

    def search(self, settings: Settings, bounds: Floats) -> Solution:
        """The history of a grid is the best point so far, after each point that it tries."""
        run = solve(self.problem, self.goal(settings.loss).loss, _solver(settings, bounds))
        if settings.method != GRID:
            return run
        grid = run.details["grid"]
        points = np.reshape(np.meshgrid(*grid.axes, indexing="ij"), (2, -1)).T
        least = np.minimum.accumulate(grid.cost.ravel())
        best = np.searchsorted(-least, -least)
        return replace(run, history=History(least, points[best], np.full(len(least), np.nan)))


def _solver(settings: Settings, bounds: Floats) -> Solver:
    if settings.method == GRID:
        # Multiples of the spacing: a grid centred in the view would always hit the minimum.
        spacing = settings.spacing * np.ptp(bounds, axis=1)
        low = np.ceil(bounds[:, 0] / spacing) * spacing
        return GridSearch(np.column_stack([low, bounds[:, 1]]).tolist(), spacing.tolist())
    plan = settings.step, settings.iterations, settings.start
    if settings.method == BATCHES:
        return SGD(*plan, scale=False, batch_size=8)
    momentum = 0.8 if settings.method == MOMENTUM else 0.0
    return GradientDescent(*plan, scale=False, momentum=momentum, line_search=settings.method == LINE_SEARCH)
