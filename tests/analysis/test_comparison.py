from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import steadfit as sf
from steadfit.solvers.tuning.folds import Folds

compare = partial(sf.compare, auto=False)  # which test_guests.py adds


def table(n, shape=lambda X: X @ [2.0, -1.0], seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 2))
    return X, shape(X) + rng.standard_normal(n)


def test_figures_equal_scikit_learn_on_the_same_folds():
    X, y = table(300)
    X[:, 1] *= 1000
    result, linear, nearest = compare(X, y, max_k=1), np.empty(300), np.empty(300)
    for train, test in Folds.of("shuffled", np.arange(300), 5, 0).splits():
        for out, model in (linear, LinearRegression()), (nearest, KNeighborsRegressor(1)):
            out[test] = y[test] - make_pipeline(StandardScaler(), model).fit(X[train], y[train]).predict(
                X[test]
            )
    for name, r in ("Linear (MSE)", linear), ("descent", linear), ("k-NN", nearest):
        entry = result[name]
        expected = np.sqrt(np.mean(r * r)), np.abs(r).mean(), np.abs(r).std(ddof=1) / 300**0.5, r @ r / 2
        assert (entry.rmse, entry.mae, entry.mae_error, entry.held_out_loss) == pytest.approx(expected, 1e-5)
    assert result["k-NN"].training_loss == 0
    assert result["Mean"].training_loss == pytest.approx(300 * y.var() / 2)
    assert result["Linear (MSE)"].training_loss == pytest.approx(300 * sf.fit(X, y).objective)


def test_k_nn_wins_on_a_curve_and_loses_on_a_line():
    assert compare(*table(600, lambda X: 3 * np.sin(2 * X[:, 0]))).winner == "k-NN"
    result = compare(*table(1000, lambda X: X @ [9.0, -5.0]))
    assert result.best.startswith("Linear") and not {"k-NN", "Mean"} & set(result.tied)


def test_pure_noise_has_no_winner():
    results = [compare(*table(100, lambda X: 0, seed), losses=["mse"]) for seed in range(20)]
    assert sum(result.winner is not None for result in results) <= 1
    assert "may be noise" in results[0].summary()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [50, 1e4, 1e9])
def test_wild_targets_do_not_crown_the_worse_model(seed, size):
    X, y = table(400, seed=seed)
    y[:8] += size
    result = compare(X, y)
    assert result.best in ("Linear (MAE)", "Linear (Huber)", "Linear (MM)")
    assert not {"Mean", "Linear (MSE)"} & set(result.tied)


@pytest.mark.parametrize("seed", range(4))
def test_wild_targets_do_not_blunt_k_nn_on_a_curve(seed):
    X, y = table(600, lambda X: 6 * np.sin(2 * X[:, 0]), seed)
    y[:3] += 500
    result = compare(X[:, 0], y)
    assert "k-NN" in (result.best, *result.tied)


@pytest.mark.parametrize("slope", [0, 0.1])
def test_exact_fits_tie(slope):
    X, _ = table(50)
    result = compare(X, 0.3 + slope * X[:, 0])
    assert result.winner is None and result.best == ("Linear (MSE)" if slope else "Mean")


def test_groups_stop_k_nn_from_copying():
    rng = np.random.default_rng(0)
    groups = np.arange(60).repeat(10)
    X, y = (values[groups] + 0.01 * rng.standard_normal(values[groups].shape) for values in table(60))
    assert compare(X, y).winner == "k-NN"
    result = compare(X, y, groups=[f"g{group}" for group in groups])
    assert result.best != "k-NN" and result["k-NN"].hyperparameters["k"] > 10


def test_folds_by_time_train_on_the_past_only():
    times = np.random.default_rng(0).integers(0, 30, 200)
    splits = Folds.of("time", times, 5, 0).splits()
    assert len(splits) == 5 and all(times[train].max() < times[test].min() for train, test in splits)
    X, y = table(200)
    drifting = y + times
    by_time = compare(X, drifting, time=times.astype("datetime64[D]"))
    assert by_time["Mean"].mae > 1.2 * compare(X, drifting)["Mean"].mae


def test_a_users_loss_is_fitted_tuned_and_judged_by():
    class Lopsided(sf.Loss):
        def value(self, r):
            return np.where(r > 0, 5, 1) * r * r

    X, y = table(400)
    result = compare(X, y, loss=Lopsided())
    exact = result["Linear (Lopsided)"]
    assert result.winner == exact.name
    assert exact.training_loss == pytest.approx(Lopsided().value(y - exact.model.predict(X)).sum())
    assert result["descent"].training_loss == pytest.approx(exact.training_loss)


def test_a_sample_is_stated_and_zero_weights_are_absent():
    X, y = table(600)
    assert "a sample of 200 of the 600 rows" in compare(X, y, max_rows=200).summary()
    weighted, plain = compare(X, y, weights=np.arange(600) % 2), compare(X[1::2], y[1::2])
    assert [entry.mae for entry in weighted.entries] == pytest.approx([entry.mae for entry in plain.entries])


def test_copies_stay_in_one_fold_but_not_on_discrete_data():
    X, y = table(400)
    once, twice = compare(X, y), compare(np.r_[X, X], np.r_[y, y])
    assert "400 rows copied" in twice.summary()
    assert twice["Linear (MSE)"].mae == pytest.approx(once["Linear (MSE)"].mae)
    assert twice["k-NN"].mae == pytest.approx(once["k-NN"].mae, rel=0.02)
    assert not compare(X.round(), y.round()).notes


@pytest.mark.parametrize(
    "loss, likeness, tuned", [(None, 0.03, True), (None, 1e-7, False), ("mae", 0.03, None)]
)
def test_descent_converges_on_correlated_columns(loss, likeness, tuned):
    X, y = table(200)
    X[:, 1] = X[:, 0] + likeness * X[:, 1]
    result = compare(X, y, loss=loss, losses=[], folds=2)
    assert not result.notes
    assert result["descent"].training_loss == pytest.approx(result["linear"].training_loss, rel=1e-5)
    assert tuned in (None, "step" in result["descent"].hyperparameters)


def test_names_are_escaped_in_latex():
    class Odd(sf.Loss):
        name = r"50% _&\input{x}"

        def value(self, r):
            return r * r

    latex = compare(*table(40), losses=[Odd()]).latex()
    assert r"Linear (50\% \_\&\textbackslash{}input\{x\}) &" in latex


@pytest.mark.parametrize(
    "settings, error, words",
    [
        ({"folds": 1}, sf.UsageError, "folds must be"),
        ({"folds": 21}, sf.DataError, "at least 21 rows"),
        ({"groups": [0, 1] * 10}, sf.DataError, "at least 5 groups"),
        ({"groups": [0, 1]}, sf.DataError, "each of the 20 rows|20 rows but"),
        ({"time": [*range(19), np.nan]}, sf.DataError, "missing or unreadable.*row 19"),
        ({"time": range(20), "groups": range(20)}, sf.UsageError, "not both"),
    ],
)
def test_mistakes(settings, error, words):
    with pytest.raises(error, match=words):
        compare(*table(20), **settings)


def shops(n=240, seed=0):
    """Simulated: towns lie within regions, and some are too rare for every fold to see."""
    rng = np.random.default_rng(seed)
    town, month, x = (16 * rng.random(n) ** 3).astype(int), np.arange(n) * 6 // n, rng.standard_normal(n)
    town[:3] = 16, 17, 18
    y = x + 10 * (town % 3) + rng.standard_normal(19)[town] + month + rng.standard_normal(n)
    return {"x": x, "town": town, "region": town % 3, "month": month, "y": y.round(1)}


def spelt(columns, seed):
    """Levels get names that sort in a random order."""
    names = [f"n{k}" for k in np.random.default_rng(seed).permutation(100)]
    return columns | {key: [names[k] for k in columns[key]] for key in ("town", "region", "month")}


@pytest.mark.parametrize("folds", [{}, {"time": np.arange(240)}, {"groups": "town"}])
def test_no_result_depends_on_the_names_of_levels(folds):
    features = ["x", "town", "region", "month"]
    results = [compare(spelt(shops(), seed), "y", features=features, folds=3, **folds) for seed in (1, 2)]
    first, second = (result.to_dict() for result in results)
    for one, other in zip(first.pop("models"), second.pop("models"), strict=True):
        assert one.pop("hyperparameters") == other.pop("hyperparameters")
        assert one | {"seconds": 0} == pytest.approx(other | {"seconds": 0})
    assert first == second
    assert "the rows trained on lack" in first["notes"][0]


def test_no_result_depends_on_the_order_of_columns():
    data, orders = spelt(shops(), 0), (["x", "town", "month"], ["month", "x", "town"])
    results = [compare(data, "y", features=order, folds=3, max_k=5) for order in orders]
    first, second = ([(entry.mae, entry.training_loss) for entry in result.entries] for result in results)
    assert first == second
    for result, order in zip(results, orders, strict=True):
        for entry in result.entries[2:]:
            assert [field.name for field in entry.model.encoding.inputs] == order
        descent, exact = (result[kind].model.predict(data) for kind in ("descent", "linear"))
        np.testing.assert_allclose(descent, exact, atol=1e-3)


def test_a_new_level_gets_the_average_effect():
    columns = shops()
    month, x, y = columns["month"], columns["x"], columns["y"]
    result = compare(spelt(columns, 0), "y", features=["x", "month"], time=month, losses=[])
    errors = []
    for new in range(1, 6):
        past, now = month < new, month == new
        slope = np.linalg.lstsq(np.c_[x, np.eye(6)[month]][past], y[past])[0][0]
        errors += list(y[now] - y[past].mean() - slope * (x[now] - x[past].mean()))
    assert result["linear"].mae == pytest.approx(np.abs(errors).mean())
    assert result["descent"].mae == pytest.approx(np.abs(errors).mean(), rel=1e-4)
    assert result.notes[0].startswith("200 held-out rows had a level")


def test_a_new_town_keeps_the_effect_of_its_region_in_any_order_of_columns():
    data = spelt(shops(), 0)
    maes = [
        compare(data, "y", features=features, groups="town", losses=[], max_k=5)["linear"].mae
        for features in (["x", "town", "region"], ["region", "town", "x"], ["x", "region"], ["x"])
    ]
    assert maes[0] == pytest.approx(maes[1])
    assert maes[0] - maes[2] < 0.2 * (maes[3] - maes[2])


def test_columns_that_are_aliased_in_every_row_need_no_note():
    X, y = table(100)
    assert not compare(np.c_[X, X.sum(axis=1) + 1e6, np.full(100, 0.1)], y, losses=[], folds=2).notes


def test_the_models_of_a_comparison_have_the_tables_own_baselines():
    data = spelt(shops(), 3)
    result = compare(data, "y", features=["x", "region"], losses=[], folds=2)
    np.testing.assert_allclose(result["linear"].model.coef, sf.fit(data, "y", features=["x", "region"]).coef)
    alone = sf.knn(data, "y", features=["x", "region"], loss="mae")
    assert result["knn"].model.names == alone.names
    np.testing.assert_allclose(result["knn"].model.predict(data), alone.predict(data))


def test_a_very_skewed_target_is_set_against_its_median():
    X, noise = table(400, lambda X: 0)
    y = np.exp(2.5 * noise)
    result = compare(X, y)
    assert result.baseline.name == result.recommended == "Median"
    assert result.baseline.mae == pytest.approx(np.abs(y - np.median(y)).mean(), rel=0.01)
    assert result.model.predict(X[:1]) == pytest.approx(np.median(y), rel=0.02)


@pytest.mark.parametrize("size", [1, 1000])
def test_a_target_that_is_mostly_zero_gets_a_model_of_its_mean(size):
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    y = (rng.random(1000) < 0.05 + 0.35 * x) * (rng.exponential(size, 1000) if size > 1 else 1.0)
    result = compare(x, y)
    assert (result.measure, result.recommended, result.baseline.name) == ("RMSE", "Linear (MSE)", "Mean")
    assert result.model.predict(x).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("twice", [partial(np.repeat, repeats=2), partial(np.tile, reps=2)])
def test_a_running_id_does_not_hide_copies(twice):
    a, b, y = map(twice, np.random.default_rng(0).normal(size=(3, 200)))
    result = compare({"id": np.arange(400), "a": a, "b": b, "y": y}, "y", losses=[])
    assert "200 rows copied" in result.summary()
    assert result["knn"].hyperparameters["k"] > 2
    assert result[result.recommended] is result.baseline


def test_one_wild_miss_does_not_pass_for_noise():
    X, y = table(300)
    X[0, 0] = 1e6
    result = compare(X, y)
    assert result["Linear (MM)"].name in result.tied
    assert result.recommended == "k-NN"


def test_a_series_gets_its_forecasting_error_too():
    year, noise = np.arange(1700, 2000), table(300, lambda X: 0)[1]
    y = 0.2 * (year - 1700) + noise
    result = compare({"year": year, "y": y}, "y", losses=[])
    ahead = y[250:] - np.polyval(np.polyfit(year[:250], y[:250], 1), year[250:])
    assert result.series == "year"
    assert result["linear"].forecast_error == pytest.approx(np.abs(ahead).mean())
    assert result["knn"].forecast_error > 4 * result["knn"].mae
    assert compare({"year": year, "y": noise}, "y", losses=[]).series is None
    assert compare({"dose": year, "y": y}, "y", losses=[]).series is None


@pytest.mark.parametrize(
    ("shape", "kind"), [(np.abs, sf.KNN), (np.negative, sf.Fit), (np.zeros_like, sf.Fit)]
)
def test_the_recommended_model_has_all_the_rows(shape, kind, tmp_path):
    X, y = table(600, lambda X: 5 * shape(X[:, 0]))
    model = compare(X, y, max_rows=200, losses=[]).model
    model.save(tmp_path / "model.json")
    assert isinstance(model, kind) and model.n_rows == 600
    np.testing.assert_allclose(sf.load(tmp_path / "model.json").predict(X), model.predict(X))


def test_a_large_table_skips_the_last_folds_only_if_the_choice_is_settled():
    result = sf.compare(*table(3000), losses=[], max_k=5)
    assert "2 of the 5 folds" in result.notes[0]
    assert {len(entry.residuals) for entry in result.entries} == {1200}
    assert result.recommended == "Linear (MSE)"
    X, noise = table(4000, lambda X: 0)
    close = sf.compare(X, 0.45 * np.sin(2 * X[:, 0]) + noise, losses=[], max_k=200, loss="mse")
    assert {len(entry.residuals) for entry in close.entries} == {4000}


@pytest.mark.parametrize("seed", range(8))
def test_the_recommendation_gives_up_at_most_a_hundredth(seed):
    result = compare(*table(80, lambda X: 2 * X[:, 0] + 0.6 * X[:, 0] ** 2, seed), losses=["mse", "mae"])
    assert result[result.recommended].mae <= 1.01 * result[result.best].mae


def test_descent_keeps_the_columns_that_its_step_was_tuned_for():
    (a, b), y = table(200)[0].T, table(200)[1]
    result = compare({"z": 30 * a + b, "b": 30 * a, "a": b, "y": y}, "y", losses=[], folds=2, max_k=2)
    descent = result["descent"]
    assert descent.model.converged
    assert 200 * descent.model.objective == pytest.approx(descent.training_loss)


def test_the_training_loss_of_k_nn_is_estimated_well_despite_wild_targets():
    X, y = table(15_000)
    y[:3] += 300
    entry = compare(X, y, losses=[], folds=2, max_k=30)["knn"]
    assert entry.training_loss == pytest.approx(np.sum((y - entry.model.predict(X)) ** 2) / 2, rel=0.1)
