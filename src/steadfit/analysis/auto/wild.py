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
        ranges.append(_round_bounds(sound, x) if len(sound) < len(x) else None)
    return ranges


def ranks(x: Floats) -> Floats:
    """Between 0 and 1. Ties share their mean rank, and blanks are in the middle."""
    known, found = ~np.isnan(x), np.full(len(x), 0.5)
    _, index, counts = np.unique(x[known], return_inverse=True, return_counts=True)
    found[known] = (counts.cumsum() - counts / 2)[index] / len(index)
    return found


def normal_scores(x: Floats) -> Floats:
    scores: Floats = ndtri(ranks(x))
    return scores - scores.mean()


def _highest_sound(x: Floats, guess: Floats) -> float:
    """`guess` is what the rest of each row suggests for x, as a normal score."""
    median = np.median(x) if len(x) else 0.0
    differs = x != median  # in a column of mostly zeros, the others are the bulk
    if differs.sum() < FEWEST:
        return np.inf
    order = np.argsort(-x[differs], kind="stable")
    distance, noise = x[differs][order] - median, guess.var() + 1e-12
    guess, most = (guess - guess.mean())[differs][order], ceil(TAIL * len(order)) + 2
    top, bottom = distance[most], min(distance[-most], 0.0)
    counts = np.arange(1, 1 + (distance > top + FENCE * (top - bottom)).sum())  # that might be wild
    if top <= 0 or not len(counts):
        return np.inf

    # The log likelihood ratio of the outermost rows being like any row, against like their neighbours.
    neighbours = max(float(guess[most : 3 * most].mean()), 0.0)
    likeness = np.cumsum(neighbours * (neighbours / 2 - guess[: len(counts)])) / noise
    # In a tail that falls as a power, each gap between logarithms, times its rank, is exponential.
    logs = np.log(distance[: 2 * most][distance[: 2 * most] > 0])
    inner = (-np.diff(logs) * np.arange(1, len(logs)))[len(counts) :]
    usual = max(float(inner.sum()) / max(len(inner), 1), 0.25)
    # Between counts, a step of one is no gap.
    step = np.diff(np.unique(np.append(distance[len(counts) :], 0.0))).min()
    gaps = counts * np.log(distance[: len(counts)] / (distance[counts] + step))
    if gaps.max() <= 0:
        return np.inf
    best = int(np.argmax(np.where(gaps > 0, likeness + gaps / usual, -np.inf)))
    is_wild = likeness[best] + min(gaps[best] / usual, GAP_ALONE) > DOUBT
    return float(x[differs][order[best + 1]]) if is_wild else np.inf


def _round_bounds(sound: Floats, x: Floats) -> tuple[float, float]:
    """Up to half the span beyond the sound values, and short of the nearest wild ones."""
    low, high = float(sound.min()), float(sound.max())
    below = min(high - low, low - x[x < low].max(initial=-np.inf)) / 2
    above = min(high - low, x[x > high].min(initial=np.inf) - high) / 2
    return 0 - _round_within(-low, below), _round_within(high, above)


def _round_within(value: float, room: float) -> float:
    """A number with few digits, from `value` up to `room` more."""
    digits = -floor(log10(room)) if room > 0 else 15
    return max(round(floor((value + room) * 10.0**digits) / 10.0**digits, digits), value)
