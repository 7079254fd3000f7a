"""k-NN by its definition, one query at a time. Ties are decided in integers where the data allows."""

import numpy as np


def brute(X, y, queries, k, w=None, scale=False, by_distance=False, leave_out=False, copied=None, tie=0):
    """Leaving out removes one repeat of a query's row, or all its copies where `copied` says so."""
    w = np.ones(len(y)) if w is None else np.asarray(w, float)
    repeats = (w == w.round()).all()
    centred = X - X[0]
    variance = np.average((centred - np.average(centred, 0, w)) ** 2, 0, w) if scale else np.ones(X.shape[1])
    out = []
    for i, query in enumerate(queries):
        left = w.copy()
        if leave_out and copied is not None and copied[i]:
            left[(query == X).all(axis=1) & (y == y[i])] = 0
        elif leave_out:
            left[i] = max(w[i] - 1, 0) if repeats else 0
        keep, counts = left > 0, left if repeats else np.ones(len(y))
        d = ((X[keep] - query) ** 2 / np.where(variance > 0, variance, np.inf)).sum(axis=1)
        order = d.argsort()
        radius = d[order[min(np.searchsorted(counts[keep][order].cumsum(), k), len(d) - 1)]]
        tied = np.abs(d - radius) <= (1e-14 if scale else tie) * radius
        inside = (d < radius) & ~tied
        share = min((k - counts[keep][inside].sum()) / counts[keep][tied].sum(), 1)
        pull = left[keep] * (inside + share * tied)
        if by_distance:
            pull = pull * (d == 0) if d.min() == 0 else pull / np.sqrt(d)
        out.append(pull @ y[keep] / pull.sum())
    return np.array(out)
