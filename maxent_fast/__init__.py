"""Fast maximum-entropy models."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from maxent_fast.config import show_config as show_config
    from maxent_fast.explain import contributions as contributions
    from maxent_fast.explain import strongest_features as strongest_features
    from maxent_fast.language.estimator import MaxEntLanguageModel as MaxEntLanguageModel
    from maxent_fast.loading import load as load
    from maxent_fast.models.classifier.cross_validation import MaxEntClassifierCV as MaxEntClassifierCV
    from maxent_fast.models.classifier.estimator import MaxEntClassifier as MaxEntClassifier
    from maxent_fast.models.classifier.selection import GainSelector as GainSelector
    from maxent_fast.models.distribution.balancing import balance as balance
    from maxent_fast.models.distribution.distribution import InfeasibleError as InfeasibleError
    from maxent_fast.models.distribution.distribution import maxent_distribution as maxent_distribution
    from maxent_fast.models.distribution.raking import rake as rake
    from maxent_fast.models.distribution.table_fitting import ipf as ipf
    from maxent_fast.models.ranker.elasticity import elasticities as elasticities
    from maxent_fast.models.ranker.estimator import MaxEntRanker as MaxEntRanker
    from maxent_fast.models.ranker.feature_functions import candidate_rows as candidate_rows
    from maxent_fast.models.ranker.function_model import FeatureFunctionModel as FeatureFunctionModel
    from maxent_fast.models.ranker.wide import wide_to_long as wide_to_long
    from maxent_fast.moments import expectations as expectations
    from maxent_fast.species.estimator import MaxEntSpeciesModel as MaxEntSpeciesModel
    from maxent_fast.species.search import MaxEntSpeciesSearch as MaxEntSpeciesSearch
    from maxent_fast.text.parser import MaxEntParser as MaxEntParser
    from maxent_fast.text.tagger import MaxEntTagger as MaxEntTagger

# Each name is imported when first used, so that the command line starts at once.
_HOMES = {
    "MaxEntClassifier": "models.classifier.estimator",
    "MaxEntClassifierCV": "models.classifier.cross_validation",
    "GainSelector": "models.classifier.selection",
    "strongest_features": "explain",
    "contributions": "explain",
    "MaxEntRanker": "models.ranker.estimator",
    "candidate_rows": "models.ranker.feature_functions",
    "FeatureFunctionModel": "models.ranker.function_model",
    "wide_to_long": "models.ranker.wide",
    "elasticities": "models.ranker.elasticity",
    "expectations": "moments",
    "maxent_distribution": "models.distribution.distribution",
    "InfeasibleError": "models.distribution.distribution",
    "rake": "models.distribution.raking",
    "ipf": "models.distribution.table_fitting",
    "balance": "models.distribution.balancing",
    "MaxEntLanguageModel": "language.estimator",
    "MaxEntTagger": "text.tagger",
    "MaxEntParser": "text.parser",
    "MaxEntSpeciesModel": "species.estimator",
    "MaxEntSpeciesSearch": "species.search",
    "load": "loading",
    "show_config": "config",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
