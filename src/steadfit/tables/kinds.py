"""Telling what the user passed, without importing a table library."""

import os
import re
from typing import Any


def library(data: Any) -> str:
    """The package that defines the type of `data`."""
    return type(data).__module__.partition(".")[0]


def is_file(data: Any) -> bool:
    """A path, a list of paths, or an open file."""
    if isinstance(data, list | tuple) and data:
        return all(_is_path(item) for item in data)
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "read")


def _is_path(item: Any) -> bool:
    """Text in a list is a path unless it is a number."""
    return isinstance(item, os.PathLike) or (
        isinstance(item, str) and not re.fullmatch(r"[-+.0-9eE\s]*", item)
    )
