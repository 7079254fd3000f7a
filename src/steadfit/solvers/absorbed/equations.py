"""Least squares on absorbed effects alone, solved on their cross-tabulation.

The first effect has a diagonal block D, so it is eliminated exactly. With C its table against the other
effects and N theirs among themselves, that leaves S = N - C' D⁻¹ C, which conjugate gradients solve
without forming it. S is singular, but every solution gives the same fitted values.

Scaling by N's diagonal settles a well connected panel in a few steps. Where few rows link its parts, S is
like the Laplacian of a long thin graph, and then a sparse factor of it is cheap.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.core.caching import once
from steadfit.core.parallel import CORES, imap
from steadfit.solvers.absorbed.cells import Cells

TOLERANCE = 1e-11  # on the gradient, relative to the length of the column that is fitted
STEPS_BEFORE_FACTOR, MAX_STEPS = 10, 5000
QUICK = 1e-8  # if the squared gradient has shrunk to this by then, no factor is needed
MAX_LINKS = 2e8  # products in forming C' D⁻¹ C
MAX_WORK = 3e10  # and in its factor
THREADED = 200_000  # cells
PROBES = (4, 32, 256)  # random vectors that look for what three or more effects leave undetermined


class Equations:
    """Effects are listed as one array for each, with a row for each level."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.starts = cells, np.cumsum([0, *cells.sizes[1:]])
        self.inverse = _inverse(cells.weights[0])[:, None]
        self.diagonal = np.concatenate([np.zeros(0), *cells.weights[1:]])[:, None]
        # The errors of a long sum of equal values add up.
        self.tolerance = max(TOLERANCE, EPS * max(weights.max() for weights in cells.counts))
        self.has_converged = True
        self._factor: Callable[[Floats], Floats] | None = None

    def solve(self, sums: list[Floats], lengths: Floats) -> list[Floats]:
        """The effects that best fit columns with these weighted sums in each level, and these lengths."""
        means = self.inverse * sums[0]
        if len(sums) == 1:
            return [means]
        right = np.concatenate(sums[1:]) - self._from_first(means)
        others = self._iterate(right, (self.tolerance * lengths) ** 2)
        return [means - self.inverse * self._to_first(others), *np.split(others, self.starts[1:-1])]

    def _iterate(self, gradient: Floats, goal: Floats) -> Floats:
        scale = _inverse(self.diagonal)
        answer, direction = np.zeros_like(gradient), np.zeros_like(gradient)
        before = np.full(len(goal), np.inf)
        first = _products(gradient, scale * gradient)
        for steps in range(MAX_STEPS):
            size = _products(gradient, scale * gradient)
            if not (is_open := size > goal).any():
                return answer
            is_slow = size > QUICK ** (steps / STEPS_BEFORE_FACTOR) * first
            if steps >= STEPS_BEFORE_FACTOR and not self._factor and (is_slow & is_open).any():
                self._factor, before = self._preconditioner(), np.full(len(goal), np.inf)
            descent = self._factor(gradient) if self._factor else scale * gradient
            slope = _products(gradient, descent)
            direction = descent + slope / before * direction
            change = self._times(direction)
            length = is_open * slope * _inverse(_products(direction, change))
            answer += length * direction
            gradient, before = gradient - length * change, np.where(is_open, slope, np.inf)
        self.has_converged = False
        return answer

    def _times(self, others: Floats) -> Floats:
        """S times a matrix."""
        product = self.diagonal * others + self._among_others @ others
        return np.asarray(product - self._from_first(self.inverse * self._to_first(others)))

    def _to_first(self, others: Floats) -> Any:
        return sum(imap(lambda table: table[0] @ others, self._tables))

    def _from_first(self, first: Floats) -> Any:
        return sum(imap(lambda table: table[1] @ first, self._tables))

    @once
    def _tables(self) -> list[tuple[Any, Any]]:
        """Terms that add up to C, each with its transpose: one for each further effect and thread."""
        n = len(self.cells.levels[0])
        edges = np.linspace(0, n, 1 + (CORES if n > THREADED else 1)).astype(int)
        spans = [(k, slice(*ends)) for k in range(1, len(self.starts)) for ends in pairwise(edges)]
        return list(imap(lambda span: ((table := self._table(0, *span)), table.T), spans))

    @once
    def _among_others(self) -> Any:
        """N without its diagonal."""
        from scipy.sparse import csr_array

        pairs = ((j, k) for k in range(2, len(self.starts)) for j in range(1, k))
        upper = sum((self._table(j, k) for j, k in pairs), csr_array((self.starts[-1],) * 2))
        return upper + upper.T

    def _table(self, j: int, k: int, some: slice = slice(None)) -> Any:
        """The weight where effects j and k meet. The levels after the first effect's are numbered as one.

        Transposing a column for each cell sorts the cells by row, in a third of the time of `coo.tocsr`.
        """
        from scipy.sparse import csc_array, csr_array

        cells, width, starts = self.cells, self.starts[-1], [0, *self.starts.tolist()]
        rows, columns = (np.add(cells.levels[i][some], starts[i], dtype=np.int32) for i in (j, k))
        n, height = len(rows), width if j else cells.sizes[0]
        order = csc_array((columns, rows, np.arange(n + 1, dtype=np.int32)), (height, n)).tocsr()
        weight = np.ones(n) if cells.weight is None else cells.weight[some].take(order.indices)
        return csr_array((weight, order.data, order.indptr), (height, width))

    def _preconditioner(self) -> Callable[[Floats], Floats]:
        """Solves with each effect's own block of S, or with as much of it as is cheap to factorise."""
        from scipy.sparse import diags_array
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import splu

        links = sum(self._links(self._table(0, k)) for k in range(1, len(self.starts)))
        # One level of each part is held in place, so that the matrix is not singular.
        weights = self.diagonal[:, 0] * (1 + 100 * EPS) + (self.diagonal[:, 0] == 0)
        weights[np.unique(connected_components(links, directed=False)[1], return_index=True)[1]] *= 2
        matrix = diags_array(weights) - links
        options = {"SymmetricMode": True, "DiagPivotThresh": 0.0}
        solve: Callable[[Floats], Floats] = splu(matrix.tocsc(), "MMD_AT_PLUS_A", options=options).solve
        return solve

    def _links(self, table: Any) -> Any:
        """C' D⁻¹ C for one effect, or its strongest tree if a factor of all of it might fill up."""
        from scipy.sparse import diags_array, triu
        from scipy.sparse.csgraph import minimum_spanning_tree, reverse_cuthill_mckee

        table.sum_duplicates()
        products = np.diff(table.indptr).astype(float) ** 2
        ordered = np.sort(products)
        is_cheap = products <= ordered[ordered.cumsum() <= MAX_LINKS].max(initial=0)
        links = (table.T @ (diags_array(self.inverse[:, 0] * is_cheap) @ table)).tocsr()
        place, entries = reverse_cuthill_mckee(links, symmetric_mode=True).argsort(), links.tocoo()
        band = np.zeros(len(place))
        np.maximum.at(band, entries.row, (place[entries.row] - place[entries.col]).astype(float))
        if band @ band <= MAX_WORK:
            return links
        tree = minimum_spanning_tree(-triu(links, 1))
        return diags_array(links.diagonal()) - tree - tree.T

    @once
    def rank(self) -> int:
        """How many of the effects the rows determine."""
        cells = self.cells
        free = sum(int(each.sum()) for each in cells.free)
        for count in PROBES if len(cells.sizes) > 2 else ():
            vectors = self.null_vectors(count)[1:]
            # What is left once the constant of each part is taken out is what `free` did not count.
            moved = np.zeros((0, count))
            for k in reversed(range(len(vectors))):
                earlier, earlier_part, part = cells.parts[k]
                constants = vectors[k][np.unique(part, return_index=True)[1]]
                moved = np.vstack([moved, (vectors[k] - constants[part])[cells.free[k + 1]]])
                if earlier:
                    vectors[earlier - 1] = vectors[earlier - 1] + constants[earlier_part]
            missed = int(np.linalg.matrix_rank(moved, 1e-4)) if moved.size else 0
            if missed < count or count == PROBES[-1]:
                return free - missed
        return free

    def null_vectors(self, count: int) -> list[Floats]:
        """Random effects, of about size 1, that add up to 0 in every row."""
        cells, random = self.cells, np.random.default_rng(0)
        first = random.standard_normal((cells.sizes[0], count)) * (self.inverse == 0)
        if len(cells.sizes) == 1:
            return [first]
        others = random.standard_normal((self.starts[-1], count))
        goal = np.full(count, self.tolerance**2 * self.diagonal.sum())
        others -= self._iterate(self._times(others), goal)
        return [first - self.inverse * self._to_first(others), *np.split(others, self.starts[1:-1])]


def _inverse(values: Floats) -> Floats:
    """With 0 for what is not positive."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)


def _products(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))
