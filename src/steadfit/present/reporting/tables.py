"""The report's tables of columns and of coefficients."""

import numpy as np

from steadfit.analysis.study import Study
from steadfit.core.arrays import Floats
from steadfit.core.wording import counted, date_text, joined, named, shortened, trimmed
from steadfit.data.dataset import Dataset
from steadfit.present.reporting.sentences import fewest_rows
from steadfit.rows import Block
from steadfit.terms import Category
from steadfit.text.document import Cell, TextTable, cut_note
from steadfit.text.fit import MOST_TERMS, term_labels

ROLES = {"group": "groups", "group2": "groups", "count": "counts", "": "not used"}
MOST_LEVELS, FEWEST_LEVELS, ROOM = 12, 2, 60  # listed of each category, which share so many lines


def columns(study: Study) -> TextTable:
    """What each column of the table was read as, and its range over all the rows used."""
    dataset = study.dataset
    encoding, fields = dataset.encoding, {field.name: field for field in dataset.encoding.inputs}
    ranges = dict(zip([*fields, encoding.target], _ranges(dataset).T, strict=True))
    header = dataset.header or {encoding.target: "target"} | dict.fromkeys(fields, "")
    rows: list[list[str | Cell]] = [["Column", "Read as", "Least", "Mean", "Greatest"]]
    for name, role in list(header.items())[:MOST_TERMS]:
        kind, figures, field = Cell(ROLES.get(role, role)), ["", "", ""], fields.get(name)
        if field and field.levels:
            kind = Cell(counted(len(field.levels), "level"), role and kind.text)
        elif field:
            kind = Cell("date" if field.kind == "time" else "number", kind.text if role else field.unit)
        if name in ranges and not (field and field.levels):
            figures = _figures(ranges[name], field.kind if field else "number")
        rows.append([shortened(name), kind, *figures])
    return TextTable.of(rows, "llrrr", cut_note(MOST_TERMS, len(header), "first", "columns"))


def coefficients(study: Study) -> TextTable:
    """One column for each fit, with the 95% interval below each coefficient."""
    shown, unlisted = _listed(study)
    texts = {name: fit.text(ranked=False) for name, fit in study.fits.items()}
    if "group" in study.dataset.roles:
        texts["MSE with CR1"] = study.least_squares.text("CR1", ranked=False)
    rows = zip(shown.values(), *(text.estimates(list(shown)) for text in texts.values()), strict=True)
    lacking: dict[str, list[str]] = {}  # the fits that have no errors, by the reason
    for name, text in texts.items():
        if isinstance(text.errors, str):
            lacking.setdefault(text.errors, []).append(name)
    notes = [f"{', '.join(names)}: {reason}" for reason, names in lacking.items()]
    if unlisted:
        notes.append(f"Fitted but not listed: {joined(unlisted, most=8)}.")
    return TextTable.of([["Term", *texts], *rows], "l" + "r" * len(texts), *notes)


def _listed(study: Study) -> tuple[dict[int, Cell], list[str]]:
    """The label of each position in beta that gets a line, and words for the others."""
    encoding = study.least_squares.encoding
    labels, fewest = term_labels(encoding), fewest_rows(study.n_rows)
    most = int(np.clip(ROOM // max(len(study.counts), 1), FEWEST_LEVELS, MOST_LEVELS))
    shown, unlisted = {0: Cell(labels[0])} if study.least_squares.has_intercept else {}, []
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        positions = range(1 + span.start, 1 + span.stop)
        if term.penalties or len(shown) >= MOST_TERMS:
            unlisted.append(named(term.name))
        elif isinstance(term, Category):
            variable = term.variables[0]
            counts = study.counts[variable.name]
            base = "" if term.all_levels else f", against {named(variable.levels[0])}"
            rows_at = {j: counts[level] for j, level in zip(positions, term.levels, strict=True)}
            common = [j for j in sorted(rows_at, key=lambda j: -rows_at[j])[:most] if rows_at[j] >= fewest]
            shown |= {j: Cell(labels[j], counted(rows_at[j], "row") + base) for j in sorted(common)}
            if rare := len(rows_at) - len(common):
                unlisted.append(f"{counted(rare, 'rarer level')} of {named(variable.name)}")
        else:
            shown |= {j: Cell(labels[j]) for j in positions[:MOST_LEVELS]}
            if more := len(positions[MOST_LEVELS:]):
                unlisted.append(f"{counted(more, 'more coefficient')} of {named(term.name)}")
    return shown, unlisted


def _ranges(dataset: Dataset) -> Floats:
    """In rows: the least, mean and greatest of each input and then of the target, blanks aside."""

    def of_block(block: Block) -> list[Floats]:
        values = np.column_stack([block.X, block.y])
        sums = (block.weigh(each.T).sum(axis=1) for each in (np.nan_to_num(values), ~np.isnan(values)))
        return [np.array([np.fmin.reduce(values), np.fmax.reduce(values), *sums])]

    lows, highs, totals, weights = np.stack(dataset.values.reduce(of_block), axis=1)
    with np.errstate(invalid="ignore"):
        return np.array(
            [np.fmin.reduce(lows), totals.sum(axis=0) / weights.sum(axis=0), np.fmax.reduce(highs)]
        )


def _figures(figures: Floats, kind: str) -> list[str]:
    low, mean, high = figures
    if kind == "time":
        days = figures // 1 if high - low > 30 else figures
        return [date_text(day).replace("T", " ") for day in days]
    # Enough digits to tell the ends apart.
    digits = 4 + int(np.log10(max(abs(mean) / (high - low), 1))) if high > low else 7
    return [trimmed(x, 10 if x == np.round(x) else digits) for x in (low, mean, high)]
