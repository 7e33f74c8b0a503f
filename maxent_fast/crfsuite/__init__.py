"""A stand-in for the sklearn_crfsuite package: `from maxent_fast import crfsuite as sklearn_crfsuite`."""

from maxent_fast.crfsuite import metrics, scorers
from maxent_fast.models.crf.estimator import CRF

__all__ = ["CRF", "metrics", "scorers"]
