"""What `sf.outliers` returns."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from steadfit.data.dataset import Dataset
from steadfit.models.linear import Fit


class Suspect(NamedTuple):
    id: int  # the row's label in `Block.ids`
    line: int  # the line of a file, from 1; the position in an array or frame, from 0
    place: str  # the same in words
    column: str  # the one most likely at fault
    value: float
    expected: float  # from the rest of the row
    score: float  # how far the row is out, in standard errors
    cause: str | None  # only if undoing it brings the row back in line
    factor: float | None  # the value over what was meant, for a cause that has one


class Group(NamedTuple):
    """The suspects that share a column and a cause."""

    column: str
    cause: str
    factor: float | None
    suspects: tuple[Suspect, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Outliers:
    suspects: tuple[Suspect, ...]  # worst first
    with_suspects: Fit
    without_suspects: Fit
    dataset: Dataset = field(repr=False)

    def __len__(self) -> int:
        return len(self.suspects)

    def __iter__(self) -> Iterator[Suspect]:
        return iter(self.suspects)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from steadfit.present.notebook import outliers_html

        return outliers_html(self)

    @property
    def n_rows(self) -> int:
        return self.with_suspects.n_rows

    @property
    def groups(self) -> tuple[Group, ...]:
        """Largest first. Suspects without a cause are in none."""
        members = defaultdict(list)
        for suspect in self.suspects:
            if suspect.cause is not None:
                members[suspect.column, suspect.cause, suspect.factor].append(suspect)
        groups = (Group(*key, tuple(suspects)) for key, suspects in members.items())
        return tuple(sorted(groups, key=lambda group: -len(group.suspects)))

    def summary(self, top: int = 20) -> str:
        """The shared causes, the `top` worst suspects, and the coefficients with and without them all."""
        from steadfit.present.outliers_text import summary

        return summary(self, top)

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain JSON types."""
        fits = {"with_suspects": self.with_suspects, "without_suspects": self.without_suspects}
        return {
            "suspects": [
                dict(zip(Suspect._fields[1:], suspect[1:], strict=True)) for suspect in self.suspects
            ],
            "groups": [
                {
                    "column": column,
                    "cause": cause,
                    "factor": factor,
                    "lines": [each.line for each in suspects],
                }
                for column, cause, factor, suspects in self.groups
            ],
            **{
                key: {
                    "intercept": fit.intercept,
                    "coef": dict(zip(fit.names, fit.coef.tolist(), strict=True)),
                }
                for key, fit in fits.items()
            },
            "n_rows": self.n_rows,
            "n_dropped": self.dataset.n_dropped,
        }
