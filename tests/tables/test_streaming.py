import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
import pytest

import steadfit as sf
from steadfit.data import local
from steadfit.data.dataset import as_dataset
from steadfit.tables import table
from steadfit.tables.text import decoding, dialect
from tests.tables.samples import read


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(table, "CHUNK_CELLS", 4096)
    monkeypatch.setattr(local, "MEMORY_BYTES", 50_000)
    monkeypatch.setattr(local, "SAMPLE_ROWS", 1000)


@pytest.fixture(params=["csv", "parquet"])
def path(request, tmp_path):
    """Sorted, with a stretch of unusable rows, weights of 0, and a category that only the last rows have."""
    rng, n = np.random.default_rng(0), 6000
    x = np.sort(rng.standard_normal(n))
    kind = np.where(np.arange(n) > n - 20, "late", rng.choice(["a", "b"], n))
    y = 1 + 2 * x + (kind == "b") + rng.standard_t(3, n)
    y[2000:3100] = np.nan
    frame = pl.DataFrame({"x": x, "kind": kind, "w": rng.integers(0, 4, n), "y": y}, nan_to_null=True)
    path = tmp_path / f"table.{request.param}"
    getattr(frame, f"write_{request.param}")(path)
    return path


def test_a_large_file_streams_by_itself_and_gives_the_same_rows(path):
    (streamed, ours), (held, theirs) = read(path, weights="w"), read(path, weights="w", stream=False)
    assert held.rows.in_memory and not streamed.rows.in_memory
    assert (streamed.encoding, streamed.notes, streamed.n_dropped) == (held.encoding, held.notes, 1100)
    for name in ("X", "y", "w", "ids"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize("loss", ["mse", "huber", "mae", sf.Quantile(0.9), "mm"])
def test_streamed_fits_equal_those_in_memory(path, loss):
    streamed, held = (sf.fit(path, "y", weights="w", loss=loss, stream=stream) for stream in (True, False))
    assert streamed.converged and streamed.objective == pytest.approx(held.objective, rel=1e-9)
    if loss == "mse":
        assert streamed.dataset.rows.passes == 2
        np.testing.assert_allclose(streamed.stderr, held.stderr, rtol=1e-9)


def test_a_sample_costs_no_pass_and_is_even(path):
    rows = as_dataset(path, "y").rows
    samples = [rows.sample(500, seed) for seed in (0, 1)]
    assert rows.passes == 1 and rows.sample(4000).n == 4000 and rows.passes == 2
    whole = rows.collect()
    for sample in samples:
        at = whole.ids.searchsorted(sample.ids)
        np.testing.assert_array_equal(sample.X, whole.X[at])
        assert sample.n == 500 and (np.diff(at) > 0).all() and abs(at.mean() / whole.n - 0.5) < 0.05


@pytest.mark.parametrize("path", ["csv"], indirect=True)
def test_a_csv_is_parsed_once(path, monkeypatch):
    lines, parse = [], dialect.Dialect.read
    monkeypatch.setattr(dialect.Dialect, "read", lambda *given: lines.append(given[2]) or parse(*given))
    assert sf.fit(path, "y", loss="huber").dataset.rows.passes > 2
    assert len(set(lines)) == len(lines) > 5


def test_a_type_that_only_late_rows_show(write):
    content = "x,k,y\n" + "".join(
        f"{i if i > 3000 else ''},{i % 2 if i < 6000 else 'z'},{i}\n" for i in range(9000)
    )
    dataset, block = read(write(content), blanks="drop")
    assert dataset.encoding.names == ("x", "k=1", "k=z") and block.y.tolist() == list(range(3001, 9000))


def test_a_file_that_changes_between_passes(path):
    rows = as_dataset(path, "y").rows
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(sf.DataError, match="changed while it was in use"):
        rows.collect()


def test_a_file_that_changes_during_a_pass(path):
    rows = as_dataset(path, "y").rows
    with pytest.raises(sf.DataError, match="changed while it was in use"):
        rows.reduce(lambda block: path.unlink(missing_ok=True) or 0)


def test_scratch_data_has_no_name_to_be_left_behind(path, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    rows = as_dataset(path, "y").rows
    assert list(tmp_path.iterdir()) == [path] and rows.collect().n == 4900


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize("path", ["csv"], indirect=True)
def test_a_full_scratch_disk(path):
    script = "import resource as r, steadfit.cli as c; r.setrlimit(r.RLIMIT_FSIZE, (9999, 9999)); c.main()"
    model = path.with_name("model.json")
    command = [sys.executable, "-c", script, "fit", path, "--target", "y", "--stream", "--save", model]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Error: Cannot write scratch data")
    assert done.stderr.count("\n") == 1 and not done.stdout and not model.exists()
