"""The parts of a fitted estimator as a model file holds them, and their checks on the way back."""

from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array
from maxent_fast.layouts.matrix import Matrix, checked_csr
from maxent_fast.messages import warn
from maxent_fast.solvers import FitResult, Record, Status
from maxent_fast.storage import State, is_storable
from maxent_fast.tables.schema import Schema, Vocabulary


def lasting_settings(settings: State) -> State:
    """Without the callback, which is code, and the checkpoint: a file must not reveal a path or choose one to write."""
    return {name: value for name, value in settings.items() if name not in ("checkpoint", "callback")}


def settings_to_state(model: Any) -> State:
    """The constructor's arguments. One that only code could rebuild, such as a splitter, is left out with a warning."""
    settings = lasting_settings({name: getattr(model, name) for name in model._saved_class()._get_param_names()})
    if lost := [name for name, value in settings.items() if not is_storable(value)]:
        warn(
            f"A model file cannot hold the setting of {', '.join(lost)}. The loaded model will predict the same, but "
            "will have the default there if it is fitted again.",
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


def columns_to_state(model: Any, schema: Schema | None) -> State:
    state = {"vocabulary_": schema and list(schema.vocabulary), "schema_": schema and schema.to_state()}
    return state | ({"feature_names_in_": model.feature_names_in_} if hasattr(model, "feature_names_in_") else {})


def columns_from_state(state: State, n_features: int) -> State:
    """The fitted attributes that describe X."""
    names, schema = state.get("feature_names_in_"), None
    if state["vocabulary_"] is not None:
        vocabulary = _numbered(state["vocabulary_"], n_features)
        # Format version 1 has only the vocabulary or, after a fit on a data frame of numbers, only its names.
        schema = Schema.from_state(state["schema_"], vocabulary) if "schema_" in state else Schema(vocabulary)
    elif names is not None:
        schema = Schema.of_numbers(_numbered(list(names), n_features))
    fitted: State = {
        "schema_": schema,
        "n_features_in_": len(schema.columns) if schema and schema.columns else n_features,
    }
    if names is not None and schema and schema.columns:
        fitted["feature_names_in_"] = np.array(schema.columns, object)
    return fitted


def _numbered(names: Any, n_features: int) -> Vocabulary:
    vocabulary = {name: column for column, name in enumerate(names)}
    if not len(names) == len(vocabulary) == n_features or set(map(type, vocabulary)) - {str}:
        raise ValueError("The names are not one distinct string for each column.")
    return vocabulary


def result_to_state(result: FitResult) -> State:
    return vars(result) | {"history": np.array(result.history, np.float64).reshape(-1, len(Record._fields))}


def result_from_state(state: State) -> FitResult:
    history = [Record(int(row[0]), *row[1:].tolist()) for row in state["history"]]
    fields: State = state | {"status": Status(state["status"]), "history": history}
    return FitResult(**fields)
