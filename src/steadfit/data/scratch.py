"""Parsed rows set aside on disk. The file has no name, so it goes with the process however that ends."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

import numpy as np

from steadfit.core.errors import DataError
from steadfit.tables.typed import TypedChunk


class Scratch:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.file: IO[bytes] | None = None

    def keep(self, chunk: TypedChunk) -> Callable[[], TypedChunk]:
        """Write a chunk, and return the function that reads it back."""
        arrays: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(chunk, protocol=5, buffer_callback=arrays.append)
        try:
            with self.lock:
                if self.file is None:
                    self.file = tempfile.TemporaryFile(prefix="steadfit-")  # noqa: SIM115
                    weakref.finalize(self, _close, self.file)
                start = self.file.seek(0, 2)
                sizes = [
                    self.file.write(data)
                    for data in [*map(pickle.PickleBuffer.raw, arrays), memoryview(outline)]
                ]
                self.file.flush()
        except OSError as error:
            folder = tempfile.tempdir or "the temporary folder"
            raise DataError(
                f"Cannot write scratch data in {folder}: {error.strerror or error}. "
                "Free some space or point TMPDIR at a larger disk; Parquet files need no scratch space."
            ) from None
        return partial(self._read, self.file, start, sizes)

    def _read(self, file: IO[bytes], start: int, sizes: list[int]) -> TypedChunk:
        buffers = [np.empty(size, np.uint8) for size in sizes]
        with self.lock:
            file.seek(start)
            for buffer in buffers:
                file.readinto(buffer)  # type: ignore[attr-defined]
        chunk: TypedChunk = pickle.loads(buffers[-1].tobytes(), buffers=buffers[:-1])
        return chunk


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries to write once more
        file.close()
