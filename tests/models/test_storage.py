import copy
import hashlib
import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import steadfit as sf

FIXTURES = Path(__file__).parents[1] / "data" / "models"


class LogCosh(sf.Loss):
    def value(self, r):
        return np.logaddexp(r, -r)


def table(n=40, seed=0):
    rng = np.random.default_rng(seed)
    size, day = rng.uniform(1, 9, n).round(2), rng.integers(1, 29, n)
    shop = np.resize(["north", "south", "Ünï"], n)
    price = 3 + size**2 / 7 + (shop == "south") + day / 10 + rng.standard_t(3, n)
    dates = [f"2020-03-{d:02}" for d in day]
    return pl.DataFrame({"size": size, "shop": shop, "sold": dates, "price": price.round(3)})


MODELS = {
    **{loss: lambda loss=loss: sf.fit(table(), "price", loss=loss) for loss in ("mse", "mae", "huber", "mm")},
    "powers": lambda: sf.fit(table(), "price", loss=sf.Quantile(0.8), powers={"size": 2}, intercept=False),
    "own": lambda: sf.fit(table(), "price", loss=LogCosh()),
    "quantiles": lambda: sf.quantiles(table(), "price", [0.1, 0.5, 0.9]),
    "knn": lambda: sf.knn(table(), "price"),
    "weighted_knn": lambda: sf.knn(table(), "price", k=3, weights="size", weighting="distance"),
}


def answers(model, new):
    bounds = model.predict_interval(new) if hasattr(model, "predict_interval") else ()
    return np.column_stack([model.predict(new), *bounds])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_gives_the_same_bits(name, path):
    model, new = MODELS[name](), table(200, seed=1)
    model.save(path)
    text, loaded = path.read_text(), sf.load(path)
    assert np.isfinite(answers(model, new)).all()
    assert answers(loaded, new).tobytes() == answers(model, new).tobytes()
    loaded.save(path)
    assert path.read_text() == text


@pytest.mark.parametrize("make", [sf.fit, sf.knn])
@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (300, 1), (300, 40)])
@pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")
def test_models_of_arrays_of_any_shape_and_scale(make, shape, path):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * 10.0 ** rng.integers(-30, 30, shape[1])
    model = make(X, rng.standard_normal(len(X)))
    model.save(path)
    assert sf.load(path).predict(1.1 * X).tobytes() == model.predict(1.1 * X).tobytes()


@pytest.mark.parametrize("name", ["mse", "mm", "powers", "own", "quantiles", "knn"])
def test_version_1_files_still_predict_what_they_did(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    found = answers(sf.load(FIXTURES / f"{name}-v1.json"), FIXTURES / "new.csv")
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize("name", ["spelt", "date-powers", "aliased", "weights", "knn-levels"])
def test_version_1_files_keep_their_reading_and_survive_saving_again(name, path):
    expected = json.loads((FIXTURES / "expected-spelt.json").read_text())[name]
    model = sf.load(FIXTURES / f"{name}-v1.json")
    model.save(path)
    for each in (model, sf.load(path)):
        np.testing.assert_allclose(answers(each, FIXTURES / "new-spelt.csv"), expected, rtol=1e-8)


def test_a_version_1_file_keeps_why_it_has_no_intervals():
    with pytest.raises(sf.DataError, match=r"^No prediction intervals\. There are as many"):
        sf.load(FIXTURES / "no-freedom-v1.json").predict_interval({"size": [3]})


@pytest.mark.parametrize("name", ["powers", "aliased", "quantiles", "knn"])
@pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")
def test_version_2_files_still_answer_as_they_did(name):
    expected = json.loads((FIXTURES / "expected-v2.json").read_text())[name]
    model, new = sf.load(FIXTURES / f"{name}-v2.json"), FIXTURES / "new-odd.csv"
    np.testing.assert_allclose(answers(model, new), np.array(expected["answers"], float), rtol=1e-9)
    found = model.predict_batch(next(model.encoding.batches(new)))
    assert [list(found.reasons), list(found.remarks)] == [expected["reasons"], expected["remarks"]]


@pytest.mark.parametrize("name", ["formula", "blanks", "curves", "surface", "lasso", "absorbed", "auto"])
@pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")
def test_version_2_files_with_formulas_and_penalties_still_answer_as_they_did(name):
    expected = json.loads((FIXTURES / "expected-terms.json").read_text())[name]
    found = answers(sf.load(FIXTURES / f"{name}-v2.json"), FIXTURES / "new-terms.csv")
    np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-9)


def test_the_layout_of_the_file_does_not_matter(path):
    model = MODELS["mse"]()
    model.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2, ensure_ascii=False), "utf-16")
    np.testing.assert_array_equal(sf.load(path).coef, model.coef)


@pytest.mark.parametrize("make", [sf.fit, sf.knn, lambda *table: sf.quantiles(*table, [0.5])])
def test_saving_never_replaces_the_training_data(make, tmp_path):
    table().write_csv(file := tmp_path / "shops.csv")
    before = file.read_bytes()
    with pytest.raises(sf.DataError, match="input"):
        make(file, "price").save(file)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer Steadfit"),
        (lambda text: text.replace('"version": 2', '"version": "2"'), "version"),
        (lambda text: text.replace('"linear"', '"..__main__"'), "kind"),
        (lambda text: text.replace('"n_rows":', '"n_rows":1', 1), "checksum"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "empty"),
        (lambda text: "a,b\n1,2\n", "not a saved"),
        (lambda text: '{"coef": [1]}', "not a saved"),
        (lambda text: '{"a":' + "[" * 100_000, "damaged"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(spoil, message, path):
    sf.fit([1, 2, 3, 4], [5, 6, 8, 8]).save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(sf.DataError, match=message) as error:
        sf.load(path)
    assert path.name in str(error.value)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "none.json", tmp_path):
        with pytest.raises(sf.DataError, match="Cannot read"):
            sf.load(path)


def test_damaged_bytes_never_change_a_prediction(path):
    model, new, rng = MODELS["huber"](), table(5), random.Random(0)
    model.save(path)
    original, refused = path.read_bytes(), 0
    for _ in range(500):
        at = rng.randrange(len(original))
        patch = rng.choice([b"", b"7", b"-", rng.randbytes(1), rng.randbytes(3)])
        path.write_bytes(original[:at] + patch + original[at + rng.choice([0, 1, 1, 20]) :])
        try:
            np.testing.assert_array_equal(answers(sf.load(path), new), answers(model, new))
        except sf.DataError:
            refused += 1
    assert refused > 400


ODD = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    10**30,
    10**400,
    1e308,
    -1e308,
    5e-324,
    "",
    "x",
    "\ud800",
    [],
    [[]],
    [0],
    {},
]


def mutate(state, rng):
    """Replace, remove or repeat one entry, at any depth."""
    key = rng.choice(list(state) if isinstance(state, dict) else range(len(state)))
    if isinstance(state[key], dict | list) and state[key] and rng.random() < 0.8:
        mutate(state[key], rng)
    elif (roll := rng.random()) < 0.1:
        del state[key]
    elif roll < 0.2 and isinstance(state, list):
        state.append(state[key])
    else:
        state[key] = copy.deepcopy(rng.choice(ODD))


def forgeries(saved, rounds, seed=0):
    """Damage with a checksum to match, as a faulty program might write it."""
    rng = random.Random(seed)
    for _ in range(rounds):
        state = copy.deepcopy(saved["model"])
        mutate(state, rng)
        text = json.dumps(state, sort_keys=True, separators=(",", ":"))
        yield json.dumps(saved | {"model": state, "sha256": hashlib.sha256(text.encode()).hexdigest()})


@pytest.mark.parametrize("name", ["mm", "powers", "quantiles", "weighted_knn"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::steadfit.PredictionWarning")
def test_any_contents_give_a_working_model_or_a_clear_error(name, path):
    MODELS[name]().save(path)
    new, outcomes = table(5), set()
    for text in forgeries(json.loads(path.read_text()), 200):
        path.write_text(text)
        try:
            model = sf.load(path)
            assert len(answers(model, new)) == len(new)
            assert model.summary()
            outcomes.add("model")
        except (sf.DataError, sf.UsageError):
            outcomes.add("error")
    assert outcomes == {"model", "error"}
