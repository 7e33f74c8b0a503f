"""The parts of a fitted estimator as a model file holds them, and their checks on the way back."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array
from maxent_fast.base.checkpoints import without_checkpoint
from maxent_fast.base.vocabulary import Vocabulary
from maxent_fast.layouts.matrix import Matrix, checked_csr
from maxent_fast.solvers import FitResult, Record, Status
from maxent_fast.storage import State, is_storable


def settings_to_state(model: Any) -> State:
    """The constructor's arguments. One that only code could rebuild, such as a splitter, is left out with a warning."""
    settings = without_checkpoint({name: getattr(model, name) for name in model._saved_class()._get_param_names()})
    if lost := [name for name, value in settings.items() if not is_storable(value)]:
        warnings.warn(
            f"A model file cannot hold the setting of {', '.join(lost)}. The loaded model will predict the same, but "
            "will have the default there if it is fitted again.",
            stacklevel=4,
        )
    return {name: value for name, value in settings.items() if name not in lost}


def checked_floats(values: Any, name: str, n_dimensions: int) -> Array:
    is_floats = isinstance(values, np.ndarray) and values.dtype == np.float64 and values.ndim == n_dimensions
    if not (is_floats and np.isfinite(values).all()):
        raise ValueError(f"{name} is not a {n_dimensions}-dimensional array of finite 64-bit numbers.")
    return values


def coef_to_state(coef: Any) -> Any:
    """Predicate by predicate, as the kernels read it."""
    if not sparse.issparse(coef):
        return np.asarray(coef, np.float64).T
    pairs = checked_csr(coef.T)
    return {"starts": pairs.indptr, "labels": pairs.indices, "weights": pairs.data.astype(np.float64, copy=False)}


def coef_from_state(state: Any, width: int) -> Any:
    if not isinstance(state, dict):
        return checked_floats(state, "coef_", 2).T
    weights, labels, starts = checked_floats(state["weights"], "coef_", 1), state["labels"], state["starts"]
    if labels.dtype.kind != "i" or starts.dtype.kind != "i" or starts[-1] != len(weights):
        raise ValueError("coef_ has indices that do not fit its weights.")
    coef = sparse.csc_array((weights, labels, starts), shape=(width, len(starts) - 1))
    Matrix.viewing(coef.T)
    return coef


def vocabulary_to_state(vocabulary: Vocabulary | None) -> list[str] | None:
    return None if vocabulary is None else sorted(vocabulary, key=vocabulary.__getitem__)


def vocabulary_from_state(names: Any, n_columns: int) -> Vocabulary | None:
    if names is None:
        return None
    vocabulary = {name: column for column, name in enumerate(names)}
    if not len(names) == len(vocabulary) == n_columns or set(map(type, vocabulary)) - {str}:
        raise ValueError("The names are not one distinct string for each column.")
    return vocabulary


def result_to_state(result: FitResult) -> State:
    return vars(result) | {"history": np.array(result.history, np.float64).reshape(-1, len(Record._fields))}


def result_from_state(state: State) -> FitResult:
    history = [Record(int(row[0]), *row[1:].tolist()) for row in state["history"]]
    fields: State = state | {"status": Status(state["status"]), "history": history}
    return FitResult(**fields)
