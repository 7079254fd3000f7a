"""Numbers, names and lists as a reader would write them."""

from collections.abc import Sequence
from math import floor, isfinite, isnan, log10

from steadfit.present.text import joined

LONGEST_NAME = 120


def number(value: float, digits: int = 3) -> str:
    """To this many significant digits, with an exponent only for the very large and the very small."""
    if not isfinite(value):
        return "undefined" if isnan(value) else "−∞" if value < 0 else "∞"
    rounded = float(f"{value:.{digits}g}")
    if rounded == 0:
        return "0"
    if 1e-5 <= abs(rounded) < 1e12:
        return f"{rounded:,.{max(digits - 1 - _magnitude(rounded), 0)}f}".replace("-", "−")
    mantissa, exponent = f"{rounded:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent)}".replace("-", "−")


def plain(value: float, digits: int = 6) -> str:
    """`number` without trailing zeros, for values that are not estimates."""
    mantissa, e, exponent = number(value, digits).partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + exponent


def within(value: float, margin: float) -> str:
    """To the place of the second digit of `margin`, so that numbers with one margin end at one place."""
    if not (0 < margin < float("inf") and isfinite(value) and value):
        return plain(value)
    digits = _magnitude(value) - _magnitude(margin) + 2
    return plain(value, 10) if digits > 10 else number(value, max(digits, 1))


def estimate(value: float, margin: float) -> str:
    """`within`, but never fewer than three digits."""
    return within(value, min(margin, abs(value) / 10))


def interval(value: float, margin: float) -> str:
    """Empty if there is none, or it is too narrow to show."""
    low, high = within(value - margin, margin), within(value + margin, margin)
    return f"{low} to {high}" if margin > 0 and low != high else ""


def signed(text: str) -> str:
    return text if text[0] == "−" or text == "0" else f"+{text}"


def shortened(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def named(name: str) -> str:
    """A column's name inside a sentence: quoted, unless it is one word."""
    return shortened(name) if name.isidentifier() else f"“{shortened(name)}”"


def listed(items: Sequence[str], most: int = 6) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return joined(items)


def _magnitude(value: float) -> int:
    return floor(log10(abs(value)))
