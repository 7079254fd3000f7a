"""Simulated tables with levels and sparse columns, fitted as they are and written out."""

from dataclasses import replace

import numpy as np
from scipy import sparse

import steadfit as sf
from steadfit.data.dataset import as_dataset
from steadfit.rows import ArrayRows, Dense
from steadfit.rows.design import Levels, side_by_side
from steadfit.rows.design.sparse import Sparse


def levels(rng, n, count, unevenness=0.0):
    shares = np.arange(1.0, count + 1) ** -unevenness
    return rng.permutation(count)[rng.choice(count, n, p=shares / shares.sum())]


def layouts(n=600, seed=0):
    """The target, and the parts of X for each kind of table."""
    rng = np.random.default_rng(seed)
    x, g, h = rng.standard_normal((n, 2)), levels(rng, n, 30), levels(rng, n, 5)
    cells = Sparse(sparse.random_array((n, 8), density=0.1, rng=rng, format="csr"))
    y = x @ [1, 2] + 3 * rng.standard_normal(30)[g] + h + rng.standard_t(3, n)
    return y, {
        "one category": [Dense(x), Levels(g, 30)],
        "only levels": [Levels(g, 30)],
        "only sparse": [cells],
        "everything": [Levels(h, 5), Dense(x + 1e3), Levels(g, 30), cells],
        "nested first": [Levels(g // 6, 5), Dense(x), Levels(g, 30)],
        "nested last": [Levels(g, 30), Dense(x), Levels(g // 6, 5)],
        "constant in levels": [Dense(np.c_[x, np.sqrt(g + 7.0) + 1e4, 3 * x[:, 0] + g]), Levels(g, 30)],
        "empty levels": [Dense(np.c_[x, np.zeros(n), np.full(n, 5.0)]), Levels(g + 1, 33), Levels(h + 1, 7)],
        "raw powers": [Dense(rng.uniform(1000, 1050, (n, 1)) ** np.arange(1, 5)), Levels(g, 30)],
        "nearly collinear": [Dense(np.c_[x, x[:, 0] + 1e-7 * rng.standard_normal(n)]), Levels(g, 30)],
    }


def fit_coded(parts, y, w=None, **options):
    design = side_by_side(parts, len(y), coded=True)
    names_only = as_dataset(np.ones((1, design.n_columns)), [0.0])
    return sf.fit(replace(names_only, rows=ArrayRows(design, y, w)), **options)


def written_out(parts):
    return np.hstack([part.dense() for part in parts])
