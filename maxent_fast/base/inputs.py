"""Checking what users pass as X and as weights, and naming the features that X gives."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.matrix import Matrix, checked_csr
from maxent_fast.tables.cells import Cells, Form
from maxent_fast.tables.encoding import encode
from maxent_fast.tables.frames import Frame, Kind, is_frame, read_frame
from maxent_fast.tables.learning import Census, learn_schema
from maxent_fast.tables.records import OrderedRow, as_named_rows, read_names, read_records
from maxent_fast.tables.schema import Schema, Vocabulary

LARGEST_WEIGHT = 1e100


def is_dask(X: Any) -> bool:
    """Whether X is a Dask collection. Asking imports nothing."""
    return hasattr(type(X), "__dask_graph__")


def dense(X: Any) -> Array:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


class TakesTables:
    """A model whose X is a matrix, a data frame, dicts or lists of names."""

    n_features_in_: int
    schema_: Schema | None
    """None after a fit on a matrix that needed no encoding."""
    missing: str
    text: Any

    @property
    def vocabulary_(self) -> Vocabulary | None:
        return None if self.schema_ is None else self.schema_.vocabulary

    @property
    def _n_features(self) -> int:
        return self.n_features_in_ if self.schema_ is None else len(self.schema_.vocabulary)

    def _learn_schema(self, census: Census) -> Schema:
        priors: list[Any] = [getattr(self, "prior_mean", None), getattr(self, "prior_strength", None)]
        priors += bounds if isinstance(bounds := getattr(self, "bounds", None), tuple | list) else []
        named = [name for prior in priors if hasattr(prior, "keys") for name in dict(prior)]
        min_count = getattr(self, "min_count", 1)
        return learn_schema(census, missing=self.missing, text=self.text, min_count=min_count, named=named)

    def _adopt_schema(self, schema: Schema) -> None:
        self.schema_, self.n_features_in_ = schema, len(schema.columns or schema.vocabulary)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.input_tags.allow_nan = self.missing == "indicator"
        return tags


def feature_names(model: Any) -> list[str]:
    """The name of each feature of a fitted model: from its vocabulary, or else x0, x1, …"""
    if model.vocabulary_ is not None:
        return list(model.vocabulary_)
    return [f"x{column}" for column in range(model.n_features_in_)]


def with_intercept(names: list[str]) -> list[str]:
    return [*names, "(intercept)" if "intercept" in names else "intercept"]


def training_matrix(model: TakesTables, X: Any, n_threads: int, excused: Any = None) -> Matrix:
    """Check and encode X, and note on the model its `schema_`, `n_features_in_` and `feature_names_in_`.

    `excused` is None, or a function from the number of rows to a mask of those whose missing numbers do not matter.
    """
    vars(model).pop("feature_names_in_", None)
    model.schema_, cells = None, X
    if is_frame(X):
        frame = Frame(X)
        if all(isinstance(label, str) for label in frame.labels):
            vars(model)["feature_names_in_"] = np.array(frame.names, object)
        is_matrix = not any(isinstance(label, str) for label in frame.labels) and set(frame.kinds) <= {Kind.NUMBER}
        cells = None if is_matrix else read_frame(frame)
    elif not isinstance(X, Cells):
        X = list(X) if isinstance(X, Iterator) else X
        cells = _named_rows(as_named_rows(X))
    if cells is None:
        X = _validated(model, X, reset=True)
        if model.missing == "error" and not model.text:
            return Matrix.of(X if excused is None else _with_zeros_for_gaps(X, excused), n_threads)
        cells = _unnamed_cells(X, [f"x{column}" for column in range(X.shape[1])])
    if not cells.matrix.shape[0]:
        raise ValueError("X has no rows: found 0 sample(s).")
    mask = None if excused is None else excused(cells.matrix.shape[0])
    schema = model._learn_schema(Census.of(cells, None if mask is None else ~mask))
    if not schema.vocabulary:
        raise cells.origin.error(None, "its rows give 0 feature(s).")
    model._adopt_schema(schema)
    return encode(schema, cells, mask, is_training=True).checked(n_threads)


def unnamed_matrix(X: Any) -> Matrix:
    """Check some rows of numbers as `training_matrix` does, with no model to note their columns on."""
    return Matrix.of(_validated(BaseEstimator(), X, reset=True))


def prediction_matrix(model: TakesTables, X: Any, excused: Any = None) -> Matrix:
    """X in the model's features. The values of a bare matrix are not checked: a NaN shows in the scores."""
    schema = model.schema_
    if isinstance(X, Matrix):
        return X
    if schema is None and excused is None and type(X) is np.ndarray and X.ndim == 2:
        return Matrix.viewing(_encoded_matrix(model, X))
    if is_frame(X):
        frame = Frame(X)
        if schema is not None and (not schema.inputs.keys().isdisjoint(frame.names) or _is_named(model, frame)):
            X = read_frame(frame, schema.inputs)
        else:
            frame.require_numbers("but the model takes this frame as a matrix of numbers, having no names to go by.")
    elif not isinstance(X, Cells):
        X = list(X) if isinstance(X, Iterator) else X
        X = _named_rows(as_named_rows(X, if_empty=schema is not None)) or X
    if not isinstance(X, Cells):
        if schema is None or not (schema.columns and len(schema.numbers) == len(schema.columns)):
            X = _encoded_matrix(model, X)
            return Matrix.viewing(X if excused is None else _with_zeros_for_gaps(X, excused))
        X = _unnamed_cells(_validated(model, X, reset=False), schema.columns)
    if schema is None:
        raise ValueError("X holds dicts or names, but the model was fitted on columns of numbers without names.")
    return encode(schema, X, None if excused is None else excused(X.matrix.shape[0]))


def _is_named(model: TakesTables, frame: Frame) -> bool:
    """Whether both the frame's columns and the model's have names of their own."""
    assert model.schema_ is not None
    return not model.schema_.is_positional and any(isinstance(label, str) for label in frame.labels)


def _named_rows(rows: Sequence[Any] | None) -> Cells | None:
    if rows is None:
        return None
    if all(isinstance(row, list | tuple) for row in rows):
        return read_names(rows)
    cells = read_records(rows)
    cells.is_ordered = isinstance(rows[0], OrderedRow)
    return cells


def _unnamed_cells(X: Any, names: Sequence[str]) -> Cells:
    return Cells(Matrix.viewing(X), names, Form.TABLE, columns=names)


def _encoded_matrix(model: TakesTables, X: Any) -> Any:
    """X, which must have a column for each feature."""
    is_plain = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix) and X.dtype.kind in "fiub"
    if is_plain and X.ndim == 2 and X.shape[1] == model._n_features:
        # scikit-learn's checks would take several times as long as predicting one row.
        return X
    if model.schema_ is None or not model.schema_.columns:
        return _validated(model, X, reset=False)
    if np.shape(X)[1:] != (model._n_features,):
        raise ValueError("The model was fitted on a table with categories or text. Give X as a data frame or as dicts.")
    return _validated(BaseEstimator(), X, reset=True)


def _with_zeros_for_gaps(X: Any, excused: Any) -> Any:
    matrix = Matrix.viewing(X)
    if (mask := excused(X.shape[0])) is None or matrix.values is None or matrix.is_finite():
        return X
    values, entries = matrix.values.copy(), np.flatnonzero(~np.isfinite(matrix.values))
    values[entries[mask[matrix.places_of(entries)[0]]]] = 0
    return Matrix(matrix.shape, matrix.starts, matrix.columns, values).to_scipy()


def _validated(model: Any, X: Any, *, reset: bool) -> Any:
    if sparse.issparse(X) and X.ndim == 2:
        X = checked_csr(X)
    require_unmasked(X, "X")
    X = validate_data(model, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
    if X.dtype.kind in "mM":
        raise ValueError("X holds dates or times. Give the numbers that matter, such as the days since some date.")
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
