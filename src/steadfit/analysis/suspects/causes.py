"""The slips that are common enough to name."""

import re
from dataclasses import dataclass

import numpy as np

from steadfit.arrays import Floats, Mask

POUNDS, INCHES = 1 / 0.45359237, 2.54
_MASS = r"weight|mass|(?<![a-z])(wt|kgs?|lbs?)(?![a-z])"
_LENGTH = r"height|length|width|depth|diameter|waist|(?<![a-z])(ht|cm|inch|inches)(?![a-z])"


@dataclass(frozen=True)
class Cause:
    text: str
    factor: float | None  # the value as written over the value that was meant
    prior: float  # how common, beside 1 for a fault with no name
    hint: str = ""  # a column name that makes it likelier

    def prior_for(self, column: str) -> float:
        return self.prior * (8 if self.hint and re.search(self.hint, column, re.IGNORECASE) else 1)


SLIPS = (
    Cause("pounds in a column of kilograms", POUNDS, 0.15, _MASS),
    Cause("kilograms in a column of pounds", 1 / POUNDS, 0.15, _MASS),
    Cause("centimetres in a column of inches", INCHES, 0.15, _LENGTH),
    Cause("inches in a column of centimetres", 1 / INCHES, 0.15, _LENGTH),
    Cause("inches in a column of metres", 100 / INCHES, 0.03, _LENGTH),
    Cause("metres in a column of inches", INCHES / 100, 0.03, _LENGTH),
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


def is_placeholder(values: Floats | float) -> Mask:
    return np.isin(values, np.concatenate([[0, -1, -9], _CODES, -_CODES]))
