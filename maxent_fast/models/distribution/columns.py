"""The columns that targets constrain, from a matrix, a data frame or a dict of columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.base.inputs import require_unmasked
from maxent_fast.layouts.matrix import Matrix, checked_csr
from maxent_fast.tables.cells import Cells, Origin, level_name
from maxent_fast.tables.encoding import encode
from maxent_fast.tables.frames import Frame, is_frame, read_columns, read_frame
from maxent_fast.tables.learning import Census, learn_schema


def named_columns(X: Any, targets: Any, name: str) -> tuple[Any, list[str], list[Any]]:
    """The constrained columns as a dense or CSR matrix, their names, and the target of each."""
    if is_table := isinstance(X, Mapping) or is_frame(X):
        X, names, targets = _encoded_columns(X, targets, name)
    else:
        X = as_matrix(X, name)
    if isinstance(targets, Mapping):
        raise ValueError(f"The targets are a dict, but the columns of {name} have no names. Give one for each column.")
    targets = list(targets) if has_items(targets) else [targets]
    if len(targets) != X.shape[1]:
        is_outcomes = name == "F" and X.shape[1] == 1
        hint = " For the probabilities of outcomes, give a dict such as {6: 0.5}." if is_outcomes else ""
        raise ValueError(
            f"{name} has shape {X.shape}, and so needs {X.shape[1]:,} targets; got {len(targets):,}.{hint}"
        )
    return X, names if is_table else [f"column {j}" for j in range(X.shape[1])], targets


def _encoded_columns(table: Any, targets: Any, name: str) -> tuple[Any, list[str], Any]:
    """Encode the columns that the targets name, or all of them if the targets are given in order."""
    origin = Origin(lambda row: name if row is None else f"{name}, row {row}")
    if is_frame(targets):
        cells = read_frame(Frame(targets))
        schema = learn_schema(Census.of(cells))
        means = encode(schema, cells, is_training=True).column_sums() / cells.matrix.shape[0]
        targets = dict(zip(schema.vocabulary, means.tolist(), strict=True))
        # A level that the target sample lacks has a mean of zero.
        own = learn_schema(Census.of(_read_table(table, schema.categories, origin))).vocabulary
        targets |= {feature: 0.0 for feature in own if feature not in targets}
    named = _by_feature(targets) if hasattr(targets, "keys") else None
    cells = _read_table(table, None if named is None else _columns_named(named), origin)
    schema = learn_schema(Census.of(cells), named=named or ())
    if unknown := [feature for feature in named or () if feature not in schema.vocabulary]:
        if unknown[0] in schema.categories:
            raise ValueError(f"{unknown[0]!r} holds categories. Give a proportion for each level: {{level: target}}.")
        raise ValueError(f"The targets name columns that {name} does not have: {', '.join(map(repr, unknown))}.")
    if not schema.vocabulary:
        raise ValueError(f"{name} needs at least one column with a target.")
    X, names = encode(schema, cells, is_training=True).to_scipy(), list(named or schema.vocabulary)
    if names != list(schema.vocabulary):
        X = X[:, [schema.vocabulary[feature] for feature in names]]
    return X.astype(np.float64, copy=False), names, list(named.values()) if named else targets


def _by_feature(targets: Any) -> dict[str, Any]:
    """A column of categories may have a dict of targets by level."""
    named: dict[str, Any] = {}
    for column, target in targets.items():
        levels = target.items() if hasattr(target, "items") else None
        named |= {str(column): target} if levels is None else {f"{column}={level_name(k)}": v for k, v in levels}
    return named


def _columns_named(features: Iterable[str]) -> set[str]:
    return {feature[:end] for feature in features for end, mark in enumerate(feature + "=") if mark == "="}


def _read_table(table: Any, wanted: Collection[str] | None, origin: Origin) -> Cells:
    if not isinstance(table, Mapping):
        return replace(read_frame(Frame(table), wanted), origin=origin)
    columns = {str(key): values for key, values in table.items() if wanted is None or str(key) in wanted}
    return replace(read_columns(columns), origin=origin)


def as_matrix(X: Any, name: str) -> Any:
    require_unmasked(X, name)
    if sparse.issparse(X) and X.ndim == 2:
        X = sparse.csr_array(checked_csr(X))
        Matrix.viewing(X)
        return X
    try:
        if np.asarray(X).dtype.kind in "cmM":
            raise TypeError("it holds complex numbers, dates or times")
        X = np.asarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None
    if X.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {X.shape}; expected rows × columns.")
    return X[:, None] if X.ndim == 1 else X


def has_items(value: Any) -> bool:
    return isinstance(value, Collection) and getattr(value, "ndim", 1) > 0
