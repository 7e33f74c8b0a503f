"""Solvers. Each sees flat weights and the `Problem` protocol, and only yields iterates; `minimise` does the rest."""

from maxent_fast.solvers.loop import Callback, Verdict, minimise
from maxent_fast.solvers.registry import SOLVERS
from maxent_fast.solvers.result import FitResult, Record, Status

__all__ = ["SOLVERS", "Callback", "FitResult", "Record", "Status", "Verdict", "minimise"]
