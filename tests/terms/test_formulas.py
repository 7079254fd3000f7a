"""Formulas mean what they do in R, whose answers are in data/formulas (see make.R there)."""

import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from steadfit.data.dataset import as_dataset

DATA = Path(__file__).parents[1] / "data" / "formulas"
TABLE = pl.read_csv(DATA / "table.csv")
ANSWERS = list(csv.DictReader((DATA / "lm.csv").read_text().splitlines()))


def numbers(text):
    return np.array(text.replace("NA", "nan").split(), float)


@pytest.mark.parametrize("lm", ANSWERS, ids=lambda lm: lm["formula"])
def test_the_model_is_that_of_lm(lm):
    fit = sf.fit(TABLE, lm["formula"])
    assert len(fit.coef) + fit.has_intercept == int(lm["n_coef"])
    assert fit.rank == int(lm["rank"])
    fitted = fit.encoding.new_rows(TABLE).design.fitted(fit.solution.beta)
    residuals = fit.encoding.transform.forward(TABLE["y"].to_numpy()) - fitted
    assert_allclose(residuals @ residuals, float(lm["rss"]), rtol=1e-9)
    assert_allclose(fitted[:3], numbers(lm["fitted"]), rtol=1e-8)
    if np.isfinite(expected := numbers(lm["coef"])).all():
        found = np.append(fit.intercept, fit.coef)[not fit.has_intercept :]
        assert_allclose(np.sort(found), np.sort(expected), rtol=1e-6)
    assert fit.encoding.with_formula(fit.encoding.formula).formula == fit.encoding.formula


@pytest.mark.parametrize(
    ("text", "standard"),
    [
        ("np.log(y)~np.sqrt(x)+I(z**2)", "log(y) ~ sqrt(x) + I(z^2)"),
        ("log(y + 1) ~ (x + z)**2 + 0", "log1p(y) ~ x + z + x:z - 1"),
        ("Y ~ Q('x') +\n`z`", "y ~ x + z"),
        ("y ~ C(a, Treatment('q'))", 'y ~ C(a, base="q")'),
        ("y ~ C(a, Treatment(reference='Q'))", 'y ~ C(a, base="Q")'),
        ("y ~ C(size, Treatment) + as.factor(b)", "y ~ C(size) + b"),
        ("y ~ factor(size, ref=6)", 'y ~ C(size, base="6")'),
        ("y ~ . - x - z - year - b - c + C(size)", "y ~ a + C(size)"),
        ("y ~ a + C(a)", "y ~ a"),
        ("y ~ I(np.pi * x)", "y ~ I(3.141592653589793 * x)"),
    ],
)
def test_other_spellings(text, standard):
    encoding = as_dataset(TABLE, text).encoding
    assert encoding.formula == standard
    assert as_dataset(TABLE, standard).encoding.names == encoding.names


def test_awkward_names():
    names = {"x": "Gr Liv Area", "z": "1st Flr", "year": "a`b\\c", "a": "größe", "y": "p ~ q"}
    table = TABLE.select(list(names)).rename(names)
    fit = sf.fit(table, r"`p ~ q` ~ log(Gr.Liv.Area) + X1st.Flr + `a\`b\\c` + größe")
    assert fit.names == ["log(Gr Liv Area)", "1st Flr", "a`b\\c", "größe=q", "größe=r"]
    assert_array_equal(sf.fit(table, fit.encoding.formula).coef, fit.coef)
    assert sf.fit(table, "p ~ q").encoding.target == "p ~ q"


def test_without_an_intercept_the_first_category_keeps_every_level():
    means = TABLE.group_by("a").agg(pl.col("y").mean()).sort("a")["y"]
    for fit in (sf.fit(TABLE, "y ~ a - 1"), sf.fit(TABLE, "y", features=["a"], intercept=False)):
        assert fit.names == ["a=p", "a=q", "a=r"]
        assert_allclose(fit.coef, means)
        with pytest.warns(sf.PredictionWarning, match="not a category that the model has seen"):
            assert np.isnan(fit.predict({"a": ["new"]})).all()


def test_parts_of_a_date_are_those_of_the_calendar():
    rng = np.random.default_rng(0)
    hours = np.datetime64("1961-01-01T00", "h") + rng.integers(0, 700_000, 600)
    table = pl.DataFrame({"t": hours.astype("M8[us]"), "y": rng.normal(size=600)})
    t = pl.col("t").dt
    parts = table.with_columns(h=t.hour(), d=t.weekday(), m=t.month())
    fit = sf.fit(table, "y ~ hour(t) + weekday(t) + month(t) + I(hour(t)):I(weekday(t) >= 5)")
    by_hand = sf.fit(parts.with_columns(hours="h"), "y ~ C(h) + C(d) + C(m) + hours:I(d >= 6)")
    assert_allclose(fit.coef, by_hand.coef, atol=1e-9)
    assert {"hour(t)=23", "weekday(t)=Sun", "month(t)=Dec"} < set(fit.names)
    assert np.isfinite(fit.predict({"t": ["2900-01-01"]})).all()  # with no remark: no trend is extended


def test_comparisons_with_dates_and_truths():
    days = [f"2020-03-{day:02}" for day in range(1, 9)]
    table = {"t": days, "b": [True, False] * 4, "y": [3, 1, 3, 1, 13, 11, 13, 11]}
    fit = sf.fit(table, "y ~ I(t >= '2020-03-05') + I(b == TRUE) + I(t < '1999-01-01')")
    assert_allclose(fit.coef, [10, 2, 0], atol=1e-12)
    assert fit.aliased == ('I(t < "1999-01-01")=TRUE',)


def test_products_of_many_levels_stay_small():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 300, 6000)
    item, x = shop + rng.integers(0, 3, 6000), rng.normal(size=6000)
    table = pl.DataFrame({"shop": shop, "item": item, "x": x, "y": x * (shop % 7) + shop % 5})

    cells = sf.fit(table, "y ~ C(shop):C(item) - 1")
    assert len(cells.names) == table.select("shop", "item").n_unique()
    assert_allclose(cells.predict(table), table.select(pl.mean("y").over("shop", "item"))["y"], atol=1e-9)
    with pytest.warns(sf.PredictionWarning, match="no training row has 'shop=0' and 'item=200' together"):
        assert np.isnan(cells.predict({"shop": [0], "item": [200]})).all()

    slopes = sf.fit(table, "y ~ C(shop) / x")
    assert_allclose(slopes.coef[-300:], np.arange(300) % 7, atol=1e-8)
    assert cells.dataset.rows.sample(100).design.n_stored == 1
    assert slopes.dataset.rows.sample(100).design.n_stored == 2


def test_a_stream_learns_what_memory_does(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"x": rng.lognormal(size=30_000), "k": rng.integers(0, 3, 30_000), "y": rng.random(30_000)}
    )
    table[-1, "k"] = 9  # which a sample would miss
    table.write_csv(file := tmp_path / "long.csv")
    held, streamed = (sf.fit(file, "y ~ poly(x, 4) + C(k) + k:x", stream=each) for each in (False, True))
    assert "k=9" in streamed.names
    assert_allclose(streamed.coef, held.coef, rtol=1e-8)
    columns = streamed.encoding.encode(file)[0][:, :4]
    assert_allclose(columns.T @ columns, np.eye(4), atol=1e-9)


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("y ~ x + yaer", "no column 'yaer'. Did you mean 'year'", "yaer"),
        ("y ~ x + sqr(z)", "Did you mean sqrt", "sqr"),
        ("y ~ bs(x, 4)", r"write s\(x\)", "bs"),
        ("y ~ C(a, Sum)", "baseline", "Sum"),
        ("y ~ x + (1 | a)", "--absorb", "|"),
        ("y ~ x^2", r"write I\(x\^2\)", "^"),
        ("y ~ 2 * x", r"goes in I\(\)", "2"),
        ("y ~ x > 2", r"go in I\(\)", ">"),
        ("y ~ x z", "backticks", "z"),
        ("y ~ x + * z", "needs a column", "*"),
        ("y ~ log(x", "ends where it needs '\\)'", ""),
        ("y ~ x + `z", "never closed", "`"),
        ("~ x", "needs a target", "~"),
        ("exp(y) ~ x", "target must be", "exp"),
        ("y ~ x + log(y)", "is the target", "y)"),
        ("y ~ log(a)", "holds categories", "a)"),
        ("y ~ poly(a, 2)", "holds categories", "a,"),
        ("y ~ poly(x, 0.5)", "whole number", "0.5"),
        ("y ~ log(x, 2)", "log2", "log"),
        ("y ~ hour(x)", "dates", "hour"),
        ("y ~ C(a, base='qq')", "no level 'qq'. Did you mean 'q'", "'qq'"),
        ("y ~ I(2)", "no column", "I"),
        ("y ~ __import__('os')", "no function", "__"),
    ],
)
def test_a_mistake_is_shown_in_its_place(text, message, place):
    with pytest.raises((sf.UsageError, sf.DataError), match=message) as error:
        sf.fit(TABLE, text)
    *_, line, caret = str(error.value).splitlines()
    assert line.strip() == text
    assert caret.index("^") == (line.index(place) if place else len(line))


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(" * 5000 + "x" + ")" * 5000, "nested"),
        ("-" * 5000 + "x", "nested"),
        ("I(" + "*".join("x" * 5000) + ")", "nested"),
        ("x+" * 200_000 + "x", "characters"),
        ("*".join(f"I(x^{k})" for k in range(30)), "too many terms"),
        ("poly(x, 20):poly(z, 20):poly(year, 20)", "5,000 columns"),
        ("poly(size, 3)", "distinct values"),
    ],
    ids=range(7),
)
def test_limits(right, message):
    with pytest.raises((sf.UsageError, sf.DataError), match=message):
        sf.fit(TABLE, f"y ~ {right}")


def test_any_text_gives_a_model_or_a_clear_error():
    rng = np.random.default_rng(0)
    words = "x z a b . 1 0 2 'q' x a + + - * : / ^ ( ) ) , = > == log( I( poly( C( Treatment( ` ~"
    dataset, n_models = as_dataset(TABLE, "y"), 0
    for _ in range(3000):
        try:
            dataset.encoded("y ~ " + " ".join(rng.choice(words.split(), rng.integers(1, 7))))
            n_models += 1
        except (sf.UsageError, sf.DataError):
            pass
    assert n_models > 100


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("text", "name"), [("log(y) ~ x", "y"), ("y ~ log(x)", "x")])
def test_the_log_of_0_names_its_line(text, name, stream, tmp_path):
    (file := tmp_path / "zeros.csv").write_text("x,y\n1,2\n2,3\n0,0\n4,4\n0,0\n")
    with pytest.raises(sf.DataError, match=rf"line 4.*log\({name}\) is undefined.* 1 more row.*log1p"):
        sf.fit(file, text, stream=stream)


def test_new_rows_get_reasons_and_remarks_on_their_own_columns():
    fit = sf.fit(TABLE, "y ~ log(x) + a * c")
    new = {"x": [2, 0, 2, 1e4, 1e-9], "a": list("pprpp"), "c": list("kkmkk")}
    found = fit.predict_batch(next(fit.encoding.batches(new)))
    assert np.isnan(found.values).tolist() == [False, True, True, False, False]
    assert found.reasons == {
        1: "log(x) is undefined, as 'x' is 0",
        2: "no training row has 'a=r' and 'c=m' together",
    }
    assert found.remarks[3].startswith(f"'x' is far outside its range in training, {TABLE['x'].min()} to")
    assert found.remarks[4].startswith("'log(x)' is far")


def test_an_array_of_new_rows_has_the_columns_that_the_formula_names():
    fit = sf.fit(TABLE, "y ~ z + log(x)")
    assert_array_equal(fit.predict(TABLE["z", "x"].to_numpy()), fit.predict(TABLE))


def test_a_saved_model_predicts_from_a_raw_file(tmp_path):
    fit = sf.fit(TABLE, "log(y) ~ poly(log(x), 2) * C(a, base='r') + a:b + I(c == 'k') + C(round(z)) - 1")
    fit.save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    assert loaded.encoding == fit.encoding
    assert_array_equal(loaded.predict(DATA / "table.csv"), fit.predict(TABLE))


def test_a_constant_model_predicts_from_anything():
    fit = sf.fit({"x": [1.0, 2, 4], "y": [1.0, 2, 6]}, "y ~ 1")
    for new in (np.ones((2, 3)), [5, 6], {"other": [1, 2]}):
        np.testing.assert_allclose(fit.predict(new), [3, 3])


def test_a_summary_names_baselines_and_constant_categories():
    days = np.datetime64("2020-01-01") + np.arange(12)
    data = {"t": days, "g": ["a", "b", "c"] * 4, "y": np.sin(np.arange(12))}
    summary = sf.fit(data, "y ~ hour(t) + C(g, base='b')").summary()
    assert "measured from g=b." in summary and "so left out: hour(t)." in summary
    assert "measured from" not in sf.fit(data, "y ~ g", penalty=sf.Ridge(1)).summary()


@pytest.mark.parametrize(("formula", "absorb"), [("y ~ C(on) + C(t)", None), ("y ~ on", ["t", "t"])])
def test_stored_truth_values_and_times_are_the_levels_that_a_file_spells(formula, absorb, tmp_path):
    times = np.datetime64("2020-01-01T00:00", "us") + np.timedelta64(12, "h") * (np.arange(12) % 3)
    data = {"t": times, "on": np.arange(12) % 2 == 0, "y": np.sin(np.arange(12))}
    spelt = [str(time).removesuffix("T00:00:00.000000") for time in times]
    rows = map("{},{},{}".format, spelt, data["on"], data["y"])
    (path := tmp_path / "new.csv").write_text("\n".join(["t,on,y", *rows]))
    expected = sf.fit(data, formula, absorb=absorb).predict(data)
    assert np.isfinite(expected).all()
    for train, new in ((data, path), (path, data)):
        np.testing.assert_allclose(sf.fit(train, formula, absorb=absorb).predict(new), expected)


def test_habits_from_r():
    data = {"x": [1.0, 2, 4, 5], "k": [1, 2, 1, 2], "y": [1.0, 2, 6, 7]}
    assert sf.fit(data, "I(log(y)) ~ x").formula == "log(y) ~ x"
    assert sf.fit(data, "y ~ C(k)").predict({"k": ["2,0", "1.0"]}) == pytest.approx([4.5, 3.5])
    with pytest.raises(sf.UsageError, match="The data comes first"):
        sf.fit("y ~ x", data)
