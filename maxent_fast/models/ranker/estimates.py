"""A fitted ranker's standard errors and summary, from the sums that its fit has kept."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import feature_names
from maxent_fast.inference.covariance import Cause, Inference
from maxent_fast.inference.reference_levels import treatment_coding
from maxent_fast.inference.summary import FitSummary, Terms, Wording, blanked, describe_unidentified, summarise
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.messages import warn
from maxent_fast.models.ranker.choices import to_choices
from maxent_fast.models.ranker.evidence import MAX_WEIGHTS, gather_evidence
from maxent_fast.solvers import FitResult
from maxent_fast.tables.schema import Schema

WORDING = Wording("Sets", "Choices", "with zero weights", "Constant within every set", "choices")


class RankerEstimates:
    coef_: Vector
    result_: FitResult
    schema_: Schema | None
    _inference: Inference

    @property
    def unidentified_(self) -> list[str]:
        inference = self._fitted_inference()
        return [name for name, cause in zip(feature_names(self), _causes(inference), strict=True) if cause]

    @property
    def aic_(self) -> float:
        return self._fitted_inference().aic

    @property
    def bic_(self) -> float:
        return self._fitted_inference().bic

    def standard_errors(self, kind: str = "plain") -> Vector:
        """The standard error of each weight.

        Parameters
        ----------
        kind : {"plain", "robust", "clustered"}, default="plain"
            The last needs a fit with `clusters`.

        Returns
        -------
        ndarray of shape (features,)
            A weight at a bound has NaN. So has one that the data cannot identify, which a warning names.
        """
        return np.sqrt(np.maximum(self.covariance(kind).diagonal(), 0))

    def covariance(self, kind: str = "plain") -> Array:
        """The weights' covariance matrix, whose diagonal holds the squares of `standard_errors`.

        Parameters
        ----------
        kind : {"plain", "robust", "clustered"}, default="plain"
            The last needs a fit with `clusters`.

        Returns
        -------
        ndarray of shape (features, features)
            With NaN where `standard_errors` has it.
        """
        inference = self._fitted_inference()
        if not inference.has_covariance:
            raise ValueError(
                f"Standard errors are kept for at most {MAX_WEIGHTS:,} weights; this model has {len(self.coef_):,}."
            )
        covariance, causes = inference.covariance(kind, inference.each_weight), _causes(inference)
        if sentences := describe_unidentified(feature_names(self), causes, WORDING):
            levels = self.schema_ is not None and self.schema_.categories
            hint = "For categories, use summary(), which compares each with a reference level. " if levels else ""
            warn(f"{hint}{' '.join(sentences)} They get NaN.")
        return blanked(covariance, inference.is_held | (causes != Cause.NONE))

    def summary(self, kind: str = "plain", *, reference: Any = None, confidence: float = 0.95) -> FitSummary:
        """The fit and its weights as a table, with standard errors, intervals and odds ratios.

        Parameters
        ----------
        kind : {"plain", "robust", "clustered"}, default="plain"
            The last needs a fit with `clusters`.
        reference : dict or None, default=None
            With no prior, the level of each column of categories that the others stand against; by default the first.
        confidence : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        FitSummary
            A string that also has `to_frame()`, `ratio()` and `pseudo_r2`.
        """
        inference, names = self._fitted_inference(), feature_names(self)
        schema = self.schema_ if inference.has_covariance else None
        coding = treatment_coding(schema, len(names), [], inference.changes_nothing, reference, inference.is_informed)
        terms = Terms([None], names, coding, lambda contrasts: contrasts)
        return summarise(terms, self.coef_, inference, self.result_, WORDING, kind, confidence)

    def _with_clusters(self, matrix: Matrix, *beside: Any) -> Self:
        """A copy that has clustered errors. `beside` has the arguments of `fit` after X."""
        choices, model = to_choices(matrix.checked(), *beside), copy.copy(self)
        model._inference = replace(self._inference, evidence=gather_evidence(choices, choices.problem(1), self.coef_))
        return model

    def _fitted_inference(self) -> Inference:
        check_is_fitted(self, "coef_")
        return self._inference


def _causes(inference: Inference) -> Array:
    return inference.causes(inference.each_weight)
