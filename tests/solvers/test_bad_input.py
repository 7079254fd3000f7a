import numpy as np
import pytest

import steadfit as sf

X, Y = np.arange(12.0).reshape(6, 2) ** 2, np.arange(6.0)


def changed(values, at, to):
    values = values.copy()
    values[at] = to
    return values


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (changed(X, (4, 1), np.nan), Y, None, "X has NaN .* row 4, column 1"),
        (changed(X, (3, 0), -np.inf), Y, None, "X has infinity at row 3, column 0"),
        (X, changed(Y, 2, np.nan), None, "y has NaN .* row 2"),
        (changed(X, (1, 1), 1e200), Y, None, "Column 1 .* row 1; the limits"),
        (X * 1e-200, Y, None, "Column 0 .* the limits"),
        (X[:0], Y[:0], None, "empty"),
        (X, Y[:5], None, "6 rows but y has 5"),
        (X, Y, np.ones(5), "6 rows but weights has 5"),
        (X, Y, changed(Y, 3, -1), "negative .* row 3"),
        (X, Y, changed(Y, 5, np.nan), "weights has NaN .* row 5"),
        (X, Y, 0 * Y, "All weights are zero"),
    ],
)
def test_the_error_names_cause_and_place(X, y, weights, message, loss):
    with pytest.raises(sf.DataError, match=message):
        sf.fit(X, y, weights=weights, loss=loss)


def test_the_first_bad_row_of_a_large_table_is_named():
    X = np.ones((500_000, 3))
    X[[333_333, 444_444], 2] = np.nan
    with pytest.raises(sf.DataError, match="row 333333, column 2"):
        sf.fit(X, np.ones(len(X)))


@pytest.mark.parametrize("tau", [0, 1, -0.1, 50, np.nan, "0.5"])
def test_tau_must_be_inside_the_unit_interval(tau):
    with pytest.raises(sf.UsageError, match="tau must lie strictly between 0 and 1"):
        sf.Quantile(tau)


def test_wrong_settings():
    with pytest.raises(sf.UsageError, match="delta must be a positive"):
        sf.Huber(0)
    with pytest.raises(sf.UsageError, match="Unknown loss 'l7'"):
        sf.fit(X, Y, loss="l7")
