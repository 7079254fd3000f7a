"""The report's tables of columns and of coefficients."""

from collections.abc import Mapping

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.wording import counted, date_text, estimate, named, shortened, trimmed
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.text.document import Cell, TextTable, cut_note
from steadfit.text.fit import MOST_TERMS, shown_terms, term_labels


def columns(fit: Fit) -> TextTable:
    """What each column was read as, and its range over all the rows used."""
    assert fit.problem is not None
    encoding, means = fit.encoding, fit.problem.moments.mean
    shown = list(zip(encoding.terms, encoding.spans, strict=True))[:MOST_TERMS]
    as_read = [span.start for term, span in shown if term.kinds[:1] in (["number"], ["time"])]

    def extremes(block: Block) -> list[Floats]:
        values = np.column_stack([block.design.select(as_read), block.y])
        return [values.min(axis=0), values.max(axis=0)]

    ends = np.array(fit.problem.rows.reduce(extremes))
    *ranges, target_range = np.column_stack([ends.min(axis=0), means[[*as_read, -1]], ends.max(axis=0)])
    range_at = dict(zip(as_read, ranges, strict=True))
    rows: list[list[str | Cell]] = [["Column", "Read as", "Least", "Mean", "Greatest"]]
    rows.append([shortened(encoding.target), "target", *_figures(target_range, "number")])
    for term, span in shown:
        field, cells = term.field, ["", "", ""]
        kind = Cell("date" if field.kind == "time" else "number", field.unit)
        if field.kind == "category":
            kind = Cell(counted(len(field.levels), "category"), f"baseline {named(field.levels[0])}")
        elif span.start in range_at:
            cells = _figures(range_at[span.start], field.kind)
        rows.append([shortened(field.name), kind, *cells])
    return TextTable.of(rows, "llrrr", cut_note(MOST_TERMS, len(encoding.terms), "first", "features"))


def coefficients(fits: Mapping[str, Fit]) -> TextTable:
    """One column for each fit, with the 95% interval below each coefficient."""
    encoding, texts = next(iter(fits.values())).encoding, {name: fit.text() for name, fit in fits.items()}
    labels, (shown, cut) = term_labels(encoding), shown_terms(encoding)
    rows = zip([labels[j] for j in shown], *(text.estimates(shown) for text in texts.values()), strict=True)
    lacking: dict[str, list[str]] = {}  # the fits that have no errors, by the reason
    for name, text in texts.items():
        if isinstance(text.errors, str):
            lacking.setdefault(text.errors, []).append(name)
    notes = [f"{', '.join(names)}: {reason}" for reason, names in lacking.items()]
    return TextTable.of([["Term", *fits], *rows], "l" + "r" * len(fits), *notes, cut)


def _figures(figures: Floats, kind: str) -> list[str]:
    low, mean, high = figures
    if kind == "time":
        return [date_text(day) for day in (low, round(mean) if high - low > 30 else mean, high)]
    return [trimmed(low, 7), estimate(mean, (high - low) / 10), trimmed(high, 7)]
