"""Parsed rows set aside on disk. The file has no name, so it goes with the process however that ends."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.tables.parsing import TypedChunk


class Scratch:
    def __init__(self) -> None:
        self.lock = threading.Lock()

    @once
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="steadfit-")  # noqa: SIM115
        weakref.finalize(self, _close, file)
        return file

    def keep(self, chunk: TypedChunk) -> Callable[[], TypedChunk]:
        """Write a chunk, and return the function that reads it back. All are written before any is read."""
        try:
            start = self.file.tell()
            pickle.dump(chunk, self.file, protocol=5)  # which writes and reads arrays without a copy
            self.file.flush()
        except OSError as error:
            folder = tempfile.tempdir or "the temporary folder"
            raise DataError(
                f"Cannot write scratch data in {folder}: {error.strerror or error}. "
                "Free some space or point TMPDIR at a larger disk; Parquet files need no scratch space."
            ) from None
        return partial(self._read, start)

    def _read(self, start: int) -> TypedChunk:
        with self.lock:
            self.file.seek(start)
            chunk: TypedChunk = pickle.load(self.file)
        return chunk


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries to write once more
        file.close()
