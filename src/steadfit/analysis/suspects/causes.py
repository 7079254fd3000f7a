"""The slips that are common enough to name."""

import re
from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.tables.field import Field

_UNITS = {
    "kilograms": r"kgs?|kilos?|kilograms?",
    "pounds": r"lbs?|pounds",
    "centimetres": r"cm|centimet(re|er)s",
    "inches": r"in(?!.*[a-z])|inch|inches",
    "metres": r"m(?!.*[a-z])|met(re|er)s",
}
_MASS, _LENGTH = "weight|mass|wt", "height|length|width|depth|diameter|waist|ht"
_MONEY = "price|cost|fare|tip|fee|amount|total|income|wages?|salary|pay|rent|sales|revenue|value|tax|usd|eur"
_PEOPLE = dict(zip(_UNITS, [(45, 110), (100, 240), (140, 200), (55, 80), (1.4, 2)], strict=True))
_QUANTITIES = dict(zip(_UNITS, 2 * [_MASS] + 3 * [_LENGTH], strict=True))


@dataclass(frozen=True)
class Cause:
    text: str
    factor: float | None  # the value as written over the value that was meant
    prior: float  # how common, beside 1 for a fault with no name
    unit: str = ""  # that of the column, for a slip between units

    def prior_for(self, column: str) -> float:
        """A column's name may make a slip between units common, or rule it out."""
        for patterns in (_UNITS, _QUANTITIES) if self.unit else ():
            if units := [unit for unit, word in patterns.items() if _has_word(column, word)]:
                return float(self.unit in units)
        return self.prior

    def describe(self, column: Field, typical: float) -> str:
        """Units are named only if the column's name suggests them, or its values are those of people."""
        if not (self.unit and self.factor) or self.prior_for(column.name) == 1:
            return self.text
        bare = f"{max(self.factor, 1 / self.factor):.3g} times too {'large' if self.factor > 1 else 'small'}"
        low, high = _PEOPLE[self.unit]
        may_be_people = low < typical < high and not (column.unit or _has_word(column.name, _MONEY))
        return f"{bare}, like {self.text}" if may_be_people else bare


def undone(value: float, factor: float) -> float:
    """What was meant, with no more digits than were written: 150.5 pounds are 68.27 kilograms."""
    digits = len(f"{abs(value):.15g}".partition("e")[0].replace(".", "").strip("0"))
    return float(f"{value / factor:.{max(digits, 3)}g}")


def _has_word(name: str, word: str) -> bool:
    return bool(re.search(f"(?<![a-z])({word})(?![a-z])", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _between(written: str, unit: str, factor: float, prior: float) -> tuple[Cause, Cause]:
    return (
        Cause(f"{written} in a column of {unit}", factor, prior, unit),
        Cause(f"{unit} in a column of {written}", 1 / factor, prior, written),
    )


SLIPS = (
    *_between("pounds", "kilograms", 1 / 0.45359237, 0.15),
    *_between("centimetres", "inches", 2.54, 0.15),
    *_between("inches", "metres", 100 / 2.54, 0.0),
    Cause("a flipped sign", -1.0, 0.2),
    *(
        Cause(f"{10**power:,} times too {word}", 10.0 ** (sign * power), 0.2 if power <= 3 else 0.05)
        for power in range(1, 10)
        for word, sign in (("large", 1), ("small", -1))
    ),
)
PLACEHOLDER = Cause("a placeholder for a missing value", None, 0.3)

_NINES = 10.0 ** np.arange(2, 13) - 1
_CODES = np.concatenate([_NINES, [99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 999.25, 32767, 32768, 65535]])
_PLACEHOLDERS = np.sort(np.concatenate([[0, -1, -9], _CODES, -_CODES]))


def is_code(values: Floats) -> Mask:
    """Whether each value is one that people use for a missing one."""
    return np.asarray(values == _PLACEHOLDERS.take(_PLACEHOLDERS.searchsorted(values), mode="clip"))
