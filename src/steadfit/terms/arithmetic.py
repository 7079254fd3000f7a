"""The arithmetic that a formula may do on columns: a fixed list of NumPy functions, applied along a tree."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.core.wording import counted, quote
from steadfit.tables.field import UNSEEN, Field
from steadfit.tables.names import Names
from steadfit.terms.syntax import Mistake, Node

Values = Mapping[str, NDArray[Any]]  # by column: numbers with NaN for blanks, or level codes

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def _seconds(days: Floats) -> Floats:
    """Rounded, as 7 o'clock is no exact share of a day."""
    return np.floor(days * 86400 + 1e-4)


def _month(days: Floats) -> Floats:
    whole = np.nan_to_num(_seconds(days) // 86400).clip(-1e9, 1e9).astype(np.int64)
    months = whole.astype("M8[D]").astype("M8[M]").astype(np.int64)
    return np.where(np.isfinite(days), months % 12 + 1, np.nan)


CALENDAR: dict[str, Callable[..., Any]] = {
    "hour": lambda days: _seconds(days) // 3600 % 24,
    "weekday": lambda days: (_seconds(days) // 86400 + 3) % 7,  # 1970 began on a Thursday
    "month": _month,
}
CALENDAR_LEVELS = {"weekday": dict(enumerate(WEEKDAYS)), "month": dict(enumerate(MONTHS, 1))}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in ("log", "log1p", "log2", "log10", "sqrt", "exp", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "floor", "round", "clip")},
    "pmin": np.minimum,
    "pmax": np.maximum,
    "within": lambda x, low, high: np.where((low <= x) & (x <= high), x, np.nan),  # blank outside
    **CALENDAR,
}
N_ARGUMENTS = {"clip": 3, "within": 3, "pmin": 2, "pmax": 2}  # the others take one

TESTS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "()": np.positive,
    "-": np.negative,
    "+": lambda *parts: reduce(np.add, parts),
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
}


def check(node: Node, fields: Mapping[str, Field]) -> None:
    """Raises a Mistake unless `compute` can work this out."""
    if _is_test_of_level(node, fields):
        level_code(fields[node.operands[0].text], node.operands[1])
        return
    if node.kind == "number":
        float(node.text)
    elif node.kind == "text":
        _days(node)
    elif node.kind == "column":
        if fields[node.text].kind == "category":
            raise Mistake(f"Column {quote(node.text)} holds categories, and this needs numbers.", node.at)
    elif node.calls(*FUNCTIONS):
        wanted = N_ARGUMENTS.get(node.text, 1)
        if len(node.operands) != wanted:
            hint = " For other bases there are log2 and log10." if node.text == "log" else ""
            raise Mistake(f"{node.text}() takes {counted(wanted, 'argument')}.{hint}", node.at)
        if node.text in CALENDAR and not any(fields[name].kind == "time" for name in node.columns):
            raise Mistake(f"{node.text}() needs a column of dates. For a number, write C(...).", node.at)
    elif node.kind not in OPERATORS and node.kind not in TESTS:
        what = {"call": f"{node.text}()", "=": "A named argument"}.get(node.kind)
        raise Mistake(f"{what or quote(node.kind)} cannot stand inside arithmetic.", node.at)
    for operand in node.operands:
        check(operand, fields)


def compute(node: Node, values: Values, fields: Mapping[str, Field]) -> Any:
    """NaN or infinite where it is undefined."""
    if node.kind == "column":
        return values[node.text]
    if node.kind == "number":
        return np.float64(node.text)
    if node.kind == "text":
        return _days(node)
    if _is_test_of_level(node, fields):
        column, level = node.operands
        operands: list[Any] = [values[column.text], level_code(fields[column.text], level)]
    else:
        operands = [compute(operand, values, fields) for operand in node.operands]
    if node.kind in TESTS:
        left, right = operands
        return np.where(np.isnan(left) | np.isnan(right), np.nan, TESTS[node.kind](left, right))
    return (FUNCTIONS[node.text] if node.kind == "call" else OPERATORS[node.kind])(*operands)


def calendar_columns(node: Node) -> tuple[str, ...]:
    """Those of which it takes an hour, a weekday or a month."""
    calls = (each for each in node.walk() if each.calls(*CALENDAR))
    return tuple(dict.fromkeys(name for call in calls for name in call.columns))


def level_code(field: Field, level: Node) -> int:
    code = int(field.codes([level.text])[0])
    if code == UNSEEN:
        advice = Names(field.levels, "level").advice(level.text)
        raise Mistake(f"{quote(field.name)} has no level {quote(level.text)}.{advice}", level.at)
    return code


def _days(date: Node) -> float:
    try:
        return (datetime.fromisoformat(date.text) - datetime(1970, 1, 1)) / timedelta(days=1)
    except (ValueError, TypeError):
        message = 'Quoted text must be a date, such as "2020-03-01", or a level, as in I(zone == "A").'
        raise Mistake(message, date.at) from None


def _is_test_of_level(node: Node, fields: Mapping[str, Field]) -> bool:
    """Such as zone == "A"."""
    if node.kind not in ("==", "!="):
        return False
    column, level = node.operands
    is_category = column.kind == "column" and fields[column.text].kind == "category"
    return is_category and level.kind in ("text", "number")
