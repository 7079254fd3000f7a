import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import steadfit as sf
from steadfit.rows import memory
from tests.reference import HARD, read_json, read_xyw, shared

CLASSIC = ["stackloss", "engel", "hbk", "phones"]
LOSSES = ["mse", "mae", "huber", "mm", sf.Quantile(0.8)]
NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


def classic(name):
    X, y, _ = read_xyw(shared(f"classic/{name}.csv"))
    return X, y, read_json(shared("classic/expected.json"))["sets"][name]


def uneven(n=300, seed=0, fan=0.4):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 2))
    return X, 1 + X @ [2, -1] + np.exp(fan * X[:, 0]) * rng.standard_normal(n)


@pytest.mark.parametrize("name", CLASSIC)
def test_errors_match_r(name):
    X, y, expected = classic(name)
    fit = sf.fit(X, y)
    assert_allclose(fit.errors("classical").stderr, expected["lm"]["se"], rtol=1e-10)
    assert_allclose(fit.errors().stderr, expected["lm"]["se_hc3"], rtol=1e-10)
    huber = sf.fit(X, y, loss="huber").errors("classical")
    assert_allclose(huber.stderr, expected["rlm_huber_mad"]["se"], rtol=1e-6)
    assert_allclose(sf.fit(X, y, loss="mm").errors("lmrob").stderr, expected["lmrob"]["se"], rtol=1e-4)


@pytest.mark.parametrize("tau", ["0.1", "0.5", "0.9"])
@pytest.mark.parametrize("name", CLASSIC)
def test_quantile_errors_match_r(name, tau):
    X, y, expected = classic(name)
    errors = sf.fit(X, y, loss=sf.Quantile(float(tau))).errors("nid")
    assert_allclose(errors.stderr, expected["rq"][tau]["se_nid"], rtol=1e-5)


@pytest.mark.parametrize("name", NIST)
def test_errors_and_r2_match_nist(name):
    case = read_json(shared("nist/certified.json"))[name]
    X, y, _ = read_xyw(shared(f"nist/{case['file']}"))
    if case["design"] == "polynomial":
        X = X ** np.arange(1, case["degree"] + 1)
    fit = sf.fit(X, y, intercept=case["intercept"])
    stderr = fit.errors("classical").stderr[not case["intercept"] :]
    assert_allclose(stderr, np.array(case["se"], float), rtol=1e-7 if name == "Filip" else 1e-11)
    assert fit.r2 == pytest.approx(float(case["r2"]), rel=1e-9)


@pytest.mark.parametrize("name", ["ols_mixed_units", "ols_timestamp", "gd_unscaled", "weights_with_zeros"])
def test_classical_errors_match_exact_arithmetic(name):
    X, y, w = read_xyw(HARD / f"{name}.csv")
    expected = read_json(HARD / "expected.json")[name]["problems"][0]["std_errors"]
    assert_allclose(sf.fit(X, y, weights=w).errors("classical").stderr, expected, rtol=1e-9)


def test_weighted_hc3_is_the_jackknife():
    X, y = uneven(40)
    w = np.random.default_rng(1).uniform(0.1, 3, 40)
    fit = sf.fit(X, y, weights=w)
    moves = np.array([sf.fit(X, y, weights=w * (np.arange(40) != i)).beta - fit.beta for i in range(40)])
    assert_allclose(fit.errors().covariance, moves.T @ moves, rtol=1e-8)


def test_p_values_and_intervals_match_scipy():
    X, y = uneven(25)
    line, errors = stats.linregress(X[:, 1], y), sf.fit(X[:, 1], y).errors("classical")
    assert errors.p_values[1] == pytest.approx(line.pvalue)
    assert_allclose(np.array(errors.interval(0.9))[:, 1], stats.t.interval(0.9, 23, line.slope, line.stderr))


@pytest.mark.parametrize("kind", ["robust", "classical"])
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_errors_follow_units_and_ignore_order_blocks_and_the_size_of_weights(loss, kind, monkeypatch):
    X, y = uneven()
    w = np.random.default_rng(2).integers(0, 4, len(y))
    expected = sf.fit(X[w > 0], y[w > 0], loss=loss, weights=w[w > 0]).errors(kind).stderr[1:]
    monkeypatch.setattr(memory, "BLOCK_CELLS", 400)
    units = np.array([1e6, 1e-5])
    fit = sf.fit((X[::-1] + 1e4) * units, y[::-1] * 1e-9, loss=loss, weights=w[::-1] * 1e3)
    assert_allclose(fit.errors(kind).stderr[1:] * units * 1e9, expected, rtol=0.02 if loss == "mm" else 1e-5)


@pytest.mark.parametrize("loss", [*LOSSES, sf.Huber(1e-4)], ids=str)
def test_robust_errors_match_the_spread_over_repeated_samples(loss):
    fits = [sf.fit(*uneven(400, seed), loss=loss) for seed in range(60)]
    spread = np.std([fit.beta for fit in fits], axis=0, ddof=1)
    assert_allclose(np.mean([fit.errors().stderr for fit in fits], axis=0), spread, rtol=0.3)


@pytest.mark.parametrize("size", [1, 2, 12])
@pytest.mark.parametrize("baseline", [False, True])
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_small_category_gets_an_error_of_the_right_size_or_a_reason(loss, size, baseline):
    rng = np.random.default_rng(size)
    x, member = rng.standard_normal(3000), np.arange(3000) < size
    y = x + rng.standard_normal(3000)
    errors = sf.fit(np.c_[x, member != baseline], y, loss=loss).errors()
    assert "robust" in errors.method
    assert 0.7 < errors.stderr[1] * 3000**0.5 < 1.8
    if size > 2:
        assert 0.5 < errors.stderr[2] * size**0.5 < 3
    else:
        assert errors.reasons == dict.fromkeys([0, 2] if baseline else [2], "too few rows")
        assert np.isnan([errors.stderr[2], errors.p_values[2], errors.interval()[0][2]]).all()


def test_what_was_not_estimated_has_no_error():
    X, y = uneven()
    errors = sf.fit(np.c_[X, 2 * X[:, 0]], y, intercept=False).errors()
    assert np.isnan(errors.stderr[[0, 3]]).all()
    assert_allclose(errors.stderr[1:3], sf.fit(X, y, intercept=False).stderr)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_perfect_fit_has_errors_of_zero_and_no_p_values(loss):
    X, _ = uneven()
    errors = sf.fit(X, 1 + X @ [0.3, 0], loss=loss).errors()
    assert not errors.stderr.any()
    assert np.isnan(errors.p_values).all()


def test_fits_that_cannot_offer_errors_say_why():
    X, y = uneven()
    fits = {
        "did not converge": sf.fit(X, y, solver=sf.GradientDescent(iterations=1)),
        "none is left": sf.fit(X[:3], y[:3]),
        "exactly on the fit": sf.fit(*read_xyw(HARD / "huber_zero_mad.csv")[:2], loss="huber"),
    }
    for reason, fit in fits.items():
        with pytest.raises(sf.DataError, match=reason):
            fit.errors()
        assert reason in fit.summary()


@pytest.mark.parametrize("change", ["cell", "scale", "shuffle", "nan", "weight"])
def test_arrays_changed_after_the_fit_are_noticed(change):
    X, y = uneven()
    w = np.ones(len(y))
    fit = sf.fit(X, y, weights=w)
    if change == "shuffle":
        np.random.default_rng(0).shuffle(y)
    elif change == "scale":
        X *= 2
    else:
        (w if change == "weight" else y)[7] += np.nan if change == "nan" else 1e-3
    for ask in (fit.errors, fit.influence, lambda: fit.predict_interval(X)):
        with pytest.raises(sf.DataError, match="changed since the fit"):
            ask()


@pytest.mark.parametrize("wild", [-999_999, 1e12])
@pytest.mark.parametrize(("loss", "column"), [("mm", 0), ("mm", 2), ("mae", 2), ("huber", 2)])
def test_one_wild_cell_does_not_move_a_robust_fits_errors_or_intervals(loss, column, wild):
    table = np.column_stack(uneven(1000, fan=0))
    clean = sf.fit(table[:, :2].copy(), table[:, 2].copy(), loss=loss)
    table[5, column] = wild
    fit = sf.fit(table[:, :2], table[:, 2], loss=loss)
    for kind in ("robust", "classical"):
        assert_allclose(fit.errors(kind).stderr, clean.errors(kind).stderr, rtol=0.1)
    assert_allclose(fit.predict_interval([[1, 0]]), clean.predict_interval([[1, 0]]), atol=0.2)
