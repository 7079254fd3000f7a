"""The MM estimator."""

import steadfit as sf
from benchmarks.data import awkward, gaussian, size
from benchmarks.harness import Job, close
from benchmarks.rlang import r_peer

# lmrob's defaults, but for the covariance matrix, which sf.fit does not compute either.
LMROB = 'lmrob.fit(X1, y, control = lmrob.control(cov = "none"))$coefficients'


def job(label, X, y, target):
    peers = r_peer("lmrob", "robustbase", LMROB, X, y)
    return Job(
        f"MM, {label}{size(*X.shape)}", lambda: sf.fit(X, y, loss="mm").beta, peers, close(1e-5), target
    )


def jobs():
    for n, p in (200, 1), (200, 10), (10_000, 10), (10_000, 100), (100_000, 10), (1_000_000, 10):
        yield job("", *gaussian(n, p), 5 if (n, p) == (100_000, 10) else 2)
    yield job("awkward ", *awkward(100_000), None)  # lmrob fails on its rare category
