"""One thread a core over blocks of work, with BLAS held to one thread inside."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before the libraries are listed)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# Freeing one large block teaches glibc to recycle blocks up to that size. Until then it maps fresh pages
# for each temporary array, and the page faults take a third of a small fit.
np.empty(30 << 20, np.uint8)


class _State:
    """What a forked child must not inherit: the pool's threads and the lock."""

    def __init__(self) -> None:
        self.worker = threading.local()
        self.pool = ThreadPoolExecutor(CORES, "steadfit", lambda: setattr(self.worker, "busy", True))
        self.lock = threading.Lock()
        self.holders: set[object] = set()
        self.blas_threads: list[tuple[Any, int]] = []

    def restore_blas(self) -> None:
        for library, threads in self.blas_threads:
            library.set_num_threads(threads)
        self.blas_threads = []


_state = _State()


def _restart() -> None:
    global _state
    _state.restore_blas()
    _state = _State()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart)


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The last of several concurrent holders restores the user's setting."""
    state, holder = _state, object()
    try:
        with state.lock:
            state.holders.add(holder)
            if not state.blas_threads:
                state.blas_threads = [(library, library.get_num_threads()) for library in _blas_libraries()]
                for library, _ in state.blas_threads:
                    library.set_num_threads(1)
        yield
    finally:
        with state.lock:
            state.holders.discard(holder)
            if not state.holders:
                state.restore_blas()


def imap(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Map on the pool and yield in order, with few items in flight so that memory stays bounded.

    A single item, or a call from inside the pool, runs on the calling thread.
    """
    single = isinstance(items, Sequence) and len(items) <= 1
    if single or CORES == 1 or hasattr(_state.worker, "busy"):
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    with serial_blas():
        try:
            for item in items:
                pending.append(_state.pool.submit(function, item))
                if len(pending) > 2 * CORES:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def map_reduce(function: Callable[[T], R], items: Iterable[T], merge: Callable[[R, R], R]) -> R:
    """Merge the results in order. If that is interrupted, the pool stops at once."""
    with closing(imap(function, items)) as results:
        return reduce(merge, results)
