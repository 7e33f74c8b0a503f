"""An independent solver in 90-digit decimals. It shares no code with the package.

A problem is a dense table F with a row for each outcome of each set, the outcomes' counts, and a prior for each weight.
"""

import decimal
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from scipy import optimize

CONTEXT = decimal.Context(prec=90, Emin=-(10**17), Emax=10**17, traps=[decimal.InvalidOperation])


def exact(values):
    return np.frompyfunc(lambda value: Decimal(float(value)), 1, 1)(values)


@dataclass
class Model:
    """The objective is −Σ counts · log p + Σ l2/2 · (w − mean)² + l1 · |w − mean|, with lower ≤ w ≤ upper."""

    F: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    offsets: np.ndarray
    l2: np.ndarray
    l1: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def sets(self):
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def is_separable(self):
        """By a linear programme over an orthonormal basis, which nearly dependent columns cannot mislead."""
        is_free = (self.l2 + self.l1 == 0) & ~(np.isfinite(self.lower) & np.isfinite(self.upper))
        pairs = [
            (a, b) for a in np.flatnonzero(self.counts) for b in np.flatnonzero(self.sets == self.sets[a]) if a != b
        ]
        signs = (1.0 * np.isfinite(self.lower) - np.isfinite(self.upper))[is_free]
        with decimal.localcontext(CONTEXT):
            F = exact(self.F[:, is_free])
            margins = np.vstack([F[a] - F[b] for a, b in pairs])
            # A sign constraint is one more row that must not be negative. Its size does not matter to the answer.
            basis = _orthonormal(np.vstack([margins, exact(np.diag(signs)[signs != 0]) * Decimal("1e-30")]))
            if not basis.shape[1]:
                return False
            sizes = np.abs(basis).max(axis=1)
            is_felt = sizes > Decimal("1e-55")
            rows = (basis[is_felt] / sizes[is_felt, None]).astype(float)
        gains = rows[np.flatnonzero(is_felt) < len(pairs)].sum(axis=0)
        return -optimize.linprog(-gains, A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-4

    def evaluate(self, weights):
        """The objective and the probabilities."""
        with decimal.localcontext(CONTEXT):
            objective, probabilities = _Exact(self).evaluate(exact(weights))
        return float(objective), probabilities.astype(float)

    def optimum(self, guess):
        """The same at the optimum. The guess only saves steps: the search ends when the optimality conditions hold."""
        with decimal.localcontext(CONTEXT):
            model = _Exact(self)
            starts = [exact(np.clip(start, self.lower, self.upper)) for start in (guess, np.zeros_like(guess))]
            objective, probabilities = model.evaluate(model.minimise(min(starts, key=lambda w: model.evaluate(w)[0])))
        return float(objective), probabilities.astype(float)


class _Exact:
    def __init__(self, model):
        self.firsts, self.sets = model.starts[:-1], model.sets
        for name in ("F", "counts", "offsets", "l2", "l1", "mean", "lower", "upper"):
            setattr(self, name, exact(getattr(model, name)))
        self.totals = self.per_set(np.add, self.counts)

    def per_set(self, reduction, values):
        return reduction.reduceat(values, self.firsts)[self.sets]

    def evaluate(self, weights):
        scores = self.offsets + self.F @ weights
        scores = scores - self.per_set(np.maximum, scores)
        masses = np.exp(scores)
        normalisers = np.add.reduceat(masses, self.firsts)
        loss = self.totals[self.firsts] @ np.array([z.ln() for z in normalisers]) - self.counts @ scores
        distances = np.abs(weights - self.mean)
        return loss + (self.l2 / 2 * distances + self.l1) @ distances, masses / normalisers[self.sets]

    def minimise(self, weights):
        """Newton's method on the weights that nothing holds, going no further than the first kink or bound."""
        objective, probabilities = self.evaluate(weights)
        floors = Decimal("1e-65") * (self.totals @ (self.F * self.F) + 1)
        for _ in range(1000):
            gradient = self.F.T @ (self.totals * probabilities - self.counts) + self.l2 * (weights - self.mean)
            rightward = gradient + np.where(weights >= self.mean, self.l1, -self.l1)
            leftward = gradient + np.where(weights > self.mean, self.l1, -self.l1)
            slope = np.where((rightward < 0) & (weights < self.upper), rightward, Decimal(0))
            slope = np.where((leftward > 0) & (weights > self.lower), leftward, slope)
            is_held = ((weights == self.mean) & (self.l1 > 0)) | (weights == self.lower) | (weights == self.upper)
            centred = self.F - self.per_set(np.add, self.F * probabilities[:, None])
            hessian = centred.T @ (centred * (self.totals * probabilities)[:, None]) + np.diag(self.l2 + floors)
            is_free = ~is_held | (slope != 0)
            while True:
                step = exact(np.zeros(len(weights)))
                step[is_free] = _solved(hessian[np.ix_(is_free, is_free)], -slope[is_free])
                if not (is_backwards := is_held & (step * slope > 0)).any():
                    break
                is_free &= ~is_backwards
            if -slope @ step <= Decimal("1e-32") * objective:
                return weights
            weights, objective, probabilities = self.advance(weights, step, objective, -slope @ step)
        raise ArithmeticError("The oracle did not converge.")

    def advance(self, weights, step, objective, decrement):
        obstacles = [
            ((limit[j] - weights[j]) / step[j], j, limit[j])
            for limit in (self.lower, self.upper, np.where(self.l1 > 0, self.mean, self.upper))
            for j in np.flatnonzero(step != 0)
            if (limit[j] - weights[j]) / step[j] > 0
        ]
        changes = self.F @ step
        spread = (self.per_set(np.maximum, changes) - changes).max()
        largest_score = np.abs(self.F @ weights).max()
        length = min(Decimal(1), (10 + largest_score) / (spread + Decimal("1e-80")), *(at for at, _, _ in obstacles))
        while True:
            trial = weights + length * step
            for at, j, limit in obstacles:
                trial[j] = limit if at == length else trial[j]
            found, probabilities = self.evaluate(trial)
            if found <= objective * (1 + Decimal("1e-60")) - length * decrement / 100:
                return trial, found, probabilities
            length /= 3


def _solved(matrix, right_side):
    """Gaussian elimination, which needs no pivoting on a positive definite matrix."""
    table = np.column_stack([matrix, right_side])
    for j in range(len(table)):
        table[j] = table[j] / table[j, j]
        others = np.arange(len(table)) != j
        table[others] -= np.outer(table[others, j], table[j])
    return table[:, -1]


def _orthonormal(columns):
    basis = columns[:, :0]
    for column in columns.T:
        for _ in range(2):
            column = column - basis @ (basis.T @ column) if basis.shape[1] else column
        if (norm := (column @ column).sqrt()) > Decimal("1e-50"):
            basis = np.column_stack([basis, column / norm])
    return basis
