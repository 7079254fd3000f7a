import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from tests.reference import HARD, read_json, read_xyw

PROBLEMS = read_json(HARD / "expected.json")["quantile_crossing"]["problems"]
X, Y, _ = read_xyw(HARD / "quantile_crossing.csv")


def test_each_fit_is_exact_and_together_they_never_cross():
    model = sf.quantiles(X, Y, [problem["tau"] for problem in reversed(PROBLEMS)])
    for problem in PROBLEMS:
        assert_allclose(model[problem["tau"]].beta, problem["coefficients"], rtol=1e-9)
    separate = np.column_stack([fit.predict(X) for fit in model.fits])
    assert np.diff(separate).min() < -1e-3
    assert np.diff(model.predict(X)).min() >= 0
    assert_allclose(model.predict(X), np.sort(separate))


def test_a_saved_model_predicts_the_same(tmp_path):
    model = sf.quantiles(X, Y)
    model.save(tmp_path / "bands.json")
    loaded = sf.load(tmp_path / "bands.json")
    assert loaded.taus == (0.1, 0.5, 0.9)
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("taus", [[], [0.5, 1], [10, 90], "0.5", None])
def test_bad_taus_are_refused(taus):
    with pytest.raises(sf.UsageError, match="tau"):
        sf.quantiles(X, Y, taus)
