import pickle

import numpy as np
import pytest

import steadfit as sf
from steadfit.simulate import people

TABLE = dict(zip(["<b>x</b>", "$y$"], people().values(), strict=True))


@pytest.mark.parametrize(
    ("make", "words"), [(sf.fit, "95% interval"), (sf.compare, "Linear (Huber)"), (sf.outliers, "pounds")]
)
def test_results_show_as_tables_and_names_stay_text(make, words):
    shown = make(TABLE, "$y$")._repr_html_()
    assert "<table>" in shown
    assert words in shown
    assert "<b>" not in shown
    assert "mathjax_ignore" in shown


def test_a_fit_shows_its_slope_with_or_without_its_rows():
    fit = sf.fit(TABLE, "$y$")
    assert f">{np.polyfit(*TABLE.values(), 1)[0]:.0f}" in fit._repr_html_()
    assert pickle.loads(pickle.dumps(fit))._repr_html_() == fit._repr_html_()


def test_a_diverged_fit_says_so():
    fit = sf.fit(TABLE, "$y$", solver=sf.GradientDescent(step=50, iterations=500))
    assert "Diverged" in fit._repr_html_()


def test_no_suspects():
    assert "No suspects in 300 rows" in sf.outliers(people(in_pounds=0), "weight")._repr_html_()
