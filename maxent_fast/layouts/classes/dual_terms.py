"""The penalty and the rates of dual ascent, weight by weight, for NumPy and for the kernels."""

from typing import NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Proximal

# A weight that follows the centre by less than this has no proximal term but for rounding.
MIN_FOLLOW = 1e-12


class KernelTerms(NamedTuple):
    """Each array from `threshold` on is one SIMD vector for all weights, or a value for each padded weight.

    In the second case a spare vector follows, so that a load at the last weight stays inside the array.
    """

    rate: float
    intercept_rate: float
    column_rates: Array | None
    has_prox: bool
    threshold: Array
    mean: Array
    lower: Array
    upper: Array
    follow: Array
    metric: Array


class PairTerms:
    """The terms of `Proximal` for the penalised weights. Each has one entry, or one for each weight."""

    def __init__(self, penalty: Penalty, proximal: Proximal, relative_rates: Vector) -> None:
        self._penalty, self._proximal, self._relative_rates = penalty, proximal, relative_rates
        self.rates = proximal.rate * relative_rates
        self.mean, self._lower, self._upper = map(shortest, (penalty.mean, penalty.lower, penalty.upper))
        l1, follow = shortest(penalty.l1), 1 - self.rates * shortest(penalty.l2)
        self.follow = shortest(np.where(follow > MIN_FOLLOW, follow, 0))
        self._threshold = self.rates * l1 if l1.any() else l1

    def sums_at(self, centre: Vector) -> Vector:
        """u, where the dual point has no gradient."""
        sums = self.follow * centre
        return sums + (1 - self.follow) * self.mean if self.mean.any() else sums

    def cost(self, sums: Vector) -> float:
        """Twice what these sums u take from a round's dual objective, but for a constant."""
        if self._penalty.is_smooth:
            return float(sums @ (sums / self.rates))
        weights = np.clip(sums - np.clip(sums - self.mean, -self._threshold, self._threshold), self._lower, self._upper)
        return float(
            (((2 * sums - weights) * weights - 2 * self._threshold * abs(weights - self.mean)) / self.rates).sum()
        )

    def restore_digits(self, weights: Vector) -> None:
        """Put weights that are on a bound or a kink in single precision exactly on it, in place."""
        for setting in (self.mean, self._lower, self._upper):
            with np.errstate(over="ignore"):
                rounded = setting.astype(np.float32)
            if (rounded != setting).any():
                np.copyto(weights, setting, where=weights == rounded)

    def for_kernels(self, passes: Passes, column_rates: Vector | None) -> KernelTerms:
        settings = (self._threshold, self.mean, self._lower, self._upper, self.follow, 1 / self._relative_rates)
        rates = None if column_rates is None else column_rates.astype(passes.dtype)
        return KernelTerms(*self._proximal, rates, not self._penalty.is_smooth, *(_packed(passes, s) for s in settings))


def intercept_terms(passes: Passes) -> KernelTerms:
    """No prior holds them, so they follow their centre all the way."""
    settings = np.array([[0], [0], [-np.inf], [np.inf], [1], [1]])
    return KernelTerms(0, 0, None, False, *(_packed(passes, setting) for setting in settings))


def shortest(setting: Vector) -> Vector:
    """One entry, if all are the same."""
    return setting[:1] if (setting == setting[0]).all() else setting


@np.errstate(over="ignore")
def _packed(passes: Passes, setting: Vector) -> Array:
    n_lanes = passes.kernel.N_LANES
    if len(setting) == 1:
        return np.full(n_lanes, setting[0]).astype(passes.dtype)
    packed = np.zeros(len(setting) // passes.features.width * passes.pitch + passes.pitch + n_lanes, passes.dtype)
    pairs = passes.unpadded(packed[: len(setting) * passes.pitch // passes.features.width])
    pairs[...] = setting.reshape(pairs.shape)
    return packed
