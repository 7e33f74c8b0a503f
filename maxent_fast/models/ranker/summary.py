"""A fitted ranker as a table of text."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from maxent_fast.arrays import Array, Vector
from maxent_fast.display import Summary, aligned, table_cell
from maxent_fast.messages import first_few
from maxent_fast.models.ranker.inference import MAX_WEIGHTS, Inference
from maxent_fast.solvers import FitResult

SHOWN_OF_MANY = 20


def summarise(
    names: Sequence[str], coef: Vector, inference: Inference, result: FitResult, aic: float, bic: float, kind: str
) -> Summary:
    evidence, (is_open, n_estimated) = inference.evidence, inference.identification()
    facts = [
        ["Sets", f"{evidence.n_sets:,}"],
        ["Choices", f"{evidence.n_choices:,.10g}"],
        ["Weights estimated", f"{n_estimated:,}"],
        ["Log-likelihood", f"{-evidence.loss:.3f}"],
        ["  with zero weights", f"{-evidence.loss_at_zero:.3f}"],
        ["AIC", f"{aic:.3f}"],
        ["BIC", f"{bic:.3f}"],
        ["Fit", str(result.status)],
    ]
    notes = []
    if inference.has_covariance:
        facts.append(["Standard errors", f"{evidence.n_clusters:,} clusters" if kind == "clustered" else kind])
        table = _weight_table(names, coef, inference, is_open, kind)
        if inference.has_prior:
            notes.append("The prior shrinks the weights and their errors, so there are no p-values.")
    else:
        largest = np.argsort(-np.abs(coef), kind="stable")[:SHOWN_OF_MANY].tolist()
        table = [["", "weight"], *([table_cell(names[j]), f"{coef[j]:.6g}"] for j in largest)]
        notes.append(f"The largest {len(largest)} weights. Standard errors need at most {MAX_WEIGHTS:,} in all.")
    if is_open.any():
        notes.append(describe_unidentified([names[j] for j in np.flatnonzero(is_open).tolist()]))
    if not result.converged:
        notes.append(f"The fit did not converge ({result.status}), so these figures are not those of an optimum.")
    return Summary("\n\n".join(filter(None, [aligned(facts), aligned(table), "\n".join(notes)])))


def describe_unidentified(names: Sequence[str]) -> str:
    listed = first_few(names, SHOWN_OF_MANY, table_cell)
    return (
        f"The data cannot identify the weights of {listed}: "
        "each is constant within every set, follows from other features, or separates the choices."
    )


def _weight_table(
    names: Sequence[str], coef: Vector, inference: Inference, is_open: Array, kind: str
) -> list[list[str]]:
    errors = inference.standard_errors(kind)
    table = [["", "weight", "std. error", *([] if inference.has_prior else ["z", "p"])]]
    for j, name in enumerate(map(table_cell, names)):
        if is_open[j]:
            table.append([name, "not identified"])
        elif inference.is_held[j]:
            table.append([name, f"{coef[j]:.6g}", "held"])
        else:
            table.append([name, f"{coef[j]:.6g}", f"{errors[j]:.4g}"])
            if not inference.has_prior and errors[j] > 0:
                z = coef[j] / errors[j]
                p = 2 * special.ndtr(-abs(z))
                table[-1] += [f"{z:.2f}", "<0.0001" if p < 1e-4 else f"{p:.4f}"]
    return table
