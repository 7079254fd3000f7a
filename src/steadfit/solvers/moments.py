"""The first pass: counts, means and centred cross-products of [X y]. It also checks the values."""

from dataclasses import dataclass

import numpy as np

from steadfit.arrays import Floats
from steadfit.errors import DataError
from steadfit.rows import Block

LARGEST = 1e120  # squares of values between 1/LARGEST and LARGEST neither overflow nor vanish
CANCELLATION = 50.0  # the most by which a sum of squares may exceed its centred part


@dataclass(frozen=True)
class Moments:
    n: int
    weight: float
    origin: Floats  # a point in or near the data; kept apart from `offset` so that no digits are lost
    offset: Floats
    scatter: Floats  # weighted sums of products about the mean; the target is the last column

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def deviation(self) -> Floats:
        """Population standard deviations: exactly 0 for a constant column."""
        return np.sqrt(self.scatter.diagonal() / self.weight)

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share = other.weight / weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        scatter = self.scatter + other.scatter + (self.weight * share * gap)[:, None] * gap
        return Moments(self.n + other.n, weight, self.origin, self.offset + share * gap, scatter)


def measure(block: Block) -> Moments:
    """Shifting costs a copy, so a large block whose columns lie around zero is measured as it is."""
    with np.errstate(all="ignore"):
        if block.n > 2000 and _looks_centred(block):
            moments = _about(block, np.zeros(block.X.shape[1] + 1))
        else:
            row = block.n // 2 if block.w is None else int(block.w.argmax())
            moments = _about(block, np.append(block.X[row], block.y[row]))
        if (moments.weight * moments.offset**2 > CANCELLATION * moments.scatter.diagonal()).any():
            moments = _about(block, moments.mean)
        variance = moments.scatter.diagonal() / moments.weight
        if not (variance.min() > LARGEST**-2 and (variance + moments.origin**2).max() < LARGEST**2):
            _check_values(block, moments)
    return moments


def _looks_centred(block: Block) -> bool:
    glimpse = block.X[:: block.n // 16]
    return bool((2 * glimpse.sum(axis=0) ** 2 <= 1.9 * len(glimpse) * (glimpse * glimpse).sum(axis=0)).all())


def _about(block: Block, origin: Floats) -> Moments:
    X = block.X - origin[:-1] if origin[:-1].any() else block.X
    shifted = Block(X, block.y - origin[-1], block.w, block.ids)
    gram, cross = shifted.gram(), shifted.pull(shifted.y)
    scatter = np.empty_like(gram)
    scatter[:-1, :-1] = gram[1:, 1:]
    scatter[-1, :-1] = scatter[:-1, -1] = cross[1:]
    scatter[-1, -1] = np.dot(shifted.weigh(shifted.y), shifted.y)
    sums = np.append(gram[0, 1:], cross[0])
    offset = sums / gram[0, 0]
    scatter -= sums[:, None] * offset
    return Moments(block.n, float(gram[0, 0]), origin, offset, scatter)


def _check_values(block: Block, moments: Moments) -> None:
    """Find what made the moments not finite, or vanish. Usually it is just a constant column."""
    if not np.isfinite(moments.scatter).all():
        block.check_finite()
    variance = moments.scatter.diagonal() / moments.weight
    fine = (variance > LARGEST**-2) & (variance + moments.origin**2 < LARGEST**2)
    for j in np.flatnonzero(~fine):
        is_target = j == block.X.shape[1]
        sizes = np.abs(block.y if is_target else block.X[:, j])
        if sizes.max() > LARGEST or 0 < sizes.max() < 1 / LARGEST:
            raise DataError(
                f"{'The target' if is_target else f'Column {j} of X'} reaches {sizes.max():g} in size at row "
                f"{block.ids[sizes.argmax()]}; the limits are {1 / LARGEST:g} and {LARGEST:g}. "
                "Change its units."
            )
