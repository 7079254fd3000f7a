"""How people write numbers and missing values. The patterns suit both `re` and Polars."""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints, Mask

_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]  # of spreadsheets
MISSING = frozenset(["", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n", "?", *_ERRORS])
DASHES = frozenset(dash * k for dash in "-—." for k in range(1, 21))  # missing, but among words a category
NAMES = ["Na", "Nan", "Nat"]  # likewise, when spelt just so
NA = "NA"  # North America or Namibia beside any of PLACES
PLACES = {"eu", "emea", "apac", "latam", "za"}
DITTO = '"'  # as a whole cell, it repeats the one above
FLAG = "*"  # the unit of a number that has a footnote's mark
FEW_CELLS, FEW_SPELLINGS = 500, 50  # Python is through so few before Polars has planned the work

_SIGNS = "[a-z]{0,3}[$]|[¢-¥₠-₿฿円元원]"
_CODES = "usd|eur|gbp|chf|jpy|cny|rmb|cad|aud|nzd|hkd|sgd|inr|krw|mxn|brl|zar|rub|sek|nok|dkk|pln|czk|huf"
_CODES += "|(?:kr|rs|rp|fr)[.]?|zł|kč"
_CURRENCY = f"(?:{_SIGNS}|{_CODES})"
_POWERS = {"k": 3, "thousand": 3, "b": 9, "bn": 9, "billion": 9, "t": 12, "tn": 12, "trillion": 12}
_POWERS |= dict.fromkeys(("m", "mm", "mn", "mio", "million"), 6)
_SIZE = "|".join(_POWERS)
_LETTER = r"(?:[^\W\d_]|°)"
_DIGITS = "[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?"
NUMBER = (
    rf"^(?P<lead>\(?[-+]?) ?(?P<before>{_SIGNS}|(?:{_CODES}) )? ?(?P<inner>\(?[-+]?)(?P<digits>{_DIGITS})"
    r"(?P<exponent>e[-+]?[0-9]+|d[-+][0-9]+)?(?P<close>\)?)"
    rf"(?P<after> ?(?:[%‰°]|{_SIGNS})| {_LETTER}(?:{_LETTER}|[/^23.]){{0,9}}|{_LETTER}{{2,5}}|[kmbt]"
    rf"| ?(?:{_SIZE})[.]? ?{_CURRENCY})?(?P<end>\)?)(?P<flag> ?(?:[*#†‡]+|\[\w\]))?$"
)
QUALIFIED = f"^[^0-9]*?([-+]?{_DIGITS}(?:e[-+]?[0-9]+)?)[^0-9]*$"  # <0.1, 5+, about 7
INEXACT = f"^[<>≤≥]|^-?{_DIGITS} ?(?:-|to|±|[+]/-| [0-9]+/) ?{_DIGITS}$"  # <LOD, 5-9, 3.5 ± 0.2, 3 1/2
_SPACED = "(?:[ '][0-9]{3})+"
_GROUPED = {  # by decimal mark; India groups digits in twos
    ".": "^(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2,3})*,[0-9]{3}|" + _SPACED + "))(?:[.][0-9]*)?$",
    ",": "^(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:[.][0-9]{3})+|" + _SPACED + "))(?:,[0-9]*)?$",
}
EITHER_MARK = "[-+]?[1-9][0-9]{0,2}[.][0-9]{3}"
_PLAIN = re.compile(f"(?P<either>{EITHER_MARK}|-?[0-9]+)|-?[0-9]+[.][0-9]+")


def marks_of(cell: str) -> str:
    """The decimal marks under which one cell is a number: "", ".", "," or both."""
    if plain := _PLAIN.fullmatch(cell):
        return ".," if plain["either"] else "."
    match = re.match(NUMBER, " ".join(cell.lower().replace("−", "-").split()))
    return "".join(mark for mark in ".," if match and re.match(_GROUPED[mark], match["digits"]))


def is_missing(cell: str) -> bool:
    return (word := cell.strip().lower()) in MISSING or word in DASHES


def is_optional(unit: str) -> bool:
    """Whether a number without the unit means the same: 12 among $12, but not 12 among 12 kg."""
    return unit in ("", FLAG) or bool(re.fullmatch(_CURRENCY, unit))


def magnitude(unit: str) -> tuple[str, int]:
    """What is left of a unit such as $k or % without its power of ten, and that power."""
    match = re.fullmatch(f"({_CURRENCY})? ?({_SIZE})[.]? ?({_CURRENCY})?", unit.lower())
    return (match[1] or match[3] or "", _POWERS[match[2]]) if match else (unit, -2 * (unit == "%"))


def contains(text: pl.Series, pattern: str) -> Mask:
    if len(text) <= FEW_SPELLINGS:
        return np.array([bool(cell and re.search(pattern, cell)) for cell in text.to_list()], bool)
    return np.asarray(text.str.contains(pattern).fill_null(False).to_numpy())


def simplify(text: pl.Series) -> pl.Series:
    """Lower case, plain digits, plain signs and single spaces: the form that the patterns expect."""
    if not contains(text, "[^ -~]|  |^ | $|^-[^0-9]|-[^0-9]*$").any():
        is_few = len(text) <= FEW_SPELLINGS
        return (
            pl.Series([*map(str.lower, text.to_list())], dtype=pl.String)
            if is_few
            else text.str.to_lowercase()
        )
    if contains(text, "[^\t-~]").any():
        text = text.str.replace_all("[²³¹⁰⁴-⁹]+", "^$0").str.normalize("NFKC")  # 10² is not 102
        text = text.str.replace_many(["−", "–", "’", "\x00", "\u200b", "\ufeff"], ["-", "-", "'", "", "", ""])
    text = text.str.replace_all(r"\s\s+|[^\S ]", " ").str.strip_chars().str.to_lowercase()
    if not contains(text, "[-—]").any():
        return text
    # In accounts $- is 0, 12.- is 12, and 12- is -12.
    text = text.str.replace(f"^(?:{_CURRENCY} ?[-—][-.,]*|[-—] ?{_CURRENCY})$", "0")
    return text.str.replace("([0-9])[.,]-+$", "$1").str.replace("^([^-]*[0-9])-$", "-$1")


class Numerals(NamedTuple):
    """Each cell's value under either decimal mark, or NaN, and the sign or word written beside it."""

    point: Floats
    comma: Floats
    units: list[str]  # a lone letter that touches its number is in upper case
    unit_codes: NDArray[Any]


def read_numbers(text: pl.Series) -> Numerals | None:
    """None if no cell is a number."""
    if (whole := text.cast(pl.Int64, strict=False)).null_count() == (text == "").sum():
        values = whole.cast(pl.Float64).to_numpy()
        return Numerals(values, values, [""], np.zeros(len(text), int))
    if not text.str.contains(f"{NUMBER}|^(?:true|false)$").any():
        return None
    parts = text.replace({"true": "1", "false": "0"}).str.extract_groups(NUMBER).struct.unnest().fill_null("")
    signs = pl.concat_str("lead", "inner", "close", "end")
    sign = signs.replace_strict({"": 1, "+": 1, "-": -1, "()": -1}, default=None)  # brackets are a minus too
    exponent = pl.col("exponent").str.replace("d", "e", literal=True)

    def value(mark: str, grouping: str) -> pl.Expr:
        digits = pl.col("digits").str.replace_many([grouping, " ", "'", mark], ["", "", "", "."])
        size = (digits + exponent).cast(pl.Float64, strict=False)
        return pl.when(pl.col("digits").str.contains(_GROUPED[mark])).then(sign * size).alias(mark)

    unit = (
        pl.col("before") + pl.col("after").replace({"k": "K", "m": "M", "b": "B", "t": "T"})
    ).str.strip_chars()
    unit = pl.when((unit == "") & (pl.col("flag") != "")).then(pl.lit(FLAG)).otherwise(unit)
    frame = parts.select(value(".", ","), value(",", "."), unit=unit)
    units, codes, _ = factorise(frame["unit"])
    return Numerals(frame["."].to_numpy(), frame[","].to_numpy(), units.to_list(), codes)


def factorise(cells: pl.Series) -> tuple[pl.Series, NDArray[Any], Ints]:
    """The distinct values as text, with "" for null; each cell's place among them; and their counts."""
    if isinstance(dtype := cells.dtype, pl.Categorical | pl.Enum):
        labels = dtype.categories if isinstance(dtype, pl.Enum) else dtype.categories.to_series()
    elif dtype == pl.String and len(cells) <= FEW_CELLS:
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(cell or "", len(seen)) for cell in cells.to_list()], np.intp)
        return pl.Series(list(seen), dtype=pl.String), codes, np.bincount(codes)
    elif dtype.is_integer():  # so that only the distinct ones are spelt
        labels, cells = cells.unique().drop_nulls().sort().cast(pl.String), cells.rank("dense") - 1
    else:
        cells = cells.cast(pl.String)
        labels = cells.unique(maintain_order=True).drop_nulls()
        if len(labels) == len(cells):
            return cells, np.arange(len(cells)), np.ones(len(cells), np.int64)
        cells = cells.cast(pl.Enum(labels))
    stored = cells.to_physical()
    if stored.has_nulls():
        stored, labels = stored.fill_null(len(labels)), pl.concat([labels, pl.Series([""])])
    counts = np.bincount(codes := stored.to_numpy(), minlength=len(labels))
    if counts.all():
        return labels, codes, counts
    places = np.cumsum(counts > 0, dtype=np.int32) - 1
    return labels.filter(counts > 0), places.take(codes), counts[counts > 0]
