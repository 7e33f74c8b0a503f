"""What a model knows about the columns that it was trained on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from maxent_fast.storage import State
from maxent_fast.tables.cells import level_name
from maxent_fast.tables.text import ANALYSERS, TextEncoder

Vocabulary = dict[str, int]


def indicator_name(column: str) -> str:
    return f"{column} is missing"


@dataclass(frozen=True, eq=False)
class Schema:
    """A number column gives the feature `column`, and a column of categories gives `column=level` for each level."""

    vocabulary: Vocabulary
    """Each feature's place in a row of the matrix."""
    columns: tuple[str, ...] = ()
    """Those of the training table, in order. It is empty after training on dicts or names."""
    declared_categories: tuple[str, ...] | None = None
    """None after training on names, where whatever stands before an equals sign counts as a column of categories."""
    texts: dict[str, TextEncoder] = field(default_factory=dict)
    means: dict[str, float] | None = None
    """What stands in for a missing number. With None, that is an error."""
    filled: tuple[str, ...] = ()
    """The columns that had a value in every training row."""

    @classmethod
    def of_numbers(cls, columns: Any) -> Self:
        return cls({column: place for place, column in enumerate(columns)}, tuple(columns), ())

    @cached_property
    def categories(self) -> set[str]:
        if self.declared_categories is not None:
            return set(self.declared_categories)
        return {name.partition("=")[0] for name in self.vocabulary if "=" in name}

    @cached_property
    def numbers(self) -> Vocabulary:
        """The features that are number columns."""
        made = {name for column, text in self.texts.items() for name in text.feature_names(column)}
        made.update(map(indicator_name, self.means or ()))
        names = self.columns or [name for name in self.vocabulary if name not in made and not self.split(name)]
        return {name: self.vocabulary[name] for name in names if name in self.vocabulary}

    @cached_property
    def inputs(self) -> dict[str, None]:
        """Every column that gives features, in order."""
        return dict.fromkeys(self.columns or [*self.numbers, *sorted(self.categories), *self.texts])

    @property
    def is_positional(self) -> bool:
        """Whether the columns are those of a matrix, which had no names."""
        return bool(self.columns) and all(name == f"x{place}" for place, name in enumerate(self.columns))

    def split(self, name: str) -> tuple[str, str] | None:
        """The column and the level of a feature, if it is a level. Either may hold an equals sign."""
        place = -1
        while (place := name.find("=", place + 1)) >= 0:
            if name[:place] in self.categories:
                return name[:place], name[place + 1 :]
        return None

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        levels: dict[str, list[str]] = {column: [] for column in self.categories}
        for column, level in filter(None, map(self.split, self.vocabulary)):
            levels[column].append(level)
        return levels

    def place_of_respelt(self, name: str) -> int | None:
        """The feature that differs from this name only in its accents' storage, or as `level_name` would respell it."""
        name = _plain_spelling(name)
        return self.vocabulary.get(name, self._respellings.get(name))

    @cached_property
    def _respellings(self) -> Vocabulary:
        return {plain: place for name, place in self.vocabulary.items() if (plain := _plain_spelling(name)) != name}

    @cached_property
    def caseless(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.vocabulary}

    def without_names(self, is_dropped: Any) -> Self:
        """The schema without these features, but for those that reading a table or a text depends on."""
        needed = {*self.columns, *(name for column, text in self.texts.items() for name in text.feature_names(column))}
        names = [name for name, place in self.vocabulary.items() if name in needed or not is_dropped[place]]
        # A model needs a column, if only one that no row has.
        vocabulary = {name: place for place, name in enumerate(names or [""])}
        if self.columns or self.declared_categories is None:
            return replace(self, vocabulary=vocabulary)
        # The keys of dicts can be as personal as their values.
        keys = {*vocabulary, *self.texts, *(split[0] for split in map(self.split, vocabulary) if split)}
        return replace(
            self,
            vocabulary=vocabulary,
            declared_categories=tuple(filter(keys.__contains__, self.declared_categories)),
            means=self.means and {column: mean for column, mean in self.means.items() if column in keys},
            filled=tuple(filter(keys.__contains__, self.filled)),
        )

    def to_state(self) -> State:
        """All but the vocabulary."""
        texts = {column: {"terms": text.terms, "idfs": text.idfs} for column, text in self.texts.items()}
        names = "columns", "declared_categories", "means", "filled"
        return {name: getattr(self, name) for name in names} | {"texts": texts}

    @classmethod
    def from_state(cls, state: State, vocabulary: Vocabulary) -> Self:
        texts = {column: TextEncoder(**parts) for column, parts in state["texts"].items()}
        fields: State = state | {"texts": texts}
        schema = cls(vocabulary, **fields)
        means, numbers = schema.means or {}, set(schema.columns) - schema.categories - texts.keys()
        names = [*schema.columns, *schema.categories, *schema.filled, *means, *texts]
        if not (
            all(isinstance(name, str) for name in names)
            and isinstance(schema.means, dict | None)
            and numbers <= vocabulary.keys()
            and np.isfinite(np.array(list(means.values()), float)).all()
            and all(_is_sound(text, column, vocabulary) for column, text in texts.items())
        ):
            raise ValueError("The record of the columns does not fit the vocabulary.")
        return schema


def _plain_spelling(name: str) -> str:
    column, mark, level = (name if name.isascii() else level_name(name)).rpartition("=")
    return f"{column}={level_name(level.strip())}" if mark else level


def _is_sound(text: TextEncoder, column: str, vocabulary: Vocabulary) -> bool:
    places = [vocabulary[name] for name in text.feature_names(column)]
    return (
        list(text.terms) == list(ANALYSERS)
        and all(isinstance(term, str) for terms in text.terms.values() for term in terms)
        and (np.diff(places) == 1).all().item()
        and all(text.idfs[kind].shape == (len(terms),) for kind, terms in text.terms.items())
        and all(((idfs >= 1) & (idfs < 100)).all() for idfs in text.idfs.values())
    )
