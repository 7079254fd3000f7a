"""Results as tables, for the report and for notebooks."""

from collections.abc import Mapping

import numpy as np

from steadfit.analysis.comparison import Comparison, Entry
from steadfit.analysis.effects import errors_of
from steadfit.analysis.suspects import Outliers, Suspect
from steadfit.core.arrays import Floats
from steadfit.core.wording import estimate, interval, named, shortened, significant, trimmed, within
from steadfit.models.linear import Fit
from steadfit.present.comparison_text import legend
from steadfit.present.outliers_text import rounded, time_text
from steadfit.rows import Block
from steadfit.text.document import Cell, TextTable

MOST_TERMS, MOST_SUSPECTS, MOST_MOVED = 200, 20, 12


def values(found: Outliers, suspect: Suspect) -> tuple[str, str]:
    """The cell as it is, and as expected."""
    encoding = found.dataset.encoding
    if (suspect.column, "time") in zip(encoding.names, encoding.kinds, strict=True):
        return time_text(suspect.value), time_text(suspect.expected)
    return trimmed(suspect.value, 10), trimmed(float(rounded(suspect.expected, suspect.value)), 10)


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


def suspects(found: Outliers) -> TextTable:
    rows = [["Where", "Column", "Value", "Expected", "Score", "Likely cause"]]
    for each in found.suspects[:MOST_SUSPECTS]:
        cause = each.cause or ""
        rows.append(
            [each.place, shortened(each.column), *values(found, each), significant(each.score), cause]
        )
    note = "Expected is what the rest of the row suggests. Score is the gap, in standard errors."
    return TextTable.of(
        rows, "llrrrl", f"{note} {_cut(MOST_SUSPECTS, len(found), 'worst', 'suspects')}".strip()
    )


def with_and_without(found: Outliers) -> TextTable:
    whole, rest = found.with_suspects, found.without_suspects
    assert rest.problem is not None
    moves = np.abs(whole.coef - rest.coef) * rest.problem.moments.deviation[:-1]
    shown = [0, *np.sort(np.argsort(-moves, kind="stable")[:MOST_MOVED]) + 1]
    terms = _terms(whole)
    rows = [["Term", "With the suspects", "Without them"]]
    rows += [[terms[j], significant(whole.beta[j], 4), significant(rest.beta[j], 4)] for j in shown]
    rows.append(["RMSE on the rows fitted", *(significant(fit.goodness.rmse, 4) for fit in (whole, rest))])
    note = f"The coefficients under {whole.loss.name}. {_cut(MOST_MOVED, len(moves), 'most moved', 'terms')}"
    return TextTable.of(rows, "lrr", note.strip())


def models(result: Comparison, choice: str | None) -> TextTable:
    heading = ["Model", "Hyperparameters", "Training loss", "Held-out loss", "Held-out RMSE", "Held-out MAE"]
    names = [entry.name for entry in result.entries]
    marked = names.index(choice) if choice in names else None
    note = " ".join([legend(result), *result.notes])
    return TextTable.of([heading, *map(_model, result.entries)], "llrrrr", note, marked=marked)


def _model(entry: Entry) -> list[str | Cell]:
    settings = [
        f"{name} = {f'{value:,}' if isinstance(value, int) else trimmed(value, 3)}"
        for name, value in entry.hyperparameters.items()
    ]
    scores = ((entry.rmse, entry.rmse_error), (entry.mae, entry.mae_error))
    return [
        entry.name,
        Cell("".join(settings[:1]), ", ".join(settings[1:])),
        significant(entry.training_loss, 5),
        significant(entry.held_out_loss, 5),
        *(Cell(within(score, error), f"± {significant(error, 2)}") for score, error in scores),
    ]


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
        return [time_text(day) for day in (low, round(mean) if high - low > 30 else mean, high)]
    return [trimmed(low, 7), estimate(mean, (high - low) / 10), trimmed(high, 7)]


def _cut(shown: int, total: int, which: str, noun: str) -> str:
    return f"These are the {shown:,} {which} of {total:,} {noun}." if total > shown else ""
