"""Columns that give the target away: a copy of it, a sum that holds it, or a few that add up to it."""

from collections.abc import Sequence

import numpy as np

from steadfit.analysis.auto.features import Feature
from steadfit.analysis.auto.wild import ranks
from steadfit.core.arrays import Floats, Ints
from steadfit.core.wording import joined, quote

FEWEST = 20  # rows
EXACT, NEARLY = 0.03, 0.4  # the share of the target's deviation that is left
IN_STEP = 0.998  # correlation of ranks
MOST_PARTS = 4


def giveaways(features: Sequence[Feature], y: Floats, rows: Ints, target: str) -> tuple[str, ...]:
    """A sentence for each. Only `rows` of the sample are looked at."""
    y, target = y[rows], quote(target)
    if len(y) < FEWEST or not np.ptp(y):
        return ()
    order, found = ranks(y), {}
    columns = [each for each in features if each.n_distinct > 1 and each.variable.fields[0].kind != "time"]
    for each in columns:
        if _is_in_step(each, rows, order):
            found[_name(each)] = f"alone all but fixes {target}"
    numbers = {_name(f): f.x[rows] for f in columns if not f.is_category and _name(f) not in found}
    slopes, left = _best_few(numbers, y)
    for name, slope in slopes.items():
        holds = y.min() >= 0 and np.mean(numbers[name] >= y) > 0.97
        # Parts of the total that the table does not list shrink both slopes.
        cancels = any(abs(other + slope) < 0.2 * slope for other in slopes.values())
        if holds and cancels and 0.4 < slope < 1.3 and left < 0.6:
            found[name] = f"seems to contain {target}"
    if not found and y.min() > 0 and left > EXACT:  # a product or a ratio
        slopes, left = _best_few({name: np.log(x) for name, x in numbers.items() if x.min() > 0}, np.log(y))
        is_ratio = len(slopes) == 2 and np.allclose(sorted(slopes.values()), [-1, 1], atol=0.25)
        if is_ratio and EXACT < left < NEARLY:  # as a total over a count nearly gives a median
            found[" over ".join(sorted(slopes, key=slopes.__getitem__, reverse=True))] = (
                f"nearly gives {target}"
            )
    if not found and left <= EXACT:
        verb = "together all but fix" if len(slopes) > 1 else "alone all but fixes"
        found[joined(list(slopes))] = f"{verb} {target}"
    advice = "Leave out any column that is not known before the target is."
    return tuple(f"{names} {how}. {advice}" for names, how in found.items())


def _name(feature: Feature) -> str:
    return quote(feature.variable.fields[0].name)


def _is_in_step(feature: Feature, rows: Ints, order: Floats) -> bool:
    """Whether it sorts the rows as the target does, as far as its ties allow."""
    x = feature.x[rows]
    if feature.is_category:
        if len(feature.variable.levels) > len(rows) / 5:
            return False
        x = (np.bincount(x + 1, order) / np.bincount(x + 1).clip(1))[x + 1]
    own, order = ranks(x) - 0.5, order - 0.5
    found = own @ order
    most = np.sort(own * np.sign(found)) @ np.sort(order)
    return bool(abs(found) > IN_STEP * most and most > 0.7 * order @ order)


def _best_few(columns: dict[str, Floats], y: Floats) -> tuple[dict[str, float], float]:
    """The slopes of the few columns that fit best, and the share of y's deviation that they leave.

    A sum and its other part may each say little alone, so the weakest go one by one from a fit to all.
    """
    names = [name for name, x in columns.items() if np.ptp(x)]
    table = np.column_stack([*(columns[name] for name in names), y])
    deviations, correlations = table.std(axis=0), np.atleast_2d(np.corrcoef(table.T))
    room = min(len(y) // 5, 100)
    kept = np.sort(np.argsort(-np.abs(correlations[-1, :-1]), kind="stable")[:room])
    while True:
        inverse = np.linalg.inv(correlations[np.ix_(kept, kept)] + 1e-9 * np.eye(len(kept)))
        slopes = inverse @ correlations[kept, -1]
        left, costs = max(1 - slopes @ correlations[kept, -1], 0.0), slopes**2 / inverse.diagonal()
        if not len(kept) or (len(kept) <= MOST_PARTS and costs.min() > max(left, 1e-6)):
            break
        kept = np.delete(kept, costs.argmin())
    slopes *= deviations[-1] / deviations[kept]
    return dict(zip([names[j] for j in kept], slopes.tolist(), strict=True)), float(np.sqrt(left))
