"""A Problem on the axes along which its terms' penalties are diagonal.

The columns are the levels of the largest category, the other columns term by term, and the intercept.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows.design import Bordered
from steadfit.solvers.problem import Problem, Quadratic
from steadfit.solvers.problem.moments import Moments
from steadfit.solvers.strengths.reml import Likelihood

STIFFEST = 1e4  # times a column's mean square. More would change nothing but the condition number


class Shrinkable(Protocol):
    """What is needed of a term."""

    @property
    def penalties(self) -> tuple[Floats, ...]: ...

    @property
    def has_line(self) -> bool: ...

    @property
    def axes(self) -> Floats | None: ...


class _Turned(NamedTuple):
    """A term with axes of its own."""

    columns: Ints  # of X
    axes: Floats
    is_kept: Floats  # along the others its coefficients are 0
    size: float


class PenaltyAxes:
    """Vectors have one entry for each column of X until `order` arranges them for the Gram matrix."""

    def __init__(self, problem: Problem, terms: Sequence[Shrinkable], spans: Sequence[slice]) -> None:
        self.intercept, self.width = int(problem.intercept), problem.rows.n_columns
        gram, pull, self.target_square, self.centre, order = _products(problem)
        place, first = np.argsort(order), len(gram.levels)
        mean = np.append(problem.moments.mean[:-1], 1.0)
        squares = (np.append(problem.moments.deviation[:-1], 0.0) ** 2 + mean**2)[order]
        border, corner, pull = gram.border.copy(), gram.corner.copy(), pull.copy()

        owner, weights = np.full(len(order), -1), np.zeros(len(order))
        sizes: list[float] = []
        bends: dict[int, range] = {}
        is_kept = np.ones(len(order), bool)
        self.turned: list[_Turned] = []
        for term, span in zip(terms, spans, strict=True):
            if not (penalties := term.penalties):
                continue
            at = place[span]
            if (axes := term.axes) is not None:
                own = slice(at[0] - first, at[-1] + 1 - first)
                corner[own] = axes.T @ corner[own]
                corner[:, own] = corner[:, own] @ axes
                border[:, own], pull[at] = border[:, own] @ axes, pull[at] @ axes
                shift = self.centre[span] @ axes
                squares[at] = corner[own, own].diagonal() + shift * (2 * mean[span] @ axes - shift)
                is_kept[at] = sum(penalties) > 0
            size = float(squares[at] @ is_kept[at] / max(is_kept[at].sum(), 1)) or 1.0
            if term.has_line:
                bends[len(sizes) + 1] = range(len(sizes) + 2, len(sizes) + len(penalties))
            for diagonal in filter(np.any, penalties):
                owner[at[diagonal > 0]] = len(sizes)
                weights[at] += diagonal
                sizes.append(size)
            if axes is not None:
                self.turned.append(_Turned(np.arange(self.width)[span], axes, is_kept[at], size))

        rest = np.flatnonzero(is_kept[first:])
        gram = Bordered.symmetric(gram.levels, border[:, rest], corner[np.ix_(rest, rest)])
        self.order, self.pull = order[is_kept], pull[is_kept]
        n = problem.moments.count - problem.spent
        self.likelihood = Likelihood(gram, n, owner[is_kept], weights[is_kept], np.array(sizes), bends)

    def by_column(self, values: Floats) -> Floats:
        """One for each column of X and lastly the intercept, from one for each of the Gram matrix."""
        placed = np.zeros(self.width + 1)
        placed[self.order] = values
        return placed

    def beta(self, coef: Floats) -> Floats:
        """In the user's units, but for the target's centre."""
        placed = self.by_column(coef)
        for columns, axes, *_ in self.turned:
            placed[columns] = axes @ placed[columns]
        return np.append(placed[-1] - self.centre[:-1] @ placed[:-1], placed[:-1])

    def turn(self, pull: Floats) -> Floats:
        """The transpose of `beta`."""
        placed = np.append(pull[1:] - self.centre[:-1] * pull[0], pull[0])
        for columns, axes, *_ in self.turned:
            placed[columns] = placed[columns] @ axes
        return placed[self.order]

    def quadratic(self, diagonal: Floats) -> Quadratic:
        """The same penalty on X."""
        placed, roots = self.by_column(diagonal)[:-1], []
        for columns, axes, is_kept, size in self.turned:
            stiffness = np.minimum(np.where(is_kept, placed[columns], np.inf), STIFFEST * size)
            roots.append((columns, np.sqrt(stiffness)[:, None] * np.linalg.inv(axes)))
            placed[columns] = 0.0
        return Quadratic(placed, tuple(roots))


def _products(problem: Problem) -> tuple[Bordered, Floats, float, Floats, Ints]:
    """Mean products of [X 1] and y, what was first subtracted from [X y], and the order of the columns."""
    moments, width, ones = problem.moments, problem.rows.n_columns, int(problem.intercept)
    if isinstance(moments, Moments):
        products = moments.scatter / moments.weight + np.outer(moments.mean, moments.mean) * (1 - ones)
        corner, pull = np.eye(width + ones), np.pad(products[-1, :-1], (0, ones))
        corner[:width, :width] = products[:-1, :-1]
        gram = Bordered(np.zeros(0), None, None, corner)
        return gram, pull, float(products[-1, -1]), moments.mean * ones, np.arange(width + ones)
    grouping, gram, pull, target_square = problem.products
    centre = np.append(np.zeros(width), grouping.target_shift)
    centre[grouping.rest_columns] = grouping.shift
    order = np.concatenate([grouping.level_columns, grouping.rest_columns, np.full(ones, width)])
    return gram, pull, target_square, centre, order
