"""A fitted chain: its labels, the attributes that have a weight, and the weights."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.base import saved_parts
from maxent_fast.features import ChainFeatures, ClassFeatures
from maxent_fast.kernels.attributes import Names
from maxent_fast.layouts.chains import Decoder
from maxent_fast.layouts.matrix import LARGEST_VALUE
from maxent_fast.models.crf.tokens import new_names
from maxent_fast.storage import State

LINE_FEED = ord("\n")


@dataclass(frozen=True, eq=False)
class Chain:
    """`coef` is a CSC array of labels × attributes. `text` has the attributes' names as `Names.to_bytes` gives them."""

    classes: list[Any]
    text: Array
    coef: Any
    transitions: Array

    @classmethod
    def of(cls, classes: list[Any], names: Names, features: ChainFeatures, weights: Vector) -> Self:
        """Weights of zero are dropped, and with them the attributes that have no other."""
        (starts, labels), (states, transitions) = features.states.listed(), features.split(weights)
        is_used, text = states != 0, np.frombuffer(names.to_bytes(), np.uint8)
        sizes = np.diff(run_starts(is_used)[starts])
        text = text[np.repeat(sizes > 0, np.diff(np.flatnonzero(text == LINE_FEED), prepend=-1))]
        starts = run_starts(sizes[sizes > 0])
        coef = sparse.csc_array((states[is_used], labels[is_used], starts), shape=(len(classes), len(starts) - 1))
        return cls(classes, text, coef, transitions)

    @cached_property
    def names(self) -> Names:
        names = new_names()
        names.add_lines(self.text)
        return names

    @cached_property
    def attributes(self) -> list[str]:
        lines = self.text.tobytes().decode(errors="surrogateescape").split("\n")[:-1]
        # The encoder writes a line feed within a name as the byte FF.
        return [line.replace("\udcff", "\n") for line in lines]

    @cached_property
    def state_features(self) -> dict[tuple[str, Any], float]:
        """Kept, since programs look up one weight after another through the model's attribute."""
        entries = self.coef.tocoo()
        keys = zip(map(self.attributes.__getitem__, entries.col.tolist()), self.labels[entries.row], strict=True)
        return dict(zip(keys, entries.data.tolist(), strict=True))

    @cached_property
    def labels(self) -> Array:
        return np.fromiter(self.classes, object)

    @cached_property
    def decoder(self) -> Decoder:
        (n_labels, n_attributes), coef = self.coef.shape, self.coef
        states = ClassFeatures(
            n_attributes, n_labels, False, coef.indptr.astype(np.int64), coef.indices.astype(np.int32)
        )
        return Decoder(states, coef.data, self.transitions)

    def __getstate__(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_state(self) -> State:
        return self.__getstate__() | {"coef": saved_parts.coef_to_state(self.coef)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        classes, text = list(state["classes"]), state["text"]
        coef = saved_parts.coef_from_state(dict(state["coef"]), len(classes))
        chain = cls(classes, text, coef, saved_parts.checked_floats(state["transitions"], "transitions", 2))
        if not (
            chain.transitions.shape == (len(set(classes)), len(classes)) == (len(classes),) * 2
            and np.abs(chain.transitions).max() <= LARGEST_VALUE
            and coef.has_canonical_format
            and (text.dtype, text.ndim) == (np.uint8, 1)
            and len(chain.names) == np.count_nonzero(text == LINE_FEED) == coef.shape[1]
        ):
            raise ValueError("The labels, attributes and weights do not fit each other.")
        return chain
