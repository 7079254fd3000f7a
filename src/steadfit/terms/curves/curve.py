"""Penalised splines (Eilers and Marx 1996), their products, and shrunk levels.

Every column is under some penalty: the bends, the straight line and the level each have their own
strength. So a curve can fade to a line or to nothing, and may overlap with other terms without being
aliased. A strong line is hardly shrunk at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.rows import Design
from steadfit.terms.base import Term
from steadfit.terms.category import Category
from steadfit.terms.curves.margin import YEAR, Margin, Shape
from steadfit.terms.number import Number

MAX_KNOTS = 500
MOST_KNOTS = 60  # unless k says otherwise
MAX_WIDTH = 4000  # columns of one term
USUAL_WIDTH = 1500  # beyond this, the levels of a category get fewer knots each
OWN_STRENGTHS = 12  # with more levels than this, their curves share one strength


@dataclass(frozen=True)
class Shrunk(Category):
    """s(g): an effect for each level, drawn towards 0 by as much as the levels' spread suggests."""

    all_levels: bool = True
    shrunk: bool = True

    @property
    def label(self) -> str:
        return f"s({self.variables[0].label})"

    @property
    def penalties(self) -> tuple[Floats, ...]:
        return (np.ones(self.width),)


@dataclass(frozen=True)
class Curve(Term):
    """Of two variables without `by`, it is their interaction alone: see `with_main_effects`."""

    by: bool = False  # the last variable gives each of its levels a curve, or multiplies the curve
    yearly: bool = False
    rough: bool = False
    k: int = 0  # the most knots along a number; 0 lets them grow with the rows
    margins: tuple[Margin, ...] = ()  # learnt, one for each variable

    @property
    def label(self) -> str:
        words = [variable.label for variable in self.variables]
        words[-1] = "by=" * self.by + words[-1]
        words += [f"k={self.k}"] * bool(self.k) + ["rough=TRUE"] * self.rough
        return f"{'yearly' if self.yearly else 's'}({', '.join(words)})"

    @property
    def names(self) -> list[str]:
        label = self.label
        return [f"{label}[{j + 1}]" for j in range(self.width)]

    @property
    def kinds(self) -> list[str]:
        return ["curve"] * self.width

    @property
    def width(self) -> int:
        return prod(margin.width for margin in self.margins) if self.margins else 0

    @property
    def n_stored(self) -> int:
        return prod(margin.degree + 1 for margin in self.margins)

    @property
    def is_pair(self) -> bool:
        return len(self.variables) == 2 and not self.by

    @property
    def shrunk(self) -> bool:
        return not self.by

    @property
    def extrapolates(self) -> bool:
        return not self.yearly

    @property
    def period(self) -> float:
        return YEAR if self.yearly else 0.0

    def learn(self, xs: Sequence[NDArray[Any]], weights: Floats | None) -> "Curve":
        knots = self.k or self._usual_knots(len(xs[0]))
        each = zip(self._shapes, xs, self._sizes, strict=True)
        margins = tuple(Margin.learn(shape, x, weights, size or knots) for shape, x, size in each)
        if (width := prod(margin.width for margin in margins)) > MAX_WIDTH:
            raise DataError(
                f"{self.label} would have {width:,} coefficients; the limit is {MAX_WIDTH:,}. "
                "Give it a smaller k, or fewer levels."
            )
        return replace(self, margins=margins)

    @property
    def _sizes(self) -> list[int]:
        """Each margin's columns, or 0 where knots decide that."""
        each = zip(self.variables, self._shapes, strict=True)
        return [len(x.levels) if shape is Shape.LEVELS else int(shape is Shape.FACTOR) for x, shape in each]

    def _usual_knots(self, n_rows: int) -> int:
        n_levels = prod(len(each.levels) for each in self.variables if each.kind == "category")
        if self.is_pair and self.rough:
            knots = 8.0
        elif self.is_pair and n_levels == 1:
            knots = min(2 * n_rows**0.25, 14)
        else:
            knots = min(6 * (n_rows / n_levels) ** (1 / 3), 24 if self.rough or self.yearly else MOST_KNOTS)
        return int(max(min(max(knots, 6), USUAL_WIDTH / n_levels), 4))

    @property
    def _shapes(self) -> list[Shape]:
        number = Shape.YEARLY if self.yearly else Shape.SMOOTH
        if self.rough:
            number = Shape.STEPS if self.is_pair else Shape.ROUGH
        numbers = [number, Shape.FACTOR if self.by else number]
        return [
            Shape.LEVELS if each.kind == "category" else numbers[k] for k, each in enumerate(self.variables)
        ]

    def for_forecasts(self, coef: Floats, is_series: bool) -> "Curve":
        grid = coef.reshape([margin.width for margin in self.margins])
        margins = (
            margin.for_forecasts(grid.swapaxes(0, k).reshape(margin.width, -1))
            if is_series or variable.kind == "time"
            else margin
            for k, (margin, variable) in enumerate(zip(self.margins, self.variables, strict=True))
        )
        return replace(self, margins=tuple(margins))

    def build(self, *xs: NDArray[Any]) -> Design:
        from steadfit.rows.design.local import Local

        return Local([[margin.at(x) for margin, x in zip(self.margins, xs, strict=True)]])

    @property
    def has_line(self) -> bool:
        return not (self.is_pair or self.yearly) and len(self.penalties) > 2

    @property
    def axes(self) -> Floats:
        return self._prior[0]

    @property
    def penalties(self) -> tuple[Floats, ...]:
        return self._prior[1]

    @once
    def _prior(self) -> tuple[Floats, tuple[Floats, ...]]:
        vectors: Any
        vectors, level, line, bends = self.margins[0].axes()
        penalties: list[Any] = [level, line, bends]
        if self.is_pair:
            other = self.margins[1].axes()
            vectors = np.kron(vectors, other.vectors)
            penalties = [np.kron(one, two) for one in (line, bends) for two in (other.line, other.bends)]
        elif self.by:
            each = np.eye(self.margins[1].width)
            every = each.sum(axis=0)
            vectors = np.kron(vectors, each)
            apart = each if len(each) <= OWN_STRENGTHS else [every]
            penalties = [np.kron(level, every), np.kron(line, every), *(np.kron(bends, one) for one in apart)]
        # The interaction of a constant has no axes to penalise, but must still be held at 0.
        return vectors, tuple(each for each in penalties if each.any()) or (np.zeros(self.width),)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prior"}

    def check_loaded(self) -> None:
        if not (
            1 + self.by <= len(self.variables) <= 2
            and [margin.shape for margin in self.margins] == self._shapes
            and all(size in (0, each.width) for size, each in zip(self._sizes, self.margins, strict=True))
            and self.width <= MAX_WIDTH
        ):
            raise ValueError("the description of a curve is not valid")


def with_main_effects(terms: Sequence[Term]) -> list[Term]:
    """s(x, z) brings s(x) and s(z), unless they are there. A rough pair is content with the plain number."""

    def labels(*kinds: type) -> set[str]:
        alone = (term for term in terms if len(term.variables) == 1 and term.extrapolates)
        return {term.variables[0].label for term in alone if type(term) in kinds}

    present, lines, categories = labels(Curve, Shrunk, Category), labels(Number), labels(Category)
    found: list[Term] = []
    for term in terms:
        if isinstance(term, Curve) and term.is_pair:
            for x in term.variables:
                if x.label not in present and not (term.rough and x.label in lines):
                    present.add(x.label)
                    found.append(Shrunk((x,)) if x.kind == "category" else Curve((x,), rough=term.rough))
        if not (isinstance(term, Shrunk) and term.variables[0].label in categories):  # it would add nothing
            found.append(term)
    return found
