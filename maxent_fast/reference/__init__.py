"""The same problems in plain NumPy: slow, short enough to read beside the formulas, and the oracle for every kernel."""

from maxent_fast.reference.candidates import CandidateProblem
from maxent_fast.reference.chains import ChainProblem
from maxent_fast.reference.classes import ClassProblem

__all__ = ["CandidateProblem", "ChainProblem", "ClassProblem"]
