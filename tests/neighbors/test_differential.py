"""Random awkward problems against brute force. STEADFIT_PROBLEMS sets how many."""

import os
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

import steadfit as sf
from steadfit.data.dataset import as_dataset
from steadfit.neighbors.copies import NO_COPY, originals
from steadfit.neighbors.points import Points
from steadfit.rows import Rows, add
from tests.neighbors.brute import brute

SHAPES = {
    "gaussian": lambda rng, n, p: rng.standard_normal((n, p)),
    "grid": lambda rng, n, p: rng.integers(0, 4, (n, p)) * 1.0,
    "one-hot": lambda rng, n, p: np.eye(p)[rng.integers(0, p, n)],
    "duplicates": lambda rng, n, p: rng.standard_normal((n, p)) * (rng.random((n, 1)) < 0.1),
    "offset": lambda rng, n, p: 1.7e9 + rng.standard_normal((n, p)),
    "timestamps": lambda rng, n, p: 1.7e15 + rng.integers(0, 1000, (n, p)),
    "far clusters": lambda rng, n, p: rng.standard_normal((n, p)) + 1e6 * rng.integers(0, 3, (n, 1)),
    "mixed units": lambda rng, n, p: rng.standard_normal((n, p)) * 10.0 ** rng.integers(-6, 6, p),
    "tiny": lambda rng, n, p: 1e-60 * rng.standard_normal((n, p)),
    "heavy": lambda rng, n, p: rng.standard_cauchy((n, p)),
    "constant": lambda rng, n, p: np.full((n, p), 0.1),
}


class Streamed(Rows):
    """Uneven blocks of rows that claim not to fit in memory."""

    def __init__(self, rows, cuts):
        self.whole, self.cuts, self.n_columns = rows.collect(), cuts, rows.n_columns

    def reduce(self, function, merge=add):
        parts = np.split(np.arange(self.whole.n), self.cuts)
        return reduce(merge, (function(self.whole.take(part)) for part in parts if len(part)))


@pytest.mark.filterwarnings("ignore:A doubtful prediction")  # some queries are far on purpose
@pytest.mark.parametrize("seed", range(int(os.environ.get("STEADFIT_PROBLEMS", 150))))
def test_predictions_and_losses_equal_brute_force(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    n, p = int(rng.choice([2, 5, 40, 150, 1500])), int(rng.choice([1, 2, 3, 9, 30]))
    points = SHAPES[list(SHAPES)[seed % len(SHAPES)]](rng, n + 20, p)
    X, queries, y = points[:n], points[-25:].copy(), rng.standard_normal(n)
    w = [None, None, rng.integers(0, 4, n) * 1.0, rng.lognormal(0, 2, n)][rng.integers(4)]
    if w is not None:
        w[:2] += 1
    scale, by_distance = rng.random(2) < 0.5
    k = int(rng.integers(1, min(n if w is None else (w > 0).sum(), 30) + 1))
    if method := [None, "tree", "compiled", "float32", "float64"][rng.integers(5)]:
        monkeypatch.setattr(Points, "_quickest", lambda *_: method)
    data = as_dataset(X, y, weights=w)
    if rng.random() < 0.4:
        data = replace(data, rows=Streamed(data.rows, np.sort(rng.integers(0, n, 4))))
    if rng.random() < 0.5:
        monkeypatch.setattr("steadfit.neighbors.points.TRIALS", 1)
    queries[-1] += (queries[-1] - X[0]) * 10.0 ** rng.integers(0, 4)
    settings = {"scale": scale, "weighting": "distance" if by_distance else "uniform"}

    expected = brute(X, y, queries, k, w, scale, by_distance)
    np.testing.assert_allclose(sf.knn(data, k=k, **settings).predict(queries), expected, atol=1e-8)

    if n <= 150:
        tuning = sf.knn(data, max_k=k, **settings).tuning
        rows = data.rows.collect()
        counts = rows.w if w is not None and (w == w.round()).all() else np.ones(rows.n)
        copied = np.zeros(n, bool)
        copied[rows.ids] = originals(rows, counts) != NO_COPY
        for losses, leave_out in (tuning.training, False), (tuning.held_out, True):
            r = y - brute(X, y, X, tuning.ks[-1], w, scale, by_distance, leave_out, copied)
            assert losses[-1] == pytest.approx(np.average(r * r / 2, weights=w), abs=1e-8)
