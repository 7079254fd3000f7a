"""Prediction intervals follow the noise. All tables are simulated, but for diamonds."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from steadfit.models import codec
from tests.reference import shared

MODELS = {
    **{loss: lambda *data, loss=loss: sf.fit(*data, loss=loss) for loss in ("mse", "mae", "huber", "mm")},
    "quantile": lambda *data: sf.fit(*data, loss=sf.Quantile(0.9)),
    "lasso": lambda *data: sf.fit(*data, penalty=sf.Lasso(0.01)),
    "knn": lambda *data: sf.knn(*data, k=30),
}
TARGETS = {
    "by column": lambda t, noise: t.z + (0.3 + t.x.abs()) * noise,
    "by group": lambda t, noise: t.z + np.where(t.g == "e", 4, 1) * noise,
    "bent and skewed": lambda t, noise: np.exp(t.x) + t.x * np.exp(noise / 2) + 0.2 * noise,
}


def table(n, kind, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "g": rng.choice(list("abcde"), n)})
    return rows.assign(y=TARGETS[kind](rows, rng.normal(size=n)))


def covered(model, new, target="y"):
    lower, upper = model.predict_interval(new, 0.9)
    return np.asarray((lower <= new[target]) & (new[target] <= upper))


def by_fifths(order, inside):
    return [part.mean() for part in np.array_split(inside[np.argsort(np.asarray(order), kind="stable")], 5)]


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("name", MODELS)
def test_every_fifth_is_covered(name, kind):
    model, new = MODELS[name](table(4000, kind), "y"), table(4000, kind, seed=1)
    inside = covered(model, new)
    cause = {"by column": new.x.abs(), "by group": new.g}.get(kind, new.x)
    assert_allclose([by_fifths(model.predict(new), inside), by_fifths(cause, inside)], 0.9, atol=0.05)


def test_a_curve_gives_its_variable_to_the_noise():
    fit, new = sf.fit(table(4000, "by column"), "y ~ s(x) + z"), table(4000, "by column", seed=1)
    assert_allclose(by_fifths(new.x.abs(), covered(fit, new)), 0.9, atol=0.05)


def test_diamonds():
    rows = pd.read_csv(shared("tables/diamonds.csv.gz"))
    fit, new = sf.fit(rows[rows.index % 5 > 0], "price"), rows[::5]
    with pytest.warns(sf.PredictionWarning):  # of a mistyped depth
        new = pd.concat([new, new[:1].assign(z=900)])
        assert_allclose(by_fifths(fit.predict(new), covered(fit, new, "price")), 0.9, atol=0.03)
        assert fit.predict(new).min() < 0 == fit.predict_interval(new)[0].min()


@pytest.mark.parametrize(("n", "n_levels"), [(100, 1), (600, 300), (600, 100), (3000, 10)])
def test_even_noise_has_no_pattern(n, n_levels):
    rng, level = np.random.default_rng(0), np.arange(n) % n_levels
    for x in rng.normal(size=(5, n)):
        rows = {"g": [f"g{k}" for k in level], "x": x, "y": x + np.sin(level) + rng.normal(size=n)}
        assert sf.fit(rows, "y").figures.noise.pattern is None


def test_a_bias_far_larger_than_the_noise_is_taken_out():
    rows = table(6000, "by group")
    rows.loc[rows.index % 49 == 0, "y"] = 1e9
    fit, new = sf.fit(rows[:3000], "y ~ x + z"), rows[3000:]
    assert covered(fit, new).mean() > 0.85


def test_knn_on_few_distinct_rows():
    rows = table(4000, "by group")
    model, new = sf.knn(rows[:2000], "y ~ g", k=5), rows[2000:]
    assert_allclose(by_fifths(new.g, covered(model, new)), 0.9, atol=0.05)


def test_zeros_are_inside_and_intervals_nest():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 4, 8000)
    rows = pd.DataFrame({"x": x, "y": np.maximum(x + rng.normal(size=8000), 0)})
    fit, new = sf.fit(rows[:4000], "y"), rows[4000:]
    assert min(by_fifths(new.x, covered(fit, new))) > 0.86
    lower, upper = np.stack([fit.predict_interval(new, level) for level in np.arange(0.5, 1, 0.03)], axis=1)
    assert lower.min() == 0
    assert (np.diff(lower, axis=0) <= 1e-12).all() and (np.diff(upper, axis=0) >= -1e-12).all()


def test_storage_order_and_spelling_do_not_matter(tmp_path):
    rows, new = table(2000, "by group"), table(50, "by group", seed=1)
    rows["y"] *= 1 + rows.x.abs()
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    expected = sf.fit(rows, "y").predict_interval(new)
    for fit in (
        sf.fit(file, "y", stream=True),
        sf.fit(dd.from_pandas(rows, 3), "y"),
        sf.fit(rows.iloc[::-1, ::-1], "y"),
    ):
        assert_allclose(fit.predict_interval(new), expected, atol=1e-8)
    renamed = [each.assign(g=each.g.replace("e", "A")) for each in (rows, new)]
    assert_allclose(sf.fit(renamed[0], "y").predict_interval(renamed[1]), expected, atol=1e-8)


@pytest.mark.parametrize("errors", ["robust", "classical"])
def test_counts_are_repeats(errors):
    rows = table(500, "by column").assign(n=1 + np.arange(500) % 3)
    counted, repeated = (
        sf.fit(rows, "y", counts="n"),
        sf.fit(rows.loc[rows.index.repeat(rows.n)], "y ~ . - n"),
    )
    assert_allclose(*(fit.predict_interval(rows, errors=errors) for fit in (counted, repeated)), atol=1e-8)
    assert counted.goodness.adjusted_r2 == pytest.approx(repeated.goodness.adjusted_r2)


@pytest.mark.parametrize("name", ["mse", "knn"])
def test_a_saved_pattern_gives_the_same_bits_and_is_checked(name, tmp_path):
    model, new = MODELS[name](table(2000, "bent and skewed"), "y"), table(50, "bent and skewed", seed=1)
    model.save(path := tmp_path / "model.json")
    assert_array_equal(sf.load(path).predict_interval(new), model.predict_interval(new))

    plain = json.loads(path.read_text())["model"]
    plain.get("figures", plain)["noise"]["pattern"]["scale"]["factors"][0]["source"] = {
        "start": 0,
        "stop": 99,
    }
    with pytest.raises(ValueError, match="scale"):
        model.from_plain(plain)


@pytest.mark.parametrize(
    "settings",
    [{"penalty": sf.Ridge(1e-6)}, {"penalty": sf.Ridge(0.01), "loss": "mae"}, {"penalty": sf.Lasso(0.02)}],
)
def test_more_columns_than_rows(settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 200))
    y = X[:, :5].sum(axis=1) + rng.normal(size=1100)
    lower, upper = sf.fit(X[:100], y[:100], **settings).predict_interval(X[100:], 0.9)
    assert 0.85 < np.mean((lower <= y[100:]) & (y[100:] <= upper)) < 0.97


@pytest.mark.parametrize(("formula", "penalty"), [("y ~ x + s(g)", None), ("y ~ x + g", sf.Ridge(1e-9))])
def test_new_levels_get_wider_intervals(formula, penalty):
    rng = np.random.default_rng(0)
    level, x = np.r_[rng.integers(100, size=2000), 100:1100], rng.normal(size=3000)
    y = x + 2 * rng.normal(size=1100)[level] + rng.normal(size=3000)
    rows = pd.DataFrame({"g": [f"g{k}" for k in level], "x": x, "y": y})
    fit = sf.fit(rows[:1000], formula, penalty=penalty)
    assert_allclose([covered(fit, part).mean() for part in (rows[1000:2000], rows[2000:])], 0.9, atol=0.05)


def test_many_penalised_columns_are_saved_small():
    fit = sf.fit(table(3000, "by column"), "y ~ s(x, z) + s(x, by=g)")
    assert len(fit.coef) > 300
    assert len(json.dumps(codec.to_plain(fit.figures.noise))) < 50_000
