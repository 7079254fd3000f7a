"""Powers of a number.

Far from zero, as years and dates are, x, x² and x³ are parallel to within rounding, and what tells them
apart is lost as they are stored. So a run of consecutive powers that starts at x^a is built as

    x^a,  x^a (x - c),  x^a (x - c)², ...

about a centre c among the data. These span the same curves, so the model is the same. An intercept is
the power 0: with it, x², x³, ... become (x - c)², (x - c)³, ... The column x itself needs no centre.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.rows import Dense, Design
from steadfit.tables.field import MAX_POWER
from steadfit.terms.base import Term


@dataclass(frozen=True)
class Powers(Term):
    powers: tuple[int, ...]  # rising
    centre: float = 0.0  # 0 gives the raw powers
    has_intercept: bool = True  # of the model

    def __post_init__(self) -> None:
        if not self.powers or list(self.powers) != [k for k in range(1, MAX_POWER + 1) if k in self.powers]:
            raise ValueError(f"powers must rise from 1 to at most {MAX_POWER}")

    def learn(self, xs: Sequence[Floats], weights: Floats | None) -> "Powers":
        """The centre is the median, which wild rows cannot draw away from the others."""
        return replace(self, centre=weighted_median(np.ravel(xs), weights))

    @property
    def label(self) -> str:
        x = self.variables[0].label
        if len(self.powers) == self.powers[-1]:
            return f"poly({x}, {len(self.powers)}, raw=TRUE)"
        return " + ".join(x if k == 1 else f"I({x}^{k})" for k in self.powers)

    @property
    def name(self) -> str:
        return self.variables[0].name

    @property
    def names(self) -> list[str]:
        return [self.name if k == 1 else f"{self.name}^{k}" for k in self.powers]

    @property
    def kinds(self) -> list[str]:
        return [self.variables[0].kind if k == 1 else "power" for k in self.powers]

    def _exponents(self) -> list[tuple[int, int]]:
        """For each column, the power of x and the power of x - c."""
        present = {*self.powers, 0} if self.has_intercept else set(self.powers)
        starts = [k for k in present if k - 1 not in present]
        plain = [1 if k == 1 else max(start for start in starts if start <= k) for k in self.powers]
        return [(a, k - a) for a, k in zip(plain, self.powers, strict=True)]

    def build(self, values: Floats) -> Design:
        columns, offsets = np.ones((self.width, len(values))), values - self.centre
        with np.errstate(over="ignore", invalid="ignore"):
            for column, (a, b) in zip(columns, self._exponents(), strict=True):
                for factor in [values] * a + [offsets] * b:  # many times quicker than `**`
                    column *= factor
        return Dense(columns.T)

    def values(self, design: Design, span: slice) -> Floats:
        if self.powers[0] == 1:
            return design.select([span.start])[:, 0]
        columns = design.select(range(span.start, span.stop))
        size = np.abs(columns[:, 0]) ** (1 / self.powers[0])
        plus, minus = (np.abs(self.build(x).dense() - columns).sum(axis=1) for x in (size, -size))
        return np.where(plus <= minus, size, -size)

    def expansion(self) -> Floats:
        """Each column as a sum of raw powers. The first row is the constant; the others follow `powers`."""
        by_power = np.zeros((self.powers[-1] + 1, self.width))
        with np.errstate(over="ignore"):
            for j, (a, b) in enumerate(self._exponents()):
                for i in range(b + 1):
                    by_power[a + i, j] = comb(b, i) * np.float64(-self.centre) ** (b - i)
        return by_power[[0, *self.powers]]

    def from_raw(self, columns: Floats) -> Floats:
        """Its columns, from raw powers. Those that are truly powers of one x lose no digits."""
        raw = replace(self, centre=0.0)
        x = raw.values(Dense(columns), slice(0, self.width))
        excess = columns - raw.build(x).dense()
        return self.build(x).dense() + excess @ self.expansion()[1:]
