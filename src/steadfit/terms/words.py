"""The words of a formula: columns and functions, their names in R and patsy, and what to write for others."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from math import pi

from steadfit.core.caching import once
from steadfit.core.wording import quote
from steadfit.tables.names import Names, key, tidy
from steadfit.terms.arithmetic import FUNCTIONS
from steadfit.terms.syntax import Mistake, Node

KNOWN = ("s", "yearly", "poly", "C", "Treatment", "blank", *FUNCTIONS)
SYNONYMS = {"minimum": "pmin", "maximum": "pmax", "te": "s"}
SYNONYMS |= dict.fromkeys(("factor", "as.factor", "relevel"), "C")
CONSTANTS = {"pi": repr(pi), "TRUE": "1", "True": "1", "FALSE": "0", "False": "0"}

CONTRASTS = "Sum Helmert Diff Poly ordered contr.sum contr.helmert contr.poly"
ADVICE = {
    "bs ns cr cc ti t2 lo rcs spline pspline": "For a smooth curve, write s(x).",
    "scale center standardize": "It changes no fitted value, so leave it out, or write I((x - 50) / 10).",
    "offset": "Subtract the offset from the target before fitting.",
    "interaction": "Write a:b.",
    "cut": "Write s(x) for a curve, I(x > 10) for a step, or C(floor(x / 10)) for bands.",
    "ifelse where": "Write a comparison, such as I(x > 0) or I(x * (x > 0)).",
    "is.na isnan": "--blanks fill gives each number with blanks an indicator.",
    "as.numeric as.integer float": "Leave it out. --numbers reads a column as numbers.",
    CONTRASTS: 'Levels are measured from a baseline, which C(x, base="b") chooses.',
    "power pow square": "Write I(x^2).",
    "year day yday": "A date counts days, so write t for a trend, s(t) for a curve or yearly(t) for a cycle.",
    "c": 'To choose a baseline, write C(x, base="b").',
    "ln": "Write log(x).",
    "min max": "Write pmin(x, 0) or pmax(x, 0).",
    "lag diff shift": "Each row stands alone, so make that column before fitting.",
    "cbind": "Fit one target at a time.",
}


class UnknownColumn(Mistake):
    """A mistake that depends on the table."""


class Spelling:
    """Gives each function its standard name, and each column that which it has in `names`, if given."""

    def __init__(self, names: Sequence[str] | None) -> None:
        self.finder = None if names is None else Names(names)

    def standard(self, node: Node) -> Node:
        if node.calls("Q") and [each.kind for each in node.operands] == ["text"]:
            node = Node("column", node.operands[0].text, at=node.at)
        if node.kind == "column":
            return self._column(node, self.finder) if self.finder else node
        if node.kind == "=" and node.text not in ("x", "z", "by") and node.operands[0].kind == "column":
            return replace(node, operands=(replace(node.operands[0], kind="text"),))  # as in raw=TRUE
        text = _function(node) if node.kind == "call" else node.text
        return Node(node.kind, text, tuple(map(self.standard, node.operands)), node.at)

    def _column(self, node: Node, finder: Names) -> Node:
        name = tidy(node.text)
        alike = [name] if name in finder.exact else self._alike.get(key(name), [])
        if len(alike) == 1:
            return Node("column", alike[0], at=node.at)
        if _bare(name) in CONSTANTS:
            return Node("number", CONSTANTS[_bare(name)], at=node.at)
        if name == "Treatment":
            return Node("call", name, at=node.at)
        advice = f" {_advice(name)}" if name in CONTRASTS.split() else finder.advice(name)
        raise UnknownColumn(f"There is no column {quote(name)}.{advice}", node.at)

    @once
    def _alike(self) -> dict[str, list[str]]:
        """In any case, and as R's read.csv has it: "Lot Area" is Lot.Area, and "1st Flr" is X1st.Flr."""
        found: dict[str, list[str]] = {}
        for name in self.finder.names if self.finder else ():
            dotted = re.sub(r"^(?=\d)", "X", re.sub(r"\W", ".", name))
            for spelling in {key(name), key(dotted)}:
                found.setdefault(spelling, []).append(name)
        return found


def _bare(name: str) -> str:
    return re.sub(r"^(np|numpy|math)\.", "", name)


def _advice(name: str) -> str:
    return next((text for words, text in ADVICE.items() if name in words.split()), "")


def _function(call: Node) -> str:
    name = SYNONYMS.get(_bare(call.text), _bare(call.text))
    if name in KNOWN:
        return name
    if not (advice := _advice(name)):
        by_case = {known.lower(): known for known in KNOWN}
        close = get_close_matches(name[:60].lower(), by_case, 1)
        guess = f"Did you mean {by_case[close[0]]}()? " if close else ""
        advice = f"{guess}The functions are {', '.join(KNOWN)}."
    raise Mistake(f"Formulas have no function {quote(call.text)}. {advice}", call.at)
