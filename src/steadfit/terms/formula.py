"""A formula as a target and a list of terms, by R's algebra. It knows columns only by their names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import quote
from steadfit.tables.field import MAX_COLUMNS
from steadfit.tables.names import Names
from steadfit.terms.arithmetic import calendar_columns
from steadfit.terms.syntax import Mistake, Node, parse
from steadfit.terms.transform import Transform
from steadfit.terms.words import Spelling, UnknownColumn

MAX_FACTORS = 20
MAX_WORK = 100 * MAX_COLUMNS  # factors handled in expanding one formula

Factors = tuple[Node, ...]  # of one term
Terms = list[tuple[int, ...]]  # each by the numbers of its factors


def is_formula(target: Any, names: Sequence[str] = ()) -> bool:
    """A column whose own name holds a tilde is no formula."""
    return isinstance(target, str) and "~" in target and Names(names).named(target) is None


@dataclass(frozen=True)
class Formula:
    text: str
    target: str
    transform: Transform
    right: Node
    names: tuple[str, ...] = ()  # of the table's columns

    @classmethod
    def parse(cls, text: str, names: Sequence[str] | None = None) -> "Formula":
        """Columns get the spelling that they have in `names`. Without those, any name passes."""
        with pointing_at(text):
            left, right = map(Spelling(names).standard, parse(text))
            formula = cls(text, *_target(left), right, tuple(names or ()))
            for node in (node for factor in formula._factors for node in factor.walk()):
                if node.kind == "column" and node.text == formula.target:
                    raise Mistake(f"{quote(node.text)} is the target, so it cannot be a feature.", node.at)
        return formula

    @once
    def columns(self) -> tuple[str, ...]:
        """Those that the terms use and the text names."""
        named = set(self.right.columns)
        return tuple(name for name in self._used if name in named)

    @once
    def others(self) -> tuple[str, ...]:
        """Those that only the dot brings in."""
        named = set(self.columns)
        return tuple(name for name in self._used if name not in named)

    @once
    def categories(self) -> tuple[str, ...]:
        """The columns that stand only in C(), and so are read as categories."""
        elsewhere = {name for factor in self._factors for name in _columns_outside_c(factor)}
        return tuple(name for name in self.columns if name not in elsewhere)

    @once
    def calendar(self) -> tuple[str, ...]:
        return calendar_columns(self.right)

    @once
    def intercept(self) -> bool:
        return self._expansion[1]

    def expanded(self, dot: Sequence[str]) -> tuple[list[Factors], bool]:
        """The terms in R's order, if the dot stands for these columns; and whether there is an intercept."""
        in_c = {node.operands[0] for node in self.right.walk() if _is_c(node)}
        columns = [Node("column", name) for name in dot if name != self.target]
        algebra = _Algebra([column for column in columns if column not in in_c])
        terms = algebra.expand(self.right)
        factors = list(algebra.numbers)
        sizes = [len(list(factor.walk())) for factor in factors]
        algebra.count(sum(sizes[k] for term in terms for k in term), self.right)
        return [tuple(factors[k] for k in term) for term in sorted(terms, key=len)], algebra.intercept

    @once
    def _expansion(self) -> tuple[list[Factors], bool]:
        return self.expanded(self.names)

    @once
    def _factors(self) -> list[Node]:
        return list(dict.fromkeys(factor for term in self._expansion[0] for factor in term))

    @once
    def _used(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self._factors for name in factor.columns))


@contextmanager
def pointing_at(text: str) -> Iterator[None]:
    """Turns a Mistake into the error that users see."""
    try:
        yield
    except Mistake as mistake:
        error = DataError if isinstance(mistake, UnknownColumn) else UsageError
        raise error(mistake.shown(text)) from None


class _Algebra:
    """Factors keep the order in which they are written, but a:b is the same term as b:a."""

    def __init__(self, dot: list[Node]) -> None:
        self.dot, self.intercept, self.work = dot, True, 0
        self.numbers: dict[Node, int] = {}

    def expand(self, node: Node, is_added: bool = True) -> Terms:
        if node.kind in ("+", "()", "-"):
            return self._sum([node] if node.kind == "-" else node.operands, is_added)
        if node.kind == "number" and node.text in ("0", "1"):
            self.intercept = (node.text == "1") == is_added
            return []
        if node.kind in ("column", "call", "."):
            factors = self.dot if node.kind == "." else [node]
            self.count(len(factors), node)
            return [(self.numbers.setdefault(each, len(self.numbers)),) for each in factors]
        if node.kind == "^":
            return self._power(node, is_added)
        if node.kind not in (":", "*", "/", "%in%"):
            raise Mistake(_advice(node), node.at)
        for operand in node.operands:
            if operand.kind == "number":
                raise Mistake(_advice(operand), operand.at)
        left, right = (self.expand(operand, is_added) for operand in node.operands)
        if node.kind == "/":
            return _distinct(left + self._crossed([_joined(*left)], right, node))
        if node.kind == "%in%":
            return self._crossed(left, [_joined(*right)], node)
        crossed = self._crossed(left, right, node)
        return _distinct(left + right + crossed) if node.kind == "*" else crossed

    def _sum(self, parts: Sequence[Node], is_added: bool) -> Terms:
        terms: dict[frozenset[int], tuple[int, ...]] = {}
        for part in parts:
            if part.kind == "-":
                for term in self.expand(part.operands[0], not is_added):
                    terms.pop(frozenset(term), None)
            else:
                for term in self.expand(part, is_added):
                    terms.setdefault(frozenset(term), term)
            self.count(0, part, len(terms))
        return list(terms.values())

    def _power(self, node: Node, is_added: bool) -> Terms:
        base, exponent = node.operands
        if not (exponent.kind == "number" and re.fullmatch("[1-9][0-9]?", exponent.text)):
            raise Mistake(
                "Here ^ needs a small whole number. Arithmetic goes in I(), as in I(x^0.5).", node.at
            )
        if base.kind in ("column", "call"):  # R would quietly drop the power
            raise Mistake(
                f"For a power, write I({node.written()}). Here ^ crosses terms: (a + b)^2.", node.at
            )
        terms = own = self.expand(base, is_added)
        for _ in range(min(int(exponent.text), len(own)) - 1):
            terms = self._crossed(own, terms, node)
        return terms

    def _crossed(self, left: Terms, right: Terms, node: Node) -> Terms:
        self.count(len(right) * sum(map(len, left)) + len(left) * sum(map(len, right)), node)
        terms = _distinct([term for a in left for b in right if (term := _joined(a, b))])
        if max(map(len, terms), default=0) > MAX_FACTORS:
            raise Mistake(f"A product may have {MAX_FACTORS} factors.", node.at)
        self.count(0, node, len(terms))
        return terms

    def count(self, work: int, node: Node, n_terms: int = 0) -> None:
        self.work += work
        if self.work > MAX_WORK or n_terms > MAX_COLUMNS:
            raise Mistake(f"This makes too many terms. The limit is {MAX_COLUMNS:,}.", node.at)


def _joined(*terms: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(factor for term in terms for factor in term))


def _distinct(terms: Terms) -> Terms:
    firsts: dict[frozenset[int], tuple[int, ...]] = {}
    for term in terms:
        firsts.setdefault(frozenset(term), term)
    return list(firsts.values())


def _advice(node: Node) -> str:
    if node.kind == "|":
        return "For fixed effects use --absorb, and for shrunk (random) effects of a category write s(g)."
    if node.kind == "text":
        return "A column's name goes in backticks, not quotes: `floor area`."
    if node.kind == "number":
        return "A number is no term. Arithmetic goes in I(), as in I(2 * x), and a name in backticks: `2020`."
    return f"Arithmetic and comparisons go in I(), as in I(x {node.kind} 2)."


def _target(node: Node) -> tuple[str, Transform]:
    if node.kind == "column":
        return node.text, Transform.NONE
    if node.kind == "call" and node.text in tuple(Transform) and len(node.operands) == 1:
        inner = node.operands[0]
        if inner.kind == "column":
            return inner.text, Transform(node.text)
        parts = {(part.kind, part.text) for part in inner.operands}
        is_one_more = inner.kind == "+" and len(inner.operands) == 2 and len(inner.columns) == 1
        if node.text == "log" and is_one_more and parts == {("number", "1"), ("column", inner.columns[0])}:
            return inner.columns[0], Transform.LOG1P
    start = min(each.at for each in node.walk())
    raise Mistake("The target must be one column, or its log, log1p, log2, log10 or sqrt.", start)


def _is_c(node: Node) -> bool:
    return (node.kind, node.text) == ("call", "C") and bool(node.operands)


def _columns_outside_c(node: Node) -> Iterator[str]:
    if node.kind == "column":
        yield node.text
    elif not (_is_c(node) and node.operands[0].kind == "column"):
        for operand in node.operands:
            yield from _columns_outside_c(operand)
