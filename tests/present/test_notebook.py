import pickle

import numpy as np
import pytest

import steadfit as sf
from steadfit.data.simulate import people
from steadfit.present import notebook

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
    assert f">{np.polyfit(*TABLE.values(), 1)[0]:.0f}" in notebook.fit_html(fit)
    assert notebook.fit_html(pickle.loads(pickle.dumps(fit))) == notebook.fit_html(fit)


def test_a_diverged_fit_says_so():
    fit = sf.fit(TABLE, "$y$", solver=sf.GradientDescent(step=50, iterations=500))
    assert "Diverged" in notebook.fit_html(fit)


def test_no_suspects():
    assert "No suspects in 300 rows" in notebook.outliers_html(sf.outliers(people(in_pounds=0), "weight"))
