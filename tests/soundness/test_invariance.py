"""Changes to a table that must change no prediction."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steadfit as sf
from tests.properties import LEVELS, MODELS, examples, table

pytestmark = pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")

seeds = st.integers(0, 10_000)
spellings = st.lists(
    st.from_regex(r"[b-dxé中][b-d0-9 ,:=~`'-]{0,4}[xyz]", fullmatch=True),
    min_size=14,
    max_size=14,
    unique_by=lambda text: " ".join(text.split()),
)
factors = st.sampled_from([1000.0, 1e-6, 0.3048, 1e9])


def assert_same(name, seed, change, target_factor=1.0):
    train, new = table(seed), table(seed + 1, 30)
    expected = MODELS[name](train).predict(new)
    found = MODELS[name](change(train, True)).predict(change(new, False))
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found / target_factor, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
@examples(2)
@given(seeds, spellings)
def test_the_spelling_of_levels(name, seed, names):
    old = [*LEVELS, *(f"firm {k}" for k in range(10))]
    assert_same(name, seed, lambda data, _: data.with_columns(pl.col("g", "firm").replace(old, names)))


@pytest.mark.parametrize("name", MODELS)
@examples(2)
@given(seeds, st.permutations(table().columns))
def test_the_order_of_rows_and_columns(name, seed, columns):
    def shuffled(data, is_training):
        return data[np.random.default_rng(seed).permutation(len(data)), columns] if is_training else data

    assert_same(name, seed, shuffled)


@pytest.mark.parametrize("name", MODELS)
@examples(2)
@given(seeds, factors, factors, factors)
def test_units(name, seed, x, z, y):
    def scaled(data, _):
        return data.with_columns(pl.col("x", "gap") * x, pl.col("z") * z, pl.col("y") * y)

    assert_same(name, seed, scaled, y)


def answers(model, new):
    found = [model.predict(new)]
    if hasattr(model, "predict_interval"):
        found += model.predict_interval(new)
    return np.column_stack(found)


@pytest.mark.parametrize("name", MODELS)
@examples(2)
@given(seed=seeds)
def test_saving_and_loading(name, tmp_path, seed):
    model, path = MODELS[name](table(seed)), tmp_path / "model.json"
    odd = pl.DataFrame({"x": [-1.0, 1e4, None], "g": ["south", None, "new"], "firm": "firm 1", "z": 0.0})
    new = pl.concat([table(seed + 1, 10), odd], how="diagonal")
    model.save(path)
    text, loaded = path.read_text(), sf.load(path)
    np.testing.assert_array_equal(answers(loaded, new), answers(model, new))
    assert loaded.summary() == model.summary()
    loaded.save(path)
    assert path.read_text() == text
