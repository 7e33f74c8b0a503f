"""Opening a saved model of any kind."""

import importlib
from typing import Any

import maxent_fast
from maxent_fast.files import FilePath
from maxent_fast.storage import Saveable, damage_reported, read_state


def load(path: FilePath) -> Any:
    """The model that `save` wrote to this path. No code from the file runs.

    Parameters
    ----------
    path : path
        A model file.

    Returns
    -------
    estimator
        A fitted model of the class that was saved.

    Raises
    ------
    ValueError
        If the file is cut off, damaged or from a newer version. The message says which.

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifier, load
    >>> MaxEntClassifier().fit([["sun"], ["rain"]], ["dry", "wet"]).save("weather.maxent")
    >>> load("weather.maxent").predict([["rain"]]).tolist()
    ['wet']
    """
    kind, state = read_state(path)
    model_class = _class_named(kind)
    if not (isinstance(model_class, type) and issubclass(model_class, Saveable)):
        raise ValueError(f"{path} is newer than this maxent_fast, or damaged: it holds an unknown model, {kind!r}.")
    reading = state.pop("reading_", None)
    with damage_reported(path):
        model: Any = model_class._from_state(state)
    if reading is not None:
        model.reading_ = reading
    return model


def load_as(path: FilePath, kind: type, description: str) -> Any:
    model = load(path)
    if not isinstance(model, kind):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a {description}.")
    return model


def _class_named(kind: str) -> Any:
    if kind == "MaxentClassifier":
        # It needs NLTK, which is optional, so it is not among the package's own names.
        return importlib.import_module("maxent_fast.nltk").MaxentClassifier
    if kind == "CRF":
        return importlib.import_module("maxent_fast.crfsuite").CRF
    return getattr(maxent_fast, kind) if kind in maxent_fast.__all__ else None
