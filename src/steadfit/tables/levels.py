"""The levels of a category, from the spellings in the rows that are fitted."""

import re
from dataclasses import replace
from itertools import filterfalse

import polars as pl

from steadfit.core.wording import counted, listing, quote
from steadfit.tables.cells.spelling import NA
from steadfit.tables.cells.survey import Survey
from steadfit.tables.field import Field
from steadfit.tables.names import key, tidy
from steadfit.tables.plan import check_levels

_UNTIDY = "[^ -~]|  |^ |[ .]$"  # text that `key` changes in more than its case


def with_levels(column: Field, counts: pl.DataFrame, survey: Survey) -> tuple[Field, list[str]]:
    """Each level goes by its commonest spelling. They are sorted, unless a frame declares their order."""
    used = counts.filter(counts["n"] > 0).sort("n", "spelling", descending=[True, False])
    spellings = used["spelling"]
    keys, variants = _keyed(spellings, cased=False)
    cased = column.cased or not all(map(_is_one_word, variants))
    keys, variants = _keyed(spellings, cased) if cased else (keys, variants)
    commonest = dict(zip(reversed(keys), spellings.reverse().to_list(), strict=True))
    check_levels(column.name, len(commonest))

    order = sorted(commonest)
    order = [*sorted(filter(str.isdigit, order), key=len), *filterfalse(str.isdigit, order)]
    levels = list(map(commonest.__getitem__, order))
    if isinstance(survey.declared, pl.Enum):
        declared = dict.fromkeys(survey.declared.categories.to_list() + levels)
        levels = list(filter(set(levels).__contains__, declared))
    if spellings.str.contains(_UNTIDY).any():
        levels = list(map(tidy, levels))

    name = quote(column.name)
    notes = [f"Read column {name} as {counted(len(levels), 'category')}; the baseline is {quote(levels[0])}."]
    if survey.padded and not column.cased:
        notes.append(f"In {name}, leading zeros make codes of the numbers. --numbers {name} undoes that.")
    if NA in levels:
        notes.append(f"In {name}, 'NA' is a category. --missing NA makes it a missing value.")
    visible = ([*dict.fromkeys(map(tidy, group))] for group in variants)
    if merged := [" = ".join(map(quote, group[:4])) for group in visible if len(group) > 1]:
        notes.append(f"In {name}, {listing(merged, limit=3)}. --categories keeps letter case apart.")
    if cased and not column.cased:
        notes.append(f"In {name}, letter case tells categories apart.")
    return replace(column, levels=tuple(levels), cased=cased), notes


def _keyed(spellings: pl.Series, cased: bool) -> tuple[list[str], list[list[str]]]:
    """Each spelling's key, and the groups of spellings that share one."""
    keys = (spellings if cased else spellings.str.to_lowercase()).to_list()
    untidy = spellings.str.contains(_UNTIDY)
    for k, spelling in zip(untidy.arg_true(), spellings.filter(untidy), strict=True):
        keys[k] = key(spelling, cased)
    groups: dict[str, list[str]] = {}
    for name, spelling in zip(keys, spellings, strict=True) if len(set(keys)) < len(keys) else ():
        groups.setdefault(name, []).append(spelling)
    return keys, [group for group in groups.values() if len(group) > 1]


def _is_one_word(spellings: list[str]) -> bool:
    """Whether case means nothing, as in Male and male. In short codes it does: AA and Aa, MW and mW."""
    cases = {key(spelling, cased=True) for spelling in spellings}
    letters = "".join(filter(str.isalpha, key(spellings[0])))
    if len(cases) == 1 or letters in ("m", "f", "y", "n", "no"):
        return True
    if len(set(letters)) < 2 or letters[::2] == letters[1::2]:  # AAA, AaBb
        return False
    if all(text.islower() or text.isupper() for text in cases) or len(letters) > 5:
        return True
    return len(letters) > 2 and not any(re.search("[a-z][0-9]*[A-Z]", text) for text in cases)
