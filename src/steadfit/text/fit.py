"""A linear fit in words: its summary, its repr and its table for notebooks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.wording import (
    counted,
    estimate,
    general,
    interval,
    listing,
    printable,
    shortened,
    significant,
)
from steadfit.data.dataset import Encoding
from steadfit.inference import Errors, Goodness
from steadfit.losses import Loss, settings_of
from steadfit.text.document import Cell, Section, TextTable
from steadfit.text.html import html_fragment
from steadfit.text.plain import aligned

REPR_TERMS, MOST_ALIASED = 6, 20
MOST_PRINTED, MOST_TERMS = 1_000, 200  # terms in a terminal, and in a table of a notebook or a report
FIRST_LEVELS = 20  # of each category, where there are more terms than that


@dataclass(frozen=True)
class FitText:
    """What is said of a fit."""

    loss: str  # such as "Huber (delta 1.2)"
    encoding: Encoding
    beta: Floats  # the intercept, then the coefficients
    has_intercept: bool
    aliased: Sequence[str]
    n_rows: int
    n_dropped: int
    objective: float
    status: str
    message: str
    goodness: Goodness | None  # None for a fit that diverged
    least_squares: bool  # only then does adjusted R² mean anything
    errors: Errors | str  # or why there are none

    @property
    def title(self) -> str:
        dropped = f" ({self.n_dropped:,} left out)" if self.n_dropped else ""
        return f"{self.loss} fit of {self.encoding.target} on {counted(self.n_rows, 'row')}{dropped}"

    @property
    def cautions(self) -> list[str]:
        """What the user should know before trusting the coefficients."""
        found = []
        if self.aliased:
            found.append(
                f"Aliased, so given the coefficient 0: {listing(self.aliased, limit=MOST_ALIASED)}. "
                "Such a column is constant, or follows from the columns before it."
            )
        if self.goodness and self.goodness.caution:
            found.append(self.goodness.caution)
        return found

    def summary(self, level: float) -> str:
        figures = {"Objective": self.objective} | self._quality
        if self.goodness and self.least_squares:
            figures["adjusted R²"] = self.goodness.adjusted_r2
        quality = ", ".join(f"{name} {general(value) or 'undefined'}" for name, value in figures.items())
        method = self.errors
        if not isinstance(method, str):
            method = f"Standard errors: {method.method}; degrees of freedom: {method.df:,}."
        shown, cut = shown_terms(self.encoding, MOST_PRINTED)
        closing = filter(None, [cut, f"{quality}.", method, self._outcome, *self.cautions])
        table = self._plain_table(shown if self.has_intercept else shown[1:], level)
        return "\n".join([printable(self.title), "", table, "", *map(printable, closing)])

    def html(self) -> str:
        return html_fragment(Section(self.title, [self._outcome], self.cautions, [self._notebook_table()]))

    def estimates(self, shown: list[int]) -> list[Cell]:
        """The coefficients at these positions, each with its 95% interval below it."""
        margins = np.full(len(self.beta), np.nan)
        if not isinstance(self.errors, str):
            margins = self.errors.interval()[1] - self.beta
        names, aliased = [None, *self.encoding.names], set(self.aliased)
        return [
            Cell(estimate(value, margin), "aliased" if names[j] in aliased else interval(value, margin))
            for j, value, margin in zip(shown, self.beta[shown], margins[shown], strict=True)
        ]

    @property
    def _outcome(self) -> str:
        return f"{self.status.capitalize()}. {self.message}".strip()

    @property
    def _quality(self) -> dict[str, float]:
        r2 = "R²" if self.has_intercept else "R² about zero"
        return {"RMSE": self.goodness.rmse, r2: self.goodness.r2} if self.goodness else {}

    def _plain_table(self, shown: list[int], level: float) -> str:
        names, errors, aliased = ["(intercept)", *self.encoding.names], self.errors, set(self.aliased)
        heading, rows = ["", "coefficient"], [[names[j], f"{self.beta[j]:.7g}"] for j in shown]
        if not isinstance(errors, str):
            heading += ["std. error", f"{100 * level:g}% from", "to", "p-value"]
            figures = np.column_stack([errors.stderr, *errors.interval(level), errors.p_values])
            for row, (error, lower, upper, p) in zip(rows, figures[shown], strict=True):
                row += ["aliased" if row[0] in aliased else general(error, 4), general(lower), general(upper)]
                row += ["<1e-16" if p < 1e-16 else general(p, 2)]
        return aligned([heading, *rows])

    def _notebook_table(self) -> TextTable:
        labels, errors = term_labels(self.encoding), self.errors
        shown, cut = shown_terms(self.encoding, MOST_TERMS, MOST_TERMS)
        rows = [[labels[j], *cell, "", ""] for j, cell in zip(shown, self.estimates(shown), strict=True)]
        if not isinstance(errors, str):
            for row, error, p in zip(rows, errors.stderr[shown], errors.p_values[shown], strict=True):
                row[3] = "" if np.isnan(error) else significant(error)
                row[4] = "" if np.isnan(p) else "< 0.0001" if p < 1e-4 else significant(p, 2)
        quality = ", ".join(f"{name} {significant(value, 4)}" for name, value in self._quality.items())
        method = errors if isinstance(errors, str) else f"Standard errors: {errors.method}."
        heading = ["Term", "Coefficient", "95% interval", "Std. error", "p-value"]
        rows = rows if self.has_intercept else rows[1:]
        return TextTable.of([heading, *rows], "lrrrr", quality and f"{quality}.", method, cut)


def shown_terms(encoding: Encoding, room: int, most: int | None = None) -> tuple[list[int], str]:
    """The positions in `beta` that a table shows, and a note if they are not all.

    With more terms than there is `room` for, each category is cut short, so that it hides no other column.
    """
    total, columns = len(encoding.names), list[int]()
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        is_cut = total > room and term.field.kind == "category"
        columns += range(span.start, span.stop)[: FIRST_LEVELS if is_cut else None]
    shown = columns[:most]
    levels = f", with up to {FIRST_LEVELS} levels of a category" if len(columns) < total else ""
    note = f"These are {len(shown):,} of the {total:,} terms{levels}. See fit.coef, or steadfit fit --json."
    return [0, *(j + 1 for j in shown)], note if len(shown) < total else ""


def loss_label(loss: Loss) -> str:
    delta = settings_of(loss).get("delta")
    return str(loss.name) if delta is None else f"{loss.name} (delta {delta:.4g})"


def fit_repr(equation: str, loss: Loss, n_rows: int, status: str) -> str:
    return printable(f"<Fit {equation}; {loss_label(loss)}, {counted(n_rows, 'row')}, {status}>")


def equation(encoding: Encoding, beta: Floats, has_intercept: bool) -> str:
    """Such as "y = 1.5 + 2 x - 0.3 z"."""
    terms = [f"{beta[0]:.6g}"] if has_intercept else []
    terms += [
        f"{value:.6g} {name}" for value, name in zip(beta[1:], encoding.names[:REPR_TERMS], strict=False)
    ]
    if (more := len(encoding.names) - REPR_TERMS) > 0:
        terms.append(f"{more:,} more terms")
    first, *others = terms or ["0"]
    signed = (f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in others)
    return printable(f"{encoding.target} = {first}{''.join(signed)}")


def term_labels(encoding: Encoding) -> list[str]:
    """The intercept's, then each term's. Spaces round a category's level let a narrow cell break there."""
    terms = zip(encoding.names, encoding.kinds, encoding.origins, strict=True)
    spaced = (
        f"{origin} = {name[len(origin) + 1 :]}" if kind == "category" else name
        for name, kind, origin in terms
    )
    return ["(intercept)", *map(shortened, spaced)]
