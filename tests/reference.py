"""Reference data. Tests that need the outside sets skip where those are absent."""

import json
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
HARD = Path(__file__).parent / "data" / "hard"


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"the reference file {name} is not beside this checkout")
    return SHARED / name


def read_json(path):
    return json.loads(path.read_text())


def read_xyw(path):
    """A clean numeric file whose last column is the target and whose column `w`, if any, is the weight."""
    names = path.read_text().splitlines()[0].split(",")
    table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
    features = [j for j, name in enumerate(names[:-1]) if name != "w"]
    return table[:, features], table[:, -1], table[:, names.index("w")] if "w" in names else None
