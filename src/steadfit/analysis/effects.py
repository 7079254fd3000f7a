"""What each column of the table does to a linear fit's prediction, in its own units."""

from math import floor, log10
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference import Errors, standard_errors
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.tables.field import Field
from steadfit.terms import Category, Number

CHANCE = 0.05  # of calling any effect clear when none is real
ROUNDING = 1e-9  # of the target's spread; in a perfect fit, nothing else can rule an effect out
PERIODS = {"year": 365.25, "week": 7.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86400}


class Effect(NamedTuple):
    column: Field
    size: float  # the standard deviation of the column's part in the predictions
    clear: bool  # whether chance is ruled out
    kind: str  # what `change` is for: a "step", a "period", a "switch" from 0 to 1, a "level" or a "curve"
    step: float | str  # its size, or the name of the period or the level
    change: float  # for a curve, its range among nine rows in ten
    margin: float  # of the 95% interval


def effects(fit: Fit, rows: Block) -> list[Effect]:
    """Largest first, without the columns that are aliased."""
    beta, errors = fit.solution.beta, fit.errors_or_reason()
    if isinstance(errors, str):
        errors = Errors(beta, np.full(len(beta), np.nan), 1, "")
    elif fit.encoding.centred and fit.problem:  # the p-values of raw powers would depend on the origin
        errors = standard_errors(fit.problem, fit.solution)
    # Bonferroni's rule: among many terms, some would pass a 5% test by luck.
    certain = (errors.p_values[1:] < CHANCE / max(fit.rank - 1, 1)) | (errors.stderr[1:] == 0)
    clear, margins = certain & (beta[1:] != 0), (errors.interval()[1] - beta)[1:]
    aliased, rounding, found = set(fit.aliased), ROUNDING * _spread(rows.y, rows), []
    for term, span in zip(fit.encoding.terms, fit.encoding.spans, strict=True):
        if aliased.issuperset(term.names):
            continue
        values: Any = term.values(rows.design, span)  # numbers, or the codes of levels
        coef, margin = beta[1:][span], margins[span]
        part = term.build(values).times(coef)
        contrast: tuple[str, float | str, float, float]
        if isinstance(term, Category):  # the level that accounts for most, among the clear ones if any
            shares = np.bincount(values, minlength=term.width + 1)[1:] / rows.n
            k = np.lexsort((np.abs(coef) * np.sqrt(shares * (1 - shares)), clear[span]))[-1]
            contrast = "level", term.field.levels[k + 1], coef[k], margin[k]
        elif isinstance(term, Number):
            kind, step, length = _round_step(term.field, values)
            contrast = kind, step, coef[0] * length, margin[0] * length
        else:
            contrast = "curve", "", np.ptp(np.quantile(part, [0.05, 0.95])), np.nan
        size = _spread(part, rows)
        found.append(Effect(term.field, size, bool(clear[span].any()) and size > rounding, *contrast))
    return sorted(found, key=lambda effect: -effect.size)


def _spread(values: Floats, rows: Block) -> float:
    centred = values - rows.total(values) / rows.weight
    return float(np.sqrt(rows.total(centred * centred) / rows.weight))


def _round_step(column: Field, x: Floats) -> tuple[str, float | str, float]:
    """The kind, name and length of a step that is common in the data: a metre of height is not."""
    spread = float(x.std()) or 1.0
    if column.kind == "time":
        period = next((name for name, days in PERIODS.items() if days <= 2 * spread), "second")
        return "period", period, PERIODS[period]
    if np.isin(x, (0, 1)).all():
        return "switch", 1.0, 1.0
    step = 10.0 ** floor(log10(2 * spread))
    step = max(step, 1.0) if (x == x.round()).all() else step
    return "step", step, step
