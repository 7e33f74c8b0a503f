"""Seeded awkward targets whose distribution is known by construction, and what `maxent_distribution` gets wrong.

Any p ∝ prior · exp(F · w) on a face of the states' hull is the nearest to the prior among those with its expectations.
"""

import decimal
import warnings

import numpy as np
from scipy import sparse, special

from maxent_fast import InfeasibleError, maxent_distribution
from tests.campaign.fits import draw_columns, draw_weights
from tests.campaign.oracle import CONTEXT, exact


def verdict(seed):
    """What is wrong with this draw's answer; or "right", "infeasible" or "unfinished"."""
    random = np.random.default_rng(seed)
    n_states = random.integers(3, 40)
    (F, plain), prior = draw_columns(random, n_states), draw_weights(random, n_states)
    heights = plain @ random.integers(-1, 2, plain.shape[1])
    # The states below the top are ruled out, nearly so, or not at all.
    steepness = random.choice([0, 0, 10, 100, np.inf]) if random.random() < 0.6 else 10 ** random.uniform(1, 3)
    scores = plain @ random.normal(size=plain.shape[1]) * random.choice([0.3, 1, 10])
    is_below = heights < heights.max()
    scores[is_below] += steepness * (heights - heights.max())[is_below]
    with decimal.localcontext(CONTEXT):
        masses = exact(prior) * np.exp(exact(scores))
        expected, targets = (masses / masses.sum()).astype(float), (masses @ exact(F) / masses.sum()).astype(float)
    spans = np.ptp(F, axis=0)
    is_impossible, is_ranged = random.random(2) < (0.1, 0.2)
    if is_impossible:
        # Beyond the state that lies furthest from the middle, measured in the columns' own spans.
        centred = F - F.mean(axis=0)
        furthest = np.square(centred / np.where(spans > 0, spans, 1)).sum(axis=1).argmax()
        targets, is_ranged = F[furthest] + 1e-3 * centred[furthest], False
    widths = spans * 10 ** random.uniform(-12, -1, len(spans)) * (random.random(len(spans)) < 0.5) * is_ranged
    X = sparse.csr_array(F) if random.random() < 0.3 else F
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            found = maxent_distribution(X, np.c_[targets - widths, targets + widths], prior=prior, n_threads=1)
    except InfeasibleError:
        return "infeasible" if is_impossible else "false infeasibility"
    if found.status == "stalled":
        return "unfinished"
    if is_impossible:
        return "missed infeasibility"
    p, prior = found.probabilities, prior / prior.sum()
    if (np.abs(p @ F - targets) > widths + 2e-10 * spans + 1e-14 * np.abs(F).max(axis=0)).any():
        return "false convergence: a target is missed"
    if widths.any():
        is_farther = special.rel_entr(p, prior).sum() > special.rel_entr(expected, prior).sum() + 1e-4
        return "false convergence: a distribution nearer to the prior exists" if is_farther else "right"
    error = np.abs(p - expected).max()
    return f"false convergence: a probability is off by {error:.3f}" if error > 0.01 else "right"
