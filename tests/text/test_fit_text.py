import numpy as np
import pytest

import steadfit as sf
from steadfit.core.wording import printable
from steadfit.text.plain import aligned

X = np.random.default_rng(0).normal(50, 15, (300, 4))


def test_control_characters_are_spelt_out_and_letters_kept():
    assert printable("größe\x1b[2J\n\u202e") == r"größe\x1b[2J\n\u202e"
    assert aligned([["a\n", "1"], ["bcde", "22"]]) == "a\\n    1\nbcde  22"


def test_repr_is_the_equation():
    fit = sf.fit(X[:, :2], 3 - 2 * X[:, 0] + 0.5 * X[:, 1])
    assert repr(fit) == "<Fit y = 3 - 2 x0 + 0.5 x1; MSE, 300 rows, converged>"


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (X[:, 0] + X[:, 2], "perfect: y is given away by x0, x2."),
        ((X[:, 1] / 2.2046).round(2), "almost perfect: y is given away by x1."),
        (np.full(300, 0.1), "same value in every row"),
    ],
)
@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
def test_a_perfect_fit_says_what_gives_the_target_away(y, words, loss):
    assert words in sf.fit(X, y, loss=loss).summary()


def test_only_a_true_leak_is_called_one():
    assert "given away" not in sf.fit(X[:, :3], X[:, 0] + 0.05 * X[:, 3]).summary()
    assert "as many coefficients as rows" in sf.fit(X[:3, :3], X[:3, 3]).summary()


def test_aliased_columns_are_named():
    assert "coefficient 0: x2." in sf.fit(np.c_[X[:, :2], X[:, 0] - X[:, 1]], X[:, 3]).summary()


@pytest.mark.parametrize(("levels", "listed"), [(16, 15), (17, 0), (1_500, 0)])
def test_a_large_category_hides_no_other_column(levels, listed):
    x, noise = np.random.default_rng(0).normal(size=(2, 4 * levels))
    shops = np.char.add("s", (np.arange(4 * levels) % levels).astype(str))
    fit = sf.fit({"shop": shops, "size": x, "y": 7 * x + noise / 1e3}, "y")
    summary, notebook = fit.summary(), fit._repr_html_()
    assert (summary.count("\nshop="), notebook.count(">shop = ")) == (listed, listed)
    assert float(summary.split("\nsize")[-1].split()[0]) == pytest.approx(7, abs=0.01)
    assert ">size<" in notebook
    assert (f"{levels:,} levels" in summary) == (not listed)
