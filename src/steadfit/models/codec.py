"""Dataclasses to plain JSON values and back, by their declared types.

A file may be damaged, so what comes back is checked: types here, and whatever else must hold in a class's
`check_loaded`. The declarations alone say which classes are built; a file can name no other. A loss is
kept by its name in the registry, and an attribute whose metadata says {"saved": False} is left out.
"""

from dataclasses import MISSING, dataclass, fields, is_dataclass
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import UsageError
from steadfit.losses import NAMED, Loss, registered_name, settings_of

T = TypeVar("T")

TAG = "type"  # tells apart the classes that one place may hold


@dataclass(frozen=True)
class LossName(Loss):
    """All that a file keeps of a user's own loss: loading runs no code, and predicting needs none."""

    label: str

    @property
    def name(self) -> str:
        return self.label

    def value(self, r: Floats) -> Floats:
        raise UsageError(f"A saved model keeps only the name of the loss {self.label}, not its code.")


def to_plain(value: Any, kind: Any = None) -> Any:
    """JSON has no NaN or infinity, so those become null."""
    if isinstance(value, str):
        return str(value)  # an enumeration's too
    if isinstance(value, Loss):
        name = registered_name(value)
        return to_plain(
            {"kind": name, **settings_of(value)} if name else {"kind": "own", "name": str(value.name)}
        )
    if is_dataclass(value):
        plain = {
            name: to_plain(getattr(value, name), each) for name, each in _attributes(value.__class__).items()
        }
        return plain | {TAG: _tag(type(value))} if len(_classes(kind)) > 1 else plain
    if isinstance(value, tuple | list):
        each = next(iter(get_args(kind)), None)
        return [to_plain(item, each) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, float | np.ndarray | np.generic):
        array, finite = np.asarray(value), np.isfinite(value)
        return (array if finite.all() else np.where(finite, array, np.array(None))).tolist()
    return value


def from_plain(kind: type[T], plain: Any, name: str = "model") -> T:
    """Raises ValueError or KeyError, which names the entry at fault."""
    value: T = _read(kind, plain, name)
    return value


def check_array(*shape: int, gaps: bool = False, **arrays: NDArray[Any] | None) -> None:
    """For `check_loaded`: each must have this shape, and be finite unless it may have gaps. None passes."""
    for name, values in arrays.items():
        if values is not None and (values.shape != shape or not (gaps or np.isfinite(values).all())):
            raise ValueError(f"{name!r} must hold {' x '.join(map(str, shape))} finite numbers")


def _read(kind: Any, plain: Any, name: str) -> Any:
    if kind is Any or (type(plain) is kind and (kind is not int or abs(plain) < 2**53)):
        return plain
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _read(_member(kind, plain, name), plain, name)
    if kind in (Floats, Ints):
        return _array(plain, name, whole=kind == Ints)
    if kind is Loss:
        return _loss(**plain)
    if is_dataclass(kind) and isinstance(plain, dict):
        return _instance(kind, plain)
    if origin is tuple and isinstance(plain, list):
        return tuple(_read(arguments[0], item, name) for item in plain)
    if origin is dict and isinstance(plain, dict):
        return {key: _read(arguments[1], item, key) for key, item in plain.items()}
    if kind is float and type(plain) in (int, NoneType):
        return np.nan if plain is None else float(plain)
    if isinstance(kind, type) and issubclass(kind, StrEnum):
        return kind(plain)
    raise ValueError(f"{name!r} cannot be {plain!r:.40}")


def _instance(kind: Any, plain: dict[str, Any]) -> Any:
    """An attribute with a default may be absent, so adding one leaves older files readable."""
    for field in fields(kind):
        if field.name not in plain and field.default is field.default_factory is MISSING:
            raise KeyError(field.name)
    given = {name: each for name, each in _attributes(kind).items() if name in plain}
    instance = kind(**{name: _read(each, plain[name], name) for name, each in given.items()})
    if hasattr(instance, "check_loaded"):
        instance.check_loaded()
    return instance


def _loss(kind: str, **settings: Any) -> Loss:
    if kind == "own":
        return LossName(str(settings["name"]))
    if kind not in NAMED:
        raise ValueError(f"its loss is none of {', '.join(NAMED)}")
    return NAMED[kind].from_settings(settings)


def _member(union: Any, plain: Any, name: str) -> Any:
    """Which of a union's types a plain value stands for."""
    members, classes = get_args(union), _classes(union)
    if type(plain) in members:
        return type(plain)
    if len(classes) < 2:
        return next(member for member in members if member not in (NoneType, str))
    for member in classes:
        if isinstance(plain, dict) and plain.get(TAG) == _tag(member):
            return member
    raise ValueError(f"the {TAG} of {name!r} is none of {', '.join(map(_tag, classes))}")


def _array(plain: Any, name: str, whole: bool) -> NDArray[Any]:
    cells = np.array(plain, dtype=object)
    if not cells.ndim or not set(map(type, cells.flat)) <= ({int} if whole else {int, float, NoneType}):
        raise ValueError(f"{name!r} must hold {'whole ' * whole}numbers, in rows of one length")
    return cells.astype(np.int64 if whole else np.float64)


def _classes(kind: Any) -> list[Any]:
    return [member for member in get_args(kind) if is_dataclass(member)]


def _tag(kind: type) -> str:
    return kind.__name__.lower()


@cache
def _attributes(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.metadata.get("saved", True)}
