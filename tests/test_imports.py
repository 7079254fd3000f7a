"""Start-up stays quick only while the heavy libraries stay unloaded."""

import subprocess
import sys

import pytest

HEAVY = {"sklearn", "matplotlib", "polars", "numba", "dask", "pandas", "bokeh", "scipy.stats"}
HELP = "from steadfit.cli import app; app({}, standalone_mode=False)"


def loaded_by(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], check=True, capture_output=True, text=True
        ).stdout.split()
    )


@pytest.mark.parametrize("code", ["import steadfit", HELP.format(["--help"]), HELP.format(["fit", "--help"])])
def test_starting_loads_nothing_heavy(code):
    loaded = loaded_by(code)
    assert "steadfit" in loaded
    assert not loaded & (HEAVY | {"numpy"})


def test_a_small_fit_on_arrays_needs_only_numpy_and_scipy():
    code = "import steadfit as sf; sf.fit([1, 2, 3, 4], [2, 4, 7, 8], loss='mae').predict([5])"
    loaded = loaded_by(code)
    assert "numpy" in loaded
    assert not loaded & HEAVY
