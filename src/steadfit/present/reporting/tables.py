"""Results as tables, for the report and for notebooks."""

from collections.abc import Mapping

import numpy as np

from steadfit.analysis.effects import errors_of
from steadfit.core.arrays import Floats
from steadfit.core.wording import (
    date_text,
    estimate,
    interval,
    named,
    shortened,
    significant,
    trimmed,
)
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.text.document import Cell, TextTable

MOST_TERMS = 200


def columns(fit: Fit) -> TextTable:
    """What each column was read as, and its range over all the rows used."""
    assert fit.problem is not None
    low, high = fit.problem.rows.reduce(_range, lambda a, b: (np.minimum(a[0], b[0]), np.maximum(a[1], b[1])))
    figures = np.column_stack([low, fit.problem.moments.mean, high])
    rows: list[list[str | Cell]] = [["Column", "Read as", "Least", "Mean", "Greatest"]]
    rows.append([shortened(fit.encoding.target), "target", *_figures(figures[-1], "number")])
    start, inputs = 0, fit.encoding.inputs
    for column in inputs[:MOST_TERMS]:
        kind, cells = Cell("date" if column.kind == "time" else "number", column.unit), ["", "", ""]
        if column.kind == "category":
            kind = Cell(f"{len(column.levels):,} categories", f"baseline {named(column.levels[0])}")
        elif 1 in column.powers:
            cells = _figures(figures[start + column.powers.index(1)], column.kind)
        rows.append([shortened(column.name), kind, *cells])
        start += len(column.terms)
    return TextTable.of(rows, "llrrr", _cut(MOST_TERMS, len(inputs), "first", "features"))


def coefficients(fits: Mapping[str, Fit]) -> TextTable:
    """One column for each fit, with the 95% interval below each coefficient."""
    first = next(iter(fits.values()))
    terms = _terms(first)
    rows = list(zip(terms, *map(_estimates, fits.values()), strict=False))
    reasons: dict[str, list[str]] = {}
    for name, fit in fits.items():
        if isinstance(reason := errors_of(fit), str):
            reasons.setdefault(reason, []).append(name)
    notes = [f"{', '.join(names)}: {reason}" for reason, names in reasons.items()]
    notes.append(_cut(MOST_TERMS, len(first.names), "first", "terms"))
    return TextTable.of([["Term", *fits], *rows], "l" + "r" * len(fits), " ".join(notes).strip())


def estimates(fit: Fit) -> TextTable:
    """One fit at length."""
    terms, cells, errors = _terms(fit), _estimates(fit), errors_of(fit)
    rows = [[term, cell.text, cell.detail, "", ""] for term, cell in zip(terms, cells, strict=False)]
    notes = [errors if isinstance(errors, str) else f"Standard errors: {errors.method}."]
    if not isinstance(errors, str):
        for row, error, p in zip(rows, errors.stderr, errors.p_values, strict=False):
            row[3] = "" if np.isnan(error) else significant(error)
            row[4] = "" if np.isnan(p) else "< 0.0001" if p < 1e-4 else significant(p, 2)
    if np.isfinite(fit.beta).all():
        r2 = "R²" if fit.has_intercept else "R² about zero"
        notes.insert(0, f"RMSE {significant(fit.goodness.rmse, 4)}, {r2} {significant(fit.r2, 4)}.")
    notes.append(_cut(MOST_TERMS, len(fit.names), "first", "terms"))
    heading = ["Term", "Coefficient", "95% interval", "Std. error", "p-value"]
    return TextTable.of([heading, *rows[not fit.has_intercept :]], "lrrrr", " ".join(notes).strip())


def _terms(fit: Fit) -> list[str]:
    """Spaces round a category's level let a narrow cell break there."""
    names = zip(fit.names, fit.encoding.kinds, fit.encoding.origins, strict=True)
    spaced = (
        f"{origin} = {name[len(origin) + 1 :]}" if kind == "category" else name
        for name, kind, origin in names
    )
    return ["(intercept)", *map(shortened, spaced)]


def _estimates(fit: Fit) -> list[Cell]:
    errors = errors_of(fit)
    margins = np.full(len(fit.beta), np.nan) if isinstance(errors, str) else errors.interval()[1] - fit.beta
    aliased, cells = set(fit.aliased), []
    for name, value, margin in zip([None, *fit.names[:MOST_TERMS]], fit.beta, margins, strict=False):
        cells.append(Cell(estimate(value, margin), "aliased" if name in aliased else interval(value, margin)))
    return cells


def _range(block: Block) -> tuple[Floats, Floats]:
    return np.append(block.X.min(axis=0), block.y.min()), np.append(block.X.max(axis=0), block.y.max())


def _figures(figures: Floats, kind: str) -> list[str]:
    low, mean, high = figures
    if kind == "time":
        return [date_text(day) for day in (low, round(mean) if high - low > 30 else mean, high)]
    return [trimmed(low, 7), estimate(mean, (high - low) / 10), trimmed(high, 7)]


def _cut(shown: int, total: int, which: str, noun: str) -> str:
    return f"These are the {shown:,} {which} of {total:,} {noun}." if total > shown else ""
