"""The levels of a category, from the spellings in the rows that are fitted."""

import re
from collections import Counter
from dataclasses import replace
from itertools import filterfalse

import polars as pl

from steadfit.tables.cells.survey import Survey
from steadfit.tables.field import MANY_LEVELS, Field
from steadfit.tables.names import key, tidy

_TIDY = r"^(?:[!-~]+ )*[!-~]*[!-~&&[^.]]$"  # ASCII words with single spaces, and no final full stop


def with_levels(column: Field, counted: pl.DataFrame, survey: Survey) -> tuple[Field, list[list[str]]]:
    """Each level goes by its commonest spelling. They are sorted, unless a frame declares their order.

    Also gives the groups of spellings that look different and were taken for one level.
    """
    if not isinstance(survey.declared, pl.Enum) and (codes := _sorted_codes(counted, column.cased)):
        return replace(column, levels=codes), []
    counts: Counter[str] = Counter(dict(counted.rows()))
    commonest, variants = _merged(counts, column.cased)
    cased = column.cased or not all(map(_is_one_word, variants))
    if cased != column.cased:
        commonest, variants = _merged(counts, cased)

    if isinstance(survey.declared, pl.Enum):
        order = [*survey.declared.categories.to_list(), *commonest.values()]
        levels = list(filter(set(commonest.values()).__contains__, dict.fromkeys(order)))
    else:
        keys = sorted(commonest)
        keys = [*sorted(filter(str.isdigit, keys), key=len), *filterfalse(str.isdigit, keys)]
        levels = [commonest[name] for name in keys]
    visible = ([*dict.fromkeys(map(tidy, group))] for group in variants)
    merged = [group for group in visible if len(group) > 1]
    return replace(column, levels=tuple(map(tidy, levels)), cased=cased), merged


def _sorted_codes(counted: pl.DataFrame, cased: bool) -> tuple[str, ...]:
    """The levels, if they are many plain spellings, such as codes, that leave nothing to merge or tidy."""
    spellings = counted["spelling"]
    if len(spellings) < MANY_LEVELS or not spellings.str.contains(_TIDY).all():
        return ()
    keys = spellings if cased else spellings.str.to_lowercase()
    if not (keys.equals(spellings) or keys.n_unique() == len(keys)):
        return ()
    width = pl.when(keys.str.contains("^[0-9]+$")).then(keys.str.len_bytes())
    return tuple(counted.sort(width, keys, nulls_last=True)["spelling"].to_list())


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
