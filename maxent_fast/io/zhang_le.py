"""The text models of Zhang Le's maxent toolkit."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from maxent_fast.files import FilePath
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, filled_lines, quoted
from maxent_fast.io.tokens import whole_number
from maxent_fast.models.classifier.estimator import MaxEntClassifier
from maxent_fast.tables.schema import Schema

HEADING = "#txt,maxent"


def read_zhang_le_model(path: FilePath, encoding: str = "utf-8") -> MaxEntClassifier:
    """A classifier with the file's predicates, labels and weights, and no intercept."""
    lines = _Lines(path, filled_lines(path, Reading(encoding=encoding)))
    if (heading := lines.take("the heading")) != HEADING:
        raise lines.error(f"expected {HEADING}, but found {quoted(heading)}.")
    predicates, labels = lines.names("predicates"), lines.names("labels")
    if len(labels) < 2 or not predicates:
        raise lines.error("a model needs at least one predicate and two labels.")
    pair_labels: list[int] = []
    starts = [0]
    for _ in predicates:
        count, *ids = map(whole_number, lines.take("a predicate's labels").split())
        known = [label for label in ids if label is not None and label < len(labels)]
        if not count == len(ids) == len(set(known)):
            raise lines.error(f"expected a count, and then that many distinct label ids below {len(labels)}.")
        pair_labels += known
        starts.append(len(pair_labels))
    if (n_weights := lines.count("weights")) != len(pair_labels):
        raise lines.error(f"there are {len(pair_labels):,} pairs, but {n_weights:,} weights.")
    weights = np.array([lines.weight() for _ in pair_labels])
    model = MaxEntClassifier(pairs="observed", fit_intercept=False)
    model.classes_, ranks = np.unique(np.array(list(labels), object), return_inverse=True)
    model.coef_ = sparse.csc_array((weights, ranks[pair_labels], starts), shape=(len(labels), len(predicates)))
    model.coef_.sort_indices()
    model.intercept_ = np.zeros(len(labels))
    model._adopt_schema(Schema(predicates))
    Reading(format="events", encoding=encoding).remember_in(model)
    return model


class _Lines:
    def __init__(self, path: FilePath, lines: Iterator[tuple[int, str]]) -> None:
        self._path, self._lines = path, lines
        self._line: int | None = None

    def error(self, cause: str) -> ValueError:
        return error_at(self._path, self._line, cause)

    def take(self, what: str) -> str:
        self._line, text = next(self._lines, (self._line, ""))
        if not text:
            raise self.error(f"the file is cut off before {what}.")
        return text

    def count(self, what: str) -> int:
        while (text := self.take(f"the number of {what}")).startswith("#"):
            pass
        if (count := whole_number(text)) is None:
            raise self.error(f"expected the number of {what}, but found {quoted(text)}.")
        return count

    def names(self, what: str) -> dict[str, int]:
        names: dict[str, int] = {}
        for place in range(self.count(what)):
            if names.setdefault(name := self.take(f"the end of the {what}"), place) != place:
                raise self.error(f"{quoted(name)} is among the {what} twice.")
        return names

    def weight(self) -> float:
        text = self.take("the end of the weights")
        try:
            if math.isfinite(weight := float(text)):
                return weight
        except ValueError:
            pass
        raise self.error(f"expected a weight, but found {quoted(text)}.")
