"""Progress bars on standard error, shown only in a terminal and only once the work proves long."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 0.5  # seconds before a bar appears
_terminal = threading.Lock()  # the outermost loop owns the bar; loops inside it stay quiet


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar if they take long."""
    if not (sys.stderr and sys.stderr.isatty() and _terminal.acquire(blocking=False)):
        yield from items
        return
    try:
        total = len(items) if total is None and isinstance(items, Sized) else total
        remaining, deadline = iter(items), time.monotonic() + PATIENCE
        for done, item in enumerate(remaining, 1):
            yield item
            if time.monotonic() > deadline:
                yield from _with_bar(remaining, label, done, total)
    finally:
        _terminal.release()


def _with_bar(items: Iterator[T], label: str, done: int, total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, completed=done, description=escape(label))
