"""One part of the data, as a worker holds it."""

from dataclasses import dataclass

from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.layouts.classes import ClassProblem
from maxent_fast.sharded.stored import Stored


@dataclass(eq=False)
class Shard(Stored):
    """Checked arrays and nothing else. Each task wraps them in a problem of its own, whose buffers end with it.

    So a shard takes the memory that Dask was told of, and tasks on one shard may run at the same time.
    """

    def problem(self) -> ClassProblem | CandidateProblem:
        raise NotImplementedError

    def evenly_weighted(self) -> "Shard":
        """As `HasHessian.evenly_weighted`."""
        raise NotImplementedError

    @property
    def gains_from_single_precision(self) -> bool:
        """Whether single precision needs no copy of the values, which would cost more than it saves in one pass."""
        raise NotImplementedError
