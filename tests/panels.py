"""Simulated panels that are the same on every machine, so that R's answers to them can be stored."""

import numpy as np
import pandas as pd

from steadfit.rows.base import uniform


def panel(n=700, people=260, firms=40, parts=1):
    """Some people have one row. Each has one region, and firms in one of the unconnected `parts`."""
    draws = [uniform(np.arange(n), seed) for seed in range(9)]
    person, year = (people * draws[0]).astype(int), (6 * draws[1]).astype(int)
    firm = (firms // parts * draws[2] ** 3).astype(int) * parts + person % parts
    x, u = draws[3] + np.sin(person) + year / 5, draws[4] + np.cos(firm)
    y = 2 * x - u + np.sin(person) + np.cos(3 * firm) + year / 3 + (draws[5] - 0.5) * (1 + 3 * draws[3])
    ids = {"person": person, "firm": firm, "year": year, "region": person % 13}
    extra = {"w": 0.2 + draws[6], "n": 1 + (2.5 * draws[7] ** 2).astype(int)}
    kind = np.array(list("pqr"))[(3 * draws[8]).astype(int)]
    return pd.DataFrame({"y": y, "x": x, "u": u, "z": np.cos(2.0 * person), "kind": kind, **ids, **extra})
