"""A property that is computed once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class once(Generic[T]):
    """`functools.cached_property` without the lock that Python 3.11 shares among all instances.

    Held through a pass, that lock would queue fits from different threads and hang a forked child.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            raise AttributeError(self.compute.__name__)
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value
