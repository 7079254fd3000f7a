"""Losses are known by what they declare: subclasses, and a new loss with one line in the registry."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.optimize import minimize

import steadfit as sf
from steadfit.cli import app
from steadfit.losses import NAMED, registered_name, settings_of
from tests.oracles import table, with_ones

X, Y = table(200, 2)
PARENTS = [
    (sf.MSE, ()),
    (sf.MAE, ()),
    (sf.Quantile, (0.8,)),
    (sf.Huber, ()),
    (sf.Huber, (0.7,)),
    (sf.Bisquare, ()),
]


@pytest.mark.parametrize("parent, arguments", PARENTS)
def test_an_empty_subclass_behaves_as_its_parent(parent, arguments, tmp_path):
    child = type("Child", (parent,), {})(*arguments)
    for solver in ("gd" if parent.convex else "grid", None):
        fit, expected = (sf.fit(X, Y, loss=loss, solver=solver) for loss in (child, parent(*arguments)))
        np.testing.assert_array_equal(fit.beta, expected.beta)
        assert fit.message == expected.message
    assert type(fit.loss) is type(child)
    np.testing.assert_array_equal(fit.errors().covariance, expected.errors().covariance)
    fit.save(tmp_path / "model.json")
    assert sf.load(tmp_path / "model.json").loss == expected.loss


class Lopsided:
    def value(self, r):
        return np.where(r > 0, 3, 1) * super().value(r)


@pytest.mark.parametrize("parent, arguments", [(sf.MSE, ()), (sf.MAE, ()), (sf.Huber, (0.7,))])
def test_a_subclass_with_other_mathematics_inherits_no_claims(parent, arguments, tmp_path):
    loss = type("Child", (Lopsided, parent), {})(*arguments)
    assert (loss.exact_form, loss.quantile_level, registered_name(loss)) == (None, None, None)
    fit = sf.fit(X, Y, loss=loss)
    best = minimize(lambda beta: loss.value(Y - with_ones(X) @ beta).mean(), fit.beta + 0.1, method="Powell")
    assert fit.converged and fit.objective <= best.fun + 1e-9
    assert fit.intercept > sf.fit(X, Y, loss=parent(*arguments)).intercept + 0.2
    fit.save(tmp_path / "model.json")
    assert registered_name(sf.load(tmp_path / "model.json").loss) is None


def test_a_subclass_with_other_mathematics_keeps_an_open_scale():
    class Doubled(sf.Huber):
        def value(self, r):
            return 2 * super().value(r)

    for solver in (None, "gd"):
        np.testing.assert_allclose(
            sf.fit(X, Y, loss=Doubled(), solver=solver).beta, sf.fit(X, Y, loss="huber").beta, 1e-5
        )


def test_attributes_of_a_users_own_loss_claim_nothing():
    @dataclass
    class Expectile(sf.Loss):
        tau: float
        scale: float | None = None

        def value(self, r):
            return np.abs(self.tau - (r < 0)) * r * r

    assert settings_of(Expectile(0.5)) == {}
    np.testing.assert_allclose(sf.fit(X, Y, loss=Expectile(0.5)).beta, sf.fit(X, Y).beta, 1e-6)


@dataclass(frozen=True)
class PseudoHuber(sf.Loss):
    """All that the file of a new loss would hold."""

    width: float | None = None

    @property
    def has_open_scale(self):
        return self.width is None

    def with_noise_scale(self, scale):
        return replace(self, width=scale)

    def value(self, r):
        return np.hypot(self.width, r) - self.width


def test_a_new_loss_needs_one_line_in_the_registry(monkeypatch, tmp_path):
    monkeypatch.setitem(NAMED, "pseudo", PseudoHuber)
    fit = sf.fit(X, Y, loss="pseudo")
    huber = sf.fit(X, Y, loss="huber")
    assert fit.converged and fit.loss.width == pytest.approx(huber.loss.delta / 1.345)
    r = Y - fit.predict(X)
    np.testing.assert_allclose((r / np.hypot(fit.loss.width, r)) @ with_ones(X), 0, atol=1e-6)
    variances = [each.errors().covariance.diagonal() for each in (fit, huber)]
    np.testing.assert_allclose(*variances, rtol=0.3)

    data, saved = tmp_path / "data.csv", tmp_path / "model.json"
    pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y}).write_csv(data)
    command = ["fit", str(data), "--target", "y", "--loss", "pseudo", "--save", str(saved)]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert '"pseudo"' in saved.read_text()
    loaded = sf.load(saved)
    assert type(loaded.loss) is PseudoHuber and loaded.loss.width == pytest.approx(fit.loss.width)
    np.testing.assert_allclose(loaded.beta, fit.beta)
