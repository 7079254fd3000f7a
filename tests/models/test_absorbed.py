"""Absorbed effects against fixest's stored answers, and against the same effects written out."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from benchmarks.suites.panels import covers
from steadfit.solvers.absorbed import equations
from tests.panels import panel

# fixest 0.14.2, feols(y ~ x + u | absorb): for x the coefficient and its iid, hetero and default errors, then
# u's p-value and the within R². Where the effects overlap, iid and hetero are with ssc(K.exact = TRUE).
FIXEST = [
    (
        "person",
        None,
        None,
        1,
        [2.98849346, 0.124905098, 0.121461108, 0.124905098, 5.60183031e-24, 0.597316495],
    ),
    (
        "person",
        "person",
        None,
        1,
        [2.98849346, 0.124905098, 0.121461108, 0.1185939, 4.84403058e-23, 0.597316495],
    ),
    (
        "person",
        "region",
        "w",
        1,
        [3.07607227, 0.125799674, 0.12795453, 0.157155999, 8.14699037e-07, 0.610440882],
    ),
    (
        "person",
        "year",
        None,
        1,
        [2.98849346, 0.124905098, 0.121461108, 0.154090966, 1.57193392e-05, 0.597316495],
    ),
    (
        "person,firm",
        "person",
        None,
        1,
        [3.0527848, 0.099736794, 0.101643828, 0.0979056304, 6.28576412e-10, 0.692005329],
    ),
    (
        "person,firm",
        "region",
        "w",
        1,
        [3.10359088, 0.0999293038, 0.106135275, 0.129374406, 1.62611805e-05, 0.697198075],
    ),
    (
        "firm,person",
        "person,firm",
        None,
        1,
        [3.0527848, 0.099736794, 0.101643828, 0.0931123381, 2.31053013e-10, 0.692005329],
    ),
    (
        "person,firm,year",
        "firm",
        "w",
        1,
        [2.1633194, 0.138101388, 0.148625647, 0.118818976, 1.36045262e-11, 0.420304744],
    ),
    (
        "person,firm,year",
        "region,year",
        None,
        1,
        [2.1254357, 0.136798233, 0.140267166, 0.146027847, 3.6711832e-06, 0.412544334],
    ),
    (
        "person,firm",
        "firm",
        None,
        4,
        [3.04924769, 0.0962981904, 0.0953552036, 0.0810423387, 1.89827902e-09, 0.703113397],
    ),
    (
        "person,region",
        "region",
        None,
        1,
        [2.98849346, 0.124905098, 0.121461108, 0.168915191, 2.93796677e-06, 0.597316495],
    ),
    (
        "person,year",
        "kind",
        None,
        1,
        [2.05754273, 0.184014349, 0.19458364, 0.164844791, 0.00483166864, 0.358198379],
    ),
]
LOSSES = ["mse", "huber", sf.Quantile(0.3)]


def written_out(data, terms, absorb, **options):
    return sf.fit(data, f"y ~ {terms} + {' + '.join(f'C({name})' for name in absorb)}", **options)


def dummy_rank(data, absorb):
    return np.linalg.matrix_rank(pd.get_dummies(data[absorb].astype(str)).to_numpy(float))


@pytest.mark.parametrize(("absorb", "cluster", "weights", "parts", "expected"), FIXEST)
def test_least_squares_equals_fixest(absorb, cluster, weights, parts, expected):
    fit = sf.fit(panel(parts=parts), "y ~ x + u", absorb=absorb, cluster=cluster, weights=weights)
    classical, robust, default = map(fit.errors, ("classical", "HC1", "CR1" if cluster else "classical"))
    errors = [each.stderr[1] for each in (classical, robust, default)]
    assert_allclose([fit.coef[0], *errors, default.p_values[2], fit.goodness.within_r2], expected, rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("absorb", [["person"], ["year", "person", "firm"], ["region", "person"]], ids=str)
def test_the_fit_is_that_of_the_effects_written_out(absorb, loss):
    data, options = panel(people=90, parts=4), {"loss": loss, "weights": "w"}
    fit = sf.fit(data, "y ~ z + x + kind", absorb=absorb, **options)
    listed = written_out(data, "z + x + kind", absorb, **options)
    assert fit.names == ["z", "x", "kind=q", "kind=r"]
    assert (fit.converged, fit.aliased, fit.rank) == (True, ("z",), listed.rank)
    assert fit.objective == pytest.approx(listed.objective, rel=1e-7)
    assert_allclose(fit.coef, listed.coef[:4], atol=1e-5)
    assert np.average(fit.loss.value(data.y - fit.predict(data)), weights=data.w) == pytest.approx(
        fit.objective
    )
    assert np.isnan(fit.errors().p_values).tolist() == [True, True, False, False, False]


def test_the_rank_counts_what_three_effects_share():
    origin, to, year = (each.ravel() for each in np.indices((5, 5, 8)))
    data = panel(200).assign(
        pair=5 * origin + to, out=8 * origin + year, into=8 * to + year, age=origin + year
    )
    data = data.assign(born=origin, year=year)
    for absorb in (["pair", "out", "into"], ["age", "born", "year"]):
        assert sf.fit(data, "y ~ x", absorb=absorb).rank == 1 + dummy_rank(data, absorb)


def test_columns_whose_difference_the_effects_explain_have_no_p_values():
    data = panel().eval("later = x + z + year")
    fit = sf.fit(data, "y ~ x + later + u", absorb=["person", "year"])
    assert fit.aliased == ("later",)
    assert np.isnan(fit.stderr).tolist() == [True, True, False]


@pytest.mark.parametrize("work", [equations.MAX_WORK, 0], ids=["factor", "tree"])
def test_a_chain_of_firms_settles_in_few_steps(work, monkeypatch):
    monkeypatch.setattr(equations, "MAX_WORK", work)
    monkeypatch.setattr(equations, "MAX_STEPS", 25)
    person = np.arange(9000) // 3
    data = panel(9000).assign(person=person, firm=person // 2 + (np.arange(9000) % 3 == 0))
    data["y"] = 2 * data.x + data.firm + np.sin(data.person)
    fit = sf.fit(data, "y ~ x", absorb=["person", "firm"])
    assert fit.converged
    assert_allclose([fit.coef[0], *fit.predict(data)], [2, *data.y], atol=1e-7)

    monkeypatch.setattr(equations, "MAX_STEPS", 5)
    assert "did not settle" in sf.fit(data, "y ~ x", absorb=["person", "firm"]).message


def test_huge_effects_leave_the_slopes_their_digits():
    data = panel()
    moved = data.assign(y=data.y + 1e9 * data.firm, x=data.x + 1e8 * data.person)
    plain, fit = (sf.fit(each, "y ~ x + u", absorb=["person", "firm"]) for each in (data, moved))
    assert_allclose([fit.coef, fit.stderr], [plain.coef, plain.stderr], rtol=1e-4)


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_counts_are_repeats(loss):
    data, options = panel(people=150), {"absorb": ["person", "year"], "cluster": "region", "loss": loss}
    counted = sf.fit(data, "y ~ x + u", counts="n", **options)
    repeated = sf.fit(data.loc[data.index.repeat(data.n)], "y ~ x + u", **options)
    for kind in ("robust", "classical", "CR1"):
        assert_allclose(counted.errors(kind).stderr, repeated.errors(kind).stderr, rtol=1e-4)


@pytest.mark.parametrize(("loss", "source"), [("mse", "file"), ("mse", "dask"), ("huber", "file")])
def test_streams_and_dask_give_the_same_answers(loss, source, tmp_path):
    data, options = panel(), {"absorb": ["person", "firm"], "cluster": "region", "weights": "w", "loss": loss}
    data.to_csv(tmp_path / "panel.csv", index=False)
    held = sf.fit(data, "y ~ x + kind", **options)
    rows = dd.from_pandas(data, npartitions=3) if source == "dask" else tmp_path / "panel.csv"
    fit = sf.fit(rows, "y ~ x + kind", **options | ({} if source == "dask" else {"stream": True}))
    assert fit.rank == held.rank
    assert_allclose([fit.coef, fit.stderr], [held.coef, held.stderr], rtol=1e-5)


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_a_curve_is_that_beside_the_effects_written_out(loss):
    data = panel(people=60).eval("y = y + sin(2 * x)")
    fit = sf.fit(data, "y ~ s(x) + u", absorb="person", loss=loss)
    listed = written_out(data, "s(x) + u", ["person"], loss=loss)
    assert fit.freedom[0] == pytest.approx(listed.freedom[0], rel=0.02)
    assert_allclose(fit.predict(data), listed.predict(data), atol=0.01)
    assert fit.stderr[-1] == pytest.approx(listed.stderr[len(fit.coef) - 1], rel=0.15)


def test_a_saved_model_predicts_only_levels_that_rows_link(tmp_path):
    data = panel(people=100, parts=2)
    fit = sf.fit(data, "y ~ x", absorb=["person", "firm"])
    fit.save(tmp_path / "model.json")
    new = {"x": [1, 1, 1], "person": [2, 2, 5000], "firm": [0, 1, 0]}
    with pytest.warns(UserWarning, match="no rows link"):
        values = sf.load(tmp_path / "model.json").predict(new)
    assert np.isnan(values[1:]).all()
    listed = written_out(data, "x", ["person", "firm"])
    assert_allclose(values[0], listed.predict({name: column[:1] for name, column in new.items()}))


def test_leverage_and_prediction_intervals_allow_for_the_effects():
    data = panel()
    fit, listed = sf.fit(data, "y ~ x", absorb="person"), written_out(data, "x", ["person"])
    assert_allclose(fit.influence().leverage, listed.influence().leverage, atol=1e-9)
    widths = (np.ptp(each.predict_interval(data), axis=0) for each in (fit, listed))
    assert_allclose(*widths, rtol=0.1)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_intervals_cover_with_two_rows_a_level(loss):
    assert sum(covers(seed, loss, people=100, rows=2) for seed in range(30)) >= 26


def test_too_many_levels_for_a_robust_loss_are_refused():
    data = panel(50_000).assign(person=np.arange(50_000) // 2, firm=(np.arange(50_000) + 1) // 4)
    with pytest.raises(ValueError, match="Absorb fewer columns, or use the loss MSE"):
        sf.fit(data, "y ~ x", absorb=["person", "firm"], loss="huber")
