"""The levels of a category, from the spellings in the rows that are fitted."""

import re
from collections import Counter
from dataclasses import replace
from itertools import filterfalse

import polars as pl

from steadfit.core.wording import counted, listing, quote
from steadfit.tables.cells.spelling import NA
from steadfit.tables.cells.survey import Survey
from steadfit.tables.field import Field
from steadfit.tables.names import key, tidy
from steadfit.tables.plan import check_levels


def with_levels(column: Field, counts: Counter[str], survey: Survey, limit: int) -> tuple[Field, list[str]]:
    """Each level goes by its commonest spelling. They are sorted, unless a frame declares their order."""
    commonest, variants = _merged(counts, column.cased)
    cased = column.cased or not all(map(_is_one_word, variants))
    if cased != column.cased:
        commonest, variants = _merged(counts, cased)
    check_levels(column.name, len(commonest), limit)

    if isinstance(survey.declared, pl.Enum):
        order = [*survey.declared.categories.to_list(), *commonest.values()]
        levels = list(filter(set(commonest.values()).__contains__, dict.fromkeys(order)))
    else:
        keys = sorted(commonest)
        keys = [*sorted(filter(str.isdigit, keys), key=len), *filterfalse(str.isdigit, keys)]
        levels = [commonest[name] for name in keys]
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


def _merged(counts: Counter[str], cased: bool) -> tuple[dict[str, str], list[list[str]]]:
    """The commonest spelling for each key, and the groups of spellings that share one."""
    commonest = {key(spelling, cased): spelling for spelling in counts}
    if len(commonest) == len(counts):
        return commonest, []
    groups: dict[str, list[str]] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        groups.setdefault(key(spelling, cased), []).append(spelling)
    return {name: group[0] for name, group in groups.items()}, [g for g in groups.values() if len(g) > 1]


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
