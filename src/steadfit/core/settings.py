"""Checks of the settings that users pass. Each returns the value in a plain type, or raises UsageError."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import TypeVar

from steadfit.core.errors import UsageError
from steadfit.core.wording import joined

T = TypeVar("T")


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    allowed = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise UsageError(f"{name} must be a whole number {allowed}, not {value!r}.")


def positive(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < inf:
        return float(value)
    raise UsageError(f"{name} must be a positive number, not {value!r}.")


def share(name: str, value: object, example: float) -> float:
    if isinstance(value, Real) and 0 < float(value) < 1:
        return float(value)
    raise UsageError(f"{name} must lie strictly between 0 and 1, such as {example}, not {value!r}.")


def one_of(name: str, value: object, choices: Collection[T]) -> T:
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    raise UsageError(f"{name} must be {joined([repr(choice) for choice in choices], 'or')}, not {value!r}.")
