"""Polars hangs in a process that was forked after it had run. Such a process reads tables through a fresh one."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from steadfit.errors import DataError, UsageError

T = TypeVar("T")

_stranded = False


def _after_fork() -> None:
    global _stranded
    _stranded = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def call(function: Callable[..., T], *arguments: Any) -> T:
    if not _stranded:
        return function(*arguments)
    advice = "Polars cannot run after fork. Start processes with the 'spawn' or 'forkserver' method."
    if any(type(argument).__module__.startswith("polars") for argument in arguments):
        raise UsageError(advice)
    serve = "import pickle, sys; sys.path = pickle.load(sys.stdin.buffer); import steadfit.tables.forked as f; f.serve()"
    job = pickle.dumps(sys.path) + pickle.dumps((function, arguments))
    done = subprocess.run([sys.executable, "-P", "-c", serve], input=job, capture_output=True)
    if done.returncode:  # a streamed table, for one, cannot be handed back
        raise UsageError(advice)
    result: T | Exception = pickle.loads(done.stdout)
    if isinstance(result, Exception):
        raise result
    return result


def serve() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except (DataError, UsageError) as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
