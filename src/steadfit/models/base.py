"""What linear, quantile and k-NN models share: how new rows are answered, and saving."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.files import StrPath
from steadfit.core.wording import counted, listing, plural, printable
from steadfit.data.dataset import Dataset
from steadfit.data.encoding import Batch, Encoding, NewRows
from steadfit.inference.prediction.units import Units
from steadfit.models.storage import write_model
from steadfit.rows import Design

OVERFLOW = "the values are too large to predict from"
SHOWN_CAUSES, SHOWN_ROWS = 3, 5  # in a warning

Bounds = Callable[[Design, Floats], list[Floats]]  # the lower and the upper, from rows and fitted values


class PredictionWarning(UserWarning):
    """Some new rows have no prediction, or lie far outside the training rows."""


class Predictions(NamedTuple):
    values: Floats  # NaN where there is a reason; with a column for each quantile, if there are several
    bounds: list[Floats]  # the lower and the upper, if they were asked for
    reasons: dict[int, str]  # why a row has no prediction
    remarks: dict[int, str]  # why that of another row is in doubt


class Model(ABC):
    kind: ClassVar[str]  # in a saved file
    encoding: Encoding
    units: Units
    dataset: Dataset | None  # a loaded model has none

    @abstractmethod
    def fitted(self, design: Design) -> Floats:
        """A new array of values for rows that are already encoded, on the scale that was fitted."""

    @abstractmethod
    def remarks(self, design: Design) -> dict[int, str]:
        """On the rows that lie far outside the training rows."""

    @abstractmethod
    def to_plain(self) -> dict[str, Any]:
        """What its file holds."""

    @classmethod
    @abstractmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Model": ...

    def predict_design(self, design: Design) -> Floats:
        """The same in the target's own units, with no checks."""
        return self.units(self.fitted(design), design)

    def predict_if_ordinary(self, X: Floats) -> Floats | None:
        """A quicker way for numbers that are yet to be checked. None if some row may need a word."""
        return None

    def unknowable(self, design: Design) -> dict[int, str]:
        """The rows that the training data says nothing about, with the reason."""
        return {}

    def intervals(self, level: float) -> Bounds:
        raise UsageError("The quantiles of this model are its intervals. Leave out --interval and --level.")

    @property
    def names(self) -> list[str]:
        return list(self.encoding.names)

    def predict(self, new: Any) -> Floats:
        """A prediction for each row of an array, frame or file.

        A row that cannot be predicted gets NaN. One PredictionWarning names such rows, and those far
        outside the training range.
        """
        return self._predict_and_warn(new)[0]

    def save(self, path: StrPath) -> None:
        """Write the model as JSON, for `sf.load`: whole or not at all, and never over its data."""
        write_model(path, self.kind, self.to_plain, self.dataset.sources if self.dataset else ())

    def predict_batch(self, new: Batch | NewRows, intervals: Bounds | None = None) -> Predictions:
        """For rows that are already encoded, with bounds if there are `intervals`. It gives no warning."""
        design = new.design
        with np.errstate(over="ignore", invalid="ignore"):
            fitted = self.fitted(design)
            values = self.units(fitted, design)
            bounds = self.units.bounds(*intervals(design, fitted)) if intervals else []
            reasons = _overflows([values, *bounds]) | self.unknowable(design) | new.reasons
            doubts = self.units.remarks(values) | self.remarks(design) | new.remarks
            remarks = {row: remark for row, remark in doubts.items() if row not in reasons}
        if reasons:
            for each in (values, *bounds):
                each[list(reasons)] = np.nan
        return Predictions(values, bounds, dict(sorted(reasons.items())), remarks)

    def _predict_and_warn(self, new: Any, intervals: Bounds | None = None) -> list[Floats]:
        """The predictions, then their bounds if there are intervals."""
        X = None if intervals else self.encoding.as_it_stands(new)
        if X is not None and (values := self.predict_if_ordinary(X)) is not None:
            return [values]
        found = self.predict_batch(self.encoding.new_rows(new), intervals)
        warn_of_rows(len(found.values), found.reasons, found.remarks, stacklevel=4)
        return [found.values, *found.bounds]


def _overflows(figures: list[Floats]) -> dict[int, str]:
    spoilt = (each for each in figures if not np.isfinite(each.sum()))
    return {int(row): OVERFLOW for each in spoilt for row in np.nonzero(~np.isfinite(each))[0]}


def warn_of_rows(n_rows: int, reasons: dict[int, str], remarks: dict[int, str], stacklevel: int) -> None:
    sentences = [
        f"{opening} for {len(causes):,} of {counted(n_rows, 'row')}, counting from 0. {_by_cause(causes)}"
        for opening, causes in (("No prediction (NaN)", reasons), ("A doubtful prediction", remarks))
        if causes
    ]
    if sentences:
        warnings.warn(printable(" ".join(sentences)), PredictionWarning, stacklevel=stacklevel)


def _by_cause(causes: dict[int, str]) -> str:
    """Such as "Rows 2, 7: 'age' is missing."."""
    rows: dict[str, list[int]] = {}
    for row, cause in causes.items():
        rows.setdefault(cause, []).append(row)
    sentences = [
        f"{plural(len(some), 'Row')} {listing([str(row) for row in some[:SHOWN_ROWS]], len(some))}: {cause}."
        for cause, some in list(rows.items())[:SHOWN_CAUSES]
    ]
    if len(rows) > SHOWN_CAUSES:
        sentences.append("Others have other causes.")
    return " ".join(sentences)
