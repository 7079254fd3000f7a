"""What each column of the table does to a linear fit's prediction, in its own units."""

from math import floor, log10
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.wording import counted, interval, named, significant, trimmed, within
from steadfit.inference.uncertainty import Errors, Unavailable
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.tables.field import Field

CHANCE = 0.05  # of calling any effect clear when none is real
ROUNDING = 1e-9
PERIODS = {"year": 365.25, "week": 7.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86400}


class Effect(NamedTuple):
    column: Field
    size: float  # the standard deviation of the column's part in the predictions
    clear: bool  # whether chance is ruled out
    words: str


def effects(fit: Fit, rows: Block) -> list[Effect]:
    """Largest first, without the columns that are aliased."""
    errors = errors_of(fit)
    if isinstance(errors, str):
        errors = Errors(fit.beta, np.full(len(fit.beta), np.nan), 1, "")
    # Bonferroni's rule: among many terms, some would pass a 5% test by luck.
    clear = (errors.p_values[1:] < CHANCE / max(fit.rank - 1, 1)) | (errors.stderr[1:] == 0)
    margin = (errors.interval()[1] - fit.beta)[1:]
    found, start = [], 0
    for column in fit.encoding.inputs:
        terms, start = np.arange(start, start + len(column.terms)), start + len(column.terms)
        if not fit.coef[terms].any() and {fit.names[j] for j in terms} <= set(fit.aliased):
            continue
        part = rows.X[:, terms] @ fit.coef[terms]
        if column.kind == "category":
            words = _level(column, terms, rows, fit.coef, margin, clear)
        elif column.powers == (1,):
            words = _slope(column, rows.X[:, terms[0]], fit.coef[terms[0]], margin[terms[0]])
        else:
            low, high = np.quantile(part, [0.05, 0.95])
            words = (
                f"a curve that moves the prediction by up to {significant(high - low)} among nine rows in ten"
            )
        sure = bool((clear[terms] & (fit.coef[terms] != 0)).any())
        found.append(Effect(column, _spread(part, rows), sure, f"{named(column.name)}: {words}."))
    rounding = ROUNDING * _spread(rows.y, rows)  # in a perfect fit, nothing else can rule an effect out
    found = [effect._replace(clear=effect.clear and effect.size > rounding) for effect in found]
    return sorted(found, key=lambda effect: -effect.size)


def errors_of(fit: Fit) -> Errors | str:
    """The robust standard errors, or why there are none."""
    try:
        return fit.errors()
    except Unavailable as reason:
        return str(reason)


def _spread(values: Floats, rows: Block) -> float:
    centred = values - rows.total(values) / rows.weight
    return float(np.sqrt(rows.total(centred * centred) / rows.weight))


def _slope(column: Field, x: Floats, coef: float, margin: float) -> str:
    """For a round step that is common in the data: a slope for each metre of height means little."""
    spread = float(x.std()) or 1.0
    if column.kind == "time":
        period = next((name for name, days in PERIODS.items() if days <= 2 * spread), "second")
        return _change(coef, margin, PERIODS[period], f"for each {period} later")
    if np.isin(x, (0, 1)).all():
        return _change(coef, margin, 1, "where it is 1 and not 0")
    step = 10.0 ** floor(log10(2 * spread))
    step = max(step, 1.0) if (x == x.round()).all() else step
    return _change(coef, margin, step, f"for each increase of {trimmed(step)}")


def _level(column: Field, terms: Ints, rows: Block, coef: Floats, margin: Floats, clear: Floats) -> str:
    """The category that accounts for most, among the clear ones if there are any."""
    weight = np.abs(coef[terms]) * rows.X[:, terms].std(axis=0)
    k = int(np.lexsort((weight, clear[terms]))[-1])
    against = f"for {named(column.levels[k + 1])} against {named(column.levels[0])}"
    others = f"; see the coefficients for {counted(len(terms) - 1, 'more level')}" * (len(terms) > 1)
    return _change(coef[terms[k]], margin[terms[k]], 1, against) + others


def signed(text: str) -> str:
    return text if text[0] == "−" or text == "0" else f"+{text}"


def _change(coef: float, margin: float, step: float, condition: str) -> str:
    change, margin = coef * step, margin * step
    bounds = interval(change, margin)
    return f"{signed(within(change, margin))} {condition}" + f" (95% interval {bounds})" * bool(bounds)
