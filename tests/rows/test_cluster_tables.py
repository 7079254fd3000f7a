import json
import os
import signal
import socket
import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import steadfit as sf
from steadfit.data.cluster import connection
from steadfit.data.cluster.store import check_workers
from steadfit.data.dataset import as_dataset


def table(n=900):
    rng = np.random.default_rng(0)
    size, shop = rng.standard_normal(n), rng.choice(["north", "south"], n)
    price = 2 * size + (shop == "south") + rng.standard_t(3, n)
    return pd.DataFrame({"size": size, "shop": shop, "price": price})


def assert_same(fit, expected):
    assert (fit.names, fit.encoding.target, fit.n_rows) == (
        expected.names,
        expected.encoding.target,
        expected.n_rows,
    )
    np.testing.assert_allclose(fit.beta, expected.beta, rtol=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda t: sf.fit(t, "price"),
        lambda t: sf.fit(t, t["price"]),
        lambda t: sf.fit(t[["size", "shop"]], t["price"], weights=t["size"].abs()),
        lambda t: sf.fit(t[["shop", "size"]], table()["price"].to_numpy()),
        lambda t: sf.fit(t["size"], t["price"]),
        lambda t: sf.fit(t, "price", features="size", powers={"size": 2}),
        lambda t: sf.fit(t[t["size"] > 1].astype({"shop": "category"}), "price"),
        lambda t: sf.fit(table()[["size"]], t["price"]),
    ],
)
def test_a_dask_frame_is_read_as_pandas_is(call):
    assert_same(call(dd.from_pandas(table(), 4)), call(table()))


def test_types_come_from_all_partitions():
    frame = table().assign(late=["1", "2", "3"] * 299 + ["1.6", "tall", None], none=np.nan)
    ours, expected = as_dataset(dd.from_pandas(frame, 5), "price"), as_dataset(frame, "price")
    assert (ours.notes, ours.n_dropped) == (expected.notes, 2)
    assert ours.rows.collect().X[-1, -1] == 1.6


def test_a_series_in_another_order_is_refused():
    frame = dd.from_pandas(table(), 3)
    with pytest.raises(sf.DataError, match="different orders"):
        sf.fit(frame[["size"]], frame["price"].map_partitions(lambda part: part[::-1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: sf.fit(t[t["size"] > 99], "price"), "no rows"),
        (lambda t: sf.fit(t, "prise"), "price"),
        (lambda t: sf.fit(t, np.ones(5)), "900 rows but y has 5"),
    ],
)
def test_mistakes_in_frames(call, message):
    with pytest.raises(sf.DataError, match=message):
        call(dd.from_pandas(table(), 3))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A CSV of several pieces, with a ragged line near its end."""
    path = tmp_path_factory.mktemp("large") / "large.csv"
    lines = table(3000).to_csv(index=False).splitlines(keepends=True)
    path.write_text(lines[0] + "".join(lines[1:]) * 100 + "1,north\n" + lines[1])
    return path


def test_the_command_on_a_cluster(cluster, large):
    command = [sys.executable, "-m", "steadfit", "fit", large.name, "--target", "price", "--loss", "huber"]
    command += ["--json", "--scheduler", cluster.scheduler_address]
    done = subprocess.run(command, cwd=large.parent, capture_output=True, text=True, check=True)
    found, expected = json.loads(done.stdout), sf.fit(large, "price", loss="huber")
    assert found["objective"] == pytest.approx(expected.objective, rel=1e-9)
    assert list(found["stderr"].values()) == pytest.approx(expected.stderr, rel=1e-6)
    assert done.stderr.splitlines() == [f"Note: {note}" for note in expected.dataset.notes]
    assert "line 300002" in done.stderr


def test_rows_lost_with_a_worker_are_read_again(client, large):
    client.wait_for_workers(2)
    dataset = as_dataset(large, "price", scheduler=client)
    assert len(dataset.rows.values.partitions.parts) > 1
    holder = next(worker for worker, keys in client.has_what().items() if keys)
    os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
    expected = sf.fit(large, "price", loss="mae").objective
    assert sf.fit(dataset, loss="mae").objective == pytest.approx(expected, rel=1e-9)


def test_gzipped_files_in_named_folders(cluster, tmp_path):
    for shop, rows in table().groupby("shop"):
        (tmp_path / f"shop={shop}").mkdir()
        rows[["size", "price"]].to_csv(tmp_path / f"shop={shop}" / "rows.csv.gz", index=False)
    assert_same(sf.fit(tmp_path, "price", scheduler=cluster.scheduler_address), sf.fit(table(), "price"))
    assert dask.base.get_scheduler() is None  # the user's other Dask work stays where it was


def test_a_truncated_file_in_a_folder(cluster, tmp_path):
    table().to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.csv").write_text(table().to_csv(index=False) + "0.5,no")
    with pytest.raises(sf.DataError, match=r"b\.csv looks truncated"):
        sf.fit(tmp_path, "price", scheduler=cluster.scheduler_address)


def test_a_scheduler_that_does_not_answer(large, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(sf.DataError, match="No Dask scheduler answered"):
            sf.fit(large, "price", scheduler=f"127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize("scheduler", ["", "threads", 4])
def test_what_is_no_address(large, scheduler):
    with pytest.raises(sf.UsageError, match="address"):
        sf.fit(large, "price", scheduler=scheduler)


@pytest.mark.parametrize("way", ["memory", "streamed text", "streamed Parquet", "frame", "file"])
def test_groups_and_times_travel_with_their_rows(way, client, tmp_path):
    row = np.arange(900)
    frame = pd.DataFrame(
        {"x": np.where(row % 10, row, np.nan), "y": row, "firm": [f"f{i // 7}" for i in row]}
    )
    frame["day"] = pd.to_datetime(row, unit="D").strftime("%Y-%m-%d")
    frame.to_csv(text := tmp_path / "firms.csv", index=False)
    frame.to_parquet(parquet := tmp_path / "firms.parquet")
    data, options = {
        "memory": (frame, {}),
        "streamed text": (text, {"stream": True}),
        "streamed Parquet": (parquet, {"stream": True}),
        "frame": (dd.from_pandas(frame, 4), {}),
        "file": (text, {"scheduler": client}),
    }[way]
    dataset = as_dataset(data, "y", groups="firm", time="day", **options)
    assert dataset.encoding.names == ("x", "day")
    for block, n_rows in ((dataset.rows.collect(), 810), (dataset.rows.sample(100), 100)):
        assert block.n == n_rows and (block.extras["time"] == block.y).all()
        assert ((np.diff(block.extras["group"]) == 0) == (np.diff(block.y // 7) == 0)).all()


def test_a_formula_with_blanks_on_the_workers(client, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.uniform(1, 2, 600), "g": rng.choice(["a", "b", None], 600), "y": rng.uniform(1, 2, 600)}
    )
    frame.to_csv(file := tmp_path / "holed.csv", index=False)
    formula = "log(y) ~ g * log(x)"
    np.testing.assert_allclose(sf.fit(file, formula, scheduler=client).coef, sf.fit(frame, formula).coef)


def test_a_file_that_the_workers_cannot_see(client, tmp_path):
    with pytest.raises(sf.DataError, match=r"cannot see .*elsewhere\.csv"):
        check_workers(client, [tmp_path / "elsewhere.csv"])


def test_a_truncated_file_behind_a_dask_frame(tmp_path):
    dd.from_pandas(table(), 2).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    (tmp_path / "part.1.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(sf.DataError, match=r"could not compute the frame: .*Parquet"):
        sf.fit(frame, "price")
