import numpy as np
import pytest

import steadfit as sf
from steadfit.simulate import people


@pytest.fixture(scope="session")
def demo():
    return sf.report(people(), "weight", None)


@pytest.fixture(scope="session")
def odd_names():
    return ["<b>x</b>", "5% $_#", r"\input{x}", "größe", "$a$", '#read("x") *b* @c', "a--b's", "{{ 7*7 }}"]


@pytest.fixture(scope="session")
def odd(odd_names):
    """Odd names in every role: features, the target, a category's levels and the title."""
    rng = np.random.default_rng(0)
    X = rng.normal(10, 1, (120, len(odd_names)))
    table = dict(zip(odd_names, X.T, strict=True))
    table["kind \U00013000"] = rng.choice(["<i>a", "b & c}"], 120).tolist()
    table["w" * 90] = rng.normal(size=120)
    y = X @ np.arange(1, 9) + rng.normal(size=120)
    y[7] *= 10
    return sf.report(table | {"</title>$y$": y}, "</title>$y$", None)
