"""What `sf.compare` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from math import isfinite
from typing import Any

from steadfit.core.caching import once
from steadfit.core.wording import counted, general, joined, printable, significant, trimmed, within
from steadfit.losses import Loss
from steadfit.models.knn import KNN
from steadfit.models.linear import Fit
from steadfit.solvers.tuning.folds import Scheme
from steadfit.text.document import Cell, Section, TextTable
from steadfit.text.html import html_fragment
from steadfit.text.latex import tabular
from steadfit.text.plain import aligned

FOLDS = {"shuffled": "shuffled folds", "group": "folds of whole groups", "time": "folds forward in time"}
HEADING = ("Model", "Hyperparameters", "Training loss", "Held-out loss")


@dataclass(frozen=True, eq=False)
class Entry:
    """One model. RMSE and MAE are cross-validated, and `_error` is a standard error."""

    name: str
    kind: str  # "mean", "linear", "descent", "knn", "auto", "formula" or "estimator"
    hyperparameters: dict[str, float]
    training_loss: float  # summed over the rows, like the next: e'e / 2 for MSE
    held_out_loss: float
    rmse: float
    rmse_error: float
    mae: float
    mae_error: float
    seconds: float  # to tune and fit once on all the rows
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
    loss: Loss  # of `training_loss` and `held_out_loss`
    judge: Loss
    target: str
    scheme: Scheme
    folds: int
    n_rows: int  # compared on, out of
    n_total: int
    notes: tuple[str, ...]
    sources: tuple[str, ...] = ()  # the files read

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
        if self.winner == "Mean":
            return f"The mean wins on {measure}: the features do not help to predict {self.target}."
        if self.winner is not None:
            return f"{self.winner} wins on {measure}, by more than noise."
        rivals = [entry.name for entry in self.entries if entry.kind != "descent"]
        beaten = [name for name in rivals if name not in (self.best, *self.tied)]
        tied = joined(self.tied)
        words = f"No clear winner: {self.best} is ahead on {measure}, but its lead over {tied} is noise."
        return f"{words} It does beat {joined(beaten)}." if beaten else words

    def summary(self) -> str:
        closing = map(printable, [self._legend, *self.notes, "", self.verdict])
        return "\n".join([printable(self._title), "", aligned(self._cells(), left=2), "", *closing])

    __str__ = summary

    def latex(self) -> str:
        """The table as a LaTeX `tabular`, which needs no packages."""
        return tabular(self._cells(), left=2)

    def _repr_html_(self) -> str:
        return html_fragment(Section(self._title, [self.verdict], tables=[self.text_table(self.winner)]))

    def text_table(self, marked: str | None) -> TextTable:
        """For a notebook or a report. The model named `marked` stands out."""
        names = [entry.name for entry in self.entries]
        heading: list[str | Cell] = [*HEADING, "Held-out RMSE", "Held-out MAE"]
        rows = [heading, *map(_typeset_row, self.entries)]
        row = names.index(marked) if marked in names else None
        return TextTable.of(rows, "llrrrr", self._legend, *self.notes, marked=row)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types; a figure that is not finite is null."""
        names = [each.name for each in fields(Entry) if each.repr]
        plain = "winner", "best", "tied", "target", "scheme", "folds", "verdict", "n_rows", "n_total", "notes"
        return {
            "models": [{name: _finite(getattr(entry, name)) for name in names} for entry in self.entries],
            **{name: getattr(self, name) for name in plain},
            "loss": self.loss.name,
            "judged_by": self.judge.name,
        }

    @property
    def _title(self) -> str:
        return f"Predicting {self.target}: {counted(self.n_rows, 'row')}, {self.split}"

    @property
    def _legend(self) -> str:
        loss = "e'e / 2" if self.loss.exact_form == "squared" else f"{self.loss.name}, summed over the rows"
        return f"Loss is {loss}. ± is one standard error."

    def _cells(self) -> list[list[str]]:
        return [[*HEADING, "CV RMSE", "CV MAE", "Seconds"], *map(_plain_row, self.entries)]


def _plain_row(entry: Entry) -> list[str]:
    settings = [
        f"{name} = {value if isinstance(value, int) else general(value, 3)}"
        for name, value in entry.hyperparameters.items()
    ]
    return [
        entry.name,
        ", ".join(settings),
        f"{entry.training_loss:.6g}",
        f"{entry.held_out_loss:.6g}",
        f"{_figure(entry.rmse, 4)} ± {_figure(entry.rmse_error, 2)}",
        f"{_figure(entry.mae, 4)} ± {_figure(entry.mae_error, 2)}",
        f"{entry.seconds:.3f}",
    ]


def _figure(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= value < 1e7 else f"{value:#.{digits}g}".rstrip(".")


def _typeset_row(entry: Entry) -> list[str | Cell]:
    settings = [
        f"{name} = {trimmed(value, 10 if isinstance(value, int) else 3)}"
        for name, value in entry.hyperparameters.items()
    ]
    scores = [(entry.rmse, entry.rmse_error), (entry.mae, entry.mae_error)]
    return [
        entry.name,
        Cell("".join(settings[:1]), ", ".join(settings[1:])),
        significant(entry.training_loss, 5),
        significant(entry.held_out_loss, 5),
        *(Cell(within(score, error), f"± {significant(error, 2)}") for score, error in scores),
    ]


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value
