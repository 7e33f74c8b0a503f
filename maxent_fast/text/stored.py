"""Checks on what a model file holds, before a kernel trusts it."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from maxent_fast.arrays import Array


def require(is_sound: Any, part: str) -> None:
    if not is_sound:
        raise ValueError(f"its {part} do not fit the rest.")


def stored_array(value: Any, dtype: DTypeLike, shape: tuple[int, ...], part: str) -> Array:
    require(isinstance(value, np.ndarray) and value.shape == shape and np.can_cast(value.dtype, dtype, "equiv"), part)
    return np.ascontiguousarray(value, dtype)


def stored_labels(value: Any, part: str) -> list[Any]:
    require(isinstance(value, list) and set(map(type, value)) in ({str}, {int}) and len(set(value)) == len(value), part)
    return list(value)
