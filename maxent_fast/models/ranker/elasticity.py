"""How a choice's probabilities respond to a change of one per cent in an attribute."""

from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.groups import Groups
from maxent_fast.base.inputs import feature_names, prediction_matrix
from maxent_fast.base.labels import as_labels, factorise
from maxent_fast.display import Summary, aligned, table_cell
from maxent_fast.messages import first_few
from maxent_fast.models.ranker.choices import checked_set_weights, unavailable
from maxent_fast.models.ranker.estimator import MaxEntRanker

# The table has a cell for each pair of alternatives.
MAX_ALTERNATIVES = 1000
MAX_LISTED = 10


class Elasticities(Summary):
    """The text of the table. `shares[i, j]` is the elasticity of alternative j's share to alternative i's attribute.

    For each row of X, `direct` is the elasticity of its own probability to its attribute, and `cross` that of each
    rival's.
    """

    alternatives: list[Any]
    shares: Array
    direct: Vector
    cross: Vector

    def to_frame(self) -> Any:
        """`shares` as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.shares, self.alternatives, self.alternatives).rename_axis("changed", columns="share")


def elasticities(
    model: MaxEntRanker,
    X: Any,
    groups: Any,
    alternatives: Any,
    feature: str,
    *,
    offset: Any = None,
    sample_weight: Any = None,
) -> Elasticities:
    """By how many per cent each alternative's predicted share changes when one's feature rises by one per cent.

    For one choice that is w · x · (1 − p) for the alternative itself, and −w · x · p for its rivals. The figure for a
    share is the mean over the choices, weighted by their probabilities. The feature must enter no other column.

    Parameters
    ----------
    model : MaxEntRanker
        A fitted model.
    X : matrix, data frame, or list of dicts
        A row for each candidate.
    groups : array or data frame
        The label of each candidate's set.
    alternatives : array
        Which alternative each row is, such as "bus".
    feature : str
        The feature that changes.
    offset : array or None, default=None
        Added to each candidate's score. Minus infinity means that it is not on offer.
    sample_weight : array, dict or None, default=None
        How many times each set counts.

    Returns
    -------
    Elasticities
        A string that also has `to_frame()`, and `direct` and `cross` for each row.

    References
    ----------
    Ben-Akiva and Lerman (1985). Discrete Choice Analysis, section 5.3.

    Examples
    --------
    >>> import numpy as np
    >>> from maxent_fast import MaxEntRanker, elasticities
    >>> X = [{"cost": 1.0}, {"cost": 2.0}]
    >>> model = MaxEntRanker(C=np.inf).fit(X, [75, 25], groups=[0, 0])
    >>> elasticities(model, X, [0, 0], ["bus", "car"], "cost").shares.round(3).tolist()
    [[-0.275, 0.824], [0.549, -1.648]]
    """
    if not isinstance(model, MaxEntRanker):
        raise ValueError(f"elasticities takes a MaxEntRanker; got a {type(model).__name__}.")
    unidentified, names = model.unidentified_, feature_names(model)
    if feature not in names:
        raise ValueError(f"The model has no feature {feature!r}. It has {first_few(names, MAX_LISTED, repr)}.")
    if feature in unidentified:
        raise ValueError(f"The weight of {feature!r} is not identified. The model's summary says why.")
    matrix, column = prediction_matrix(model, X, unavailable(offset)), names.index(feature)
    probabilities, sets = model.predict_proba(matrix, groups, offset), Groups.of(groups, matrix.shape[0])
    labels, codes = factorise(as_labels(alternatives, "alternatives"), "alternatives")
    if len(codes) != len(probabilities) or not 0 < len(labels) <= MAX_ALTERNATIVES:
        raise ValueError(
            f"alternatives must name each of the {len(probabilities):,} rows, with at most {MAX_ALTERNATIVES:,} names; "
            f"got {len(codes):,} entries with {len(labels):,} names."
        )
    scores = matrix.to_scipy() @ (model.coef_ * (np.arange(len(names)) == column))

    def by_set(values: Vector) -> Any:
        return sparse.csr_array((sets.gathered(values), sets.gathered(codes), sets.starts))

    weights = checked_set_weights(sample_weight, sets)
    weights = np.ones(len(sets.labels)) if weights is None else weights
    chances, effects = by_set(probabilities), sparse.diags_array(weights) @ by_set(scores * probabilities)
    changes, totals = np.diag(effects.sum(axis=0)) - (effects.T @ chances).toarray(), weights @ chances
    shares = changes / np.where(totals > 0, totals, np.inf)
    cells = [
        [table_cell(f"{feature} of {label}"), *map("{:.4f}".format, row)]
        for label, row in zip(labels, shares, strict=True)
    ]
    table = Elasticities(aligned([["Share of", *map(table_cell, labels)], *cells]))
    table.alternatives, table.shares = labels, shares
    table.direct, table.cross = scores * (1 - probabilities), -scores * probabilities
    return table
