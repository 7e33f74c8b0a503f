"""The one table from a backend and a layout to a `Problem`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from maxent_fast import reference
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.layouts.classes import ClassProblem
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.problem import HasHessian


class Backend(NamedTuple):
    """A constructor for each layout. Every backend's takes the arguments of the compiled one."""

    classes: Callable[..., HasHessian]
    candidates: Callable[..., HasHessian]
    is_compiled: bool
    """The other backend only checks results, so it takes no short cuts such as merged columns or a sampled start."""


def _reference_classes(matrix: Matrix, labels: Any, row_weights: Any, features: Any, *_: Any) -> HasHessian:
    return reference.ClassProblem(matrix.to_scipy(), labels, row_weights, features)


def _reference_candidates(matrix: Matrix, starts: Any, counts: Any, offsets: Any, *_: Any) -> HasHessian:
    return reference.CandidateProblem(matrix.to_scipy(), starts, counts, offsets)


COMPILED = Backend(ClassProblem, CandidateProblem, is_compiled=True)
BACKENDS = {"compiled": COMPILED, "reference": Backend(_reference_classes, _reference_candidates, is_compiled=False)}
