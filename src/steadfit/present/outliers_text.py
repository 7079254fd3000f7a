"""The suspects as plain text."""

from typing import TYPE_CHECKING

import numpy as np

from steadfit.core.wording import counted, printable
from steadfit.text.plain import aligned

if TYPE_CHECKING:
    from steadfit.analysis.suspects import Group, Outliers

PLACES = 6  # named for each shared cause


def summary(found: "Outliers", top: int) -> str:
    if not found.suspects:
        return f"No suspects in {counted(found.n_rows, 'row')}."
    parts = [f"{counted(len(found), 'suspect')} in {found.n_rows:,} rows. The data has not been changed."]
    if shared := [group for group in found.groups if len(group.suspects) > 1]:
        parts.append("\n".join(map(sentence, shared)))
    parts += [_worst(found, top)] if top > 0 else []
    return "\n\n".join([*parts, _coefficients(found)])


def sentence(group: "Group") -> str:
    """Such as "weight looks like pounds in a column of kilograms in 2 rows: line 7, line 9"."""
    places = [suspect.place for suspect in sorted(group.suspects)[:PLACES]]
    more = f" and {len(group.suspects) - PLACES:,} more" if len(group.suspects) > PLACES else ""
    looks = "looks" if group.cause[0].isdigit() else "looks like"
    rows = counted(len(group.suspects), "row")
    return printable(f"In {rows}, {group.column} {looks} {group.cause}: {', '.join(places)}{more}.")


def _worst(found: "Outliers", top: int) -> str:
    encoding = found.dataset.encoding
    times = {name for name, kind in zip(encoding.names, encoding.kinds, strict=True) if kind == "time"}
    rows = [["where", "column", "value", "expected", "score"]]
    for suspect in found.suspects[:top]:
        values = [f"{suspect.value:.10g}", rounded(suspect.expected, suspect.value)]
        if suspect.column in times:
            values = [time_text(suspect.value), time_text(suspect.expected)]
        rows.append([suspect.place, suspect.column, *values, f"{suspect.score:.3g}"])
    causes = ["likely cause", *(suspect.cause or "" for suspect in found.suspects[:top])]
    lines = [
        f"{line}  {cause}".rstrip() for line, cause in zip(aligned(rows, 2).split("\n"), causes, strict=True)
    ]
    return "\n".join(lines + [f"... and {len(found) - top:,} more."] * (len(found) > top))


def _coefficients(found: "Outliers") -> str:
    whole, rest = found.with_suspects, found.without_suspects
    rows = [[f"{whole.loss.name} fit", "with suspects", "without"]]
    for name, *betas in zip(["intercept", *whole.names], whole.beta, rest.beta, strict=True):
        rows.append([name, *(f"{beta:.6g}" for beta in betas)])
    return aligned(rows)


def rounded(expected: float, value: float) -> str:
    """With digits enough to show how it differs from the value."""
    closeness = abs(expected) / (abs(expected - value) or 1)
    return f"{float(f'{expected:.{3 + int(np.log10(max(closeness, 10)))}g}'):.15g}"


def time_text(days: float) -> str:
    seconds = round(float(np.clip(days, -1e9, 1e9)) * 86400)
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00")
