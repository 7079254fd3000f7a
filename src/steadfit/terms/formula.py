"""A formula: its target, the columns that it needs, and its terms once those have been read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import quote
from steadfit.tables.field import Field
from steadfit.terms.algebra import expand
from steadfit.terms.arithmetic import calendar_columns
from steadfit.terms.base import Term
from steadfit.terms.building import build_terms
from steadfit.terms.syntax import Mistake, Node, parse
from steadfit.terms.transform import Transform
from steadfit.terms.variable import Variable
from steadfit.terms.words import Spelling, UnknownColumn


class Formula(NamedTuple):
    text: str
    target: str
    transform: Transform
    right: Node
    intercept: bool
    columns: set[str]  # those that the terms use and the text names
    others: set[str]  # those that only the dot brings in
    categories: set[str]  # those that stand only in C(), and so are read as categories
    calendar: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, names: Sequence[str] | None = None) -> "Formula":
        """Columns get the spelling that they have in `names`. Without those, any name passes."""
        with _pointing_at(text):
            left, right = map(Spelling(names).standard, parse(text))
            target, transform = _target(left)
            terms, intercept = expand(right, [name for name in names or () if name != target])
            factors = dict.fromkeys(factor for term in terms for factor in term)
            for node in (node for factor in factors for node in factor.walk()):
                if node == Node("column", target):
                    raise Mistake(f"{quote(target)} is the target, so it cannot be a feature.", node.at)
                if node.calls("blank"):
                    raise Mistake(
                        "Filled blanks get an indicator unasked. - blank(x) leaves it out.", node.at
                    )
        used = {name for factor in factors for name in factor.columns}
        named = used.intersection(right.columns)
        categories = named - {name for factor in factors for name in _columns_outside_c(factor)}
        calendar = calendar_columns(right)
        return cls(text, target, transform, right, intercept, named, used - named, categories, calendar)

    def terms(self, fields: Sequence[Field], absorbed: Sequence[str]) -> list[Term]:
        """As with an intercept. The dot stands for all the fields that are not absorbed."""
        by_name = {field.name: field for field in fields}
        dot = [name for name in by_name if name not in (self.target, *absorbed)]
        with _pointing_at(self.text):
            terms = build_terms(expand(self.right, dot)[0], by_name, absorbed)
        return without_marks(terms, {x for n in self.right.walk() if n.calls("blank") for x in n.columns})


def without_marks(terms: list[Term], columns: set[str]) -> list[Term]:
    """For `- blank(x)`: blanks in these columns are filled, and get no indicator."""

    def unmarked(variable: Variable) -> Variable:
        is_named = columns.issuperset(field.name for field in variable.fields)
        return replace(variable, is_marked=False) if is_named else variable

    return [term.with_variables(unmarked) for term in terms] if columns else terms


@contextmanager
def _pointing_at(text: str) -> Iterator[None]:
    """Turns a Mistake into the error that users see."""
    try:
        yield
    except Mistake as mistake:
        error = DataError if isinstance(mistake, UnknownColumn) else UsageError
        raise error(mistake.shown(text)) from None


def _target(node: Node) -> tuple[str, Transform]:
    if node.kind == "column":
        return node.text, Transform.NONE
    if (node.kind == "()" or node.calls("I")) and len(node.operands) == 1:
        return _target(node.operands[0])
    if node.calls(*Transform) and len(node.operands) == 1:
        inner = node.operands[0]
        if inner.kind == "column":
            return inner.text, Transform(node.text)
        parts = {(part.kind, part.text) for part in inner.operands}
        is_one_more = inner.kind == "+" and len(inner.operands) == 2 and len(inner.columns) == 1
        if node.text == "log" and is_one_more and parts == {("number", "1"), ("column", inner.columns[0])}:
            return inner.columns[0], Transform.LOG1P
    start = min(each.at for each in node.walk())
    raise Mistake("The target must be one column, or its log, log1p, log2, log10 or sqrt.", start)


def _columns_outside_c(node: Node) -> Iterator[str]:
    if node.kind == "column":
        yield node.text
    elif not (node.calls("C") and node.operands and node.operands[0].kind == "column"):
        for operand in node.operands:
            yield from _columns_outside_c(operand)
