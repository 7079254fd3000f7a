"""What a term is drawn against: a column of the table, a category, or the time of year."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.wording import date_text, shortened, trimmed
from steadfit.present.plots.chart import Chart
from steadfit.rows import Block
from steadfit.rows.base import uniform
from steadfit.terms import Term, Variable

MAX_LEVELS, MAX_HOURS = 12, 24  # shown of a category, the most frequent; and of one made from numbers
GRID = 200


@dataclass(frozen=True, eq=False)
class Axis:
    """Rows carry the table's columns among their extras, under `column(name)`."""

    variable: Variable
    period: float = 0.0  # in days, if it goes round

    @classmethod
    def of(cls, term: Term, variable: Variable) -> "Axis":
        """A number made from one column, such as log(x), is drawn against that column."""
        if variable.kind != "category" and len(variable.fields) == 1 and not variable.fields[0].levels:
            variable = Variable(variable.fields)
        return cls(variable, term.period if variable.kind == "time" else 0.0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @once
    def _key(self) -> tuple[str, str]:
        return self.name, self.variable.kind + self.variable.base

    @property
    def name(self) -> str:
        return f"yearly({self.variable.name})" if self.period else self.variable.name

    @property
    def is_category(self) -> bool:
        return self.variable.kind == "category"

    def of_rows(self, rows: Block) -> NDArray[Any]:
        """Level codes, or numbers with NaN for blanks."""
        x = self.variable.evaluate({f.name: rows.extras[column(f.name)] for f in self.variable.fields})
        return x % self.period if self.period else x

    def distinct(self, rows: Block) -> NDArray[Any]:
        x = self.of_rows(rows)
        return np.unique(x[~np.isnan(x)])

    def for_term(self, variable: Variable, x: NDArray[Any]) -> NDArray[Any]:
        """A term's own variable, at these values on the axis."""
        is_own = self.is_category or self.variable.expression
        return x if is_own else variable.evaluate({self.variable.name: x})

    def typical(self, rows: Block, count: int = 1) -> NDArray[Any]:
        """The commonest levels, from the first; or the median, with values to either side of it."""
        if self.is_category:
            return np.argsort(-self.counts(rows), kind="stable")[:count]
        x = self.of_rows(rows)
        known = x[~np.isnan(x)] if not np.isnan(x).all() else np.zeros(1)
        if len(distinct := np.unique(known)) <= count:
            return distinct
        return np.unique(np.quantile(known, [0.5] if count == 1 else [0.1, 0.5, 0.9], method="higher"))

    def counts(self, rows: Block) -> Ints:
        """Of the rows at each level."""
        return np.bincount(self.of_rows(rows), minlength=len(self.variable.levels))

    def shown_levels(self, counted: Callable[["Axis"], Ints]) -> Ints:
        """`counted` gives `counts` over all the rows, as a sample knows little of thousands of levels."""
        most, total = MAX_HOURS if self.variable.is_factor else MAX_LEVELS, len(self.variable.levels)
        return (
            np.arange(total) if total <= most else np.sort(np.argsort(-counted(self), kind="stable")[:most])
        )

    def position(self, rows: Block, levels: Ints) -> Floats:
        """Where each row goes; NaN for a blank, and in a level that is not shown."""
        x = self.of_rows(rows)
        if not self.is_category:
            return x
        slots = np.full(len(self.variable.levels), np.nan)
        slots[levels] = np.arange(len(levels))
        return np.asarray(slots[x] + 0.5 * (uniform(rows.ids, 1) - 0.5))

    def grid(self, low: float, high: float, levels: Ints) -> tuple[Floats, NDArray[Any]]:
        """Positions for a line, and the values there. NaN parts the levels of a category."""
        if self.is_category:
            dashes = np.arange(len(levels))[:, None] + np.array([-0.38, 0.38, np.nan])
            return dashes.ravel(), levels.repeat(3)
        x = np.linspace(low, high, GRID)
        return x, x

    def words(self, value: Any) -> str:
        """Such as "zone = north"."""
        if self.is_category:
            text = self.variable.levels[value]
        else:
            text = date_text(round(value)) if self.variable.kind == "time" else trimmed(value, 4)
        return f"{shortened(self.name, 24)} = {shortened(text, 24)}"

    def mark(self, chart: Chart, levels: Ints, vertical: bool = False) -> None:
        """Dates or the names of levels as ticks."""
        axis = chart.ax.yaxis if vertical else chart.ax.xaxis
        if self.period:  # the first year since 1970
            axis.set_major_locator(dates.MonthLocator((1, 4, 7, 10)))  # type: ignore[no-untyped-call]
            axis.set_major_formatter(dates.DateFormatter("%b"))  # type: ignore[no-untyped-call]
        elif self.variable.kind == "time":  # days since 1970, as in Matplotlib
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        elif self.is_category:
            names, total = [shortened(self.variable.levels[j], 18) for j in levels], len(self.variable.levels)
            chart.ax.set_xlim(-0.6, len(names) - 0.4)
            if len(names) < total:
                chart.notes.append(f"The {len(names)} most frequent of {total:,} levels.")
            room = chart.inches / len(names)
            if self.variable.is_factor and room < 0.2:  # levels in order need not all be named
                names, room = [name if k % 2 == 0 else "" for k, name in enumerate(names)], 2 * room
            slant = {"rotation": 30 if room > 0.3 else 50, "ha": "right", "rotation_mode": "anchor"}
            chart.name_ticks(axis, names, **(slant if 0.085 * max(map(len, names)) > room else {}))


def column(name: str) -> str:
    return f"column {name}"
