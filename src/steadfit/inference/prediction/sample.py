"""The training rows that a model's noise is learnt from, and the variables that it may depend on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.data.encoding import Encoding
from steadfit.rows import Block, Design
from steadfit.rows.base import uniform
from steadfit.solvers import Problem
from steadfit.terms import Category

SAMPLE = 50_000  # errors enough to place a 2.5% tail to within 0.07%
MAX_NUMBERS = 60  # of more columns, those that add most to the fit are tried

Measure = Callable[[Block], list[Floats]]


@dataclass(frozen=True)
class Source:
    """Where a variable is in X: a column of numbers, or the columns of a category or a curve."""

    start: int
    stop: int
    is_category: bool = False

    def values(self, design: Design) -> Floats:
        """Of several columns, the position of those in use: a level's code, or a place along a curve."""
        if self.stop == self.start + 1:
            return design.select([self.start])[:, 0]
        numbering = np.zeros(design.n_columns)
        numbering[self.start : self.stop] = np.arange(1, self.stop - self.start + 1)
        return design.times(numbering)

    def is_within(self, n_columns: int) -> bool:
        return 0 <= self.start < self.stop <= n_columns


class Sample(NamedTuple):
    errors: Floats
    w: Floats
    fitted: Floats
    y: Floats
    values: Floats  # a row for each source
    sources: Sequence[Source]

    def where(self, kept: Mask) -> "Sample":
        errors, w, fitted, y = (each[kept] for each in (self.errors, self.w, self.fitted, self.y))
        return Sample(errors, w, fitted, y, self.values.compress(kept, axis=1), self.sources)


class Drawn(NamedTuple):
    sample: Sample  # its errors are residuals
    measured: Floats
    has_negative: bool  # a target, in any row


def sources_of(problem: Problem, beta: Floats, encoding: Encoding) -> list[Source]:
    """One for each term of a single variable."""
    numbers, others = [] if encoding.columns else list(range(len(encoding.names))), []
    for term, span in zip(encoding.columns, encoding.spans if encoding.columns else (), strict=True):
        if len(term.variables) > 1 or not term.width:
            continue
        if isinstance(term, Category) or term.penalties:
            others.append(Source(span.start, span.stop, isinstance(term, Category)))
        else:
            numbers.append(span.start)
    if len(numbers) > MAX_NUMBERS:
        importance = np.abs(beta[1:] * problem.moments.deviation[:-1])[numbers]
        numbers = np.array(numbers)[importance.argsort()[-MAX_NUMBERS:]].tolist()
    return [Source(j, j + 1) for j in numbers] + others


def draw(problem: Problem, beta: Floats, sources: list[Source], measure: Measure | None = None) -> Drawn:
    """One pass. A row with a count is drawn as that many rows."""
    least, is_large = problem.moments.weight / SAMPLE, problem.moments.n > SAMPLE
    tables, n_negative = problem.rows.reduce(partial(_draw, beta, sources, measure, least, is_large))
    table, n_own = np.concatenate(tables, axis=1), 3 + len(sources)
    y, w, fitted = table[:3]
    return Drawn(Sample(y - fitted, w, fitted, y, table[3:n_own], sources), table[n_own:], n_negative > 0)


def _draw(
    beta: Floats, sources: list[Source], measure: Measure | None, least: float, is_large: bool, block: Block
) -> tuple[list[Floats], int]:
    """Rows lighter than `least` are drawn by weight, and then weigh that much."""
    w, copies, n_negative = block.weigh(np.ones(block.n)), None, np.count_nonzero(block.y < 0)
    if is_large or "count" in block.extras:
        each = np.maximum(w / block.extras.get("count", 1.0), least)
        copies = np.ceil(w / each - uniform(block.ids)).astype(np.intp)
        drawn = np.flatnonzero(copies)
        block, w, copies = block.take(drawn), each[drawn], copies[drawn]
    fitted = block.design.fitted(beta)
    values = [source.values(block.design) for source in sources]
    table = np.array([block.y, w, fitted, *values, *(measure(block) if measure else ())])
    return [table if copies is None else table.repeat(copies, axis=1)], int(n_negative)
