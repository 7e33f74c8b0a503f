"""Checks on what a model file holds, before a kernel trusts it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from maxent_fast.arrays import Array


@contextmanager
def naming_damage() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise ValueError(f"The model file is damaged: {error}") from None


def require(is_sound: Any, part: str) -> None:
    if not is_sound:
        raise ValueError(f"its {part} do not fit the rest.")


def stored_array(value: Any, dtype: DTypeLike, shape: tuple[int, ...], part: str) -> Array:
    require(isinstance(value, np.ndarray) and value.shape == shape and np.can_cast(value.dtype, dtype, "equiv"), part)
    return np.ascontiguousarray(value, dtype)


def stored_labels(value: Any, part: str) -> list[Any]:
    require(isinstance(value, list) and set(map(type, value)) in ({str}, {int}) and len(set(value)) == len(value), part)
    return list(value)
