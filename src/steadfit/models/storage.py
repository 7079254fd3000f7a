"""Saved models: versioned plain JSON. Loading builds arrays and strings, and runs nothing from the file.

{"format": "steadfit", "version": 1, "kind": one of KINDS, "sha256": ..., "model": {...}}
"""

import hashlib
import json
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from steadfit.core.errors import DataError
from steadfit.core.files import StrPath, atomic_write

if TYPE_CHECKING:
    from steadfit.models.knn import KNN
    from steadfit.models.linear import Fit
    from steadfit.models.quantiles import Quantiles

    Model = Fit | Quantiles | KNN

FORMAT = "steadfit"
VERSION = 1
# Each kind is the module of its class, which is imported only when it is needed.
KINDS = {"linear": "Fit", "quantiles": "Quantiles", "knn": "KNN"}
MAX_BYTES = 2**31

# What building a model from values of the wrong type, shape or size raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def save(model: "Model", path: StrPath) -> None:
    """Write `model` to `path`, whole or not at all, and never over the data it was fitted to."""
    kind = next(kind for kind in KINDS if isinstance(model, _class_of(kind)))
    with atomic_write(path, model.dataset.sources if model.dataset else ()) as scratch:
        state = _canonical(model.to_state())
        if len(state) > MAX_BYTES - 1024:
            raise DataError(f"Cannot write {path}: a saved model may take at most {MAX_BYTES >> 30} GB.")
        head = json.dumps({"format": FORMAT, "version": VERSION, "kind": kind, "sha256": _digest(state)})
        scratch.write_text(f'{head[:-1]},\n"model": {state}}}\n', encoding="ascii")


def load(path: StrPath) -> "Model":
    """Read a model written by `save` or `--save`. It predicts exactly what the original did."""
    saved = _read(path)
    version = saved.get("version")
    if type(version) is int and version > VERSION:
        raise DataError(
            f"{path} was saved by a newer Steadfit (format version {version}; this one reads up to "
            f"{VERSION}). Upgrade Steadfit."
        )
    try:
        if type(version) is not int or version < 1:
            raise ValueError("it has no valid format version")
        if saved["kind"] not in KINDS:
            raise ValueError(f"its kind is none of {', '.join(KINDS)}")
        if saved["sha256"] != _digest(_canonical(saved["model"])):
            raise ValueError("its contents were changed after saving and no longer match the checksum")
        with np.errstate(all="ignore"):
            model: Model = _class_of(saved["kind"]).from_state(saved["model"])
    except MALFORMED as error:
        cause = f"the entry {error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(f"The model in {path} is damaged: {cause[:200]}. Save it again.") from error
    return model


def _read(path: StrPath) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            # A data file given by mistake, however large, is refused on its first bytes.
            content = file.read(4096)
            if b"{" not in content[:64]:
                raise DataError(f"{path} is not a saved Steadfit model: it is empty or not JSON.")
            while len(content) <= MAX_BYTES and (more := file.read(len(content))):
                content += more
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    if len(content) > MAX_BYTES:
        raise DataError(f"{path} is larger than a saved model may be, {MAX_BYTES >> 30} GB.")
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged, cut short or not a saved model: bad JSON ({error}).") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise DataError(f'{path} is not a saved Steadfit model: it does not say "format": "{FORMAT}".')
    return saved


def _class_of(kind: str) -> Any:
    return getattr(import_module(f"steadfit.models.{kind}"), KINDS[kind])


def _canonical(state: Any) -> str:
    """The same text whatever the spacing or the order of keys in the file. Floats keep every bit."""
    return json.dumps(state, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("ascii")).hexdigest()
