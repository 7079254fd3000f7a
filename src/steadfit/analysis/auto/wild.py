"""Cells that are too far out to be true, such as a value typed in the wrong unit.

Distance alone cannot tell them from a long tail. But the rows of a true tail look, in their other
columns and their target, like the rows just inside it, whereas a slip falls on any row.
"""

from math import ceil, floor, log10

import numpy as np
from scipy.special import ndtri

from steadfit.core.arrays import Floats

FEWEST = 30  # values, below which none is called wild
TAIL = 0.06  # the largest share of a column that can be wild, at each end
FENCE = 0.75  # how far a wild cell is at least beyond the bulk, in widths of the bulk
ROOM = 2  # spans that a new value may lie beyond the sound ones
SLIP = 10  # the least factor by which a wild cell is off
DOUBT = 4.0  # the log odds against a column having wild cells
GAP_ALONE = 7.0  # the most log odds that a gap can give, so that the other columns can overrule it


def sound_ranges(numbers: list[Floats], y: Floats) -> list[tuple[float, float] | None]:
    """For each column with wild cells, round bounds that hold all the others."""
    scores = np.column_stack([normal_scores(x) for x in (*numbers, y)])
    precision = np.linalg.inv(scores.T @ scores + (1 + scores.shape[1]) * np.eye(scores.shape[1]))
    expected = scores - scores @ (precision / precision.diagonal())  # each column from all the others
    ranges: list[tuple[float, float] | None] = []
    for x, guess in zip(numbers, expected.T, strict=False):
        known = ~np.isnan(x)
        x, guess = x[known], guess[known]
        low, high = -_highest_sound(-x, -guess), _highest_sound(x, guess)
        sound = x[(low <= x) & (x <= high)]
        is_sound = len(sound) == len(x)
        ranges.append(None if is_sound else (0 - _round_bound(-sound, -x), _round_bound(sound, x)))
    return ranges


def ranks(x: Floats) -> Floats:
    """Between 0 and 1. Ties share their mean rank, and blanks are in the middle."""
    known, found = ~np.isnan(x), np.full(len(x), 0.5)
    _, index, counts = np.unique(x[known], return_inverse=True, return_counts=True)
    found[known] = (counts.cumsum() - counts / 2)[index] / len(index)
    return found


def normal_scores(x: Floats) -> Floats:
    scores: Floats = ndtri(ranks(x))
    scores -= scores.mean()
    return scores


def _highest_sound(x: Floats, guess: Floats) -> float:
    """`guess` is what the rest of each row suggests for x, as a normal score."""
    median = np.median(x) if len(x) else 0.0
    differs = x != median  # in a column of mostly zeros, the others are the bulk
    if differs.sum() < FEWEST:
        return np.inf
    order = np.argsort(-x[differs], kind="stable")
    falling, most = x[differs][order], ceil(TAIL * len(order)) + 2
    distance = falling - median
    top, bottom = distance[most], min(distance[-most], 0.0)
    fence = top + FENCE * (top - bottom)
    counts = np.arange(1, 1 + np.count_nonzero(distance > fence))  # that might be wild
    if top <= 0 or not len(counts):
        return np.inf

    # The log likelihood ratio of the outermost rows being like any row that a slip could carry so far,
    # against like their neighbours.
    carried = guess[x > (median + fence) / SLIP] if median + fence > 0 else guess
    guess, ordinary = guess[differs][order], float(carried.mean())
    neighbours = max(float(guess[len(counts) :][:most].mean()), ordinary)
    midway = (neighbours + ordinary) / 2
    likeness = np.cumsum((neighbours - ordinary) * (midway - guess[: len(counts)])) / (carried.var() + 1e-12)
    # In a tail that falls as a power, each gap between logarithms, times its rank, is exponential.
    logs = np.log(distance[: 2 * most][distance[: 2 * most] > 0])
    inner = (-np.diff(logs) * np.arange(1, len(logs)))[len(counts) :]
    usual = max(float(inner.sum()) / max(len(inner), 1), 0.25)
    # Between counts, a step of one is no gap; and tied values have one rank.
    step = np.diff(np.unique(np.append(distance[len(counts) :], 0.0))).min()
    distinct = np.cumsum(np.diff(falling[: len(counts)], prepend=np.inf) < 0)
    gaps = distinct * np.log(distance[: len(counts)] / (distance[counts] + step))
    if gaps.max() <= 0:
        return np.inf
    best = int(np.argmax(np.where(gaps > 0, likeness + gaps / usual, -np.inf)))
    is_wild = likeness[best] + min(gaps[best] / usual, GAP_ALONE) > DOUBT
    return float(falling[best + 1]) if is_wild else np.inf


def _round_bound(sound: Floats, x: Floats) -> float:
    """A number with few digits above the sound values, and well short of any wild one."""
    high, span = float(sound.max()), float(np.ptp(sound))
    room = min(ROOM * span, (x[x > high].min(initial=np.inf) - high) / 2)
    digits = -floor(log10(room)) if room > 0 else 15
    return max(round(floor((high + room) * 10.0**digits) / 10.0**digits, digits), high)
