"""What `sf.outliers` returns."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import log10
from typing import TYPE_CHECKING, Any

import numpy as np

from steadfit.analysis.suspects.suspect import Group, Suspect
from steadfit.core.arrays import Ints
from steadfit.core.wording import counted, date_text, general, shortened, significant, trimmed
from steadfit.data.dataset import Dataset
from steadfit.models.linear import Fit
from steadfit.text.document import Section, TextTable, cut_note
from steadfit.text.fit import term_labels
from steadfit.text.html import html_fragment
from steadfit.text.plain import aligned

if TYPE_CHECKING:
    import polars as pl

MOST_SUSPECTS = 20
MOST_MOVED, MOST_PRINTED = 12, 200  # coefficients, in a typeset table and in plain text
UNCHANGED = "The data has not been changed."


@dataclass(frozen=True, eq=False, repr=False)
class Outliers:
    suspects: tuple[Suspect, ...]  # worst first
    in_fit: tuple[Suspect, ...]  # those whose rows have a target
    with_suspects: Fit
    without_suspects: Fit
    dataset: Dataset
    given: tuple[Any, Any] = (None, None)  # the data and the target, as the user passed them

    def __len__(self) -> int:
        return len(self.suspects)

    def __iter__(self) -> Iterator[Suspect]:
        return iter(self.suspects)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        if not self:
            return html_fragment(Section(self._title))
        causes = [group.sentence for group in self.shared]
        return html_fragment(Section(self._title, [UNCHANGED], causes, self.text_tables()))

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

    @property
    def shared(self) -> list[Group]:
        """The groups of more than one suspect."""
        return [group for group in self.groups if len(group.suspects) > 1]

    def summary(self, top: int = 20) -> str:
        """The shared causes, the `top` worst suspects, and the coefficients with and without them all."""
        if not self:
            return f"{self._title}."
        causes = "\n".join(group.sentence for group in self.shared)
        worst = self._worst_lines(top) if top > 0 else ""
        return "\n\n".join(
            filter(None, [f"{self._title}. {UNCHANGED}", causes, worst, self._coefficient_lines()])
        )

    def cell_texts(self, suspect: Suspect, write: Callable[[float, int], str] = trimmed) -> tuple[str, str]:
        """The cell as it is, and as expected."""
        times = [field.name for field in self.dataset.encoding.inputs if field.kind == "time"]
        if suspect.column in times:
            return date_text(suspect.value).replace("T", " "), date_text(suspect.expected).replace("T", " ")
        closeness = abs(suspect.expected) / (abs(suspect.expected - suspect.value) or 1)
        digits = 3 + int(log10(max(closeness, 10)))  # enough to show how the two differ
        return write(suspect.value, 10), write(float(f"{suspect.expected:.{digits}g}"), 10)

    def text_tables(self) -> list[TextTable]:
        """The worst suspects, and the coefficients with and without them all: for a notebook or a report."""
        rows = [["Where", "Column", "Value", "Expected", "Score", "Likely cause"]]
        for each in self.suspects[:MOST_SUSPECTS]:
            figures = *self.cell_texts(each), significant(each.score)
            rows.append([each.place, shortened(each.column), *figures, each.advice])
        note = "Expected is what the rest of the row suggests. Score is the gap, in standard errors."
        cut = cut_note(MOST_SUSPECTS, len(self), "worst", "suspects")
        return [TextTable.of(rows, "llrrrl", note, cut), self._coefficient_table()]

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain JSON types."""
        groups = [
            {"column": column, "cause": cause, "factor": factor, "lines": [each.line for each in suspects]}
            for column, cause, factor, suspects in self.groups
        ]
        return {
            "suspects": [dict(zip(Suspect._fields[1:], each[1:], strict=True)) for each in self.suspects],
            "groups": groups,
            "with_suspects": _coefficients(self.with_suspects),
            "without_suspects": _coefficients(self.without_suspects),
            "n_rows": self.n_rows,
            "n_dropped": self.dataset.n_dropped,
        }

    def to_frame(self) -> "pl.DataFrame":
        """One row for each suspect cell, worst first. Times are in days since 1970."""
        import polars as pl

        types = int, str, str, float, float, float, str, float, float
        schema = dict(zip(Suspect._fields[1:], types, strict=True))
        return pl.DataFrame([each[1:] for each in self.suspects], schema, orient="row")

    def repaired(self) -> Any:
        """A copy of the whole table, in which sure slips are undone and the other suspect cells are blank.

        It is a Polars frame; or for arrays (X, y), with NaN for a blank.
        """
        from steadfit.analysis.suspects.repair import repaired  # and with it Polars

        return repaired(self.dataset, self.suspects, *self.given)

    @property
    def _title(self) -> str:
        return f"{counted(len(self), 'suspect') if self else 'No suspects'} in {counted(self.n_rows, 'row')}"

    def _worst_lines(self, top: int) -> str:
        worst = self.suspects[:top]
        rows = [["where", "column", "value", "expected", "score"]]
        rows += [
            [each.place, each.column, *self.cell_texts(each, general), f"{each.score:.3g}"] for each in worst
        ]
        causes = ["likely cause", *(each.advice for each in worst)]
        aligned_rows = aligned(rows, left=2).split("\n")
        lines = [f"{line}  {cause}".rstrip() for line, cause in zip(aligned_rows, causes, strict=True)]
        if len(self) > top:
            lines.append(f"... and {len(self) - top:,} more.")
        return "\n".join(lines)

    def _coefficient_lines(self) -> str:
        whole, rest = self.with_suspects, self.without_suspects
        names, rows = ["intercept", *whole.names], [[f"{whole.loss.name} fit", "with suspects", "without"]]
        for j in self._most_moved(MOST_PRINTED):
            rows.append([names[j], f"{whole.beta[j]:.6g}", f"{rest.beta[j]:.6g}"])
        return f"{aligned(rows)}\n{cut_note(MOST_PRINTED, len(whole.coef), 'most moved', 'terms')}".rstrip()

    def _coefficient_table(self) -> TextTable:
        fits = whole, _ = self.with_suspects, self.without_suspects
        terms, rows = term_labels(whole.encoding), [["Term", "With the suspects", "Without them"]]
        for j in self._most_moved(MOST_MOVED):
            rows.append([terms[j], *(significant(fit.beta[j], 4) for fit in fits)])
        rows.append(["RMSE on the rows fitted", *(significant(fit.goodness.rmse, 4) for fit in fits)])
        cut = cut_note(MOST_MOVED, len(whole.coef), "most moved", "terms")
        return TextTable.of(rows, "lrr", f"The coefficients under {whole.loss.name}.", cut)

    def _most_moved(self, count: int) -> Ints:
        """Positions in `beta`: the intercept, and the terms whose part the suspects change most."""
        whole, rest = self.with_suspects, self.without_suspects
        assert rest.problem is not None
        moves = np.abs(whole.coef - rest.coef) * rest.problem.moments.deviation[: len(whole.coef)]
        return np.append(0, 1 + np.sort(np.argsort(-moves, kind="stable")[:count]))


def _coefficients(fit: Fit) -> dict[str, Any]:
    return {"intercept": fit.intercept, "coef": dict(zip(fit.names, fit.coef.tolist(), strict=True))}
