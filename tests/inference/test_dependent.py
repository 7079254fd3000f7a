"""Errors with clusters, times and counts, against R's sandwich and against refits. Tables are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from steadfit.inference.variance import clustered, partition
from steadfit.rows import memory
from steadfit.rows.design import stacked
from tests.reference import shared

LOSSES = ["mse", "mae", "huber", "mm"]
MODEL = "y ~ x + z"


def table(n=240):
    """From a formula, so that it does not depend on a random generator's version."""
    i = np.arange(n)
    a, b, c, d = (np.sin(k * (i + 1.0) ** 2) for k in (1, 2, 3, 4))
    firm, year = np.sqrt(i * 0.6).astype(int), i % 7
    x, z = a + np.cos(3 * firm), b + np.sin(i / 9)
    y = x - z + np.sin(5 * firm) + np.cos(year) * x + np.sin(i / 5) + c
    return pd.DataFrame({"x": x, "z": z, "y": y, "firm": firm, "year": year, "t": i, "w": 1.5 + d})


# Of lm(y ~ x + z, weights = w), by sandwich 3: vcovHC, vcovCL and NeweyWest with its defaults.
R = [
    ("HC0", {}, [0.089877913492, 0.11668209407, 0.097647795034]),
    ("HC1", {}, [0.090444972199, 0.11741826601, 0.098263875563]),
    ("HC2", {}, [0.090779583117, 0.11820357423, 0.098881460573]),
    ("HC3", {}, [0.091695908738, 0.1197524686, 0.10013592561]),
    ("CR0", {"cluster": "firm"}, [0.23331113474, 0.13217248266, 0.10336333184]),
    ("CR1", {"cluster": "firm"}, [0.24471158155, 0.13863092006, 0.10841404735]),
    ("CR1", {"cluster": ["firm", "year"]}, [0.21534380597, 0.3058409576, 0.094406899003]),
    ("HAC", {"time": "t"}, [0.15455386775, 0.11701112454, 0.13440056113]),
]


@pytest.mark.parametrize(("kind", "roles", "expected"), R)
def test_named_kinds_match_sandwich(kind, roles, expected):
    shuffled = table().sample(frac=1, random_state=0)
    assert_allclose(sf.fit(shuffled, MODEL, weights="w", **roles).errors(kind).stderr, expected, rtol=1e-8)


@pytest.mark.parametrize("model", [MODEL, "y ~ x + z + C(firm)"])
def test_the_default_for_clusters_is_the_jackknife(model):
    data = table()
    fit = sf.fit(data, model, weights="w", cluster="firm")
    moves = [
        sf.fit(data[data.firm != firm], model, weights="w").coef[:2] - fit.coef[:2] for firm in range(12)
    ]
    assert_allclose(fit.stderr[:2], np.linalg.norm(moves, axis=0), rtol=1e-7)
    assert 2 <= fit.errors().dfs[1] < fit.errors().df == 11
    assert set(fit.errors().reasons) >= set(
        range(3, len(fit.beta))
    )  # each firm's effect rests on one cluster


@pytest.mark.parametrize("most", [500, 0], ids=["CR3", "CR1"])
@pytest.mark.parametrize("loss", LOSSES)
def test_what_one_or_two_clusters_cannot_show_has_a_reason(loss, most, monkeypatch):
    monkeypatch.setattr(clustered, "MAX_JACKKNIFE", most)
    data = table().assign(treated=lambda data: 1.0 * (data.firm == 6), half=lambda data: data.t % 2)
    errors = sf.fit(data, "y ~ x + treated", loss=loss, cluster="firm").errors()
    assert errors.reasons == {2: "too few clusters"}
    assert np.isfinite(errors.stderr).tolist() == [True, True, False]
    assert np.isnan(sf.fit(data, MODEL, loss=loss, cluster="half").stderr).all()


@pytest.mark.parametrize("roles", [{}, {"cluster": "firm"}, {"time": "year"}], ids=str)
@pytest.mark.parametrize("loss", LOSSES)
def test_counts_are_repeats(loss, roles):
    data = table(120).assign(n=lambda data: 1 + data.t % 3)
    options = {"loss": loss, "weights": "w", **roles}
    counted = sf.fit(data, MODEL, counts="n", **options)
    repeated = sf.fit(data.loc[data.index.repeat(data.n)], MODEL, **options)
    for kind in ("robust", "classical", "HC1"):
        ours, expected = counted.errors(kind), repeated.errors(kind)
        assert ours.df == expected.df
        assert_allclose(ours.interval(), expected.interval(), atol=1e-4)


def test_counts_from_a_file():
    fit = sf.fit(shared("faults/frequency_weights.csv"), "score", counts="count")
    assert fit.stderr[0] == pytest.approx(0.0486556, rel=1e-6)


@pytest.mark.parametrize(
    "roles", [{"cluster": "firm"}, {"cluster": ["firm", "year"]}, {"time": "t"}], ids=str
)
@pytest.mark.parametrize("loss", ["mse", "huber"])
def test_storage_order_and_spelling_do_not_matter(loss, roles, tmp_path, monkeypatch):
    data, model = table().assign(kind=lambda data: data.t % 5), "y ~ x + z + C(kind)"
    expected = sf.fit(data, model, loss=loss, **roles).errors().interval()
    other = data.sample(frac=1, random_state=0).assign(
        firm=lambda data: "f" + (data.firm * 5 % 12).astype(str)
    )
    other.to_csv(tmp_path / "table.csv", index=False)
    monkeypatch.setattr(memory, "BLOCK_CELLS", 600)
    streamed = sf.fit(tmp_path / "table.csv", model, loss=loss, stream=True, **roles)
    assert_allclose(streamed.errors().interval(), expected, rtol=1e-6)
    for module, name in [(stacked, "NARROW"), (stacked, "SMALL"), (partition, "MANY")]:
        monkeypatch.setattr(module, name, 0)
    assert_allclose(sf.fit(other, model, loss=loss, **roles).errors().interval(), expected, rtol=1e-6)


def test_slopes_keep_their_errors_beside_too_many_levels(monkeypatch):
    data, model = table(1200).assign(person=lambda data: data.t // 6), "y ~ x + z + C(person)"
    options = {"cluster": "firm", "weights": "w"}
    expected = sf.fit(data, model, **options).errors("CR1").stderr
    monkeypatch.setattr(clustered, "MAX_LEVELS", 10)
    fit = sf.fit(data, model, **options)
    assert_allclose(fit.errors("CR1").stderr[1:3], expected[1:3])
    assert_allclose(fit.stderr[:2], expected[1:3], rtol=0.2)
    assert np.isnan(fit.stderr[2:]).all()


def test_a_sample_does_not_hide_a_column_that_varies_in_one_of_many_clusters():
    rng = np.random.default_rng(0)
    group, x, y = rng.integers(0, 10_000, 100_000), rng.standard_normal(100_000), rng.standard_normal(100_000)
    plain = sf.fit(x, y, cluster=group)
    assert_allclose(plain.errors().interval(), plain.errors("CR1").interval())
    assert sf.fit(np.c_[x, group == 5], y, cluster=group).errors().reasons == {2: "too few clusters"}


def test_groups_with_times_are_clusters_and_a_kind_names_what_it_needs():
    both, plain = sf.fit(table(), MODEL, cluster="firm", time="year"), sf.fit(table(), MODEL)
    assert_allclose(both.stderr, sf.fit(table(), MODEL, cluster="firm").stderr)
    assert_allclose(both.errors("HC3").stderr, plain.errors().stderr)
    for kind, need in {"CR1": "cluster=", "HAC": "time=", "nid": "quantile", "lmrob": "MM"}.items():
        with pytest.raises(sf.DataError, match=need):
            plain.errors(kind)


@pytest.mark.parametrize("role", ["cluster", "time", "counts"])
def test_dask_gives_the_same_errors(role):
    import dask.dataframe as dd

    data, options = table().assign(year=lambda data: data.year + 1), {"loss": "huber", role: "year"}
    spread_out = sf.fit(dd.from_pandas(data, npartitions=2), MODEL, **options)
    assert_allclose(spread_out.errors().interval(), sf.fit(data, MODEL, **options).errors().interval(), 1e-6)
