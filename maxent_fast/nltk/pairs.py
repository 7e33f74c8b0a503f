"""NLTK's standard encoding, a weight for each (name, value, label), as arrays."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import numpy as np
from nltk.classify.maxent import BinaryMaxentFeatureEncoding

from maxent_fast.arrays import Array, run_starts

Featureset = Mapping[Any, Any]
LabelledFeaturesets = Iterable[tuple[Featureset, Any]]


def is_standard(encoding: Any) -> bool:
    """A subclass may encode in any way."""
    return type(encoding) is BinaryMaxentFeatureEncoding


def in_tie_order(labels: Iterable[Any]) -> list[Any]:
    """Of equally probable labels NLTK answers with the greatest. Labels that have no order keep the one given."""
    distinct = list(dict.fromkeys(labels))
    try:
        return sorted(distinct, reverse=True)
    except TypeError:
        return distinct


def label_numbers(answers: list[Any], labels: list[Any]) -> Array:
    numbers = dict(zip(labels, count()))
    try:
        return np.fromiter(map(numbers.__getitem__, answers), np.int32, len(answers))
    except KeyError as error:
        raise ValueError(f"Unexpected label {error}: it is not among the labels given, or the encoding's.") from None


class Tokens:
    """Labelled featuresets, read once. Token i has the predicates `entries[starts[i]:starts[i + 1]]`."""

    def __init__(self, train_toks: LabelledFeaturesets) -> None:
        columns: defaultdict[Any, int] = defaultdict(count().__next__)
        column_of, starts = columns.__getitem__, [0]
        self.answers: list[Any] = []
        entries: list[int] = []
        for featureset, label in train_toks:
            try:
                entries += map(column_of, featureset.items())
            except (AttributeError, TypeError) as error:
                raise TypeError(f"Featureset {len(self.answers)} must be a dict of hashable values: {error}") from None
            starts.append(len(entries))
            self.answers.append(label)
        self.columns, self.entries, self.starts = dict(columns), np.array(entries, np.int32), np.array(starts, np.int64)

    def encoding(self, labels: Iterable[Any] | None, count_cutoff: float, always_on: bool) -> Any:
        """What `BinaryMaxentFeatureEncoding.train` builds, but with the labels in the order of their first use."""
        labels = list(dict.fromkeys(self.answers if labels is None else labels))
        entry_labels = np.repeat(label_numbers(self.answers, labels), np.diff(self.starts))
        codes = self.entries.astype(np.int64) * len(labels) + entry_labels
        if count_cutoff > 1:
            codes = codes[self._counts_so_far() >= count_cutoff]
        firsts = np.sort(np.unique(codes, return_index=True)[1])
        predicates, pairs = list(self.columns), np.array(np.divmod(codes[firsts], len(labels))).tolist()
        mapping = {(*predicates[column], labels[label]): place for place, column, label in zip(count(), *pairs)}
        return BinaryMaxentFeatureEncoding(labels, mapping, alwayson_features=always_on)

    def _counts_so_far(self) -> Array:
        """For each entry, how often its predicate has occurred up to and including it."""
        order, counts = np.argsort(self.entries, kind="stable"), np.empty(len(self.entries), np.int64)
        counts[order] = np.arange(1, len(order) + 1) - run_starts(np.bincount(self.entries))[self.entries[order]]
        return counts


class Pairs:
    """Column j has the pairs `starts[j]` to `starts[j + 1]`, each with a label and a place among NLTK's weights.

    `columns` numbers the predicates, beginning with the `known` ones, and one more column is always on. The encoding's
    features for unseen values are left out, since they add the same to every label.
    """

    def __init__(self, encoding: Any, known: Mapping[Any, int]) -> None:
        self.label_names = in_tie_order(encoding.labels())
        columns = defaultdict(count(len(known)).__next__, known)
        pair_columns = [columns[key[:2]] for key in encoding._mapping]
        always_on, numbers = encoding._alwayson or {}, dict(zip(self.label_names, count()))
        pair_columns += [len(columns)] * len(always_on)
        labels = [numbers.get(key[2], -1) for key in encoding._mapping] + [numbers.get(key, -1) for key in always_on]
        table = np.array([labels, pair_columns, [*encoding._mapping.values(), *always_on.values()]], np.int64)
        table = table[:, table[0] >= 0]
        table = table[:, np.argsort(table[1] * len(numbers) + table[0])]
        if not ((table[2] >= 0) & (table[2] < encoding.length())).all():
            raise ValueError(f"The encoding numbers a feature outside its length, {encoding.length()}.")
        self.columns, self.is_always_on = dict(columns), bool(always_on)
        self.starts = run_starts(np.bincount(table[1], minlength=len(columns) + 1))
        self.labels, self.places = table[0].astype(np.int32), table[2].copy()
