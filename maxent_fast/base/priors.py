"""From a model's settings to its `Penalty`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import feature_names
from maxent_fast.penalty import Penalty


def build_penalty(model: Any, n_penalised: int, flatten: Callable[[Array], Vector], n_threads: int) -> Penalty:
    """The prior that `C`, `l1_ratio`, `prior_mean`, `prior_strength` and `bounds` describe.

    `flatten` takes an array that broadcasts to the shape of `coef_`, and returns its entries in the weights' order.
    """

    def setting(name: str, value: Any, default: float) -> Any:
        if value is None:
            return default
        if hasattr(value, "keys"):
            value = _by_name(model, name, value, default)
        try:
            values = np.asarray(value, np.float64)
            flat = flatten(values) if values.ndim else values
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a number, one per feature, or a dict by feature name: {error}") from None
        if np.isnan(flat).any() or (name != "bounds" and np.isinf(flat).any()):
            raise ValueError(f"{name} contains NaN, None or infinity.")
        return flat if np.size(flat) else default

    if model.bounds is not None and not (isinstance(model.bounds, tuple | list) and len(model.bounds) == 2):
        raise ValueError(f"bounds must be None or a pair (lower, upper); got {model.bounds!r}.")
    lower, upper = (None, None) if model.bounds is None else model.bounds
    lower, upper = setting("bounds", lower, -np.inf), setting("bounds", upper, np.inf)
    if np.any(lower > upper) or np.any(lower == np.inf) or np.any(upper == -np.inf):
        raise ValueError("bounds leave some weight no value: its lower bound is above its upper bound, or infinite.")
    strength = setting("prior_strength", model.prior_strength, 1.0) / model.C
    if np.any(strength < 0):
        raise ValueError("prior_strength must not be negative.")
    mean = setting("prior_mean", model.prior_mean, 0.0)
    return Penalty(
        n_penalised, (1 - model.l1_ratio) * strength, model.l1_ratio * strength, mean, lower, upper, n_threads
    )


def prior_name(l1_ratio: float) -> str:
    return "l1" if l1_ratio == 1 else "elasticnet" if l1_ratio else "l2"


def _by_name(model: Any, setting: str, values: Any, default: float) -> list[Any]:
    names, given = feature_names(model), dict(values)
    if unknown := set(given).difference(names):
        raise ValueError(f"{setting} names features that X does not have: {', '.join(sorted(map(repr, unknown)))}.")
    return [default if given.get(name) is None else given[name] for name in names]
