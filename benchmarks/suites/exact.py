"""Exact fits: the whole `sf.fit` call, input checks included."""

import tracemalloc

import numpy as np
import pinball
import pyqreg
import statsmodels.api as sm
from sklearn.linear_model import HuberRegressor, LinearRegression, QuantileRegressor, Ridge

import steadfit as sf
from benchmarks.data import awkward, gaussian, size
from benchmarks.harness import Job, close
from benchmarks.rlang import r_peer

# rows, columns, and the targets for quantiles, Huber and MSE
SIZES = [(200, 3, 2, 2, 1), (10_000, 10, 3, 3, 2), (100_000, 100, 10, 8, 2), (1_000_000, 10, 15, 20, 3)]
TAILS = (0.01, 0.9, 0.98)
NINETEEN = np.arange(1, 20) / 20


def jobs():
    for n, p, quantile_target, huber_target, mse_target in SIZES:
        X, y = gaussian(n, p)
        yield mse_job(f"MSE, {size(n, p)}", X, y, mse_target)
        yield huber_job(f"Huber, {size(n, p)}", X, y, huber_target)
        yield quantile_job(f"MAE, {size(n, p)}", X, y, 0.5, quantile_target)
        if 200 < n < 1_000_000:
            yield quantile_job(f"Quantile 0.9, {size(n, p)}", X, y, 0.9, quantile_target)
    for tau in TAILS:
        yield quantile_job(f"Quantile {tau}, {size(n, p)}", X, y, tau, 10)
    yield quantile_job(f"MAE, t(3) noise, {size(n, p)}", *gaussian(n, p, freedom=3), 0.5, 15)
    conquer = r_peer("conquer", "conquer", "conquer(X, y)$coeff", X, y)
    ours = _ours(X, y, "mae")
    yield Job(f"Exact MAE against smoothed, {size(n, p)}", ours, conquer, close(1e-9), 3, ("conquer",))

    X, y = awkward(300_000)
    yield mse_job("MSE, awkward 300,000 x 12", X, y, 2)
    yield huber_job("Huber, awkward 300,000 x 12", X, y, 10)
    for tau in sorted((0.5, *TAILS)):
        yield quantile_job(f"Quantile {tau}, awkward 300,000 x 12", X, y, tau, 10)

    X, y = gaussian(100_000, 10)
    pfnb = r_peer("R pfnb", "quantreg", "rq.fit.pfnb(X1, y, (1:19) / 20)$coefficients", X, y)
    yield Job(
        "19 quantiles, 100,000 x 10",
        lambda: np.concatenate([fit.beta for fit in sf.quantiles(X, y, NINETEEN).fits]),
        pfnb,
        close(1e-4),
        3,
    )


def mse_job(name, X, y, target):
    X1 = sm.add_constant(X)
    peers = {
        "Ridge by Cholesky": _estimator(Ridge(alpha=0, solver="cholesky"), X, y),
        "LinearRegression": _estimator(LinearRegression(), X, y),
        "statsmodels": lambda: sm.OLS(y, X1).fit().params,
    }
    if len(y) > 200:  # on tiny tables only Python peers count, as R's start-up would dwarf the fit
        peers |= r_peer("R lm.fit", "stats", "lm.fit(X1, y)$coefficients", X, y)
    return Job(name, _ours(X, y, "mse"), peers, close(1e-8), target)


def huber_job(name, X, y, target):
    X1 = sm.add_constant(X)
    peers = {
        "scikit-learn": _estimator(HuberRegressor(alpha=0), X, y),
        "statsmodels": lambda: sm.RLM(y, X1).fit().params,
    }
    if len(y) > 200:
        peers |= r_peer("R rlm", "MASS", "rlm(X1, y)$coefficients", X, y)
    return Job(name, _ours(X, y, "huber"), peers, close(1e-3), target, other_answer=("scikit-learn",))


def quantile_job(name, X, y, tau, target):
    X1, loss = sm.add_constant(X), sf.Quantile(tau)
    fortran = np.asfortranarray(X1)
    peers = {
        "pinball-qr pfn": _estimator(pinball.QuantileRegressor(tau, "pfn"), X, y),
        "pyqreg2 preprocessed": lambda: pyqreg.QuantReg(y, fortran).fit_preproc_ipm(
            tau, np.random.default_rng(0)
        ),
        **r_peer("R pfn", "quantreg", f"rq.fit.pfn(X1, y, {tau})$coefficients", X, y),
    }
    if X.size < 5e6:  # beyond this the methods without preprocessing are far behind
        peers["pinball-qr fn"] = _estimator(pinball.QuantileRegressor(tau, "fn"), X, y)
        peers["pyqreg2"] = lambda: pyqreg.QuantReg(y, fortran).fit_ipm(tau)
    if len(y) <= 10_000:
        peers["statsmodels"] = lambda: sm.QuantReg(y, X1).fit(tau).params
        peers["scikit-learn"] = _estimator(QuantileRegressor(quantile=tau, alpha=0), X, y)
    compiled = tuple(peer for peer in peers if len(y) <= 200 and peer not in ("statsmodels", "scikit-learn"))

    def agree(ours, theirs):
        best, other = (loss.value(y - X1 @ beta).mean() for beta in (ours, theirs))
        return best * (1 - 1e-12) <= other <= best * (1 + 1e-7)

    return Job(name, _ours(X, y, loss), peers, agree, target, ("statsmodels",), shown_only=compiled)


def report():
    X, y = gaussian(10_000_000, 10)
    print(f"\n| Extra memory at {size(*X.shape)} | Share of X (target: under 50%) |\n|---|--:|")
    for loss in ("mse", "huber", "mae", "mm"):
        tracemalloc.start()
        sf.fit(X, y, loss=loss)
        print(f"| {loss} | {tracemalloc.get_traced_memory()[1] / X.nbytes:.1%} |")
        tracemalloc.stop()


def _ours(X, y, loss):
    return lambda: sf.fit(X, y, loss=loss).beta


def _estimator(model, X, y):
    return lambda: np.append(model.fit(X, y).intercept_, model.coef_)
