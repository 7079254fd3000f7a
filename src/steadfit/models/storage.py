"""The file of a saved model: versioned plain JSON.

{"format": "steadfit", "version": 2, "kind": "linear", "sha256": ..., "model": {...}}
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from steadfit.core.errors import DataError
from steadfit.core.files import StrPath, atomic_write

FORMAT = "steadfit"
VERSION = 2
MAX_BYTES = 2**31


def write_model(path: StrPath, kind: str, contents: Callable[[], Any], inputs: Iterable[str]) -> None:
    """`contents` may take passes over the data, so it is called once the path is known to be good."""
    with atomic_write(path, inputs) as scratch:
        text = _canonical(contents())
        if len(text) > MAX_BYTES - 1024:
            raise DataError(f"Cannot write {path}: a saved model may take at most {MAX_BYTES >> 30} GB.")
        head = json.dumps(
            {"format": FORMAT, "version": VERSION, "kind": kind, "sha256": _digest(text.encode())}
        )
        scratch.write_text(f'{head[:-1]},\n"model": {text}}}\n', encoding="ascii")


def read_model(path: StrPath) -> tuple[dict[str, Any], bytes]:
    """The file's JSON and its bytes, if it claims to be a model of a version that we read."""
    try:
        with Path(path).expanduser().open("rb") as file:
            if b"{" not in file.peek(64)[:64]:  # so a data file, however large, is refused at once
                raise DataError(f"{path} is not a saved Steadfit model: it is empty or not JSON.")
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise DataError(f"{path} is larger than a saved model may be, {MAX_BYTES >> 30} GB.")
            content = file.read()
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged, cut short or not a saved model: bad JSON ({error}).") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise DataError(f'{path} is not a saved Steadfit model: it does not say "format": "{FORMAT}".')
    if type(version := saved.get("version")) is int and version > VERSION:
        raise DataError(
            f"{path} was saved by a newer Steadfit (format version {version}; this one reads up to "
            f"{VERSION}). Upgrade Steadfit."
        )
    return saved, content


def check_intact(saved: dict[str, Any], content: bytes) -> None:
    """Writing the contents out again takes longer than reading them, so it is only for a reformatted file."""
    if type(saved.get("version")) is not int or saved["version"] < 1:
        raise ValueError("it has no valid format version")
    as_written = content.partition(b'\n"model": ')[2].removesuffix(b"}\n")
    if saved["sha256"] != _digest(as_written) and saved["sha256"] != _digest(
        _canonical(saved["model"]).encode()
    ):
        raise ValueError("its contents were changed after saving and no longer match the checksum")


def _canonical(plain: Any) -> str:
    """The same text whatever the spacing or the order of keys in the file. Floats keep every bit."""
    return json.dumps(plain, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()
