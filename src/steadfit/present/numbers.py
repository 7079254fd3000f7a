"""Numbers as they are written on a picture."""

import re


def number(value: float, digits: int = 4) -> str:
    """12.35, 12,346 or 1.235e12."""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:,.{digits}g}")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"
