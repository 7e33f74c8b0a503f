"""The one count of steps that have made no progress."""

import numpy as np


class StallCounter:
    """A step makes progress if it lowers the objective, or brings some measure of error below `factor` of its least."""

    def __init__(self, factor: float = 0.7) -> None:
        self._factor, self._least_error = factor, np.inf
        self.idle_steps = 0

    def count(self, has_gained: bool, error: float = np.inf) -> int:
        """Take in a step, and return how many in a row have now been idle."""
        is_progress = has_gained or error < self._factor * self._least_error
        self.idle_steps = 0 if is_progress else self.idle_steps + 1
        # Small gains may add up to progress, so the mark moves only once they have.
        self._least_error = min(self._least_error, error) if is_progress else self._least_error
        return self.idle_steps
