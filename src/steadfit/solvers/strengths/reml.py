"""The strengths of penalties by restricted maximum likelihood, from the Gram matrix alone.

A penalty says that its coefficients are drawn about 0 with a variance of noise / (n x strength x weight).
The strength is likeliest where the degrees of freedom that they use equal the penalty that they pay, in
units of the noise. Multiplying it by the ratio of the two is the step of Fellner and Schall (Wood and
Fasiolo 2017). It crawls as a term fades out, so steps that keep their direction are lengthened by secants.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.rows.design import Bordered
from steadfit.solvers.linalg import inverse_root

MAX_STEPS = 60
LONGEST = 2.5  # step in the logarithm of a strength
TOLERANCE = 2e-3  # on what a step would add to twice the log likelihood
ONE_CURVE = 3  # strengths
GRADED = 10
CHEAP = 100  # columns. With more, a step costs more and must gain more
FADED = 1e-5  # degrees of freedom, at which a strength stops rising
WEAKEST = 1e-6  # a penalty's share of its columns' mean square. With less they would pass for collinear
WEAKEST_LINE = 1e-9  # for a penalty on one column, so that an exact line keeps its digits
JITTER = 1e-11  # such a share for every column, as those without a penalty may be collinear


class Estimate(NamedTuple):
    """The penalised fit at some strengths."""

    strengths: Floats
    coef: Floats
    freedom: Floats  # the effective degrees of freedom of each column
    noise: float  # the variance of a row
    root: Bordered  # root root' is the inverse of Gram + penalty


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Each column belongs to at most one penalty, which is diagonal."""

    gram: Bordered  # mean products
    n: float
    owner: Ints  # each column's penalty, or -1
    weights: Floats  # a column's penalty is its weight times its owner's strength
    size: Floats  # for each penalty, the mean square of a typical column of its term
    bends: dict[int, range] = field(default_factory=dict)  # for a line's penalty, those of its curve's bends
    _last: list[tuple[Floats, Bordered, Floats]] = field(default_factory=list)  # penalty, root, freedom

    @once
    def _ranked(self) -> tuple[Floats, Ints, Ints]:
        """The weights, rising within each penalty; where each penalty's begin, and how many it has."""
        counts = np.bincount(self.owner + 1, minlength=len(self.size) + 1)
        return self.weights[np.lexsort([self.weights, self.owner])], counts.cumsum()[:-1], counts[1:]

    @once
    def _gentlest(self) -> Floats:
        weights, starts, _ = self._ranked
        return weights[starts]

    @once
    def _even(self) -> Floats:
        """The strengths at which a middling column is shrunk by half."""
        weights, starts, counts = self._ranked
        return np.asarray(self.size / weights[starts + (counts - 1) // 2])

    @once
    def is_graded(self) -> Mask:
        """The penalties that are much stiffer on most columns than on a few, as those on bends are."""
        return np.asarray(self.size / self._even > GRADED * self._gentlest)

    @once
    def _limits(self) -> tuple[Floats, Floats]:
        weakest = self._even * np.where(self._ranked[2] > 1, WEAKEST, WEAKEST_LINE)
        return weakest, self.size * self._totals(1 / np.where(self.owner < 0, 1.0, self.weights)) / FADED

    def _allowed(self, strengths: Floats, others: Floats) -> Floats:
        """A line is no stiffer than its gentlest bend, or a curve that falls would have to rise again."""
        strengths = strengths.clip(*self._limits)
        for line, bends in self.bends.items():
            strengths[line] = min(strengths[line], *(others[j] * self._gentlest[j] for j in bends))
        return strengths

    def flexible(self) -> Floats:
        """Strengths to start from. From stiff ones, a quick wave may never be noticed."""
        return self._even * max(0.05, 3 * len(self.gram) / self.n)

    def diagonal(self, strengths: Floats) -> Floats:
        return np.asarray(np.append(strengths, 0.0)[self.owner] * self.weights)

    def root(self, diagonal: Floats) -> tuple[Bordered, Floats]:
        """For this whole penalty; and each column's degrees of freedom."""
        for known, root, freedom in self._last:
            if np.array_equal(known, diagonal):
                return root, freedom
        squares, first, jitter = self.gram.diagonal(), len(self.gram.levels), JITTER
        while True:
            held, corner = diagonal + jitter * np.where(squares > 0, squares, 1.0), self.gram.corner.copy()
            corner.flat[:: len(corner) + 1] += held[first:]
            penalised = replace(self.gram, levels=self.gram.levels + held[:first], corner=corner)
            if isinstance(found := inverse_root(penalised), Bordered):
                break
            jitter *= 100
        in_corner = np.einsum("ij,ij->i", found.corner, found.corner)
        variances = np.append(found.levels**2 + np.vecdot(found.border, found.border), in_corner)
        self._last[:] = [(diagonal, found, np.maximum(1 - held * variances, 0.0))]
        return self._last[0][1:]

    def maximise(
        self,
        pull: Floats,
        target_square: float,
        strengths: Floats,
        fixed: Floats | float = 0.0,
        max_steps: int = MAX_STEPS,
        caution: Floats | float = 1.0,
    ) -> Estimate:
        """For these mean products with the target. `fixed` is a further diagonal penalty.

        Each penalty takes the noise as `caution` times as large.
        """
        tolerance = TOLERANCE * np.clip((len(self.gram.corner) / CHEAP) ** 2, 1, 200)
        # Strengths are fitted too. With about as many as rows, the likeliest ones would fit the noise.
        caution = caution * (1 + 2 * max(len(strengths) - ONE_CURVE, 0) / self.n)
        wanted_before, step, stretch = np.zeros((3, len(strengths)))
        for done in range(max_steps + 1):
            diagonal = self.diagonal(strengths)
            root, freedom = self.root(diagonal + fixed)
            coef = root @ (pull @ root)
            left = float(target_square - pull @ coef - (diagonal + fixed) @ coef**2)
            left = max(left, 1e-14 * target_square, 1e-280)  # what rounding leaves of a perfect fit
            noise = left * self.n / max(self.n - freedom.sum(), 1e-3)
            used = np.maximum(self._totals(freedom), 1e-3 * FADED)
            paid = np.maximum(self._totals(diagonal * coef**2) * (self.n / noise / caution), 1e-6 * FADED)

            wanted = np.log(self._allowed(strengths * used / paid, strengths) / strengths)
            # A term that has faded gains little at first, however much it would in the end.
            revival = (np.expm1(-wanted) + wanted) * (wanted < 0) * (used < 1) * (used > 0.1 * FADED)
            if done == max_steps or np.maximum((used - paid) * wanted, revival).max(initial=0.0) <= tolerance:
                break
            with np.errstate(divide="ignore", invalid="ignore"):
                secant = step / (wanted_before - wanted)
            is_onward = wanted * wanted_before > 0
            longest = np.maximum(3 * stretch, 1)
            stretch = np.where(is_onward, np.where(secant > 0, secant, np.inf).clip(1, longest), 1.0)
            step, wanted_before = (stretch * wanted).clip(-LONGEST, LONGEST), wanted
            strengths = self._allowed(moved := strengths * np.exp(step), moved)
        return Estimate(strengths, coef, freedom, float(noise), root)

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self.owner + 1, values, len(self.size) + 1)[1:].astype(np.float64)
