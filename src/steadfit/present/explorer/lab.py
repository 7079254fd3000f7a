"""What the explorer shows, worked out by the library's own solvers. Nothing here knows of a browser."""

from dataclasses import dataclass, field, replace

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.data.dataset import Dataset
from steadfit.losses import as_loss
from steadfit.present.plane import window
from steadfit.rows import ArrayRows, Block
from steadfit.solvers import History, Problem, Solution, Solver, solve
from steadfit.solvers.iterative.descent import GradientDescent
from steadfit.solvers.iterative.grid import GridSearch
from steadfit.solvers.iterative.sgd import SGD
from steadfit.solvers.iterative.surface import cost_surface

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
SURFACE = 61  # points along each axis


@dataclass(frozen=True, eq=False)
class Table:
    """The rows to explore, and the columns of X that vary among them, by position."""

    rows: Block
    n_total: int
    features: dict[int, str]
    target: str
    strongest: int

    @classmethod
    def of(cls, dataset: Dataset) -> "Table":
        moments, rows, encoding = (
            Problem(dataset.rows).moments,
            dataset.rows.sample(MAX_ROWS),
            dataset.encoding,
        )
        features = {
            j: name + " (days since 1970)" * (kind == "time")
            for j, (name, kind) in enumerate(zip(encoding.names, encoding.kinds, strict=True))
            if np.ptp(rows.X[:, j]) > 0
        }
        if not features:
            raise DataError("There is nothing to explore: no feature takes more than one value.")
        strongest = max(features, key=lambda j: abs(moments.scatter[j, -1]) / moments.deviation[j])
        return cls(rows, moments.n, features, encoding.target, strongest)


@dataclass(frozen=True)
class Settings:
    loss: str = LOSSES[0]
    method: str = DESCENT
    step: float = 0.1
    iterations: int = 200
    spacing: float = 0.05  # of the grid, as a share of the range in view
    start: tuple[float, float] = (0.0, 0.0)  # intercept and slope in the data's units


@dataclass(frozen=True, eq=False)
class Lab:
    """One set of points. A `point` is an intercept and a slope on the column as searched, a `line` on x."""

    x: Floats
    y: Floats
    w: Floats
    standardise: bool
    _exact: dict[str, Solution] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.x) < 2 or not np.ptp(self.x) > 0:
            raise DataError("A line needs points at two different places. Add some, or reset the points.")

    @once
    def _scaling(self) -> tuple[float, float]:
        if not self.standardise:
            return 0.0, 1.0
        moments = self._problem_on(self.x).moments
        return float(moments.mean[0]), float(moments.deviation[0])

    @once
    def problem(self) -> Problem:
        mean, deviation = self._scaling
        return self._problem_on((self.x - mean) / deviation)

    def _problem_on(self, x: Floats) -> Problem:
        return Problem(ArrayRows(x[:, None], self.y, None if (self.w == 1).all() else self.w))

    def line(self, point: Floats) -> Floats:
        mean, deviation = self._scaling
        return np.array([point[0] - point[1] * mean / deviation, point[1] / deviation])

    def point(self, line: tuple[float, float]) -> Floats:
        mean, deviation = self._scaling
        return np.array([line[0] + line[1] * mean, line[1] * deviation])

    def exact(self, loss: str) -> Solution:
        if loss not in self._exact:
            self._exact[loss] = solve(self.problem, as_loss(loss.lower()))
        return self._exact[loss]

    def bounds(self, settings: Settings) -> Floats:
        """(low, high) for each axis of a view centred on the minimum, with the start in it."""
        minimum, start = self.exact(settings.loss).beta, self.point(settings.start)
        moments = self.problem.moments
        noise = typical_size(self.problem.rows.collect().residual(minimum)) or 1.0
        unit = noise / np.array([1.0, np.hypot(moments.mean[0], moments.deviation[0])])
        return window(minimum, [np.array([start, 2 * minimum - start])], unit)

    def surface(self, loss: str, bounds: Floats) -> tuple[Floats, Floats, Floats]:
        first, second = np.linspace(bounds[:, 0], bounds[:, 1], SURFACE).T
        best = self.exact(loss)
        return first, second, cost_surface(self.problem, best.loss, best.beta, (0, 1), first, second)

    def suggested_step(self, settings: Settings) -> float:
        """A stable step that covers a small share of the way at first, so that there is something to see."""
        best, start = self.exact(settings.loss), self.point(settings.start)
        probe = solve(self.problem, best.loss, GradientDescent(1.0, 0, start.tolist(), scale=False))
        assert probe.history is not None
        slope, stable = probe.history.gradient_norm[0], probe.details["largest_stable_step"] or np.inf
        share = 0.1 if best.loss.smooth else 0.02  # in a corner, a fixed step rattles by its own length
        step = share * float(np.linalg.norm(best.beta - start)) / slope if slope else 0.0
        return float(f"{min(step or 0.1, 0.45 * stable):.1g}")

    def search(self, settings: Settings, bounds: Floats) -> Solution:
        """The history of a grid is the best point so far, after each point that it tries."""
        run = solve(self.problem, self.exact(settings.loss).loss, self._solver(settings, bounds))
        if settings.method != GRID:
            return run
        grid = run.details["grid"]
        points = np.reshape(np.meshgrid(*grid.axes, indexing="ij"), (2, -1)).T
        least = np.minimum.accumulate(grid.cost.ravel())
        best = np.searchsorted(-least, -least)
        return replace(run, history=History(least, points[best], np.full(len(least), np.nan)))

    def _solver(self, settings: Settings, bounds: Floats) -> Solver:
        if settings.method == GRID:
            # Multiples of the spacing: a grid centred in the view would always hit the minimum.
            spacing = settings.spacing * np.ptp(bounds, axis=1)
            low = np.ceil(bounds[:, 0] / spacing) * spacing
            return GridSearch(np.column_stack([low, bounds[:, 1]]).tolist(), spacing.tolist())
        plan = settings.step, settings.iterations, self.point(settings.start).tolist()
        if settings.method == BATCHES:
            return SGD(*plan, scale=False, batch_size=8)
        momentum = 0.8 * (settings.method == MOMENTUM)
        return GradientDescent(
            *plan, scale=False, momentum=momentum, line_search=settings.method == LINE_SEARCH
        )
