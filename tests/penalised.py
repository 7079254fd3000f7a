"""Judges of a penalised fit that use nothing of Steadfit but the loss's formula."""

import numpy as np
from scipy.optimize import lsq_linear

from tests.oracles import RATIONAL, quantile_objective, solve_exactly, with_ones


def deviations(X, w=None):
    """Population standard deviations: exactly 0 for a constant column."""
    X = X - X[0 if w is None else w.argmax()]
    return np.sqrt(np.average((X - np.average(X, axis=0, weights=w)) ** 2, axis=0, weights=w))


def spread(y):
    sizes = np.abs(y - np.median(y))
    return np.median(sizes[sizes > 0]) if sizes.any() else 1.0


def objective(fit, X, y, scales, w=None):
    b, share = fit.coef * scales, fit.penalty.l1_share
    penalty = fit.penalty.strength * (share * np.abs(b).sum() + (1 - share) * (b @ b) / 2)
    return np.average(fit.loss.value(y - fit.intercept - X @ fit.coef), weights=w) + penalty


def quantile_lasso_objective(X, y, tau, charges, w=None, intercept=True):
    """The least mean check loss plus charges·abs(coef), from HiGHS: two more rows for each column."""
    w = np.ones(len(y)) if w is None else w / w.mean()
    more = np.diag(len(y) * np.append(np.zeros(int(intercept)), charges))
    rows = np.vstack([with_ones(X - X[0] * intercept, intercept) * w[:, None], more, -more])
    targets = np.append((y - np.median(y) * intercept) * w, np.zeros(2 * len(more)))
    return quantile_objective(rows, targets, tau, intercept=False) * len(rows) / len(y)


def imbalance(fit, X, y, scales, w=None, blur=1e-9):
    """The least force that any subgradient leaves on a coefficient, as a share of what the rows could exert.

    It is 0 at the optimum. A row's slope may be any that the loss has within `blur` of its residual.
    """
    w = np.full(len(y), 1 / len(y)) if w is None else w / w.sum()
    r, share, first = y - fit.intercept - X @ fit.coef, fit.penalty.l1_share, int(fit.has_intercept)
    reach = blur * spread(y[w > 0]) + 1e-13 * (np.abs(y) + np.abs(X) @ np.abs(fit.coef))
    low, high = fit.loss.slope(r - reach), fit.loss.slope(r + reach)
    A = with_ones(X - first * X[w.argmax()], first)
    coef = np.append(np.zeros(first), fit.coef)
    scales = np.append(np.zeros(first), scales)
    l1, l2 = fit.penalty.strength * share * scales, fit.penalty.strength * (1 - share) * scales**2
    force = (w * (low + high) / 2) @ A - l2 * coef - l1 * np.sign(coef)
    # What the rows at a corner, and the penalty on each zero, may add to that.
    give = np.hstack([A.T * (w * (high - low) / 2), np.diag(l1)[:, coef == 0]])
    most = np.sqrt(w @ (A * A) * (w @ np.maximum(low**2, high**2)))
    force, give = force[most > 0] / most[most > 0], give[most > 0] / most[most > 0, None]
    loose = np.abs(give).max(axis=0, initial=0.0) > 1e-5
    if loose.any():
        sizes = np.linalg.norm(give[:, loose], axis=0)
        force = lsq_linear(give[:, loose] / sizes, force, (-sizes, sizes), method="bvls", tol=1e-14).fun
    return float((np.abs(force) - np.abs(give[:, ~loose]).sum(axis=1)).max(initial=0.0))


def exact_lasso_gap(fit, X, y, scales, w=None):
    """How far an MSE lasso can be above the minimum, as a share of its objective, in rational arithmetic.

    The residuals of the exact fit to the same columns and signs, shrunk until no pull beats the penalty,
    are a dual solution. Those of the fit itself would be mostly rounding if the target is huge.
    """
    w, first = np.ones(len(y)) if w is None else w, int(fit.has_intercept)
    A, beta = with_ones(X, first), fit.beta[1 - first :]
    charges = np.append(np.zeros(first), fit.penalty.strength * scales)
    used, signs = (beta != 0) | (np.arange(len(beta)) < first), np.sign(beta).astype(int)
    A, y, w, beta, charges = map(RATIONAL, (A, y, w, beta, charges))
    w = w / w.sum()
    weighted = A[:, used].T * w
    r = y - A[:, used] @ solve_exactly(weighted @ A[:, used], weighted @ y - (charges * signs)[used])
    pulls = np.abs((w * r) @ A)
    dual = r * min([1, *(charges[pulls > charges] / pulls[pulls > charges])])
    reached = w @ (y - A @ beta) ** 2 / 2 + charges @ np.abs(beta)
    return float(1 - w @ (dual * (y - dual / 2)) / reached)
