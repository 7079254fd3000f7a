"""The text of a formula as a tree, and back. The grammar is R's, and nothing is evaluated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from steadfit.core.caching import once
from steadfit.core.errors import UsageError
from steadfit.core.wording import printable, quote
from steadfit.tables.names import Names

MAX_LENGTH = 200_000
MAX_DEPTH = 40
SHOWN = 50  # characters on each side of a mistake

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
SUM, SIGN = 4, 8
BINDING = {"|": 1, "&": 2, "+": SUM, "-": SUM, "*": 5, "/": 5, "%in%": 6, "%%": 6, ":": 7, "^": 9}
BINDING |= dict.fromkeys(COMPARISONS, 3)
SYNONYMS = {"**": "^", "%": "%%"}

TOKEN = r"""(?x)
        (?P<number>(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<name>(?:[\w.]|[^\x00-\x7f\s\u2018-\u201d\u2212\xd7])+)
      | (?P<ticked>`(?:[^`\\]|\\.)+`)
      | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<sign>%in%|%%|\*\*|[<>=!]=|\S)"""


class Mistake(Exception):
    """Something is wrong at a place in a formula's text."""

    def __init__(self, message: str, at: int) -> None:
        self.message, self.at = message, at

    def shown(self, text: str) -> str:
        """The message, above the text with a caret under that place."""
        text = re.sub(r"\s", " ", text)
        start, stop = max(self.at - SHOWN, 0), self.at + SHOWN
        before = "..." * (start > 0) + printable(text[start : self.at])
        after = printable(text[self.at : stop]) + "..." * (stop < len(text))
        return f"{self.message}\n  {before}{after}\n  {' ' * len(before)}^"


@dataclass(frozen=True)
class Node:
    """A sum holds all its parts, and a - b is a + (-b). So "-" has one operand, and long sums stay flat."""

    kind: str  # an operator, "column", "number", "text", "call", "=" for a named argument, "." or "()"
    text: str = ""  # the name of a column, function or argument; or a constant
    operands: tuple["Node", ...] = ()
    at: int = field(default=0, compare=False, metadata={"saved": False})  # in the formula's text

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.text in functions

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @once
    def height(self) -> int:
        return 1 + max((operand.height for operand in self.operands), default=0)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.text for node in self.walk() if node.kind == "column"))

    def written(self, ticks: bool = True) -> str:
        """Text that parses back to this, unless names go without their backticks."""
        parts = [operand.written(ticks) for operand in self.operands]
        if self.kind == "column":
            return ticked(self.text) if ticks else self.text
        if self.kind in ("number", "text"):
            return self.text if self.kind == "number" else quoted(self.text)
        if self.kind in ("call", "()"):
            return f"{self.text}({', '.join(parts)})"
        if self.kind == "+":
            rest = zip(self.operands[1:], parts[1:], strict=True)
            return parts[0] + "".join(f" - {p[1:]}" if node.kind == "-" else f" + {p}" for node, p in rest)
        if self.kind == "-":
            return "-" + parts[0]
        return ("^" if self.kind == "^" else f" {self.kind} ").join(parts)


def is_formula(target: Any, names: Sequence[str] = ()) -> bool:
    """A column whose own name holds a tilde is no formula."""
    return isinstance(target, str) and "~" in target and Names(names).named(target) is None


def ticked(name: str) -> str:
    """A column's name as a formula needs it."""
    return name if name.replace(".", "_").isidentifier() and name[0] != "." else quoted(name, "`")


def quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def parse(text: str) -> tuple[Node, Node]:
    """The two sides of the tilde."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"A formula may have {MAX_LENGTH:,} characters. Write . for all the other columns.")
    parser = _Parser(text)
    if parser.next.text == "~":
        raise Mistake("The formula needs a target before the ~.", parser.next.at)
    left = parser.expression()
    parser.expect("~")
    right = parser.expression()
    parser.expect("")
    return left, right


def _check_depth(depth: int, at: int) -> None:
    if depth > MAX_DEPTH:
        raise Mistake(f"The formula is nested more than {MAX_DEPTH} deep.", at)


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


class _Parser:
    """Precedence climbing."""

    def __init__(self, text: str) -> None:
        found = (_Token(str(each.lastgroup), each[0], each.start()) for each in re.finditer(TOKEN, text))
        self.tokens, self.end = found, _Token("sign", "", len(text.rstrip()))
        self.next = next(self.tokens, self.end)

    def take(self) -> _Token:
        token, self.next = self.next, next(self.tokens, self.end)
        return token

    def expect(self, sign: str) -> None:
        if self.next.text != sign:
            raise self.unexpected(quote(sign) if sign else "an operator such as +")
        self.take()

    def unexpected(self, wanted: str) -> Mistake:
        kind, text, at = self.next
        if text in ("`", '"', "'"):
            return Mistake(f"This {text} is never closed.", at)
        found = f"has {quote(text)}" if text else "ends"
        is_in_name = kind != "sign" or (text and text not in "~(),+*:^")
        hint = " A name with spaces or signs goes in backticks: `floor area`." if is_in_name else ""
        return Mistake(f"The formula {found} where it needs {wanted}.{hint}", at)

    def expression(self, floor: int = 0, depth: int = 0) -> Node:
        """Up to the first operator that binds no tighter than `floor`."""
        left = self.operand(depth)
        while (binding := BINDING.get(sign := SYNONYMS.get(self.next.text, self.next.text), 0)) > floor:
            at = self.next.at
            if binding == SUM:
                parts = [left]
                while self.next.text in ("+", "-"):
                    token, part = self.take(), self.expression(SUM, depth + 1)
                    parts.append(part if token.text == "+" else Node("-", "", (part,), token.at))
                left = Node("+", "", tuple(parts), at)
            else:
                self.take()
                right = self.expression(binding - (sign == "^"), depth + 1)  # a^b^c is a^(b^c)
                left = Node(sign, "", (left, right), at)
            _check_depth(left.height, at)
        return left

    def operand(self, depth: int) -> Node:
        _check_depth(depth, self.next.at)
        if self.next.kind == "sign" and self.next.text not in ("(", "+", "-"):
            raise self.unexpected("a column")
        kind, text, at = self.take()
        if text == "(":
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return Node("()", "", (inner,), at)
        if kind == "sign":
            inner = self.expression(SIGN, depth + 1)
            return inner if text == "+" else Node("-", "", (inner,), at)
        if kind in ("ticked", "text"):
            unescaped = re.sub(r"\\([\\`'\"])", r"\1", text[1:-1])
            return Node("text" if kind == "text" else "column", unescaped, (), at)
        if kind == "name" and self.next.text == "(":
            return Node("call", text, self.arguments(depth + 1), at)
        return Node("." if text == "." else "column" if kind == "name" else "number", text, (), at)

    def arguments(self, depth: int) -> tuple[Node, ...]:
        self.take()
        found: list[Node] = []
        while self.next.text != ")":
            if found:
                self.expect("," if self.next.text == "," else ")")
            argument = self.expression(0, depth)
            if argument.kind == "column" and self.next.text == "=":
                self.take()
                argument = Node("=", argument.text, (self.expression(0, depth),), argument.at)
            found.append(argument)
        self.take()
        return tuple(found)
