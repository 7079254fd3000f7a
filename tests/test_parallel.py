import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import steadfit as sf
from steadfit.rows import ArrayRows
from tests.oracles import table


def fit_large(loss):
    return sf.fit(*table(300_000, 4), loss=loss).beta


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_concurrent_fits_agree_and_restore_blas():
    losses = ["mse", "mae", "huber"] * 2
    alone = [fit_large(loss) for loss in losses]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = blas_threads()
        np.testing.assert_array_equal(list(pool.map(fit_large, losses)), alone)
        assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fits_work_after_fork():
    expected = fit_large("mae")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fit_large, ["mae"]).get(60), expected)


def test_an_interrupted_pass_leaves_nothing_behind():
    expected = fit_large("mse")

    def interrupt(left, right):
        raise KeyboardInterrupt

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with pytest.raises(KeyboardInterrupt) as held:  # a notebook keeps the traceback alive, too
            ArrayRows(*table(900_000, 4)).reduce(lambda block: block.n, interrupt)
        assert held.traceback and blas_threads() == before
    np.testing.assert_array_equal(fit_large("mse"), expected)
