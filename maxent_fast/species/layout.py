"""The loss of a species model, log Σ_background bias · exp(s) − the presences' mean of s, with s = w · f(x).

The hinges' columns are never built: running sums over a variable's sorted values give all their expectations.
"""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import hinges
from maxent_fast.kernels.hinges import Kind
from maxent_fast.problem import SampledHessian
from maxent_fast.species.features import Ranked, Runs

# A Hessian takes about this many points, or this many for each weight if that is more. On the disdat species, a third
# as many cost a third more steps.
MIN_DRAWS = 4000
DRAWS_PER_WEIGHT = 60
# It gets this fraction of its diagonal, since neighbouring hinges may agree to rounding.
RIDGE = 1e-11


class SpeciesProblem:
    """`means` has the presences' mean of each feature. `log_bias` is at least 0, so that no objective is negative."""

    description = "a species model"

    def __init__(self, runs: Runs, background: Ranked, means: Vector, log_bias: Vector | None, n_threads: int) -> None:
        self.runs, self.n_weights = runs, runs.n_features
        self._background, self._means, self._log_bias, self._n_threads = background, means, log_bias, n_threads
        self._products = runs.at(np.arange(runs.n_products))
        self._latest: tuple[Array, Vector, Vector, float] | None = None

    def _distribution(self, weights: Vector) -> tuple[Vector, float]:
        """The background's probabilities, and the loss."""
        places = np.flatnonzero(weights != 0)
        used, last = weights[places], self._latest
        if last is None or not (np.array_equal(last[0], places) and np.array_equal(last[1], used)):
            scores = self.runs.at(places).scores(used, self._background.points, self._n_threads)
            if self._log_bias is not None:
                scores += self._log_bias
            top = scores.max()
            masses = np.exp(np.subtract(scores, top, out=scores), out=scores)
            total = masses.sum()
            last = self._latest = places, used, masses / total, float(top + np.log(total) - used @ self._means[places])
        return last[2:]

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        probabilities, loss = self._distribution(weights)
        if gradient_out is not None:
            self._expectations(probabilities, gradient_out)
            gradient_out -= self._means
        return loss

    def _expectations(self, probabilities: Vector, out: Vector) -> Vector:
        points, (_, firsts, seconds, lows, highs) = self._background.points, self._products
        self.runs.expectations(self._background, probabilities, 1, out, self._n_threads)
        if len(lows):
            sums = hinges.product_sums(firsts, seconds, points, probabilities, self._n_threads)
            out[: len(lows)] = (sums - lows) / (highs - lows)
        return out

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """A feature between 0 and 1 has at most this variance."""
        means = self._expectations(self._distribution(weights)[0], np.empty(self.n_weights))
        return np.maximum(means * (1 - means), 0)

    def newcomers(self, weights: Vector, gradient: Vector, strengths: Vector) -> Array:
        """Neighbouring knots have nearly the same gradient, so only the best of each stretch is worth adding.

        A stretch ends with its run, and halfway between the knots that have a weight, so that each of these can move.
        """
        used, strengths = np.flatnonzero(weights != 0), np.broadcast_to(strengths, weights.shape)
        # The optimum is an entropy, so an objective below 0 falls without end.
        if self.evaluate(weights) + strengths[used] @ np.abs(weights[used]) < -1e-9:
            raise ValueError("There is no optimum: the presences lie outside the background. Use add_presences=True.")
        bounds = np.unique(np.concatenate([self._stretches, (used[:-1] + used[1:] + 1) // 2]))
        found = np.empty(len(bounds) - 1, np.int64)
        hinges.peaks(gradient, strengths, bounds, found)
        return found[found >= 0]

    @cached_property
    def _stretches(self) -> Array:
        """Each level of a category is a stretch by itself."""
        starts, runs = self.runs.starts, np.flatnonzero(self.runs.kinds == Kind.LEVEL)
        return np.concatenate([starts, *(np.arange(starts[run], starts[run + 1]) for run in runs)])

    def sampled_hessian(self, weights: Vector, features: Array, n_draws: Vector) -> SampledHessian:
        """The features' covariance, given by its Cholesky factor."""
        probabilities, points = self._distribution(weights)[0], self._background.points
        chances = probabilities * self._rarities
        chances *= max(MIN_DRAWS, DRAWS_PER_WEIGHT * len(features)) * n_draws.mean() / 10 / chances.sum()
        drawn = np.flatnonzero(self._lots < chances)
        masses = probabilities[drawn] / np.minimum(chances[drawn], 1)
        values = self.runs.at(features).values(points.take(drawn, axis=1), self._n_threads)
        values -= (values @ masses / masses.sum())[:, None]
        values *= np.sqrt(masses)
        covariance = values @ values.T
        covariance.flat[:: len(features) + 1] += RIDGE * covariance.diagonal() + 1e-30
        factor, no_rows = (
            sparse.csc_array(linalg.cholesky(covariance, check_finite=False)),
            sparse.csc_array((0, len(features))),
        )
        return SampledHessian(features.astype(np.int64), factor, no_rows, np.ones(len(features)))

    @cached_property
    def _lots(self) -> Vector:
        return np.random.default_rng(0).random((self._background.points.shape[1],))

    @cached_property
    def _rarities(self) -> Vector:
        """A point far out in some variable may be one of very few on which a hinge is not zero."""
        rarities: Vector = np.zeros(len(self._lots))
        for ranks in self._background.ranks:
            counts = np.bincount(ranks)
            below = np.cumsum(counts)
            rarities += (1 / np.minimum(below, len(ranks) - below + counts))[ranks]
        rarities += rarities.mean()
        return rarities
