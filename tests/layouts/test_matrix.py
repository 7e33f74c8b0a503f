import numpy as np
import pytest
from scipy import sparse

from maxent_fast.kernels import matrices
from maxent_fast.layouts.matrix import Matrix


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("density", [0.01, 0.2, 0.9])
def test_a_dense_array_keeps_its_values(dtype, density, n_threads):
    random = np.random.default_rng(0)
    X = (random.integers(1, 100, (2000, 101)) * (random.random((2000, 101)) < density)).astype(dtype)
    matrix = Matrix.of(X, n_threads)
    assert (matrix.starts is None) == (density > 0.5)
    assert (matrix.to_csr().toarray() == X).all()
    if matrix.starts is not None:
        assert (matrix.column_counts == np.count_nonzero(X, axis=0)).all()


@pytest.mark.parametrize("index", [-1, 3, 2**31 - 1, 2**32 + 1])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_an_index_out_of_range_is_refused(form, index):
    X = form(np.eye(3))
    X.indices = np.array([0, index, 2], np.int64 if index > 2**31 else np.int32)
    with pytest.raises(ValueError, match="out of range"):
        Matrix.of(X)


@pytest.mark.parametrize("starts", [[0, 2, 1, 3], [0, 1, 2, 9], [1, 1, 2, 3], [0, -5, 2, 3], [0, 3]])
def test_damaged_row_starts_are_refused(starts):
    X = sparse.csr_array(np.eye(3))
    X.indptr = np.array(starts, np.int32)
    with pytest.raises(ValueError, match="out of range"):
        Matrix.of(X)


@pytest.mark.parametrize("density", [0.002, 0.3])
def test_rows_of_one_colour_share_no_column(density):
    X = sparse.csr_array(np.random.default_rng(0).random((200, 300)) < density)
    colours = np.empty(200, np.int64)
    matrices.colour_rows(X.indptr.astype(np.int64), X.indices, 300, np.argsort(-np.diff(X.indptr)), colours)
    assert max(X[np.flatnonzero(colours == colour)].sum(axis=0).max() for colour in set(colours)) == 1
    assert len(set(colours)) < 10 or density > 0.1
