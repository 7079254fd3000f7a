"""The range of a number in the training rows, and when a new value lies far outside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.wording import date_text, general, quote
from steadfit.terms.arithmetic import Values, calendar_columns
from steadfit.terms.base import Term
from steadfit.terms.variable import Variable

# A value is far if it is some lengths of the range beyond it. The next record of a heavy-tailed column
# may well be several times the last, so the more deviations a range spans, the more lengths it is given.
FEWEST_LENGTHS, MOST_LENGTHS, DEVIATIONS_A_LENGTH = 3, 20, 2


@dataclass(frozen=True)
class Range:
    name: str  # of a variable
    low: float
    high: float
    margin: float  # how far beyond those a value may lie without remark

    def remark(self, kind: str) -> str:
        written = date_text if kind == "time" else general
        span = f"{written(self.low)} to {written(self.high)}"
        return f"{quote(self.name)} is far outside its range in training, {span}"

    def check_loaded(self) -> None:
        if not -np.inf < self.low <= self.high < np.inf:
            raise ValueError(f"the range of {self.name!r} is not valid")


def margin_of(length: Any, deviation: Any) -> Any:
    with np.errstate(all="ignore"):
        lengths = np.nan_to_num(np.divide(length, deviation) / DEVIATIONS_A_LENGTH)
        return length * np.clip(lengths, FEWEST_LENGTHS, MOST_LENGTHS)


def watched(terms: Sequence[Term]) -> list[Variable]:
    """The numbers along which a model extrapolates. Columns come first, then what is made of them."""
    numbers = [
        each for term in terms if term.extrapolates for each in term.variables if each.kind != "category"
    ]
    trends = [each for each in numbers if not (each.expression and calendar_columns(each.expression))]
    columns = [Variable((field,)) for each in trends for field in each.fields if not field.levels]
    return list({each.label: each for each in (*columns, *numbers)}.values())


def far_rows(terms: Sequence[Term], ranges: Sequence[Range], values: Values) -> dict[int, str]:
    """For each far row, a remark on its first far number."""
    remarks: dict[int, str] = {}
    by_name = {each.name: each for each in ranges}
    for variable in watched(terms):
        if known := by_name.get(variable.name):
            x = variable.unfilled(values)
            is_far = np.maximum(known.low - x, x - known.high) > known.margin
            if variable.bounds:  # a number that counts as another is never silent
                is_far |= (variable.evaluate(values) != x) & ~variable.blanks(values)
            rows = np.flatnonzero(is_far)
            remarks = dict.fromkeys(rows.tolist(), known.remark(variable.kind)) | remarks
    return dict(sorted(remarks.items()))
