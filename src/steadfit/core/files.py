"""Writing files so that nothing is lost."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from steadfit.core.errors import DataError

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> Path:
    """Refuse a path that cannot be written or is one of the inputs. Call it before long work."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise DataError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise DataError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise DataError(f"Will not write over the input {path}. Choose another output name.")
    return path


def check_folder(folder: StrPath) -> Path:
    """Refuse a folder that cannot be made. Call it before long work."""
    folder = Path(folder).expanduser()
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise DataError(f"Cannot write plots to {folder}: {existing} is not a folder.")
    return folder


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"Cannot make the folder {folder}: {error.strerror}.") from error


@contextmanager
def atomic_write(path: StrPath, inputs: Iterable[StrPath] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds."""
    path = check_output(path, inputs)
    target = path.resolve()
    scratch = target.with_name(f".steadfit-{secrets.token_hex(6)}{path.suffix}")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
            yield path
            return
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_file(path: StrPath, content: bytes, inputs: Iterable[StrPath] = ()) -> None:
    with atomic_write(path, inputs) as scratch:
        scratch.write_bytes(content)
