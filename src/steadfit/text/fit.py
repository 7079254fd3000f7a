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
    number,
    printable,
    shortened,
    significant,
)
from steadfit.data.dataset import Encoding
from steadfit.inference import Errors, Goodness
from steadfit.losses import AnyPenalty, Loss, settings_of
from steadfit.solvers.tuning.path import Path
from steadfit.terms import Category
from steadfit.text.document import Cell, Section, TextTable
from steadfit.text.html import html_fragment
from steadfit.text.plain import aligned
from steadfit.text.terms import TermLine, is_folded, p_value_text, ranking

INTERCEPT = "(intercept)"
REPR_TERMS, MOST_ALIASED = 6, 20
MOST_PRINTED, MOST_TERMS = 1_000, 200  # coefficients in a terminal, and in a notebook or a report
FEW_ZEROS = 10  # a lasso's are listed
LONGEST_FORMULA = 2_000  # characters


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
    n_observations: int = 0
    penalty: str | None = None
    terms: Sequence[TermLine] = ()  # from the largest, if they are to be ranked
    choices: Sequence[str] = ()
    giveaways: Sequence[str] = ()

    @property
    def title(self) -> str:
        dropped = f" ({self.n_dropped:,} left out)" if self.n_dropped else ""
        rows = counted(self.n_rows, "row") + dropped
        counts = f" that stand for {self.n_observations:,} observations" if self.n_observations else ""
        return f"{self.loss} fit of {self.encoding.response} on {rows}{counts}"

    @property
    def cautions(self) -> list[str]:
        """What the user should know before trusting the coefficients."""
        found = list(self.giveaways)
        if self.aliased:
            found.append(
                f"Aliased, so given the coefficient 0: {listing(self.aliased, limit=MOST_ALIASED)}. "
                "Such a column is constant, or follows from the others."
            )
        if constant := [term.name for term in self.encoding.columns if not term.width]:
            found.append(f"The same in every row, so left out: {listing(constant, limit=MOST_ALIASED)}.")
        if self.goodness and self.goodness.caution:
            found.append(self.goodness.caution)
        if not isinstance(self.errors, str) and self.errors.caution:
            found.append(self.errors.caution)
        return found

    @property
    def gaps(self) -> list[str]:
        """For each coefficient, why it has no standard error. As a rule it has one."""
        reasons, aliased = {} if isinstance(self.errors, str) else self.errors.reasons, set(self.aliased)
        names = [INTERCEPT, *self.encoding.names]
        if aliased and not isinstance(self.errors, str):
            reasons = (
                dict.fromkeys(np.flatnonzero(np.isnan(self.errors.stderr)).tolist(), "not estimable")
                | reasons
            )
        return ["aliased" if name in aliased else reasons.get(j, "") for j, name in enumerate(names)]

    def uncertainty(self, level: float) -> Floats:
        """Four rows: the standard errors, the two ends of the intervals, and the p-values."""
        if isinstance(errors := self.errors, str):
            return np.full((4, len(self.beta)), np.nan)
        return np.array([errors.stderr, *errors.interval(level), errors.p_values])

    def summary(self, level: float) -> str:
        figures = {"Objective": self.objective} | self._quality
        if self.goodness and self.least_squares:
            figures["adjusted R²"] = self.goodness.adjusted_r2
        quality = ", ".join(f"{name} {general(value) or 'undefined'}" for name, value in figures.items())
        (shown, cut), (ranked, key), method = self._listed(MOST_PRINTED), self._ranking, self.errors
        if not isinstance(method, str):
            method = f"Standard errors: {method.method}; degrees of freedom: {_degrees(method, shown)}."
        tables = [aligned(ranked, left=2)] if self.terms else []
        tables += [self._plain_table(shown, level)] if shown else []
        opening = [self.title, *self._model]
        closing = [key, cut, self._baselines, f"{quality}.", self._in_units, method, self._outcome]
        closing += self.cautions
        paragraphs = ("\n".join(printable(line) for line in lines if line) for lines in (opening, closing))
        return "\n\n".join([next(paragraphs), *tables, *paragraphs])

    def html(self) -> str:
        (ranked, key), (shown, cut) = self._ranking, self._listed(MOST_TERMS)
        quality = ", ".join(f"{name} {significant(value, 4)}" for name, value in self._quality.items())
        method = self.errors if isinstance(self.errors, str) else f"Standard errors: {self.errors.method}."
        notes = [quality and f"{quality}.", self._in_units, method, cut]
        tables = (
            [TextTable.of(ranked, "llrrr"[: len(ranked[0])], key, *([] if shown else notes))]
            if self.terms
            else []
        )
        tables += [TextTable.of(self._notebook_rows(shown), "lrrrr", *notes)] if shown else []
        return html_fragment(Section(self.title, [*self._model, self._outcome], self.cautions, tables))

    def estimates(self, shown: list[int]) -> list[Cell]:
        """The coefficients at these positions, each with its 95% interval below it."""
        margins, gaps = self.uncertainty(0.95)[2] - self.beta, self.gaps
        return [
            Cell(estimate(value, margin), gaps[j] or interval(value, margin))
            for j, value, margin in zip(shown, self.beta[shown], margins[shown], strict=True)
        ]

    @property
    def _model(self) -> list[str]:
        """The formula, where the tables do not show it at a glance, and how the model was chosen."""
        is_shown = self.choices or self.encoding.has_penalties
        formula = [shortened(self.encoding.formula, LONGEST_FORMULA)] if is_shown else []
        return [*formula, *self.choices, *filter(None, [self.penalty])]

    @property
    def _ranking(self) -> tuple[list[list[str]], str]:
        return ranking(self.terms, self.encoding) if self.terms else ([], "")

    def _listed(self, most: int) -> tuple[list[int], str]:
        """The positions in `beta` that get a row, and a note if they are not all."""
        encoding = self.encoding
        placed = zip(encoding.terms, encoding.spans, strict=True)
        unfolded = (
            range(span.start, span.stop) for term, span in placed if not (self.terms and is_folded(term))
        )
        columns, notes = [] if self.choices else [1 + j for each in unfolded for j in each], []
        if len(columns) < len(encoding.names):
            notes.append("For every coefficient, see fit.table() or --json.")
        if self.penalty and len(zeros := {j for j in columns if self.beta[j] == 0}) > FEW_ZEROS:
            columns = [j for j in columns if j not in zeros]
            notes.insert(0, f"Not listed: {len(zeros):,} coefficients that are 0.")
        if len(columns) > most:
            notes = [f"These are {most:,} of the {len(encoding.names):,} terms. See fit.table(), or --json."]
        has_intercept = self.has_intercept and not ((self.choices and self.terms) or encoding.absorbed)
        return [0] * has_intercept + columns[:most], " ".join(notes)

    @property
    def _baselines(self) -> str:
        found = [term.baseline for term in self.encoding.columns if term.baseline]
        return f"Levels are measured from {listing(found)}." if found else ""

    @property
    def _outcome(self) -> str:
        return f"{self.status.capitalize()}. {self.message}".strip()

    @property
    def _quality(self) -> dict[str, float]:
        if (found := self.goodness) is None:
            return {}
        if found.pseudo_r2 is not None and found.share_below is not None:
            return {"pseudo-R²": found.pseudo_r2, "share of rows below the fit": found.share_below}
        within = {} if found.within_r2 is None else {"within R²": found.within_r2}
        return {"RMSE": found.rmse, "R²" if self.has_intercept else "R² about zero": found.r2, **within}

    @property
    def _in_units(self) -> str:
        if self.goodness is None or self.goodness.mae_in_units is None:
            return ""
        encoding = self.encoding
        miss = f"misses {encoding.target} by {number(self.goodness.mae_in_units)} on average"
        return f"Those are of {encoding.response}. On these rows it {miss}."

    def _plain_table(self, shown: list[int], level: float) -> str:
        names, gaps = [INTERCEPT, *self.encoding.names], self.gaps
        heading, rows = ["", "coefficient"], [[names[j], f"{self.beta[j]:.7g}"] for j in shown]
        if not isinstance(self.errors, str):
            heading += ["std. error", f"{100 * level:g}% from", "to", "p-value"]
            for j, row, (error, lower, upper, p) in zip(
                shown, rows, self.uncertainty(level).T[shown], strict=True
            ):
                row += [gaps[j] or general(error, 4), general(lower), general(upper), p_value_text(p)]
        return aligned([heading, *rows])

    def _notebook_rows(self, shown: list[int]) -> list[list[str]]:
        labels, (stderr, _, _, p_values) = term_labels(self.encoding), self.uncertainty(0.95)
        rows = [["Term", "Coefficient", "95% interval", "Std. error", "p-value"]]
        for j, cell in zip(shown, self.estimates(shown), strict=True):
            error, p = stderr[j], p_values[j]
            chance = "" if np.isnan(p) else "< 0.0001" if p < 1e-4 else significant(p, 2)
            rows.append([labels[j], *cell, "" if np.isnan(error) else significant(error), chance])
        return rows


def _degrees(errors: Errors, shown: list[int]) -> str:
    """Each coefficient may have its own."""
    dfs = errors.dfs[shown][~np.isnan(errors.stderr[shown])]
    low, high = (f"{df:,.0f}" for df in ((dfs.min(), dfs.max()) if len(dfs) else [errors.df] * 2))
    return low if low == high else f"{low} to {high}"


def penalty_words(penalty: AnyPenalty, path: Path | None) -> str:
    share = f", L1 share {penalty.l1_share:g}" if 0 < penalty.l1_share < 1 else ""
    words = f"Penalty: {penalty.name}, strength {penalty.strength:.4g}{share}"
    if path is None:
        return f"{words}."
    scheme = {"group": " of whole groups", "time": " forward in time"}.get(path.scheme, "")
    return f"{words}, chosen by cross-validation on {path.folds} folds{scheme}."


def loss_label(loss: Loss) -> str:
    delta = settings_of(loss).get("delta")
    return str(loss.name) if delta is None else f"{loss.name} (delta {delta:.4g})"


def fit_repr(equation: str, loss: Loss, n_rows: int, status: str) -> str:
    return printable(f"<Fit {equation}; {loss_label(loss)}, {counted(n_rows, 'row')}, {status}>")


def equation(encoding: Encoding, beta: Floats, has_intercept: bool) -> str:
    """Such as "y = 1.5 + 2 x - 0.3 z". With curves, it is the formula."""
    if encoding.has_penalties:
        return shortened(encoding.formula, 200)
    terms = [f"{beta[0]:.6g}"] if has_intercept else []
    terms += [
        f"{value:.6g} {name}" for value, name in zip(beta[1:], encoding.names[:REPR_TERMS], strict=False)
    ]
    if (more := len(encoding.names) - REPR_TERMS) > 0:
        terms.append(f"{more:,} more terms")
    first, *others = terms or ["0"]
    signed = (f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in others)
    return printable(f"{encoding.response} = {first}{''.join(signed)}")


def term_labels(encoding: Encoding) -> list[str]:
    """The intercept's, then each term's. Spaces round a category's level let a narrow cell break there."""
    spaced: list[str] = []
    for term in encoding.terms:
        if not isinstance(term, Category):
            spaced += term.names
        elif not term.absorbed:
            spaced += [f"{term.variables[0].name} = {level}" for level in term.levels]
    return [INTERCEPT, *map(shortened, spaced)]
