"""Random formulas, each with a table and with columns of the same span that are built without Steadfit."""

from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

NUMBERS = {
    "x": lambda t: t.x,
    "z": lambda t: t.z,
    "`a gap`": lambda t: t["a gap"],
    "log(x)": lambda t: np.log(t.x),
    "sqrt(x)": lambda t: np.sqrt(t.x),
    "I(x^2)": lambda t: t.x**2,
    "I(z^3)": lambda t: t.z**3,
    "I(z / (1 + x))": lambda t: t.z / (1 + t.x),
    "pmax(z, 0.2)": lambda t: t.z.clip(0.2),
    "log1p(`a gap`)": lambda t: np.log1p(t["a gap"]),
}
CATEGORIES = {
    "g": lambda t: t.g,
    "h": lambda t: t.h,
    'C(f, base="q")': lambda t: t.f,
    "C(k)": lambda t: t.k,
    "I(z > 0)": lambda t: t.z > 0,
    "weekday(t)": lambda t: t.t.dt.day_of_week,
}
POWERS = ["poly(z, 2)", "poly(u, 3, raw=TRUE)"]


def random_table(rng, n):
    """Simulated. A tenth of `a gap` and of h is blank, and a few targets are."""
    x, z, gap = rng.uniform(1, 9, n), rng.normal(size=n), rng.uniform(0, 3, n)
    g, h, k = rng.integers(0, [3, 2, rng.choice([4, 12])], (n, 3)).T
    y = np.exp(np.sin(x) / 2 + z * g / 5 + gap * h / 4 + k / 10 + 0.1 * rng.standard_t(3, n))
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 400, n), "D")
    columns = {"x": x * rng.choice([1, 1e3]), "z": z, "a gap": gap, "k": k, "t": days, "y": y}
    columns |= {"u": rng.uniform(5, 15, n), "f": rng.choice(list("pqr"), n)}
    table = pd.DataFrame(columns | {"g": np.array(list("pqr"))[g], "h": np.array(["low", "high"])[h]})
    for name, share in ("a gap", 0.1), ("h", 0.1), ("y", 0.02):
        table.loc[rng.random(n) < share, name] = None
    return table


def random_terms(rng):
    """The right side of a formula, its terms as sets of variables, and whether it has an intercept."""
    texts, terms = [], set()
    for _ in range(rng.integers(1, 4)):
        names = rng.choice([*NUMBERS, *CATEGORIES, *POWERS], rng.choice([1, 2, 2, 3]), replace=False).tolist()
        subsets = [set(each) for size in (1, 2, 3) for each in combinations(names, size)]
        text, added = [
            (":".join(names), [names]),
            (" * ".join(names), subsets),
            (f"({' + '.join(names)})^2", [each for each in subsets if len(each) <= 2]),
            (" / ".join(names), [names[:size] for size in (1, 2, 3)]),
        ][rng.integers(4)]
        texts.append(text)
        terms |= set(map(frozenset, added))
    right, has_intercept = " + ".join(texts), rng.random() < 0.8
    if len(terms) > 1 and rng.random() < 0.2:
        terms.remove(frozenset(removed := sorted(map(sorted, terms))[rng.integers(len(terms))]))
        right += " - " + ":".join(removed)
    if any(_loses_a_level(term - {name}, terms) for term in terms for name in term & CATEGORIES.keys()):
        return random_terms(rng)
    return right + " - 1" * (not has_intercept), terms, has_intercept


def _loses_a_level(rest, terms):
    """In `x:g + g:h`, R drops a level of h as if g were a term. The span then depends on the baseline."""
    return (
        rest and rest not in terms and any(rest < term and term - rest - CATEGORIES.keys() for term in terms)
    )


def kept_rows(table, terms, blanks):
    """Those with a target, and unless blanks are filled, with every cell that the terms use."""
    names = frozenset().union(*terms)
    used = ["h"] * ("h" in names) + ["a gap"] * any("gap" in name for name in names)
    return table.dropna(subset=["y", *used * (blanks == "drop")])


def columns_of(table, terms, has_intercept):
    """Every category keeps all its levels, which spans what R's contrasts do. Blank numbers are marked."""
    products = [reduce(_products, [_variable(table, name) for name in term]) for term in terms]
    marks = [table[["a gap"]].isna()] * any("gap" in name for term in terms for name in term)
    return np.hstack([np.ones((len(table), int(has_intercept))), *products, *marks])


def _variable(table, name):
    if name in CATEGORIES:
        return pd.get_dummies(CATEGORIES[name](table), dummy_na=True, dtype=float).to_numpy()
    if name in NUMBERS:
        values = NUMBERS[name](table)
        return values.fillna(values.median()).to_numpy()[:, None]
    if "raw" in name:
        return table.u.to_numpy()[:, None] ** [1, 2, 3]
    powers = table.z.to_numpy()[:, None] ** [1, 2]
    return powers - powers.mean(axis=0)


def _products(left, right):
    columns = (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
    return columns[:, columns.any(axis=0)]
