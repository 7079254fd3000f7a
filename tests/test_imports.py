"""No module imports itself by way of others, and the heavy libraries stay unloaded for a quick start."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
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


def test_there_is_no_import_circle():
    """The contracts in pyproject.toml do not see a circle through a package's own `__init__`."""
    graph = grimp.build_graph("steadfit", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "steadfit.core.errors" in TopologicalSorter(imports).static_order()  # raises at a circle


def test_least_squares_loads_no_other_solver():
    loaded = loaded_by("import steadfit as sf; sf.fit([1, 2, 3, 4], [2, 4, 7, 8]).summary()")
    assert not loaded & {f"steadfit.solvers.{name}" for name in ("quantile", "huber", "mm", "iterative")}
