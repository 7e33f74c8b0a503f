"""Labels that y has but that have no weight. A resampling ensemble needs every member to keep them in `classes_`.

Their best probability is zero, which no finite weights give. So the solver never sees them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector

# Its exponential is exactly zero, and yet it can be saved and subtracted.
ABSENT_SCORE = -1e6


class OneLabelLeft(ValueError):
    def __init__(self, labels: "LabelPresence") -> None:
        super().__init__("A classifier needs rows with weight in at least 2 classes; y has 1 class.")
        self.labels = labels


@dataclass(frozen=True, eq=False)
class LabelPresence:
    classes: Array
    is_present: Array

    def narrowed(self, table: Any, width: int) -> Any:
        """Of a table with a row for each label, the `width` rows that the solver has weights for."""
        if self.is_present.all() or table.ndim < 2 or table.shape[0] != len(self.classes):
            return table
        return table[np.flatnonzero(self.is_present)[-width:]]

    def widened(self, coef: Any, intercept: Vector) -> tuple[Any, Vector]:
        """`coef_` and `intercept_` for all the labels."""
        if self.is_present.all():
            return coef, intercept
        rows, n_labels = np.flatnonzero(self.is_present)[-len(intercept) :], len(self.classes)
        spread = sparse.csc_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (n_labels, len(rows)))
        coef, intercept = spread @ coef, spread @ intercept + np.where(self.is_present, 0, ABSENT_SCORE)
        return (coef, intercept) if n_labels > 2 else (coef[1:], intercept[1:] - intercept[0])
