"""What data needs in order to be sent between workers and spilled to disk."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

import numpy as np


class Stored:
    """A base for dataclasses that hold arrays, directly or in other dataclasses."""

    def __sizeof__(self) -> int:
        """Dask spills by this size."""
        return sum(holder[name].nbytes for holder, name in _arrays_in(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        for holder, name in _arrays_in(state):
            holder[name] = aligned(holder[name])
        vars(self).update(state)


def aligned(value: Any) -> Any:
    """An array that Dask has sent or spilled may start at any byte, and the kernels need its elements aligned."""
    return np.require(value, requirements="A") if isinstance(value, np.ndarray) else value


def _arrays_in(attributes: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            yield attributes, name
        elif is_dataclass(value):
            yield from _arrays_in(vars(value))
