"""Any formula and any saved model give a result or a clear error, and neither runs code."""

import hashlib
import json
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steadfit as sf
from tests.properties import MODELS, examples, table

pytestmark = pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")

CLEAR = (sf.DataError, sf.UsageError)
TABLE = table(n=60)

columns = st.sampled_from(["x", "z", "gap", "g", "t", "n", "`x`", "."])
constants = st.sampled_from(["0", "1", "2", "1e999", "'east'", '"2020-06-01"', "TRUE", "k=3", "by=g"])
signs = st.sampled_from(["+", "+", "-", "*", ":", "/", "^", "%in%", "%%", ">", "==", "&", ","])
functions = st.sampled_from(
    ["", "-", "I", "C", "log", "exp", "s", "poly", "yearly", "hour", "month", "pmin", "within", "Treatment"]
)
expressions = st.recursive(
    columns | columns | constants,
    lambda inner: (
        st.builds("{} {} {}".format, inner, signs, inner)
        | st.builds("{}({})".format, functions, inner)
        | st.builds("{}({}, {})".format, functions, inner, inner)
    ),
    max_leaves=5,
)


@examples(300)
@given(st.sampled_from(["y", "log(y)"]), expressions, st.sampled_from(["fill", "drop"]))
def test_a_formula_that_is_accepted_is_saved_and_written_back(tmp_path, target, right, blanks):
    try:
        fit = sf.fit(TABLE, f"{target} ~ {right}", blanks=blanks)
    except CLEAR:
        return
    fit.save(tmp_path / "model.json")
    np.testing.assert_array_equal(sf.load(tmp_path / "model.json").predict(TABLE), fit.predict(TABLE))
    again = sf.fit(TABLE, fit.formula, blanks=blanks)
    np.testing.assert_allclose(again.predict(TABLE), fit.predict(TABLE), rtol=1e-4, atol=1e-4)


@examples(200)
@given(st.text("xyg ~+-*:^()`'\"\\,=.%1eIC\n\0é") | st.text())
def test_any_text_as_a_formula(text):
    with suppress(*CLEAR):
        assert sf.fit(TABLE, f"y ~ {text}").n_rows > 0


def test_code_in_a_formula_is_not_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for right in (
        code,
        f"I({code})",
        f"C(g, {code})",
        f"eval({code!r})",
        f"np.load({code!r})",
        "x.__class__",
    ):
        with pytest.raises(CLEAR):
            sf.fit(TABLE, f"y ~ {right}")
    assert not list(tmp_path.iterdir())


ODD = [None, True, 0, -1, 2, 7, 0.5, 10**9, 10**400, 1e308, -1e308, 5e-324, "", "\ud800", [], [[]], [0], {}]
ODD += ["number", "category", "curve", "call", "log", "hour", "within", "eval", "os.system"]


@cache
def saved(name, folder):
    MODELS[name](TABLE).save(folder / "sound.json")
    return (folder / "sound.json").read_text()


def places(state):
    """Each entry at any depth, as its holder and key. Of a list of numbers, only the last."""
    keys = list(state) if isinstance(state, dict) else range(len(state))
    for key in keys[-1:] if isinstance(state, list) and state and not isinstance(state[0], dict) else keys:
        yield state, key
        if isinstance(state[key], dict | list):
            yield from places(state[key])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@examples(25)
@given(rng=st.randoms(use_true_random=True))
def test_a_model_with_any_entry_changed(name, tmp_path, rng):
    """The checksum matches, as it would if a faulty program had written the file."""
    file = json.loads(saved(name, tmp_path))
    holder, key = rng.choice(list(places(file["model"])))
    if (roll := rng.random()) < 0.15:
        del holder[key]
    elif roll < 0.3 and isinstance(holder[key], list):
        holder[key] = holder[key] * 2
    else:
        holder[key] = rng.choice(ODD)
    text = json.dumps(file["model"], sort_keys=True, separators=(",", ":"))
    path = tmp_path / "changed.json"
    path.write_text(json.dumps(file | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))

    new = TABLE[:5]
    with suppress(*CLEAR):
        model = sf.load(path)
        assert len(model.predict(new)) == 5
        assert model.summary()
        for method in ("explain", "predict_interval", "mean_interval"):
            with suppress(*CLEAR):
                getattr(model, method, len)(new)
