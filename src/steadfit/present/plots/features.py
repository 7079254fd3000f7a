"""One column of the user's table as the horizontal axis, with the other columns held still."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import shortened
from steadfit.models.linear import Fit
from steadfit.present.plots.lettering import name_ticks
from steadfit.rows import Block
from steadfit.rows.base import uniform
from steadfit.tables.field import Field
from steadfit.tables.names import Names

MAX_LEVELS = 12  # of a category, the most frequent


@dataclass(frozen=True, eq=False)
class Feature:
    column: Field
    terms: Ints  # its columns of X
    typical: Floats  # a row of X: where the other columns are held
    levels: Ints  # those shown, for a category

    @property
    def is_category(self) -> bool:
        return self.column.kind == "category"

    @property
    def label(self) -> str:
        return shortened(self.column.name if self._power % 2 else f"|{self.column.name}|")

    @property
    def _power(self) -> int:
        """The term from which the column itself is best recovered."""
        return min(self.column.powers, key=lambda k: (k % 2 == 0, k))

    def position(self, rows: Block) -> Floats:
        """Where each row goes on the axis; NaN in a category that is not shown."""
        if self.is_category:
            slots = np.full(len(self.column.levels), np.nan)
            slots[self.levels] = np.arange(len(self.levels))
            return np.asarray(slots[_level(rows.X[:, self.terms])] + 0.5 * (uniform(rows.ids, 1) - 0.5))
        term = rows.X[:, self.terms[self.column.powers.index(self._power)]]
        return np.asarray(np.sign(term) * np.abs(term) ** (1 / self._power))

    def height(self, rows: Block, fit: Fit) -> Floats:
        """The target, less what `fit` puts down to the other columns being away from typical."""
        others = np.delete(np.arange(len(self.typical)), self.terms)
        return rows.y - (rows.X[:, others] - self.typical[others]) @ fit.coef[others]

    def trace(self, ax: Axes) -> tuple[Floats, Floats]:
        """Positions across the axes and their rows of X. NaN parts the levels of a category."""
        if self.is_category:
            x = (np.arange(len(self.levels))[:, None] + np.array([-0.38, 0.38, np.nan])).ravel()
            terms = np.repeat(self.levels[:, None] == np.arange(1, len(self.terms) + 1), 3, axis=0)
        else:
            low, high = ax.get_xlim()
            x = np.linspace(low + (high - low) / 22, high - (high - low) / 22, 200)
            terms = x[:, None] ** np.array(self.column.powers)
        X = np.tile(self.typical, (len(x), 1))
        X[:, self.terms] = terms
        return x, X

    def mark_axis(self, ax: Axes) -> list[str]:
        """Dates or the names of levels as ticks. Returns any notes."""
        if self.column.kind == "time":  # days since 1970, as in Matplotlib
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        if not self.is_category:
            return []
        names = [shortened(self.column.levels[j], 18) for j in self.levels]
        ax.set_xlim(-0.6, len(names) - 0.4)
        hidden = f"The {len(names)} most frequent of {len(self.column.levels):,} levels."
        slant = max(map(len, names)) * len(names) * 0.085 * ax.figure.dpi > ax.bbox.width
        respelt = name_ticks(ax.xaxis, names, **({"rotation": 30, "ha": "right"} if slant else {}))
        return [hidden * (len(names) < len(self.column.levels)), respelt]


def _level(dummies: Floats) -> Ints:
    return np.asarray(dummies @ np.arange(1, dummies.shape[1] + 1)).astype(np.int64)


def features_of(fit: Fit, rows: Block, chosen: Sequence[str | int] | None = None) -> list[Feature]:
    """The `chosen` columns of the table, or else all, from the one that moves the prediction most."""
    if not fit.names:
        raise DataError("The model has no feature to draw against.")
    typical, found, first = np.median(rows.X, axis=0), [], 0
    for column in fit.encoding.inputs:
        terms, levels = first + np.arange(len(column.terms)), np.arange(0)
        if column.kind == "category":
            sizes = np.bincount(_level(rows.X[:, terms]), minlength=len(column.levels))
            levels = np.sort(np.argsort(-sizes, kind="stable")[:MAX_LEVELS])
            typical[terms] = np.arange(1, len(terms) + 1) == sizes.argmax()
        elif len(terms):  # one row's powers, so that they belong together
            typical[terms] = rows.X[np.argsort(rows.X[:, terms[0]])[rows.n // 2], terms]
        found.append(Feature(column, terms, typical, levels))
        first += len(terms)
    if chosen is None:
        return sorted(
            found, key=lambda feature: -_strength(rows.X[:, feature.terms] @ fit.coef[feature.terms])
        )
    names = tuple(feature.column.name for feature in found)
    return [found[_find(names, each)] for each in chosen]


def _strength(effect: Floats) -> float:
    return float(np.abs(np.clip(effect, *np.quantile(effect, [0.01, 0.99])) - np.median(effect)).mean())


def _find(names: tuple[str, ...], choice: str | int) -> int:
    position = Names(names).named(choice) if isinstance(choice, str) else choice
    if position is None or position not in range(len(names)):
        raise UsageError(f"The model has no feature {choice!r}. It has {', '.join(map(repr, names[:20]))}.")
    return int(position)
