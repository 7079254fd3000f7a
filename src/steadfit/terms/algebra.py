"""R's algebra of terms: what +, -, *, :, / and ^ make of the right side of a formula."""

import re
from collections.abc import Sequence

from steadfit.tables.field import MAX_COLUMNS
from steadfit.terms.syntax import Mistake, Node

MAX_FACTORS = 20
MAX_WORK = 100 * MAX_COLUMNS  # factors handled in expanding one formula

Factors = tuple[Node, ...]  # of one term
Terms = list[tuple[int, ...]]  # each by the numbers of its factors


def expand(right: Node, dot: Sequence[str]) -> tuple[list[Factors], bool]:
    """The terms in R's order, if the dot stands for these columns; and whether there is an intercept."""
    in_c = {node.operands[0] for node in right.walk() if node.calls("C") and node.operands}
    algebra = _Algebra([column for name in dot if (column := Node("column", name)) not in in_c])
    terms = algebra.expand(right)
    factors = list(algebra.numbers)
    sizes = [len(list(factor.walk())) for factor in factors]
    algebra.count(sum(sizes[k] for term in terms for k in term), right)
    return [tuple(factors[k] for k in term) for term in sorted(terms, key=len)], algebra.intercept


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
