"""Numbers, plurals and lists as they are written for people, and users' text made safe to print."""

import re
from collections.abc import Sequence
from math import floor, inf, isfinite, isnan, log10


def general(value: float, digits: int = 6) -> str:
    """For tables in a terminal: as Python reads it back, and blank for NaN."""
    return "" if isnan(value) else f"{value:.{digits}g}"


def number(value: float, digits: int = 4) -> str:
    """For messages and pictures: 12.35, 12,346 or 1.235e12."""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:,.{digits}g}")


def significant(value: float, digits: int = 3) -> str:
    """For typeset text: exactly this many digits and a true minus sign, as in −12.0, 12,300 or 1.23e12."""
    if not isfinite(value):
        return "undefined" if isnan(value) else "−∞" if value < 0 else "∞"
    rounded = float(f"{value:.{digits}g}")
    if rounded == 0:
        return "0"
    if 1e-5 <= abs(rounded) < 1e12:
        return f"{rounded:,.{max(digits - 1 - _magnitude(rounded), 0)}f}".replace("-", "−")
    mantissa, exponent = f"{rounded:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent)}".replace("-", "−")


def trimmed(value: float, digits: int = 6) -> str:
    """`significant` without trailing zeros, for values that are not estimates. A year gets no comma."""
    mantissa, e, exponent = significant(value, digits).partition("e")
    mantissa = mantissa.replace(",", "") if abs(value) < 1e4 else mantissa
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + exponent


def within(value: float, margin: float) -> str:
    """To the place of the second digit of `margin`, so that numbers with one margin end at one place."""
    if not (0 < margin < inf and isfinite(value) and value):
        return trimmed(value)
    digits = _magnitude(value) - _magnitude(margin) + 2
    return trimmed(value, 10) if digits > 10 else significant(value, max(digits, 1))


def estimate(value: float, margin: float) -> str:
    """`within`, but three digits at least, and just three if the margin is NaN. Mere rounding is 0."""
    return "0" if abs(value) < 1e-12 * margin < inf else within(value, min(abs(value) / 10, margin))


def interval(value: float, margin: float) -> str:
    """Empty if there is none, or it is too narrow to show."""
    low, high = within(value - margin, margin), within(value + margin, margin)
    return f"{low} to {high}" if margin > 0 and low != high else ""


def date_text(days: float) -> str:
    """Days since 1970 as a date, with the time unless it is midnight."""
    import numpy as np  # its dates, unlike Python's, reach as far as a wild cell does

    seconds = round(float(np.clip(days, -1e9, 1e9)) * 86400)
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00")


def plural(n: int, noun: str) -> str:
    """The noun alone, in the form that goes with `n`."""
    if n == 1:
        return noun
    return noun[:-1] + "ies" if re.search("[^aeiou]y$", noun) else noun + "s"


def counted(n: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{n:,} {plural(n, noun)}"


def joined(items: Sequence[str], word: str = "and", most: int | None = None) -> str:
    """Such as "a, b and c". Beyond `most` items, the last is a count: "a, b and 7 more"."""
    if most is not None and len(items) > most:
        return listing(items, limit=most - 1)
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {word} {items[-1]}"


def listing(items: Sequence[str], total: int = 0, limit: int = 10) -> str:
    """Such as "a, b and 7 more". `total` counts the items if only the first few are given."""
    more = max(total, len(items)) - min(len(items), limit)
    return ", ".join(items[:limit]) + (f" and {more:,} more" if more else "")


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def shortened(name: object, longest: int = 120) -> str:
    """One line of at most that many characters. The middle goes, since names often differ at the end."""
    text = printable(name)
    return text if len(text) <= longest else f"{text[: longest * 2 // 3 - 1]}…{text[-(longest // 3) :]}"


def named(name: str) -> str:
    """A column's name inside a typeset sentence: quoted, unless it is one word."""
    return shortened(name) if name.isidentifier() else f"“{shortened(name)}”"


def printable(text: object) -> str:
    """A user's text with line breaks, escape codes and other invisible characters spelt out."""
    shown = str(text)
    return shown if shown.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def install_hint(extra: str) -> str:
    """Double quotes are the only ones that every shell takes, Windows's included."""
    return f'pip install "steadfit[{extra}]"'


def _magnitude(value: float) -> int:
    return floor(log10(abs(value)))
