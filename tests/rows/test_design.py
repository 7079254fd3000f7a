import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from steadfit.rows import ArrayRows, Block, memory
from steadfit.rows.design import Levels, Stacked, kernels, side_by_side
from steadfit.rows.design.sparse import Sparse, from_sparse
from tests.coded import layouts, written_out

Y, LAYOUTS = layouts(200)


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_operation_equals_that_on_the_written_out_matrix(name):
    design, X = side_by_side(LAYOUTS[name], len(Y), coded=True), written_out(LAYOUTS[name])
    rng, (n, p) = np.random.default_rng(0), X.shape
    coef, values, mass = rng.random((p, 4)), rng.random((n, 4)), rng.random(n)
    ones = np.c_[np.ones(n), X]
    assert_array_equal(design.dense(), X)
    assert_array_equal(design.sparse().toarray(), X)
    assert_array_equal(design.select([p - 1, 0]), X[:, [p - 1, 0]])
    for right, left in ((coef, values), (coef[:, :2], values[:, :2]), (coef[:, 0], values[:, 0])):
        assert_allclose(design.times(right), X @ right, atol=1e-10)
        assert_allclose(design.transposed_times(left), X.T @ left, atol=1e-10)
    assert_allclose(design.gram(mass), ones.T * mass @ ones, atol=1e-10)
    assert_allclose(design.gram(None), ones.T @ ones, atol=1e-10)
    assert_allclose(design.quadratic(coef @ coef.T), ((X @ coef) ** 2).sum(axis=1))
    pieces = [design.take(slice(0, 50)), design.take(slice(50, 50)), design.take(np.arange(50, n))]
    assert_array_equal(design.join(pieces).dense(), X)


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("compiled", [None, kernels])
def test_compiled_and_plain_sparse_products_agree(compiled, index, monkeypatch):
    monkeypatch.setattr(Sparse, "_kernels", lambda self: compiled)
    matrix = sparse.csr_array(([1.0, 2, 4, 5], np.array([2, 0, 1, 0], index), np.array([0, 2, 2, 4], index)))
    design, X, mass = Sparse(matrix), matrix.toarray(), np.array([2.0, 1, 3])
    form = np.array([[2.0, 1, 0], [1, 3, 5], [0, 5, 7]])
    assert_allclose(design.products(mass), X.T * mass @ X)
    assert_allclose(design.quadratic(form), (X @ form * X).sum(axis=1))
    assert_allclose(design.normal_times(mass, form[:, :2]), X.T * mass @ X @ form[:, :2])
    assert_allclose(design.column_sums(mass, mass), [mass @ X, mass @ X**2, mass**2 @ X])


def test_repeated_cells_add_up_and_the_users_matrix_is_left_alone():
    cells = sparse.random_array((5000, 100), density=0.01, rng=0, format="csr")
    twice = sparse.csr_array((cells.data.repeat(2), cells.indices.repeat(2), 2 * cells.indptr), cells.shape)
    assert_allclose(from_sparse(twice).column_sums(None, np.ones(5000))[1], 4 * (cells * cells).sum(axis=0))
    assert twice.nnz == 2 * cells.nnz


def test_a_full_column_of_a_sparse_matrix_is_stored_where_it_can_be_centred():
    rng = np.random.default_rng(0)
    cells = sparse.random_array((5000, 100), density=0.01, rng=rng)
    matrix = sparse.hstack([cells, 1.7e9 + rng.random((5000, 1))])
    assert isinstance(from_sparse(cells), Sparse)
    design = from_sparse(matrix)
    assert isinstance(design, Stacked)
    assert_array_equal(design.dense(), matrix.toarray())


def test_codes_come_back_from_any_storage():
    level = np.array([0, 3, 1, 3, 2])
    for coded in (True, False):
        design = side_by_side([Levels(level // 2, 2), Levels(level, 4)], 5, coded)
        assert_array_equal(design.codes(1, 4), level)


def test_extras_follow_their_rows(monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_CELLS", 100)
    y = np.arange(100.0)
    rows = ArrayRows(y[:, None], y, y % 3, extras={"group": 2 * y})
    for block in (rows.sample(20), Block.join(rows.reduce(lambda block: [block.take(slice(1, None))]))):
        assert_array_equal(block.extras["group"], 2 * block.y)
