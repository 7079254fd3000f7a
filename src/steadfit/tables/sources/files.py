"""Finding the files that a path, folder, glob or stream stands for, and opening their bytes."""

import glob
import gzip
import io
import os
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from steadfit.core.errors import DataError

SUFFIXES = {".csv", ".tsv", ".txt", ".tab", ".dat", ".parquet", ".pq", ".parq", ".xlsx", ".xls", ".mat"}
PIPE_MEMORY = 64 << 20  # a longer stream is copied to a scratch file
_FORMATS = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"MATLAB 5.0": "matlab",
    b"MATLAB 7.3": "matlab",
    b"\x89HDF": "matlab",
}
_SUFFIX_FORMATS = {".parquet": "parquet", ".xlsx": "workbook", ".mat": "matlab"}  # for damaged files
_UNREAD = {
    b"BZh9": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"%PDF": "PDF",
    b"ARROW1": "Arrow",
}


class Source:
    """Bytes that can be read again: a file, or a copy of a stream."""

    def __init__(self, name: str, content: Path | bytes, folders: dict[str, str] | None = None) -> None:
        self.name, self.content = name, content
        self.folders = folders or {}  # the columns that a path such as year=2020/ stands for
        self.stamp = self._stamp()

    def _stamp(self) -> tuple[int, ...]:
        if isinstance(self.content, bytes):
            return ()
        with self._explained():
            status = self.content.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def check(self) -> None:
        if (isinstance(self.content, Path) and not self.content.exists()) or self._stamp() != self.stamp:
            raise DataError(f"{self.name} changed while it was in use. Run again once it is complete.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{self.name} is truncated or damaged: {error}.") from None
        except OSError as error:
            raise DataError(f"Cannot read {self.name}: {error.strerror or error}.") from None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        content = self.content
        with (
            self._explained(),
            io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as stream,
        ):
            zipped = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream

    def format(self) -> str:
        with self.open() as stream:
            start = stream.read(16)
        for magic, kind in _UNREAD.items():
            if start.startswith(magic):
                raise DataError(
                    f"Cannot read {self.name}: it is {kind}. Save it as CSV, gzipped CSV or Parquet."
                )
        by_content = (kind for magic, kind in _FORMATS.items() if start.startswith(magic))
        return next(by_content, _SUFFIX_FORMATS.get(Path(self.name).suffix.lower(), "text"))


def find_sources(data: Any) -> list[Source]:
    if isinstance(data, list | tuple):
        return [source for item in data for source in find_sources(item)]
    if hasattr(data, "read"):
        name = getattr(data, "name", None)
        return [_copied(name if isinstance(name, str) else "the stream", data)]
    name = os.fsdecode(data)
    if name == "-":
        return [_copied("standard input", sys.stdin.buffer)]
    try:
        return _on_disk(name)
    except (OSError, RuntimeError) as error:
        raise DataError(f"Cannot read {name[:200]}: {getattr(error, 'strerror', error)}.") from None


def _on_disk(name: str) -> list[Source]:
    path = Path(name).expanduser()
    if path.is_file():
        return [Source(str(path), path.absolute())]
    if name and path.is_dir():
        files = [file for file in path.rglob("*") if _is_table(file.relative_to(path)) and file.is_file()]
        if not files:
            raise DataError(f"The folder {name} holds no tables ({', '.join(sorted(SUFFIXES))}).")
        return [
            Source(str(file), file.absolute(), _folders(file.relative_to(path))) for file in sorted(files)
        ]
    if name and path.exists():
        with path.open("rb") as pipe:
            return [_copied(name, pipe)]
    matches = sorted(filter(os.path.isfile, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise DataError(f"{'No file matches' if '*' in name else 'There is no file'} {name[:200]!r}.")
    return [Source(match, Path(match).absolute(), _folders(Path(match))) for match in matches]


def _is_table(file: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in file.parts)
    return (
        not hidden
        and Path(file.name.lower().removesuffix(".gz")).suffix in SUFFIXES
        and file.stem.lower() != "readme"
    )


def _folders(file: Path) -> dict[str, str]:
    from urllib.parse import unquote

    pairs = (unquote(part).split("=", 1) for part in file.parent.parts if "=" in part[1:])
    return {name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}


def _copied(name: str, stream: IO[Any]) -> Source:
    def read() -> bytes:
        data = stream.read(PIPE_MEMORY)
        return data.encode() if isinstance(data, str) else bytes(data)

    try:
        data = read()
        if not (more := read()):
            return Source(name, data)
        scratch = tempfile.NamedTemporaryFile(prefix="steadfit-", buffering=0)  # noqa: SIM115
        copy = io.BufferedWriter(cast(io.RawIOBase, scratch.file))
        copy.write(data)
        while more:
            copy.write(more)
            more = read()
        copy.detach()
    except (OSError, UnicodeError) as error:
        raise DataError(f"Cannot copy {name} to {tempfile.gettempdir()}: {error}. TMPDIR moves it.") from None
    source = Source(name, Path(scratch.name))
    weakref.finalize(source, scratch.close)
    return source
