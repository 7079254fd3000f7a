"""Filled blanks and new levels, inside any term."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from steadfit.models import codec
from steadfit.terms.reasons import unusable_rows


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z, y = rng.lognormal(size=(3, 201))
    x[:40] = np.nan
    g, h = rng.choice(["a", "b", ""], 201), rng.choice(["u", "v", "v", "w"], 201)
    return pl.DataFrame({"x": x, "z": z, "g": g, "h": h, "y": y}).with_columns(pl.col("g").replace("", None))


def by_hand(table):
    x = pl.col("x").fill_nan(None)
    return table.with_columns(
        x.fill_null(x.median()), pl.col("g").fill_null("zz"), gap=x.is_null().cast(float)
    )


@pytest.mark.parametrize("right", ["x + g", "log(x) * g + x", "poly(x, 2) + x:z", "g:h + sqrt(x) - 1"])
def test_a_number_gets_its_median_and_one_indicator_and_a_category_a_level(table, right):
    fit, expected = sf.fit(table, f"y ~ {right}", blanks="fill"), sf.fit(by_hand(table), f"y ~ {right} + gap")
    names = [name.replace("=zz", "=(blank)").replace("gap", "x=(blank)") for name in expected.names]
    assert dict(zip(fit.names, fit.coef, strict=True)) == pytest.approx(
        dict(zip(names, expected.coef, strict=True))
    )
    assert_allclose(fit.predict(table), expected.predict(by_hand(table)))


@pytest.mark.parametrize("intercept", [True, False])
def test_powers_keep_their_meaning_beside_an_indicator(table, intercept):
    fit = sf.fit(table, "y", features=["x", "x^2"], blanks="fill", intercept=intercept)
    expected = sf.fit(by_hand(table), "y ~ x + I(x^2) + gap", intercept=intercept)
    assert_allclose(fit.coef, expected.coef)


def test_a_blank_where_training_had_none_is_the_median_or_the_commonest_level(table):
    fit = sf.fit(table, "y ~ log(z) * h + x", blanks="fill")
    blank = {"x": [1.0], "z": [None], "h": [None]}
    assert_allclose(fit.predict(blank), fit.predict({"x": [1.0], "z": [table["z"].median()], "h": ["v"]}))
    with pytest.warns(sf.PredictionWarning, match="'z' is missing"):
        assert np.isnan(sf.fit(table, "y ~ log(z)").predict(blank)).all()


def test_a_cell_that_cannot_be_read_is_no_blank(table):
    with pytest.warns(sf.PredictionWarning, match="not a number"):
        found = sf.fit(table, "y ~ x", blanks="fill").predict({"x": ["1", "many", ""]})
    assert np.isnan(found).tolist() == [False, True, False]


def test_within_makes_blanks_of_wild_values(table):
    tamed = table.with_columns(z=pl.when(pl.col("z") <= 3).then("z"))
    fit = sf.fit(table, "y ~ within(z, 0, 3)", blanks="fill")
    assert_allclose(fit.coef, sf.fit(tamed, "y ~ z", blanks="fill").coef)


def test_a_new_level_gets_the_average_effect_only_where_levels_are_shrunk(table):
    new = {"z": [2.0] * 4, "h": ["u", "v", "w", "new"]}
    shrunk = sf.fit(table, "y ~ z + h", penalty=sf.Ridge(0.1)).predict(new)
    assert_allclose(shrunk[3], shrunk[:3].mean())
    assert np.isfinite(sf.fit(table, "y ~ z * h", penalty=sf.Ridge(0.1)).predict(new)).all()
    with pytest.warns(sf.PredictionWarning, match="'new'"):
        assert np.isnan(sf.fit(table, "y ~ z:h").predict(new)[3])


def leaves(plain):
    for key, value in plain.items() if isinstance(plain, dict) else enumerate(plain):
        yield plain, key
        if isinstance(value, dict | list) and key != "fields":
            yield from leaves(value)


def test_damaged_terms_are_refused_or_still_encode(table):
    text = "log(y) ~ poly(x, 2) + C(g, base='b'):h + I(z / 2 > 1)"
    encoding = sf.fit(table, text, blanks="fill").encoding
    values = [np.zeros(2)] * len(encoding.inputs)
    plain, n_refused = codec.to_plain(encoding), 0
    for holder, key in list(leaves(plain["columns"])):
        sound = holder[key]
        for holder[key] in ([], "eval", -7, None):
            try:
                loaded = codec.from_plain(type(encoding), plain)
            except (ValueError, LookupError, TypeError):
                n_refused += 1
            else:
                unusable = unusable_rows(loaded.terms, loaded.by_name(values))
                X = loaded.design(values, 2, unusable=list(unusable)).dense()
                assert X.shape == (2, len(encoding.names)) and np.isfinite(X).all()
        holder[key] = sound
    assert n_refused > 300
