"""Numbers, plurals and lists as they are written in sentences, and users' text made safe to print."""

import re
from collections.abc import Sequence


def number(value: float, digits: int = 4) -> str:
    """12.35, 12,346 or 1.235e12."""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:,.{digits}g}")


def plural(n: int, noun: str) -> str:
    """The noun alone, in the form that goes with `n`."""
    if n == 1:
        return noun
    return noun[:-1] + "ies" if re.search("[^aeiou]y$", noun) else noun + "s"


def counted(n: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{n:,} {plural(n, noun)}"


def joined(items: Sequence[str], word: str = "and") -> str:
    """Such as "a, b and c"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {word} {items[-1]}"


def listing(items: Sequence[str], total: int = 0, limit: int = 10) -> str:
    """Such as "a, b and 7 more". `total` counts the items if only the first few are given."""
    more = max(total, len(items)) - min(len(items), limit)
    return ", ".join(items[:limit]) + (f" and {more:,} more" if more else "")


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def printable(text: object) -> str:
    """A user's text with line breaks, escape codes and other invisible characters spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
