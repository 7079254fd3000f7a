"""What `sf.compare` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from math import isfinite
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.wording import counted, general, joined, printable, significant, trimmed, within
from steadfit.losses import Loss
from steadfit.models.knn import KNN
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.solvers.tuning.folds import Scheme
from steadfit.text.document import Cell, Section, TextTable
from steadfit.text.html import html_fragment
from steadfit.text.latex import tabular
from steadfit.text.plain import aligned

FOLDS = {"shuffled": "shuffled folds", "group": "folds of whole groups", "time": "folds forward in time"}
HEADING = ("Model", "Hyperparameters", "Training loss", "Held-out loss")
CONSTANTS = ("mean", "constant")  # the kinds of model that use no feature


@dataclass(frozen=True, eq=False)
class Entry:
    """One model. RMSE and MAE are cross-validated, and `_error` is a standard error."""

    name: str
    kind: str  # "mean", "constant", "linear", "descent", "knn", "auto", "formula" or "estimator"
    hyperparameters: dict[str, float]
    training_loss: float  # summed over the rows, like the next: e'e / 2 for MSE
    held_out_loss: float
    rmse: float
    rmse_error: float
    mae: float
    mae_error: float
    seconds: float  # to tune and fit once on all the rows
    forecast_error: float | None  # of a series that was shuffled; in the comparison's `measure`
    residuals: Floats = field(repr=False)  # of the held-out rows
    loss: Loss = field(repr=False)  # what the fit minimises, or what chooses k
    get_model: Callable[[], Fit | KNN | None] = field(repr=False)

    @once
    def model(self) -> Fit | KNN | None:
        """The fit to all the rows."""
        return self.get_model()


@dataclass(frozen=True, eq=False)
class Comparison:
    entries: tuple[Entry, ...]
    best: str  # the model with the least held-out loss under `judge`
    tied: tuple[str, ...]  # those that trail it by no more than noise
    recommended: str  # the simplest that is as good as the best
    loss: Loss  # of `training_loss` and `held_out_loss`
    judge: Loss
    target: str
    scheme: Scheme
    folds: int
    n_rows: int  # compared on, out of
    n_total: int
    notes: tuple[str, ...]
    series: str | None  # the column of times, if the rows are a series that was shuffled
    held_out: Block = field(repr=False)  # the rows behind each entry's residuals
    on_all_rows: Callable[[Entry], Fit | KNN] = field(repr=False)
    sources: tuple[str, ...] = ()  # the files read

    @once
    def model(self) -> Fit | KNN:
        """The recommended model, fitted to all the rows even if they were compared on a sample."""
        return self.on_all_rows(self[self.recommended])

    @property
    def baseline(self) -> Entry:
        """The best constant under the measure used."""
        return min((entry for entry in self.entries if entry.kind in CONSTANTS), key=self.error)

    @property
    def measure(self) -> str:
        return "RMSE" if self.judge.exact_form == "squared" else str(self.judge.name)

    def error(self, entry: Entry, without: Sequence[int] = ()) -> float:
        """In that measure, over the held-out rows but for those with these ids."""
        kept = np.flatnonzero(~np.isin(self.held_out.ids, without))
        return error_under(self.judge, entry.residuals[kept], self.held_out.take(kept))

    @property
    def winner(self) -> str | None:
        """None when the difference is noise."""
        return None if self.tied else self.best

    def __getitem__(self, name: str) -> Entry:
        """The entry with this name, or the first of this kind."""
        for entry in self.entries:
            if name in (entry.name, entry.kind):
                return entry
        raise KeyError(f"No model is named {name!r}. There are {[entry.name for entry in self.entries]}.")

    @property
    def split(self) -> str:
        """Such as "5 shuffled folds"."""
        return f"{self.folds} {FOLDS[self.scheme]}"

    @property
    def verdict(self) -> str:
        measure = f"held-out {self.judge.name}"
        if self.winner and self[self.winner].kind in CONSTANTS:
            return f"A constant wins on {measure}: the features do not help to predict {self.target}."
        if self.winner is not None:
            return f"{self.winner} wins on {measure}, by more than noise."
        rivals = [entry.name for entry in self.entries if entry.kind != "descent"]
        beaten = [name for name in rivals if name not in (self.best, *self.tied)]
        tied = joined(self.tied)
        words = f"No clear winner: {self.best} is ahead on {measure}, but its lead over {tied} may be noise."
        return f"{words} It does beat {joined(beaten)}." if beaten else words

    def summary(self) -> str:
        closing = map(printable, [self._legend, *self.notes, "", self.verdict, self._advice])
        return "\n".join([printable(self._title), "", aligned(self._cells(), left=2), "", *closing])

    __str__ = summary

    def latex(self) -> str:
        """The table as a LaTeX `tabular`, which needs no packages."""
        return tabular(self._cells(), left=2)

    def _repr_html_(self) -> str:
        return html_fragment(Section(self._title, [self.verdict, self._advice], tables=[self.text_table()]))

    def text_table(self) -> TextTable:
        """For a notebook or a report. The recommended model stands out."""
        measures = ["rmse", "mae"] if self.measure == "RMSE" else ["mae", "rmse"]  # the judge's comes first
        errors = [*(f"Held-out {measure.upper()}" for measure in measures), *self._forecast_heading]
        heading: list[str | Cell] = [HEADING[0], *errors, *HEADING[1:]]
        rows = [heading, *(_typeset_row(entry, measures) for entry in self.entries)]
        marked = self.entries.index(self[self.recommended])
        return TextTable.of(rows, f"l{'r' * len(errors)}lrr", self._legend, *self.notes, marked=marked)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types; a figure that is not finite is null."""
        names = [each.name for each in fields(Entry) if each.repr]
        plain = "winner", "best", "tied", "target", "scheme", "folds", "verdict", "n_rows", "n_total", "notes"
        return {
            "models": [{name: _finite(getattr(entry, name)) for name in names} for entry in self.entries],
            **{name: getattr(self, name) for name in (*plain, "recommended", "series")},
            "baseline": self.baseline.name,
            "loss": self.loss.name,
            "judged_by": self.judge.name,
        }

    @property
    def _title(self) -> str:
        return f"Predicting {self.target}: {counted(self.n_rows, 'row')}, {self.split}"

    @property
    def _advice(self) -> str:
        is_constant = self[self.recommended].kind in CONSTANTS
        why = "no model clearly beats it" if is_constant else "the simplest model that is as good as any"
        return f"Recommended: {self.recommended}, {'as ' * is_constant}{why}."

    @property
    def _legend(self) -> str:
        loss = f"{self.loss.name}, summed over the rows"
        if self.loss.exact_form == "squared":
            loss = "e'e / 2: half the sum of the squared misses"
        return f"Loss is {loss}. ± is one standard error."

    @property
    def _forecast_heading(self) -> list[str]:
        return [f"Forecast {self.measure}"] if self.series else []

    def _cells(self) -> list[list[str]]:
        return [
            [*HEADING, "CV RMSE", "CV MAE", *self._forecast_heading, "Seconds"],
            *map(_plain_row, self.entries),
        ]


def error_under(judge: Loss, residuals: Floats, rows: Block) -> float:
    """The mean loss; or under MSE the RMSE, which is in the target's units."""
    if judge.exact_form == "squared":
        return float(np.sqrt(rows.total(residuals**2) / rows.weight))
    return rows.total(judge.value(residuals)) / rows.weight


def _plain_row(entry: Entry) -> list[str]:
    settings = [
        f"{name} = {value if isinstance(value, int) else general(value, 3)}"
        for name, value in entry.hyperparameters.items()
    ]
    return [
        entry.name,
        ", ".join(settings),
        *(f"{x:.0f}" if 1e5 < x < 1e12 else f"{x:.6g}" for x in (entry.training_loss, entry.held_out_loss)),
        f"{_figure(entry.rmse, 4)} ± {_figure(entry.rmse_error, 2)}",
        f"{_figure(entry.mae, 4)} ± {_figure(entry.mae_error, 2)}",
        *([] if entry.forecast_error is None else [_figure(entry.forecast_error, 4)]),
        f"{entry.seconds:.3f}",
    ]


def _figure(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= value < 1e7 else f"{value:#.{digits}g}".rstrip(".")


def _typeset_row(entry: Entry, measures: list[str]) -> list[str | Cell]:
    settings = [
        f"{name} = {trimmed(value, 10 if isinstance(value, int) else 3)}"
        for name, value in entry.hyperparameters.items()
    ]
    scores = [(getattr(entry, measure), getattr(entry, f"{measure}_error")) for measure in measures]
    return [
        entry.name,
        *(Cell(within(score, error), f"± {significant(error, 2)}") for score, error in scores),
        *([] if entry.forecast_error is None else [significant(entry.forecast_error)]),
        Cell("".join(settings[:1]), ", ".join(settings[1:])),
        significant(entry.training_loss, 5),
        significant(entry.held_out_loss, 5),
    ]


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value
