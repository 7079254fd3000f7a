"""What every term provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.rows import Design
from steadfit.tables.field import Field
from steadfit.terms.arithmetic import Values
from steadfit.terms.variable import Variable


@dataclass(frozen=True)
class Term(ABC):
    variables: tuple[Variable, ...]

    absorbed = False  # only a Category may be
    is_category = False

    @property
    def label(self) -> str:
        """Its text in a formula."""
        return self.variables[0].label

    @property
    def name(self) -> str:
        """The same for people to read, without C() and backticks."""
        return self.variables[0].name if self.label == self.variables[0].label else self.label

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """One for each of its columns in X."""

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple({field.name: field for each in self.variables for field in each.fields}.values())

    @property
    def field(self) -> Field:
        """The first of the columns that it is made from."""
        return self.variables[0].fields[0]

    @property
    def kinds(self) -> list[str]:
        """For each of its columns: "number", "time", "power", "category", "product" or "curve"."""
        return [self.variables[0].kind] * self.width

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def n_stored(self) -> int:
        """How many numbers `build` keeps for each row."""
        return self.width

    @property
    def penalties(self) -> tuple[Floats, ...]:
        """Diagonals of penalties on u, no two on one entry, with strengths to be chosen from the data."""
        return ()

    @property
    def has_line(self) -> bool:
        """Whether its second penalty is on a straight line, and the later ones are on bends away from it."""
        return False

    @property
    def axes(self) -> Floats | None:
        """Its coefficients are axes @ u, where entries of u without a penalty are 0. With None they are u."""
        return None

    @property
    def shrunk(self) -> bool:
        """Whether its levels' effects are drawn towards 0. If so, `build` gives an unseen level none."""
        return False

    @property
    def extrapolates(self) -> bool:
        """Whether a number far beyond the training rows makes its effect doubtful. A cycle's does not."""
        return True

    @property
    def period(self) -> float:
        """In days, if it is a cycle."""
        return 0.0

    @property
    def baseline(self) -> str:
        """The level that its coefficients are measured from, if there is one."""
        return ""

    def learn(self, xs: Sequence[NDArray[Any]], weights: Floats | None) -> Self:
        """With its state, from one array of training rows for each variable."""
        return self

    def for_forecasts(self, coef: Floats, is_series: bool) -> Self:
        """The same within the data. Beyond it, a term in time may go on as these coefficients suggest."""
        return self

    @abstractmethod
    def build(self, *xs: Any, **unused: Any) -> Design:
        """Its columns, from each variable's numbers or level codes."""

    def design(self, values: Values, unusable: Sequence[int] = ()) -> Design:
        """Its columns, from the table's. Rows that can have no prediction get harmless ones."""
        xs = [variable.evaluate(values) for variable in self.variables]
        for k, variable in enumerate(self.variables):
            if variable.kind == "category" and not self.shrunk and xs[k].min(initial=0) < 0:
                xs[k] = np.maximum(xs[k], 0)
            if unusable:
                xs[k] = xs[k].copy()
                xs[k][unusable] = 0
        return self.build(*xs)

    def values(self, design: Design, span: slice) -> NDArray[Any]:
        """The way back to its one variable, from a design that has its columns at `span`."""
        raise NotImplementedError(f"{self.label} cannot be read back from X.")

    def with_variables(self, change: Callable[[Variable], Variable]) -> Self:
        return replace(self, variables=tuple(map(change, self.variables)))

    def with_all_levels(self) -> Self:
        """As a penalty needs it: no level is a baseline."""
        return self

    def without_baseline(self) -> Self:
        """With every level of its first category, which then stands in for an intercept."""
        return self

    def check_loaded(self) -> None:
        if [each.kind == "category" for each in self.variables] != [self.is_category]:
            raise ValueError(f"a term needs one {'category' if self.is_category else 'number'}")
