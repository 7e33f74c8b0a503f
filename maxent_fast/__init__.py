"""Fast maximum-entropy models."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from maxent_fast.config import show_config as show_config
    from maxent_fast.estimators.classifier import MaxEntClassifier as MaxEntClassifier
    from maxent_fast.io.loading import load as load

# Each name is imported when first used, so that the command line starts at once.
_HOMES = {
    "MaxEntClassifier": "estimators.classifier",
    "MaxEntClassifierCV": "estimators.cross_validation",
    "MaxEntRanker": "estimators.ranker",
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
