"""What the models share in taking Dask input. Importing this module imports Dask."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from maxent_fast.base.backends import BACKENDS
from maxent_fast.base.checkpoints import digest
from maxent_fast.base.inputs import unnamed_matrix
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.sharded.blocks import empty_table
from maxent_fast.sharded.shards import Shards, current_client
from maxent_fast.tables.frames import Frame, is_frame
from maxent_fast.tables.schema import Schema


def training_table(model: Any, X: Any) -> Any:
    """Check X and return it. As `training_matrix` does, note its columns on the model."""
    if not BACKENDS[model.backend].is_compiled:
        raise ValueError(f"backend={model.backend!r} cannot run on shards. Pass X.compute(), or use 'compiled'.")
    current_client()
    validate_data(model, _numbers_only(X), reset=True, skip_check_array=True)
    model.schema_ = Schema.of_numbers(model.feature_names_in_.tolist()) if hasattr(model, "feature_names_in_") else None
    return X


def _numbers_only(X: Any) -> Any:
    """As `empty_table`."""
    if is_frame(table := empty_table(X)):
        Frame(table).require_numbers("but a Dask data frame must hold only numbers. Encode it first.")
    return table


def block_matrix(X: Any, n_columns: int) -> Matrix:
    if X.shape[1] != n_columns:
        raise ValueError(f"X has {X.shape[1]} columns here, but the Dask array declares {n_columns}.")
    return unnamed_matrix(X)


def task_threads(model: Any) -> int:
    """A worker runs as many tasks at once as it has threads, so by default each task takes one."""
    return int(model.n_threads or 1)


def with_sizes(blocks: Shards, sizes: Sequence[float]) -> Shards:
    """The blocks whose size is not zero, dealt to the workers by size."""
    kept = np.flatnonzero(sizes)
    return Shards(blocks.client, [blocks.futures[number] for number in kept], np.take(sizes, kept).tolist())


def fingerprint(shards: Shards) -> str:
    return digest(*shards.collect(digest))


def for_blocks(model: Any, X: Any) -> Any:
    """A fitted model that is ready to predict X's blocks on the workers."""
    check_is_fitted(model, "coef_")
    if model._n_features != model.n_features_in_:
        raise ValueError("This model encodes its columns, which it cannot do on Dask input. Use X.map_partitions.")
    validate_data(model, _numbers_only(X), reset=False, skip_check_array=True)
    # A copy, so that a later fit changes no answer. Blocks are columns of numbers, so it needs no names.
    model = copy.copy(model)
    vars(model).pop("feature_names_in_", None)
    model.schema_, model.n_threads, model.callback = None, task_threads(model), None
    return model
