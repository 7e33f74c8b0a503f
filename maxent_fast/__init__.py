"""Fast maximum-entropy models."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from maxent_fast.config import show_config as show_config
    from maxent_fast.estimators.classifier import MaxEntClassifier as MaxEntClassifier
    from maxent_fast.estimators.cross_validation import MaxEntClassifierCV as MaxEntClassifierCV
    from maxent_fast.estimators.distribution import InfeasibleError as InfeasibleError
    from maxent_fast.estimators.distribution import maxent_distribution as maxent_distribution
    from maxent_fast.estimators.explain import contributions as contributions
    from maxent_fast.estimators.explain import strongest_features as strongest_features
    from maxent_fast.estimators.feature_functions import candidate_rows as candidate_rows
    from maxent_fast.estimators.language_model import MaxEntLanguageModel as MaxEntLanguageModel
    from maxent_fast.estimators.ranker import MaxEntRanker as MaxEntRanker
    from maxent_fast.estimators.selection import GainSelector as GainSelector
    from maxent_fast.estimators.weighting import balance as balance
    from maxent_fast.estimators.weighting import rake as rake
    from maxent_fast.io.loading import load as load
    from maxent_fast.text.parser import MaxEntParser as MaxEntParser
    from maxent_fast.text.tagger import MaxEntTagger as MaxEntTagger

# Each name is imported when first used, so that the command line starts at once.
_HOMES = {
    "MaxEntClassifier": "estimators.classifier",
    "MaxEntClassifierCV": "estimators.cross_validation",
    "GainSelector": "estimators.selection",
    "strongest_features": "estimators.explain",
    "contributions": "estimators.explain",
    "MaxEntRanker": "estimators.ranker",
    "candidate_rows": "estimators.feature_functions",
    "maxent_distribution": "estimators.distribution",
    "InfeasibleError": "estimators.distribution",
    "rake": "estimators.weighting",
    "balance": "estimators.weighting",
    "MaxEntLanguageModel": "estimators.language_model",
    "MaxEntTagger": "text.tagger",
    "MaxEntParser": "text.parser",
    "load": "io.loading",
    "show_config": "config",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
