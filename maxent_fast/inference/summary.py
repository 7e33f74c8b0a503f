"""A fitted model's estimates with their errors, as a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.settings import between
from maxent_fast.display import Summary, aligned, table_cell
from maxent_fast.inference.covariance import Cause, Inference
from maxent_fast.inference.reference_levels import Coding
from maxent_fast.messages import first_few
from maxent_fast.solvers import FitResult

SHOWN_OF_MANY = 20
CONFIDENCE = between(1e-9, 1 - 1e-9, "a number between 0 and 1, such as 0.95")


class Estimate(NamedTuple):
    """A value, its standard error, and the ends of its confidence interval."""

    value: Any
    std_error: Any
    lower: Any
    upper: Any

    @classmethod
    def of(cls, value: Any, std_error: Any, confidence: float) -> "Estimate":
        CONFIDENCE.check("confidence", confidence)
        margin = float(special.ndtri((1 + confidence) / 2)) * std_error
        return cls(value, std_error, value - margin, value + margin)


class Wording(NamedTuple):
    """What a model family calls things."""

    sets: str
    choices: str
    null_model: str
    constant: str
    outcomes: str


@dataclass(frozen=True, eq=False)
class Terms:
    """What a summary reports: each feature for each label. A ranker has the one label None.

    `expand` takes contrasts of features, and returns those of the flat weights, label by label.
    """

    labels: Sequence[Any]
    features: Sequence[str]
    coding: Coding
    expand: Any
    notes: Sequence[str] = ()


class FitSummary(Summary):
    """The text of the table, with its figures as attributes.

    `covariance` has a row and a column for each row of `to_frame()`. `facts` holds the lines above the table.
    """

    covariance: Array
    confidence: float
    facts: dict[str, Any]
    notes: list[str]

    @property
    def pseudo_r2(self) -> float:
        """McFadden's R², which is 1 minus the ratio of the log-likelihood to that of the model without features."""
        return float(self.facts["pseudo_r2"])

    def to_frame(self, *, odds_ratios: bool = False) -> Any:
        """A pandas frame with a row for each estimate. `odds_ratios` adds their exponentials, with intervals."""
        frame = super().to_frame()
        if odds_ratios:
            with np.errstate(over="ignore"):
                frame[["odds_ratio", "odds_lower", "odds_upper"]] = np.exp(frame[["estimate", "lower", "upper"]])
        return frame

    def ratio(self, numerator: str, denominator: str, *, scale: float = 1.0, label: Any = None) -> Estimate:
        """`scale` times the ratio of two features' estimates, with its error by the delta method.

        With more than two labels, `label` says which label's estimates to use.
        """
        rows = [self._row_of(name, label) for name in (numerator, denominator)]
        above, below = self.columns["estimate"][rows].tolist()
        if not below:
            raise ValueError(f"The weight of {denominator!r} is zero, so there is no ratio.")
        gradient = scale * np.array([1 / below, -above / below**2])
        variance = float(gradient @ self.covariance[np.ix_(rows, rows)] @ gradient)
        return Estimate.of(scale * above / below, max(variance, 0) ** 0.5, self.confidence)

    def _row_of(self, feature: str, label: Any) -> int:
        features, labels = self.columns["feature"], self.columns["label"]
        rows = [row for row, name in enumerate(features) if name == feature and label in (None, labels[row])]
        if len(rows) > 1:
            raise ValueError(f"Several labels have an estimate for {feature!r}. Choose one with label=.")
        if not rows:
            whose = "" if label is None else f" and the label {label!r}"
            known = first_few(list(dict.fromkeys(features)), SHOWN_OF_MANY, repr)
            raise ValueError(f"There is no estimate for the feature {feature!r}{whose}. The features are {known}.")
        if np.isnan(self.columns["std_error"][rows[0]]):
            raise ValueError(f"{feature!r} has no standard error. The summary says why.")
        return rows[0]


def summarise(
    terms: Terms,
    weights: Vector,
    inference: Inference,
    result: FitResult,
    wording: Wording,
    kind: str,
    confidence: float,
) -> FitSummary:
    coding, n_features = terms.coding, len(terms.features)
    contrasts = terms.expand(coding.contrasts)
    causes, is_reference = inference.causes(contrasts), np.zeros((len(terms.labels), n_features), bool)
    notes = list(terms.notes)
    if inference.has_prior:
        # The prior decides how a level's weight splits from the intercept, so every level can be shown.
        contrasts = terms.expand(sparse.eye_array(n_features, format="csr"))
        notes.append("The prior shrinks the weights and their errors, so there are no p-values.")
    else:
        is_reference[:, coding.references] = True
        notes += _reference_notes(terms)
    values, covariance, errors = contrasts @ weights, np.empty((0, 0)), np.full(len(causes), np.nan)
    is_held, is_listed = inference.are_held(contrasts), ~is_reference.reshape(-1)
    if inference.has_covariance:
        covariance = blanked(inference.covariance(kind, contrasts), is_held | (causes != Cause.NONE))
        errors, covariance = np.sqrt(np.maximum(covariance.diagonal(), 0)), covariance[np.ix_(is_listed, is_listed)]
    if not inference.has_prior:
        values[causes != Cause.NONE] = np.nan
    estimates = Estimate.of(values, errors, confidence)
    z = values / np.where((errors > 0) & (not inference.has_prior), errors, np.nan)
    columns = {
        "label": np.repeat(np.fromiter(terms.labels, object), n_features),
        "feature": np.tile(np.array(terms.features, object), len(terms.labels)),
        "estimate": values,
        "std_error": errors,
        "z": z,
        "p_value": 2 * special.ndtr(-np.abs(z)),
        "lower": estimates.lower,
        "upper": estimates.upper,
    }
    if inference.has_covariance:
        remarks = np.select([~is_listed, causes != Cause.NONE, is_held], ["reference", "not identified", "held"], "")
        table = _estimate_table(columns, remarks, inference.has_prior, confidence)
    else:
        largest = np.argsort(-np.abs(values), kind="stable")[:SHOWN_OF_MANY].tolist()
        table = aligned([["", "weight"], *([table_cell(terms.features[j]), f"{values[j]:.6g}"] for j in largest)])
        notes = [f"The largest {len(largest)} weights. There are too many for standard errors."]
    notes += describe_unidentified(columns["feature"], causes, wording)
    if not result.converged:
        notes.append(f"The fit did not converge ({result.status}), so these figures are not those of an optimum.")
    facts, lines = _facts(inference, result, wording, kind)
    summary = FitSummary("\n\n".join(filter(None, [aligned(lines), table, "\n".join(notes)])))
    summary.columns = {name: column[is_listed] for name, column in columns.items()}
    summary.covariance, summary.confidence, summary.facts, summary.notes = covariance, confidence, facts, notes
    return summary


def blanked(covariance: Array, has_none: Array) -> Array:
    covariance[has_none], covariance[:, has_none] = np.nan, np.nan
    return covariance


def describe_unidentified(names: Sequence[str], causes: Array, wording: Wording) -> list[str]:
    """A sentence that lists them all, and one for each cause that applies."""

    def listed(is_named: Array) -> str:
        named = dict.fromkeys(names[j] for j in np.flatnonzero(is_named).tolist())
        return first_few(list(named), SHOWN_OF_MANY, table_cell)

    reasons = {
        Cause.CONSTANT: f"{wording.constant}: {{}}. Drop these.",
        Cause.COLLINEAR: "Collinear, to six digits or more: {}. Drop a feature that the rest imply, or centre powers.",
        Cause.SEPARATING: f"Separating the {wording.outcomes}, so that they grow without end: {{}}. Use a finite C.",
    }
    sentences = [reason.format(listed(causes == cause)) for cause, reason in reasons.items() if cause in causes]
    return sentences and [f"The data cannot identify the weights of {listed(causes != Cause.NONE)}.", *sentences]


def _reference_notes(terms: Terms) -> list[str]:
    references, incomplete = [table_cell(terms.features[j]) for j in terms.coding.references], terms.coding.incomplete
    notes = [f"Reference level{'s' * (len(references) > 1)}: {', '.join(references)}."] if references else []
    return notes + [f"The levels of {table_cell(column)} stand against the rows with none." for column in incomplete]


def _facts(inference: Inference, result: FitResult, wording: Wording, kind: str) -> tuple[dict[str, Any], Any]:
    """By name, and as the lines of a table."""
    evidence = inference.evidence
    errors = f"{evidence.n_clusters:,} clusters" if kind == "clustered" else kind
    facts = [
        (wording.sets.lower(), wording.sets, evidence.n_sets, ","),
        (wording.choices.lower(), wording.choices, evidence.n_choices, ",.10g"),
        ("n_estimated", "Weights estimated", inference.n_estimated, ","),
        ("log_likelihood", "Log-likelihood", -evidence.loss, ".3f"),
        ("null_log_likelihood", f"  {wording.null_model}", -evidence.null_loss, ".3f"),
        ("pseudo_r2", "Pseudo-R² (McFadden)", 1 - evidence.loss / (evidence.null_loss or np.nan), ".4f"),
        ("aic", "AIC", inference.aic, ".3f"),
        ("bic", "BIC", inference.bic, ".3f"),
        ("status", "Fit", str(result.status), ""),
        ("errors", "Standard errors", errors if inference.has_covariance else "none", ""),
    ]
    lines = [[title, format(value, style)] for _, title, value, style in facts]
    return {name: value for name, _, value, _ in facts}, lines


def _estimate_table(columns: dict[str, Array], remarks: Array, has_prior: bool, confidence: float) -> str:
    tails = [f"{100 * (1 + side * confidence) / 2:.4g}%" for side in (-1, 1)]
    table = [["", "", "weight", "std. error", *([] if has_prior else ["z", "p"]), *tails, "odds ratio"]]
    rows = zip(remarks.tolist(), *(column.tolist() for column in columns.values()), strict=True)
    for remark, label, feature, value, error, z, p, lower, upper in rows:
        cells = [remark] if remark == "reference" or math.isnan(value) else [f"{value:.6g}", remark]
        if not remark:
            tests = [] if has_prior else [f"{z:.2f}", "<0.0001" if p < 1e-4 else f"{p:.4f}"] if error else ["", ""]
            odds = f"{np.exp(value):.4g}" if value < 700 else "inf"
            cells = [f"{value:.6g}", f"{error:.4g}", *tests, f"{lower:.4g}", f"{upper:.4g}", odds]
        table.append([table_cell(label), table_cell(feature), *cells])
    has_labels = len(set(columns["label"])) > 1
    return aligned(table, n_left=2) if has_labels else aligned([row[1:] for row in table])
