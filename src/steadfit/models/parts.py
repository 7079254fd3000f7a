"""What each term adds to a prediction, measured from what it adds on average over the training rows.

Terms that overlap, as x and x:g do, can have huge parts that cancel. So whatever a term adds that the
simpler terms of its columns could add as well is moved to those, as in a functional analysis of variance.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.data.encoding import Encoding
from steadfit.inference import Units
from steadfit.models.codec import check_array
from steadfit.rows import Dense, Design, Rows
from steadfit.terms import Blank, Term
from steadfit.terms.curves import Curve
from steadfit.terms.transform import Transform

MOST_ROWS, MOST_CELLS = 10_000, 1_000_000  # of the sample that is averaged over
CLOSE = 1e-6  # of the terms' sizes: a row this near the baseline is too near for a secant to it


@dataclass(frozen=True, eq=False)
class Move:
    """Coefficients on the columns of one term, which count for it and against another."""

    source: int
    to: int
    coef: Floats


@dataclass(frozen=True, eq=False)
class Parts:
    """One entry for each term, on the scale that was fitted."""

    averages: Floats
    sizes: Floats  # the mean distance from the average: how much the term matters
    moves: tuple[Move, ...] = ()

    @classmethod
    def of(cls, rows: Rows, encoding: Encoding, beta: Floats) -> "Parts":
        sample = rows.sample(min(MOST_ROWS, MOST_CELLS // (len(encoding.terms) + 1)))
        shares, moves = sample.weigh(np.ones(sample.n)) / sample.weight, list[Move]()
        with np.errstate(all="ignore"):
            parts = by_term(sample.design, encoding, beta)
            overlaps = _overlaps(encoding.terms) if np.isfinite(parts).all() else {}
            X: Any = sample.design.sparse().tocsc() if overlaps else None
            for source, simpler in overlaps.items():
                coefs = _regressed(parts[:, source], [X[:, encoding.spans[k]] for k in simpler], shares)
                moves += map(Move, repeat(source), simpler, coefs)
                _move(parts, X, encoding, moves[-len(simpler) :])
            averages = shares @ parts
            return cls(averages, shares @ np.abs(parts - averages), tuple(moves))

    def check(self, encoding: Encoding) -> None:
        """That they belong to a fit of these terms."""
        check_array(len(encoding.terms), gaps=True, averages=self.averages, sizes=self.sizes)
        for move in self.moves:
            if not {move.source, move.to} <= set(range(len(encoding.terms))):
                raise ValueError("'moves' names the wrong terms")
            check_array(encoding.terms[move.to].width, coef=move.coef)

    def of_rows(self, design: Design, encoding: Encoding, beta: Floats, units: Units) -> Floats:
        """The baseline, then a column for each term, so that each row adds up to its prediction.

        Where the target's `units` are not those fitted, the way from the baseline to the prediction is
        shared out in proportion to the parts.
        """
        baseline, parts = beta[0] + self.averages.sum(), by_term(design, encoding, beta) - self.averages
        if self.moves:
            _move(parts, design.sparse().tocsc(), encoding, self.moves)
        step, least = parts.sum(axis=1), CLOSE * self.sizes.sum() + EPS * abs(baseline)
        secant_step = np.where(np.abs(step) > np.fmax(least, 0), step, np.fmax(least, EPS))
        start = units(np.full(len(design), baseline), design)
        slope = (units(baseline + secant_step, design) - start) / secant_step
        parts *= slope[:, None]
        return np.column_stack([units(design.fitted(beta), design) - parts.sum(axis=1), parts])

    def sizes_in_units(self, beta: Floats, transform: Transform) -> Floats:
        """In the target's units at the baseline; or under a logarithm, as a share of the prediction."""
        if transform.startswith("log"):
            return transform.inverse(self.sizes) - transform.inverse(np.zeros(1))
        baseline = beta[0] + self.averages.sum()
        return 2 * abs(baseline) * self.sizes if transform else self.sizes


def _overlaps(terms: Sequence[Term]) -> dict[int, list[int]]:
    """For each term that has any, the simpler terms of its columns. The most complex come first."""
    found: dict[int, list[int]] = {}
    by_columns: defaultdict[frozenset[str], list[int]] = defaultdict(list)
    for k, term in sorted(enumerate(terms), key=lambda each: len(each[1].fields)):
        is_centred = isinstance(term, Curve) and (term.is_pair or term.yearly)
        is_calendar = term.is_category and term.field.kind == "time"
        if is_centred or is_calendar or isinstance(term, Blank) or term.absorbed or not term.width:
            continue
        columns = frozenset(field.name for field in term.fields)
        within = [each for each in by_columns if each <= columns] if len(columns) > 1 else [columns]
        if simpler := [j for each in within for j in by_columns[each]]:
            found[k] = simpler
        by_columns[columns].append(k)
    return dict(reversed(found.items()))


def _regressed(part: Floats, blocks: list[Any], shares: Floats) -> list[Floats]:
    """The least-squares coefficients on each block of sparse columns, beside an intercept."""
    from scipy.sparse import hstack
    from scipy.sparse.linalg import LinearOperator, lsqr

    X, root = hstack(blocks, format="csc"), np.sqrt(shares)
    mean, square = shares @ X, shares @ X.multiply(X)
    varies = square - mean**2 > 100 * EPS * square
    scale = np.where(varies, square - mean**2, np.inf) ** -0.5
    standardised = LinearOperator(
        X.shape,
        lambda coef: root * (X @ (scale * coef) - mean @ (scale * coef)),
        lambda values: scale * ((root * values) @ X - mean * (root @ values)),
    )
    coef = scale * lsqr(standardised, root * (part - shares @ part), atol=1e-10, btol=1e-10, iter_lim=200)[0]
    return np.split(coef, np.cumsum([block.shape[1] for block in blocks])[:-1])


def _move(parts: Floats, X: Any, encoding: Encoding, moves: Sequence[Move]) -> None:
    for move in moves:
        moved = X[:, encoding.spans[move.to]] @ move.coef
        parts[:, move.to] += moved
        parts[:, move.source] -= moved


def by_term(design: Design, encoding: Encoding, beta: Floats) -> Floats:
    """A column for each term. With the intercept, they add up to the fitted values."""
    coef, spans = beta[1:], encoding.spans
    if isinstance(design, Dense):
        parts = [design.dense()[:, span] @ coef[span] for span in spans]
        return np.array(parts).reshape(len(spans), len(design)).T

    from scipy.sparse import csc_array

    edges = [0, *(span.stop for span in spans)]
    own_coefficients = csc_array((coef, np.arange(len(coef)), edges), (len(coef), len(spans)))
    return np.asarray((design.sparse() @ own_coefficients).toarray())
