"""Any feature function f(x, y): a row of features for each candidate, and sets of adjacent rows that compete."""

from maxent_fast.layouts.candidates.problem import CandidateProblem
from maxent_fast.layouts.candidates.rows import Moments, Order, Rows

__all__ = ["CandidateProblem", "Moments", "Order", "Rows"]
