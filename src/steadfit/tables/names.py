"""Names of columns and categories: tidying, matching and suggesting."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import listing, quote

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\ufeff]")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[ Tt](\d\d:\d\d:\d\d)(\.\d+)?")
_NUMERAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


def tidy(text: str) -> str:
    """The text as a reader sees it: single spaces, and accents joined to their letters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def key(text: str, cased: bool = False) -> str:
    """What two spellings of one name or category have in common."""
    text = unicodedata.normalize("NFKC", tidy(text))
    return (text if cased else text.casefold()).removesuffix(".")


def key_by_value(text: str, cased: bool) -> str:
    """The same, for matching a stored number, which has no spelling of its own."""
    text = key(text, cased)
    return repr(float(text)).removesuffix(".0") if _NUMERAL.fullmatch(text) else text


def stored_alike(text: str) -> str:
    """One spelling for a truth value or a time, which each library writes in its own way."""
    if moment := _MOMENT.fullmatch(text):
        day, clock, fraction = moment.groups("")
        return f"{day} {clock}{fraction.rstrip('0').rstrip('.')}".removesuffix(" 00:00:00")
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def column_names(header: Iterable[Any]) -> tuple[str, ...]:
    """Distinct names. A blank one becomes `column3`, and a repeated one gains its position."""
    names = [tidy(str(cell)) or unnamed(j) for j, cell in enumerate(header)]
    while len(set(names)) < len(names):
        counts = Counter(names)
        names = [f"{name} ({unnamed(j)})" if counts[name] > 1 else name for j, name in enumerate(names)]
    return tuple(names)


def unnamed(position: int) -> str:
    return f"column{position + 1}"


class Names:
    """Finds a column by its name, in any case and spacing, or by its position."""

    def __init__(self, names: Sequence[str], what: str = "column") -> None:
        self.names, self.what = names, what
        self.exact = {name: j for j, name in enumerate(names)}

    def named(self, name: str) -> int | None:
        if (position := self.exact.get(tidy(name))) is not None:
            return position
        wanted = key(name)
        alike = [j for j, other in enumerate(self.names) if key(other) == wanted]
        return alike[0] if len(alike) == 1 else None

    def get(self, wanted: Any) -> int | None:
        """A name wins over a position. Digits count from 1, as on the command line; an int from 0."""
        if isinstance(wanted, bool) or not isinstance(wanted, str | Integral):
            raise UsageError(f"A {self.what} is chosen by its name or position, not by {wanted!r}.")
        if (position := self.named(str(wanted))) is not None:
            return position
        if isinstance(wanted, str):
            if not re.fullmatch("-?[1-9][0-9]{0,8}", wanted.strip()):
                return None
            wanted = int(wanted) - (int(wanted) > 0)
        return int(wanted) % len(self.names) if -len(self.names) <= int(wanted) < len(self.names) else None

    def find(self, wanted: Any) -> int:
        if (position := self.get(wanted)) is None:
            raise DataError(f"There is no {self.what} {quote(str(wanted))}.{self.advice(str(wanted))}")
        return position

    def find_all(self, wanted: Any) -> frozenset[int]:
        return frozenset(map(self.find, self.split(wanted)))

    def advice(self, wanted: str) -> str:
        keys, wanted = {key(name[:200]): name for name in self.names}, key(wanted[:200])
        close = difflib.get_close_matches(wanted, keys, 1) or [k for k in keys if wanted and wanted in k]
        guess = f" Did you mean {quote(keys[close[0]])}?" if close else ""
        return f"{guess} The {self.what}s are {listing([quote(name) for name in self.names], limit=20)}."

    def split(self, wanted: Any) -> list[Any]:
        """A list of columns from a list, a single column, or text with commas. A name may hold commas too."""
        if not isinstance(wanted, str):
            return list(wanted) if isinstance(wanted, Iterable) else [] if wanted is None else [wanted]
        pieces, found = wanted.split(","), []
        while pieces:
            spans = range(min(len(pieces), 8), 1, -1) if any("," in name for name in self.names) else ()
            span = next((k for k in spans if self.named(",".join(pieces[:k])) is not None), 1)
            found.append(",".join(pieces[:span]))
            del pieces[:span]
        return [name for name in found if name.strip()]
