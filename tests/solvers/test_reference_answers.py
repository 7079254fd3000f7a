"""Exact rational answers for the hard inputs, and R's for the classic ones."""

import numpy as np
import pytest

import steadfit as sf
from tests.reference import HARD, read_json, read_xyw, shared

CASES = [
    pytest.param(name, case, id=f"{name}-{case['loss']}-{i}")
    for name, entry in read_json(HARD / "expected.json").items()
    for i, case in enumerate(entry["problems"])
    if case["loss"] != "knn"
]


@pytest.mark.parametrize(("name", "case"), CASES)
def test_hard_inputs(name, case):
    X, y, w = read_xyw(HARD / f"{name}.csv")
    losses = {"quantile": sf.Quantile(case.get("tau", 0.5)), "huber": sf.Huber(case.get("delta"))}
    fit = sf.fit(X, y, loss=losses.get(case["loss"], case["loss"]), weights=w)
    assert fit.converged
    if "objective" in case:
        objective = case["objective"] / (2 if case["loss"] == "mse" else 1)
        assert fit.objective == pytest.approx(objective, rel=1e-11, abs=0)
    if "scale_value" in case:
        assert fit.loss.delta == 1.345 * case["scale_value"]
    if case.get("unique") != "not proven":
        np.testing.assert_allclose(fit.beta, case["coefficients"], rtol=1e-10, atol=1e-20)


@pytest.mark.parametrize("name", ["stackloss", "engel", "hbk", "phones"])
def test_classic_results_from_r(name):
    case = read_json(shared("classic/expected.json"))["sets"][name]
    X, y, _ = read_xyw(shared(f"classic/{case['file']}"))
    np.testing.assert_allclose(sf.fit(X, y).beta, case["lm"]["coef"], rtol=1e-11)

    huber = sf.fit(X, y, loss="huber")
    np.testing.assert_allclose(huber.beta, case["rlm_huber_mad"]["coef"], rtol=1e-8)
    assert huber.loss.delta == pytest.approx(1.345 * case["rlm_huber_mad"]["scale"], rel=1e-8)

    for tau, expected in case["rq"].items():
        fit = sf.fit(X, y, loss=sf.Quantile(float(tau)))
        assert fit.objective * len(y) == pytest.approx(expected["objective"], rel=1e-11)
        if not expected["nonunique"]:
            np.testing.assert_allclose(fit.beta, expected["coef"], rtol=1e-9)
