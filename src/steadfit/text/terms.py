"""A fit's terms, one line each: a curve or a long category has too many coefficients to list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.wording import counted, general, number, shortened
from steadfit.data.encoding import Encoding
from steadfit.terms import Blank, Category, Term

LONG = 15  # columns; a term with more is folded into one line
MOST_LINES = 40
HEADING = ("term", "", "effect", "df", "p-value")


class TermLine(NamedTuple):
    term: Term
    coef: Floats
    size: float  # how far it moves a prediction on average
    df: float
    p_value: float

    @property
    def shape(self) -> str:
        term, kinds = self.term, [variable.kind for variable in self.term.variables]
        if kinds == ["category"]:
            levels = counted(len(term.variables[0].levels), "level")
            if isinstance(term, Category) and term.absorbed:
                return f"{levels}, absorbed"
            return f"{levels}{', shrunk' if term.shrunk else ''}"
        if len(kinds) > 1:
            return "interaction"
        return (
            "curve"
            if term.width > 1
            else "blank"
            if isinstance(term, Blank)
            else f"slope {number(self.coef[0])}"
        )


def is_folded(term: Term) -> bool:
    return bool(term.penalties) or term.width > LONG or term.absorbed


def ranking(lines: Sequence[TermLine], encoding: Encoding) -> tuple[list[list[str]], str]:
    """A table with its heading, and the words that explain it."""
    in_percent = encoding.transform.startswith("log")
    rows = [
        [
            shortened(line.term.name, 60),
            line.shape,
            "" if np.isnan(line.size) else f"{line.size:.1%}" if in_percent else number(line.size, 3),
            f"{line.df:,.0f}" if line.df >= 100 else general(round(line.df, 1)),
            p_value_text(line.p_value),
        ]
        for line in lines[:MOST_LINES]
    ]
    note = f"A term's effect is how far, on average, it moves the predicted {encoding.target} up or down."
    if len(lines) > MOST_LINES:
        note += f" These are the {MOST_LINES} largest of {len(lines):,} terms."
    used = [j for j in range(len(HEADING)) if any(row[j] for row in rows)]
    return [[row[j] for j in used] for row in (HEADING, *rows)], note


def p_value_text(p: float) -> str:
    return "<1e-16" if p < 1e-16 else general(p, 2)
