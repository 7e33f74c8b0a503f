"""The features of a species model as plain columns, for checking the running sums."""

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.species.features import Features


def columns(features: Features, points: Array) -> Array:
    """Points × features, without clamping."""
    kinds, firsts, seconds, lows, highs = features
    raw = (points[firsts] * points[seconds]).T
    scaled = (raw - lows) / np.where(highs > lows, highs - lows, 1)
    return np.choose(kinds, [scaled, np.maximum(scaled, 0), np.maximum(1 - scaled, 0), raw > lows, raw == lows])
