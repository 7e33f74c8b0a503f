"""Nested n-grams: a feature for each stored (context, word), and normalisers shared along suffixes."""

from maxent_fast.layouts.ngrams.counting import Counts, count_ngrams
from maxent_fast.layouts.ngrams.prediction import Distribution
from maxent_fast.layouts.ngrams.problem import NgramProblem
from maxent_fast.layouts.ngrams.tree import Tree

__all__ = ["Counts", "Distribution", "NgramProblem", "Tree", "count_ngrams"]
