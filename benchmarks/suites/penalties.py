"""Ridge and lasso.

Tuned fits agree if their errors on new rows are within 2%, or ours is lower. Fits of one strength agree
if their objectives do.
"""

import numpy as np
from sklearn.linear_model import Lasso, LassoCV, Ridge, RidgeCV

import steadfit as sf
from benchmarks.data import size
from benchmarks.harness import Job
from benchmarks.rlang import r_peer

GLMNET = 'as.numeric(coef(cv.glmnet(X, y, alpha = {}, nfolds = 5), s = "lambda.min"))'
STRENGTH = 0.01


def simulated(n, p):
    """Gaussian columns, ten of which matter, and Gaussian noise; and the true coefficients."""
    rng = np.random.default_rng(0)
    X, beta = rng.standard_normal((n, p)), np.append(rng.standard_normal(11), np.zeros(p - 10))
    return X, beta[0] + X @ beta[1:] + rng.standard_normal(n), beta


def tuned(name, n, p, target):
    X, y, truth = simulated(n, p)

    def scikit_learn():
        # RidgeCV is quickest when it leaves out one row at a time, so it may.
        peer = (LassoCV(cv=5) if name == "lasso" else RidgeCV(np.geomspace(1e-2, 1e5, 20))).fit(X, y)
        return np.append(peer.intercept_, peer.coef_)

    def agree(ours, theirs):
        errors = [1 + np.sum((beta - truth) ** 2) for beta in (ours, theirs)]  # expected on a new row
        return errors[0] <= 1.02 * errors[1]

    peers = {"scikit-learn": scikit_learn}
    peers |= r_peer("cv.glmnet", "glmnet", GLMNET.format(int(name == "lasso")), X, y)
    return Job(f"Tuned {name}, {size(n, p)}", lambda: sf.fit(X, y, penalty=name).beta, peers, agree, target)


def fixed(name, n, p):
    """scikit-learn's lasso gets a tolerance at which it agrees with the exact answer."""
    X, y, _ = simulated(n, p)
    ours = {"lasso": sf.Lasso, "ridge": sf.Ridge}[name](0.05, scale=False)
    peer = Lasso(0.05, tol=1e-8, max_iter=100_000) if name == "lasso" else Ridge(0.05 * n)
    return Job(
        f"One {name}, {size(n, p)}",
        lambda: sf.fit(X, y, penalty=ours).coef,
        {"scikit-learn": lambda: peer.fit(X, y).coef_},
        lambda ours, theirs: np.allclose(ours, theirs, atol=1e-5),
        None,
    )


def median_lasso(n, p, target):
    X, y, _ = simulated(n, p)
    call = f"rq.fit.lasso(X1, y, lambda = c(0, rep({n * STRENGTH}, {p})))$coefficients"

    def objective(beta):
        return np.abs(y - beta[0] - X @ beta[1:]).mean() + STRENGTH * np.abs(beta[1:]).sum()

    return Job(
        f"Median lasso, {size(n, p)}",
        lambda: sf.fit(X, y, loss="mae", penalty=sf.Lasso(STRENGTH, scale=False)).beta,
        r_peer("rq.fit.lasso", "quantreg", call, X, y),
        lambda ours, theirs: abs(objective(ours) / objective(theirs) - 1) < 1e-7,
        target,
    )


def jobs():
    for name in "lasso", "ridge":
        yield tuned(name, 1_000_000, 20, 15)
        yield tuned(name, 100_000, 200, 5)
        yield fixed(name, 200, 10)
        yield fixed(name, 200, 500)
    yield tuned("lasso", 500, 5_000, 2)
    yield median_lasso(50_000, 50, 10)
