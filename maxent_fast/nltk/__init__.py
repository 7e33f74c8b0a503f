"""A stand-in for NLTK's `MaxentClassifier`. It needs the `nltk` extra."""

from maxent_fast.nltk.classifier import MaxentClassifier

ConditionalExponentialClassifier = MaxentClassifier

__all__ = ["ConditionalExponentialClassifier", "MaxentClassifier"]
