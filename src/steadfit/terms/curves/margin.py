"""The basis of a curve along one variable, and the axes on which its roughness is a sum of squares."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.terms.curves.splines import count_up_to, cubics, quantile_knots

if TYPE_CHECKING:
    from steadfit.rows.design.local import Pieces

YEAR = 365.2425  # days
FEW_KNOTS = 8  # a curve with fewer cannot follow noise
HORIZON = 0.25  # of the range: how far ahead forecasts are tried


class Shape(StrEnum):
    SMOOTH = "smooth"  # cubic, and straight beyond the data. Changes of slope are penalised
    ROUGH = "rough"  # straight between knots; its overall line goes on. Steps away from that are penalised
    STEPS = "steps"  # the same without a line of its own, and level beyond the data
    YEARLY = "yearly"  # cubic round the year
    LEVELS = "levels"  # a column for each level of a category
    FACTOR = "factor"  # the number itself, as one column


KNOTTED = (Shape.SMOOTH, Shape.ROUGH, Shape.STEPS)  # their knots are learnt from the data


class Axes(NamedTuple):
    """Coefficients are `vectors` @ u. Axes have a mean square near 1, and all but the first a mean of 0."""

    vectors: Floats
    level: Floats  # diagonal penalties on u: of the constant,
    line: Floats  # of the straight line,
    bends: Floats  # and of all else


@dataclass(frozen=True)
class Margin:
    shape: Shape
    knots: tuple[float, ...]  # one for each column, if the shape has knots of its own
    means: tuple[float, ...]  # of its columns, over the training rows
    lookback: int = 1  # a smooth curve goes on at the slope over so many coefficients; 1 is its tangent

    @classmethod
    def learn(cls, shape: Shape, x: NDArray[Any], weights: Floats | None, size: int) -> "Margin":
        """With at most `size` columns."""
        values, index = np.unique(x, return_inverse=True)
        return cls.on_values(shape, values, np.bincount(index, weights), size)[0]

    @classmethod
    def on_values(
        cls, shape: Shape, values: NDArray[Any], mass: NDArray[Any], size: int
    ) -> tuple["Margin", "Pieces"]:
        """The same from the distinct values, rising, and the weight of each. Also its basis at those."""
        shares = mass / mass.sum()
        knots = tuple(quantile_knots(values, shares, size).tolist()) if shape in KNOTTED else ()
        margin = cls(shape, knots, (0.0,) * (len(knots) or size))
        basis = margin.at(values)
        entries, columns = basis.entries()
        means = np.bincount(columns.ravel(), (entries * shares[:, None]).ravel(), margin.width)
        return replace(margin, means=tuple(means.tolist())), basis

    @property
    def width(self) -> int:
        return len(self.means)

    @property
    def degree(self) -> int:
        most = {Shape.SMOOTH: 3, Shape.YEARLY: 3, Shape.ROUGH: 1, Shape.STEPS: 1}.get(self.shape, 0)
        return min(most, self.width - 1)

    def at(self, x: NDArray[Any]) -> "Pieces":
        from steadfit.rows.design.local import Pieces  # SciPy's sparse matrices are slow to import

        if self.shape is Shape.LEVELS:  # one that was never seen has no column
            return Pieces.of_levels(np.maximum(x + 1, 0), self.width)
        cell: NDArray[Any]
        if self.shape is Shape.FACTOR or self.width == 1:
            cell, place = np.zeros(len(x)), np.array(x, np.float64)
        elif self.shape is Shape.YEARLY:
            place, cell = np.modf(np.nan_to_num(x) / YEAR % 1 * self.width)
            cell %= self.width
        else:
            edges, gaps = self._edges, np.diff(self._edges)
            cell = count_up_to(edges, x)
            place = x - np.append(edges[0], edges).take(cell)
            place /= np.concatenate([gaps[:1], gaps, gaps[-1:]]).take(cell)
        return Pieces(cell.astype(np.uint16), place, *self._cells, self.width)

    @once
    def _edges(self) -> Floats:
        """Of the cells. A cubic has two more B-splines than edges, so the knots next to the ends are none."""
        knots = np.array(self.knots)
        return np.delete(knots, [1, len(knots) - 2]) if self.degree > 1 else knots

    @once
    def _padded(self) -> Floats:
        places = np.arange(-self.degree, len(self._edges) + self.degree)
        return np.asarray(self._edges.take(places, mode="clip") - self._edges[0])

    @once
    def _line(self) -> Floats:
        """With these coefficients the B-splines add up to x, scaled from 0 to 1."""
        knots = self._padded[1:-1] / self._padded[-1]
        return np.convolve(knots, np.full(self.degree, 1 / self.degree), "valid")

    def for_forecasts(self, coef: Floats) -> "Margin":
        """With the lookback that would best have forecast the curve itself. `coef` has a column a curve.

        A curve follows noise that drifts as if it were its shape, and its last slope is then no guide.
        """
        if self.shape is not Shape.SMOOTH or self.width < FEW_KNOTS:
            return self
        x, half = self._line, self.width // 2
        now, later = np.nonzero((x > x[half:, None]) & (x <= x[half:, None] + HORIZON))
        now += half

        def error(lookback: int) -> float:
            then = np.maximum(now - lookback, 0)
            ahead = ((x[later] - x[now]) / (x[now] - x[then]))[:, None]
            return float(np.abs(coef[now] + ahead * (coef[now] - coef[then]) - coef[later]).sum())

        lookbacks = [2**k for k in range(self.width.bit_length() - 2)] + [self.width - 1]
        return replace(self, lookback=min(lookbacks, key=error))

    @once
    def _cells(self) -> tuple[Floats, NDArray[np.int32]]:
        """Each cell's polynomials, and their columns."""
        width, degree = self.width, self.degree
        if self.shape is Shape.FACTOR or width == 1:
            return np.eye(1, 4, int(self.shape is Shape.FACTOR))[None], np.zeros((1, 1), np.int32)
        is_yearly = self.shape is Shape.YEARLY
        inner = cubics(np.arange(width + 2.0 * degree + 1) if is_yearly else self._padded, degree)
        columns = (np.add.outer(np.arange(len(inner)), np.arange(degree + 1)) % width).astype(np.int32)
        if is_yearly:
            return inner, columns
        # A further cell on each side holds the line that goes on from there.
        beyond, columns = np.zeros((2, degree + 1, 4)), np.vstack([columns[0], columns, columns[-1]])
        beyond[0, 0, 0] = beyond[1, -1, 0] = 1.0
        if self.shape is not Shape.STEPS:
            back = width - 1 if self.shape is Shape.ROUGH else self.lookback  # a rough last slope is noise
            columns[0, 1], columns[-1, -2] = back, width - 1 - back
            runs = np.array([self._line[back], 1 - self._line[-1 - back]]) * np.ptp(self._edges)
            first, last = np.diff(self._edges)[[0, -1]] / runs
            beyond[0, :2, 1], beyond[1, -2:, 1] = [-first, first], [-last, last]
        return np.concatenate([beyond[:1], inner, beyond[1:]]), columns

    def axes(self) -> Axes:
        width, (free, root) = self.width, self._roughness()
        # Columns without rows get some length too, in a way that leaves the means as they are.
        mass = np.diag(self.means) + 0.05 / width * (np.eye(width) - 1 / width)
        lower = np.linalg.cholesky(mass)
        vectors = np.linalg.solve(lower.T, np.linalg.qr(lower.T @ free, "complete")[0])
        first, penalties = free.shape[1], np.zeros((3, width))
        penalties[0, 0], penalties[1, 1:first] = 1.0, 1.0
        if first < width:
            _, sizes, turn = np.linalg.svd(root @ vectors[:, first:], full_matrices=False)
            vectors[:, first:] = vectors[:, first:] @ turn.T
            penalties[2, first:] = sizes**2 * (sizes**-2).sum()  # so that the variances add up to 1
        return Axes(vectors, *penalties)

    def _roughness(self) -> tuple[Floats, Floats]:
        """The coefficients that are not rough at all, and the root of the roughness of any."""
        identity, ones = np.eye(self.width), np.ones((self.width, 1))
        if self.shape is Shape.LEVELS or self.width == 1:
            return ones, identity - 1 / self.width
        if self.shape is Shape.YEARLY:
            return ones, np.roll(identity, 1, axis=0) - 2 * identity + np.roll(identity, -1, axis=0)
        steps = np.diff(identity, axis=0)
        if self.shape is Shape.STEPS:
            return ones, steps
        gaps, free = np.diff(self._line), np.column_stack([ones, self._line])
        if self.shape is Shape.ROUGH:
            return free, steps - np.outer(gaps, gaps @ steps) / (gaps @ gaps)
        # The integral of f''² would divide each squared change of slope by the gap, which suits a curve
        # that is equally smooth all along x. Multiplying by its square suits one that is so along the ranks,
        # such as the logarithm of a skewed column. Halfway between, neither kind loses much.
        span = (gaps[:-1] + gaps[1:]) / 2
        return free, np.diff(steps / gaps[:, None], axis=0) * span[:, None] ** 0.25

    def check_loaded(self) -> None:
        is_rising = (np.diff([-np.inf, *self.knots, np.inf]) > 0).all()
        if not (self.means and len(self.knots) == self.width * (self.shape in KNOTTED) and is_rising):
            raise ValueError("the knots of a curve are not valid")
        if not 1 <= self.lookback < max(self.width, 2):
            raise ValueError("the lookback of a curve is not valid")
        if self.shape is not Shape.FACTOR and not all(-1e-9 <= mean <= 1 + 1e-9 for mean in self.means):
            raise ValueError("the means of a curve are not valid")
