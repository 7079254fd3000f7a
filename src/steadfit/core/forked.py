"""Work that needs a fresh process: Polars hangs after `fork`, and SciPy can crash on a damaged file."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from steadfit.core.errors import UsageError

T = TypeVar("T")

_SERVE = """
import pickle, sys
sys.path = pickle.load(sys.stdin.buffer)
function, arguments = pickle.load(sys.stdin.buffer)
try:
    result = function(*arguments)
except Exception as error:
    result = error
pickle.dump(result, sys.stdout.buffer)
"""
_would_hang = False  # forked from a process that had loaded Polars


def _after_fork() -> None:
    global _would_hang
    _would_hang = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """Raises ChildProcessError if the process dies, or its result cannot be handed back."""
    job = pickle.dumps(sys.path) + pickle.dumps((function, arguments))
    done = subprocess.run([sys.executable, "-P", "-c", _SERVE], input=job, capture_output=True)
    if done.returncode:
        raise ChildProcessError("the reader crashed")
    result: T | Exception = pickle.loads(done.stdout)
    if isinstance(result, Exception):
        raise result
    return result


def with_polars(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that uses Polars: here, unless it would hang here."""
    if not _would_hang:
        return function(*arguments)
    stuck = UsageError("Polars cannot run after fork. Start processes with 'spawn' or 'forkserver'.")
    if any(type(argument).__module__.startswith("polars") for argument in arguments):
        raise stuck
    try:
        return isolated(function, *arguments)
    except (ChildProcessError, TypeError):  # an open file cannot be sent, nor a streamed table sent back
        raise stuck from None


def polars_would_hang() -> bool:
    return _would_hang
