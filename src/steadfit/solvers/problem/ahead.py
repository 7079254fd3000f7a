"""Start a solver before the first pass, and make that pass along with its own, while each block is in cache.

Any nearly orthonormal coordinates will do for a solver, so those of a sample are taken. If the first pass
shows that they do not suit all the rows, the solver is interrupted.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from steadfit.core.errors import DataError
from steadfit.rows import ArrayRows, Block, Dense, Rows, add
from steadfit.solvers.problem.factor import factorise
from steadfit.solvers.problem.moments import Moments, measure
from steadfit.solvers.problem.whitened import Whitened, whiten_dense

T = TypeVar("T")

LONG, NARROW = 400_000, 30  # rows and columns; on such tables, reading from memory is much of a pass
UNLIKE = 10.0  # the condition number of all the rows in the sample's coordinates


class UnlikeSampleError(Exception):
    """The rows need coordinates of their own."""


def whiten_sample(rows: Rows, intercept: bool) -> Whitened | None:
    """Coordinates for all of `rows`. None unless they are long, and the sample needs no special care."""
    if not isinstance(rows, ArrayRows) or rows.n < LONG or rows.n_columns > NARROW:
        return None
    if not isinstance(rows.design, Dense) or rows.w is not None:
        return None
    sample = ArrayRows.of(rows.sample(2000))
    try:
        moments = sample.reduce(measure)
    except DataError:
        return None  # the first pass will name the first such cell
    whitened = whiten_dense(sample, moments, factorise(sample, moments, intercept), intercept, False)
    is_plain = (
        whitened.rows is sample and whitened.rank == rows.n_columns + intercept and whitened.variance > 0
    )
    return replace(whitened, rows=rows, n=rows.n, weight=rows.n) if is_plain else None


class MeasuredRows(Rows):
    """The rows of `guess`. Their first pass hands its moments to `whiten`, for the true coordinates."""

    in_memory = True

    def __init__(self, guess: Whitened, whiten: Callable[[Moments], Whitened]) -> None:
        self.guess, self.whiten, self.is_measured = guess, whiten, False
        self.n_columns = guess.rows.n_columns

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        if self.is_measured:
            return self.guess.rows.reduce(function, merge)
        moments, result = self.guess.rows.reduce(
            lambda block: (measure(block), function(block)), lambda a, b: (a[0] + b[0], merge(a[1], b[1]))
        )
        whitened, self.is_measured = self.whiten(moments), True
        is_plain = whitened.rows is self.guess.rows and whitened.rank == self.guess.rank
        if not is_plain or np.linalg.cond(np.linalg.lstsq(whitened.basis, self.guess.basis)[0]) > UNLIKE:
            raise UnlikeSampleError
        return result

    def sample(self, size: int, seed: int = 0) -> Block:
        return self.guess.rows.sample(size, seed)
