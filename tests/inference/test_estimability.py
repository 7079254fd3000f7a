"""Which of collinear columns is aliased, and which of the others keep their errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from tests.panels import panel


@pytest.mark.parametrize("loss", ["mse", "huber", "mae", "mm"])
@pytest.mark.parametrize(("n", "people"), [(200, 12), (2000, 120)], ids=["dense", "coded"])
def test_what_a_category_explains_is_aliased_in_any_order(n, people, loss):
    data = panel(n, people).eval("odd = 1 * (person % 2)")
    data["area"] = np.array(list("abc"))[data.person % 3]
    for formula, step in (
        ("y ~ z + odd + area + x + C(person)", 1),
        ("y ~ C(person) + x + area + odd + z", -7),
    ):
        fit = sf.fit(data.assign(person=data.person * step), formula, loss=loss)
        assert set(fit.aliased) == {"z", "odd", "area=b", "area=c"}
        assert [name for name, p in zip(fit.names, fit.errors().p_values[1:], strict=True) if p >= 0] == ["x"]


def test_a_number_before_its_indicators_is_aliased_in_an_array():
    data = panel(200, 5)
    X = np.column_stack([data.z, data.x, np.eye(5)[data.person, 1:]])
    assert sf.fit(X, data.y).aliased == ("x0",)


def test_the_parts_of_a_total_have_no_errors():
    data = panel().eval("total = x + u")
    fit = sf.fit(data, "y ~ x + u + total + z")
    assert fit.aliased == ("total",)
    assert_allclose(fit.stderr, [np.nan] * 3 + [sf.fit(data, "y ~ x + u + z").stderr[2]])
    with pytest.raises(ValueError, match="not estimable"):
        fit.test("x")


def test_copies_and_a_full_set_of_indicators_change_no_other_error():
    data = panel(200, 3)
    X = np.column_stack([data.x, 32 + 1.8 * data.x, np.ones(200), np.eye(3)[data.person]])
    fit, kept = sf.fit(X, data.y), [0, 3, 4]
    assert fit.aliased == ("x1", "x2", "x5")
    assert_allclose(fit.stderr[kept], sf.fit(X[:, kept], data.y).stderr)
