"""The class-by-predicate layout: f(x, y) is a predicate of x paired with one label."""

from maxent_fast.layouts.classes.prediction import Output, predict
from maxent_fast.layouts.classes.problem import ClassProblem

__all__ = ["ClassProblem", "Output", "predict"]
