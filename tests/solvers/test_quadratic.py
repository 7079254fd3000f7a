"""Quadratic penalties under every loss, against the conditions for an optimum on X written out."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, lsq_linear, minimize

from steadfit.losses import MAE, MSE, Bisquare, Huber, Loss, Quantile
from steadfit.rows import ArrayRows
from steadfit.rows.design import Dense, Levels, side_by_side
from steadfit.solvers import Problem, Status, huber, lbfgs, solve
from steadfit.solvers.problem import Quadratic
from steadfit.solvers.quantile import design_program, penalised


@dataclass(frozen=True)
class LogCosh(Loss):
    def value(self, r):
        return np.logaddexp(r, -r)

    def slope(self, r):
        return np.tanh(r)


@dataclass(frozen=True)
class OwnCheck(Loss):
    smooth = False

    def value(self, r):
        return np.maximum(0.3 * r, -0.7 * r)


def case(kind, coded, intercept=True, weighted=False, strength=0.05, n=300):
    """Simulated: 8 numbers with a penalty on their second differences, a free one, and 30 levels."""
    rng = np.random.default_rng(3)
    n = 25 if kind == "wide" else n
    numbers = rng.normal(size=(n, 9))
    numbers[:, 8] += 500 * intercept
    codes = rng.integers(kind == "shrunk", 29, n)  # the last two levels have no rows
    if kind == "aliased":
        numbers[:, 7] = numbers[:, 8]
    design = side_by_side([Dense(numbers), Levels(codes, 31)], n, coded)
    y = numbers[:, :8] @ np.linspace(0, 1, 8) ** 2 + np.sin(codes) + rng.standard_t(3, n)
    diagonal = np.append(np.zeros(9), np.full(30, 0.0 if kind in ("free", "aliased") else 0.02))
    penalty = Quadratic(diagonal, ((np.arange(7), strength**0.5 * np.diff(np.eye(7), 2, axis=0)),))
    w = rng.uniform(0.2, 3, n) if weighted else np.ones(n)
    problem = Problem(ArrayRows(design, y, w if weighted else None), intercept).penalised(penalty)
    S = np.pad(penalty.matrix(np.arange(39)), (1, 0))
    return problem, np.column_stack([np.full(n, float(intercept)), design.dense()]), y, w / w.sum(), S


def imbalance(loss, X, y, w, S, beta):
    """The least gradient that any choice of slopes at the corners leaves."""
    r = y - X @ beta
    X = X - np.outer(X[:, 0], np.append(0, X[:, 1:].mean(axis=0)))
    if loss.smooth:
        return np.abs(X.T @ (w * loss.slope(r)) - S @ beta).max()
    low, high = -loss.value(np.array([-1.0]))[0], loss.value(np.array([1.0]))[0]
    on_fit = np.abs(r) < 1e-6
    wanted = S @ beta - X.T @ (w * np.where(r > 0, high, low) * ~on_fit)
    return np.abs(lsq_linear((X.T * w)[:, on_fit], wanted, (low, high), method="bvls").fun).max()


LOSSES = [MSE(), Huber(), Huber(0.01), MAE(), Quantile(0.9), LogCosh(), OwnCheck(), Bisquare()]


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("shrunk", {}),
        ("shrunk", {"strength": 1e6, "weighted": True}),
        ("baseline", {"intercept": False}),
        ("free", {"weighted": True}),
        ("aliased", {}),
        ("wide", {}),
    ],
)
def test_the_answer_is_the_optimum(loss, coded, kind, options):
    problem, X, y, w, S = case(kind, coded, **options)
    solution = solve(problem, loss)
    beta = solution.beta
    assert solution.status is Status.CONVERGED
    assert imbalance(solution.loss, X, y, w, S, beta) < 2e-7
    assert solution.objective == pytest.approx(w @ solution.loss.value(y - X @ beta) + beta @ S @ beta / 2)
    assert problem.mean_squared_residual(beta) == pytest.approx(w @ (y - X @ beta) ** 2)
    assert problem.aliased == {"free": [37, 38], "aliased": [8, 37, 38]}.get(kind, [])


@pytest.mark.parametrize("loss", LOSSES[:-1], ids=repr)
@pytest.mark.parametrize("coded", [False, True])
def test_neither_the_start_nor_the_curvature_changes_the_answer(loss, coded):
    problem = case("shrunk", coded)[0]
    cold = solve(problem, loss)
    warm = solve(problem.penalised(problem.penalty, curvature=0.1, start=cold.beta * 1.01), loss)
    assert warm.objective == pytest.approx(cold.objective, rel=1e-7)


@pytest.mark.parametrize("coded", [False, True])
def test_a_very_stiff_penalty_leaves_its_null_space_free(coded):
    problem, X, y, _, S = case("shrunk", coded, strength=1e13)
    lines = np.delete(np.eye(40), range(3, 8), axis=1)
    lines[1:8, 1:3] = np.vander(np.arange(7), 2)
    ridge = np.diag(np.append(np.zeros(5), S.diagonal()[10:]))
    X = X @ lines
    expected = lines @ np.linalg.solve(X.T @ X / len(y) + ridge, X.T @ y / len(y))
    assert solve(problem, MSE()).beta == pytest.approx(expected, rel=1e-5, abs=1e-7)


def test_a_median_fit_is_the_quadratic_program_of_an_independent_solver():
    problem, X, y, w, S = case("wide", coded=False, intercept=False)
    X, S, n = X[:, 1:], S[1:, 1:], len(y)
    # The coefficients, then a bound on the size of each residual.
    bounds = LinearConstraint(np.block([[X, np.eye(n)], [-X, np.eye(n)]]), np.append(y, -y))
    found = minimize(
        lambda v: (w @ v[-n:] + v[:-n] @ S @ v[:-n] / 2, np.append(S @ v[:-n], w)),
        np.append(np.zeros(len(S)), np.abs(y)),
        jac=True,
        method="SLSQP",
        constraints=bounds,
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    assert solve(problem, MAE()).objective == pytest.approx(found.fun, rel=1e-8)


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize("loss", [MAE(), Quantile(0.05)], ids=repr)
def test_many_rows_are_proved_from_a_band(monkeypatch, loss, coded):
    for module in (penalised, design_program):
        monkeypatch.delattr(module, "solve_all")
    problem, X, y, w, S = case("shrunk", coded, weighted=True, n=20_000)
    solution = solve(problem, loss)
    assert solution.status is Status.CONVERGED
    assert imbalance(loss, X, y, w, S, solution.beta) < 2e-7


@pytest.mark.parametrize("loss", [Huber(), Huber(0.8), MAE()], ids=repr)
def test_the_short_cuts_for_wide_problems_reach_the_optimum(monkeypatch, loss):
    problem = case("shrunk", coded=True, n=40)[0]
    expected = solve(problem, loss)
    monkeypatch.setattr(design_program, "WIDE", 0)
    monkeypatch.setattr(lbfgs, "is_wide", lambda whitened: True)
    monkeypatch.delattr(huber, "Passes")
    found = solve(problem.penalised(problem.penalty, start=1.1 * expected.beta), loss)
    assert found.objective == pytest.approx(expected.objective, rel=1e-8)
    assert found.beta == pytest.approx(expected.beta, abs=1e-3)
