"""Two large categories, whose Gram matrix has a border that is mostly zero."""

import numpy as np
import pytest

import steadfit as sf
from steadfit.analysis import comparison
from steadfit.models import linear
from steadfit.rows.design import Bordered, bordered, restated
from steadfit.solvers import lbfgs


def crossed(seed, n=3000, shops=400, goods=310):
    rng = np.random.default_rng(seed)
    shop, good, x = rng.integers(0, shops, n), rng.integers(0, goods, n), rng.normal(size=n)
    y = x + rng.normal(size=shops)[shop] + rng.normal(size=goods)[good] + rng.standard_t(2, n)
    return {"x": x, "shop": [f"s{k}" for k in shop], "good": [f"g{k}" for k in good], "y": y}


@pytest.mark.parametrize("is_thin", [False, True])
def test_products_with_a_border_are_those_of_the_matrices_written_out(is_thin, monkeypatch):
    monkeypatch.setattr(bordered, "LARGE", 0 if is_thin else np.inf)
    monkeypatch.setattr(bordered, "WIDE", 0)
    rng = np.random.default_rng(0)
    border, root = rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.03), rng.normal(size=(30, 30))
    gram = Bordered.symmetric(1 + rng.random(40), border, root @ root.T)
    basis = Bordered(rng.random(40), rng.normal(size=(40, 29)), None, rng.normal(size=(30, 29)))
    G = np.block([[np.diag(gram.levels), border], [border.T, gram.corner]])
    B = np.block([[np.diag(basis.levels), basis.right], [np.zeros((30, 40)), basis.corner]])
    np.testing.assert_allclose(gram @ B, G @ B, atol=1e-10)
    np.testing.assert_allclose(restated(gram, basis) @ np.eye(69), B.T @ G @ B, atol=1e-10)
    np.testing.assert_allclose(gram.schur_complement(), np.linalg.inv(np.linalg.inv(G)[40:, 40:]), atol=1e-8)


@pytest.mark.parametrize("wild", [0.0, 1e2, 1e15])
@pytest.mark.parametrize("loss", [sf.Huber(), sf.Huber(1.0)])
def test_huber_without_hessians_ends_where_newton_does(loss, wild, monkeypatch):
    table = crossed(0)
    table["y"][:5] += wild
    quick = sf.fit(table, "y", loss=loss)
    monkeypatch.setattr(lbfgs, "is_wide", lambda whitened: False)
    newton = sf.fit(table, "y", loss=loss)
    assert quick.converged and newton.converged
    assert quick.loss.delta == pytest.approx(newton.loss.delta, rel=1e-7)
    assert quick.objective == pytest.approx(newton.objective, rel=1e-7)
    assert quick.coef[0] == pytest.approx(newton.coef[0], rel=1e-7)
    assert quick.details.keys() == newton.details.keys()


def test_slow_errors_wait_to_be_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr(linear, "MOST_WORK", 1e7)
    monkeypatch.setattr(comparison, "MOST_WORK", 1e7)
    table = crossed(1)
    fit = sf.fit(table, "y")
    assert "Absorb those" in fit.summary()
    fit.save(tmp_path / "model.json")
    assert "Absorb those" in sf.load(tmp_path / "model.json").summary()
    assert fit.table()["std_error"][1] == pytest.approx(sf.fit(table, "y").stderr[0])
    assert "Absorb those" not in fit.summary()

    page = sf.report(table, "y", tmp_path / "report.html") and (tmp_path / "report.html").read_text()
    assert "MAE was not tried" in page and "Absorb those" in page
