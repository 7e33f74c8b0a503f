"""Checking what users pass as X and as weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.vocabulary import as_named_rows, encode, learn_vocabulary
from maxent_fast.layouts.matrix import Matrix, checked_csr

LARGEST_WEIGHT = 1e100


def is_dask(X: Any) -> bool:
    """Whether X is a Dask collection. Asking imports nothing."""
    return hasattr(type(X), "__dask_graph__")


def training_matrix(model: Any, X: Any, n_threads: int) -> Matrix:
    """Check X, and note on the model its `n_features_in_`, its `feature_names_in_` and its `vocabulary_`."""
    X = list(X) if isinstance(X, Iterator) else X
    rows = as_named_rows(X)
    X, model.vocabulary_ = (X, None) if rows is None else learn_vocabulary(rows)
    return Matrix.of(_validated(model, X, reset=True), n_threads)


def unnamed_matrix(X: Any) -> Matrix:
    """Check some rows of numbers as `training_matrix` does, with no model to note their columns on."""
    return Matrix.of(_validated(BaseEstimator(), X, reset=True))


def prediction_matrix(model: Any, X: Any) -> Matrix:
    """X in the model's columns. Its values are not checked: a NaN shows in the scores."""
    is_plain = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix) and X.dtype.kind in "fiub"
    if is_plain and X.ndim == 2 and X.shape[1] == model.n_features_in_ and not hasattr(model, "feature_names_in_"):
        # scikit-learn's checks would take several times as long as predicting one row.
        return Matrix.viewing(X)
    X = list(X) if isinstance(X, Iterator) else X
    rows = as_named_rows(X, if_empty=model.vocabulary_ is not None)
    if rows is None:
        if model.vocabulary_ is not None and hasattr(X, "columns") and list(X.columns) != list(model.vocabulary_):
            raise ValueError("The model was fitted on dicts or names. Give the data frame's rows as dicts too.")
        return Matrix.viewing(_validated(model, X, reset=False))
    if model.vocabulary_ is None:
        raise ValueError("X holds dicts or names, but the model was fitted on columns of numbers.")
    return Matrix.viewing(encode(rows, model.vocabulary_))


def _validated(model: Any, X: Any, *, reset: bool) -> Any:
    if sparse.issparse(X) and X.ndim == 2:
        X = checked_csr(X)
    require_unmasked(X, "X")
    X = validate_data(model, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
    return X if X.dtype.kind in "fiub" else X.astype(np.float64)


def require_unmasked(values: Any, name: str) -> None:
    """Converting a masked array would bring back the values under its mask."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Fill in or drop the missing values first.")


def checked_weights(weights: Any, size: int, name: str = "sample_weight", *, may_be_zero: bool = False) -> Vector:
    """One finite weight, not negative, for each of `size` rows; ones for None. It may be the caller's own array."""
    if weights is None:
        return np.ones(size)
    require_unmasked(weights, name)
    checked: Array = np.asarray(weights, np.float64)
    if checked.ndim == 0:
        checked = np.full(size, checked)
    if checked.shape != (size,):
        raise ValueError(f"{name} has shape {checked.shape}; expected ({size},).")
    if not (np.abs(checked) <= LARGEST_WEIGHT).all():
        raise ValueError(f"{name} contains NaN, infinity or a value larger than {LARGEST_WEIGHT:g}.")
    if (checked < 0).any():
        raise ValueError(f"{name} is negative at position {np.argmax(checked < 0)}. Weights count repeats.")
    if not (may_be_zero or checked.any()):
        raise ValueError(f"{name} is zero everywhere: at least one weight must be non-zero.")
    if 0 < checked.max(initial=0) < 1 / LARGEST_WEIGHT:
        raise ValueError(f"{name} is below {1 / LARGEST_WEIGHT:g} everywhere, where sums underflow. Scale it up.")
    return checked
