"""Finding the files that a path, folder, glob or stream stands for, and opening their bytes."""

import glob
import gzip
import io
import os
import re
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

from steadfit.core.errors import DataError

PIPE_MEMORY = 64 << 20  # a longer stream is copied to a scratch file
_BY_SUFFIX = {  # for folders, and for files whose first bytes say nothing
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat", ".xls"), "text"),
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **{suffix: suffix[1:] for suffix in (".dta", ".sav", ".por", ".sas7bdat")},
    ".xlsx": "workbook",
    ".mat": "matlab",
    ".zsav": "sav",
    ".xpt": "xport",
}
_BY_CONTENT = {  # the last few are named as pyreadstat names them
    rb"PAR1[^\s!-~]": "parquet",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook",
    rb"MATLAB 5\.0": "matlab",
    rb"<stata_dta>": "dta",
    rb"\$FL[23]": "sav",
    rb"\0{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*": "xport",
}
_UNREAD = {
    rb"MATLAB 7\.3": "a MATLAB file of version 7.3 (HDF5), which save(name, '-v7') avoids",
    rb"# Created by Oct": "in Octave's text format, which save(name, '-v7') avoids",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed with bzip2, xz or Zstandard",
    rb"7z\xbc\xaf|Rar!": "a 7-Zip or RAR archive",
    rb"\x89HDF|CDF[\x01\x02]": "HDF5 or NetCDF",
    rb"%PDF": "PDF",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"(ARROW1|FEA1)\0": "Arrow (Feather)",
    rb"Obj\x01|ORC.?\n?[\x00-\x08]": "Avro or ORC",
    rb"RD[XA][23]\n|X\n\0\0": "R data",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x93NUMPY": "a NumPy array",
    rb"SQLite format": "an SQLite database",
    rb'\s*(\[\s*[\[{]|\{\s*")': "JSON",
    rb"(?i)\s*<(!doctype|html|table|\?xml)": "HTML or XML",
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
        data = self.content
        with self._explained(), io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as stream:
            zipped = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream

    def format(self) -> str:
        with self.open() as stream:
            start = stream.read(32)
        for magic, kind in _UNREAD.items():
            if re.match(magic, start):
                raise self.unread(kind)
        by_content = (kind for magic, kind in _BY_CONTENT.items() if re.match(magic, start))
        return next(by_content, _BY_SUFFIX.get(_suffix(self.name), "text"))

    def unread(self, kind: str) -> DataError:
        return DataError(f"Cannot read {self.name}: it is {kind}. Save the table as CSV or Parquet.")

    @contextmanager
    def parsing(self, kind: str) -> Iterator[None]:
        """The libraries raise errors of many types on a damaged file, and those written in Rust may panic."""
        try:
            yield
        except (DataError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            self.check()
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise DataError(
                f"Cannot read {self.name} as {kind}: it is truncated or damaged ({reason})."
            ) from None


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
            raise DataError(f"The folder {name} holds no tables ({', '.join(sorted(_BY_SUFFIX))}).")
        return [Source(str(f), f.absolute(), _folders(f.relative_to(path))) for f in sorted(files)]
    if name and path.exists():
        with path.open("rb") as pipe:
            return [_copied(name, pipe)]
    matches = sorted(filter(os.path.isfile, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise DataError(f"{'No file matches' if '*' in name else 'There is no file'} {name[:200]!r}.")
    return [Source(match, Path(match).absolute(), _folders(Path(match))) for match in matches]


def _is_table(file: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in file.parts)
    return not hidden and _suffix(file.name) in _BY_SUFFIX and file.stem.lower() != "readme"


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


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
        folder = tempfile.TemporaryDirectory(prefix="steadfit-")  # Windows cannot reopen an open file
        with (path := Path(folder.name, "stream")).open("wb") as copy:
            copy.writelines(chain([data, more], iter(read, b"")))
    except (OSError, UnicodeError) as error:
        raise DataError(f"Cannot copy {name} to {tempfile.gettempdir()}: {error}. TMPDIR moves it.") from None
    source = Source(name, path)
    weakref.finalize(source, folder.cleanup)
    return source
