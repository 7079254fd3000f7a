"""Some pieces fitted together on the sample, roughly and quickly.

Strengths come from the solvers' restricted likelihood. Any loss but MSE is followed by least squares on a
working target, in which a residual counts only up to a width, so one Gram matrix serves throughout.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from steadfit.analysis.auto.pieces import Piece
from steadfit.core.arrays import Floats, Ints, Mask, typical_size, weighted_median
from steadfit.losses import Loss
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.huber import TUNING
from steadfit.rows.base import one_in
from steadfit.rows.design import Bordered, Dense, Design, is_worth_coding, side_by_side
from steadfit.rows.design.local import Local
from steadfit.solvers.strengths.reml import Likelihood

QUANTILE_WIDTH = 0.6  # in robust deviations; a quantile's corner is rounded over so much
GROSS = 15  # robust deviations, from which a residual is wild
GLIMPSE = 4000  # rows, from which the size of the noise is taken
MOST_REFITS = 25
MORE_ROUNDS = 5  # while the noise keeps falling


class State(NamedTuple):
    """Where a fit stands."""

    y: Floats  # transformed and centred
    fitted: Floats
    strengths: Mapping[Any, float]  # by the pieces' keys


class Fitted(NamedTuple):
    state: State
    coef: Floats  # on the pieces' axes, after the intercept
    root: Floats  # root root' is the inverse of Gram + penalty
    freedom: Floats  # of each column
    target: Floats  # the working target
    noise: float  # its variance about the fit


class Trial:
    def __init__(self, pieces: Sequence[Piece], w: Floats, n: float, loss: Loss) -> None:
        # Lines come first and all else is one part, so that the Gram matrix is two blocks and their border.
        self.pieces = pieces = sorted(pieces, key=lambda piece: not isinstance(piece.design, Dense))
        self.w, self.n, self.loss = w, n, loss
        designs = [piece.design for piece in pieces]
        parts: list[Design] = [design for design in designs if isinstance(design, Dense)]
        if others := designs[len(parts) :]:
            parts.append(Local([]).beside(others))
        sizes = sum(d.n_columns for d in parts), sum(d.n_stored for d in parts)
        self.design = side_by_side(parts, len(w), is_worth_coding(len(w), *sizes))
        self.spans = dict(zip(pieces, _spans([piece.width for piece in pieces]), strict=True))
        self._placed = list(
            zip(pieces, self.spans.values(), _spans([d.n_columns for d in designs]), strict=True)
        )
        owner = np.repeat(np.arange(-1, len(pieces)), [1, *(piece.width for piece in pieces)])
        gram = Bordered(np.zeros(0), None, None, self.products(self.design, w / len(w)))
        squares = np.bincount(owner + 1, gram.diagonal()) / np.bincount(owner + 1)
        self.likelihood = Likelihood(gram, n, owner, np.ones(len(gram)), squares[1:])

    def products(self, design: Design, mass: Floats) -> Floats:
        """The Gram matrix of some of the rows, on the axes."""
        return self.turned(self.turned(design.gram(mass)).T)

    def turned(self, sums: Floats) -> Floats:
        """From a row for the intercept and each column of the design, to one for each axis."""
        return np.concatenate([sums[:1], *(piece.to_axes(sums[own]) for piece, _, own in self._placed)])

    def values(self, coef: Floats, rows: Ints | None = None) -> Floats:
        """Fitted values for a vector of coefficients, or for each column of a matrix."""
        design = self.design if rows is None else self.design.take(rows)
        return design.fitted(
            np.concatenate([coef[:1], *(p.from_axes(coef[own]) for p, own, _ in self._placed)])
        )

    def part(self, piece: Piece, coef: Floats) -> Floats:
        """What one piece adds to the fitted values."""
        return piece.design.times(piece.from_axes(coef[self.spans[piece]]))

    def penalty(self, strengths: Mapping[Any, float]) -> Floats:
        return self.likelihood.diagonal(np.array([strengths[piece.key] for piece in self.pieces]))

    def fit(self, state: State, steps: Sequence[int]) -> Fitted:
        """Between refits to the working target, the strengths take so many steps."""
        likelihood, mass = self.likelihood, self.w / len(self.w)
        keys, (y, fitted, known) = [piece.key for piece in self.pieces], state
        strengths = np.array([known.get(p.key, (0.1 if p.width == 1 else 10) / self.n) for p in self.pieces])
        target, noise = fitted + self.working(y, fitted)[0], np.inf
        for done, count in enumerate([*steps, *[3] * MORE_ROUNDS], 1):
            pull, square = self.turned(self.design.pull(mass * target)), float(mass @ target**2)
            strengths, coef, freedom, _, root = likelihood.maximise(pull, square, strengths, max_steps=count)
            spare = max(1 - freedom.sum() / self.n, 0.01)
            wide = 0.0 if known or done > 1 else float(np.ptp(target))
            fitted, target, coef = self._refit(y, coef, root.corner, spare, wide)
            left = float(mass @ (target - self.values(coef)) ** 2) / spare
            before, noise = noise, max(left, 1e-12 * square, 1e-280)  # the rest is rounding
            if done >= len(steps) and not noise < before / 2 < np.inf:
                break
        state = State(y, fitted, dict(zip(keys, strengths.tolist(), strict=True)))
        return Fitted(state, coef, root.corner, freedom, target, noise)

    def _refit(
        self, y: Floats, coef: Floats, root: Floats, spare: float, wide: float
    ) -> tuple[Floats, Floats, Floats]:
        """Until the residuals stop shrinking. It gives the fit, the working target and the coefficients.

        The width is at least `wide`, which halves at each step: so a true but far row is reached in time.
        """
        fitted, before, progress = self.values(coef), np.inf, 0.0
        if self.loss.exact_form == "squared":
            return fitted, y, coef
        for count in range(MOST_REFITS):
            residuals, share, width = self.working(y, fitted, spare, wide / 2**count)
            target = fitted + residuals
            coef = root @ (self.turned(self.design.pull(self.w * target)) @ root) / len(y)
            step = min(1.6 * share, 1.0)  # more would overshoot where the noise is small
            fitted, progress = fitted + step * (self.values(coef) - fitted), progress + step
            if progress >= 2 and width > 0.9 * before:
                break
            before = width
        return fitted, target, coef

    def working(
        self, y: Floats, fitted: Floats, spare: float = 1.0, wide: float = 0.0
    ) -> tuple[Floats, float, float]:
        """The loss's slope over its mean curvature; the share of rows where it curves; and how far.

        `spare` is the share of degrees of freedom that the fit has left. Residuals are smaller by as much.
        """
        residuals = y - fitted
        if self.loss.exact_form == "squared":
            return residuals, 1.0, np.inf
        tau = self.loss.quantile_level
        width = max(deviations(residuals, y)) * (TUNING if tau is None else QUANTILE_WIDTH) / spare
        lean = 0.0 if tau is None else (2 * tau - 1) * width
        width = max(width, wide)
        share = max(float(np.average(np.abs(residuals) <= width, weights=self.w)), 0.05)
        # A loss that levels off gives a row less say from two widths on, and none from four.
        say = 1.0 if self.loss.convex else (4 - np.abs(residuals) / width).clip(0, 2) / 2
        return (residuals.clip(-width, width) * say + lean) / share, share, width


def deviations(residuals: Floats, y: Floats) -> tuple[float, float]:
    """The robust deviation of the noise, and the least that it is taken to be.

    Without that floor, a fit that passes through half of the rows would call all the others wild.
    """
    some = one_in(1 + len(y) // GLIMPSE, len(y))
    residuals, y = residuals[some], y[some]
    sizes = np.sort(np.abs(residuals - weighted_median(residuals)))
    median, most = sizes[len(y) // 2], sizes[len(y) * 19 // 20]
    return float(median / GAUSSIAN_MAD), max(0.25 * float(most), 2e-3 * typical_size(y), 1e-150)


def is_ordinary(y: Floats, fitted: Floats, loss: Loss) -> Mask:
    """The rows whose targets are not wild. To a mean, none is."""
    residuals = y - fitted
    most = np.inf if loss.exact_form == "squared" else GROSS * max(deviations(residuals, y - np.median(y)))
    return np.asarray(np.abs(residuals - np.median(residuals)) <= most)


def _spans(widths: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([1, *widths]).tolist())]
