"""The template language, and its translation for the kernels.

A template is some atoms with spaces between them, such as `lower[0] tag[-1]`. An atom is `what[where]`.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.kernels.text_32 import Limit, Source, Spelling

NONE = -1
BIAS = "bias"
LEXICON_VIEWS = ("seen_tags", "usual_tag")
_SPELLINGS = {
    "word": Spelling.EXACT,
    "lower": Spelling.LOWER,
    "prefix": Spelling.PREFIX,
    "suffix": Spelling.SUFFIX,
    "shape": Spelling.SHAPE,
    "length": Spelling.LENGTH,
}
_OF_SUBTREES = {
    "n_left": Source.N_LEFT,
    "n_right": Source.N_RIGHT,
    "left_relations": Source.LEFT_SET,
    "right_relations": Source.RIGHT_SET,
    "distance": Source.DISTANCE,
}
_ATOM = re.compile(
    r"(?P<what>[\w.]+)\[(?:(?P<step>[+-]?\d\d?)|s(?P<depth>\d)(?:\.(?P<side>[lr])(?P<child>[12]))?(?P<offset>[+-]\d\d?)?)]"
)
_COLUMN = re.compile(r"(?:col(?P<column>\d+)|(?P<tag>tag))(?:\.(?P<rest>.+))?")
_VIEW = re.compile(r"(word|lower|shape|length)|(prefix|suffix)([1-9]\d?)")


class View(NamedTuple):
    """Something about one token that does not depend on its neighbours."""

    column: int
    name: str
    size: int = 0


class Place(NamedTuple):
    depth: int
    side: int
    child: int
    offset: int


class Atom(NamedTuple):
    source: int
    view: View | None
    place: Place


class Templates:
    """Templates for tokens of `n_columns`. For the parser, each token's tag is one more column after those."""

    def __init__(self, lines: Iterable[str], n_columns: int, *, for_parser: bool) -> None:
        self._n_columns, self._for_parser = n_columns, for_parser
        self.lines = list(dict.fromkeys(" ".join(line.split()) for line in lines))
        self._atoms = {line: self._parse(line) for line in self.lines}
        atoms = {atom for template in self._atoms.values() for atom in template}
        if not 0 < len(self.lines) <= Limit.MAX_TEMPLATES or len(atoms) > Limit.MAX_ATOMS:
            raise ValueError(
                f"There must be 1 to {Limit.MAX_TEMPLATES:d} templates, with at most {Limit.MAX_ATOMS:d} different "
                f"atoms; got {len(self.lines):,} with {len(atoms):,}."
            )
        self.views = {atom.view for atom in atoms if atom.view}
        self.memory = max((-atom.place.offset for atom in atoms if atom.source == Source.LABEL), default=0)

    def as_one_group(self, views: "Views") -> kernel.TemplateGroup:
        return self._group(self.lines, views)

    def by_dependence(self, views: "Views") -> list[kernel.TemplateGroup]:
        """The groups that `kernel.Classifier` takes."""
        by_position: list[str] = []
        by_state: list[str] = []
        by_type = defaultdict(list)
        for line, atoms in self._atoms.items():
            places = {atom.place for atom in atoms}
            if not all(atom.view for atom in atoms):
                by_state.append(line)
            elif len(places) == 1:
                by_type[places.pop()].append(line)
            else:
                (by_position if all(place.depth == NONE for place in places) else by_state).append(line)
        return [self._group(lines, views) for lines in (by_position, by_state, *by_type.values())]

    def _group(self, lines: list[str], views: "Views") -> kernel.TemplateGroup:
        members = [atom for line in lines for atom in self._atoms[line]]
        numbers = {atom: number for number, atom in enumerate(dict.fromkeys(members))}
        rows = [(atom.source, views.numbers[atom.view] if atom.view else NONE, *atom.place) for atom in numbers]
        return kernel.TemplateGroup(
            np.array(rows, np.int32).reshape(-1, 6),
            run_starts(np.array([len(self._atoms[line]) for line in lines], np.int64)).astype(np.int32),
            np.array([numbers[atom] for atom in members], np.int32),
            keys_of(lines),
        )

    def _parse(self, line: str) -> list[Atom]:
        try:
            return [] if line == BIAS else [self._atom(text) for text in line.split(" ")]
        except ValueError as error:
            raise ValueError(f"In the template {line!r}: {error}.") from None

    def _atom(self, text: str) -> Atom:
        if not (found := _ATOM.fullmatch(text)):
            raise ValueError(f"{text!r} is not of the form what[where], such as word[-1], with an offset under 100")
        what = found["what"]
        place = Place(
            int(found["depth"] or NONE),
            "lr".index(found["side"]) if found["side"] else NONE,
            int(found["child"] or 1) - 1,
            int(found["step"] or found["offset"] or 0),
        )
        if not self._for_parser:
            if place.depth != NONE:
                raise ValueError("only the parser has a stack")
            if what == "tag":
                if place.offset >= 0:
                    raise ValueError("only earlier tags are known, such as tag[-1]")
                return Atom(Source.LABEL, None, place)
            if what in LEXICON_VIEWS:
                return Atom(Source.VIEW, View(0, what), place)
        elif what == "relation":
            if place.side == NONE or place.offset:
                raise ValueError("only a child has a relation, such as relation[s0.l1]")
            return Atom(Source.LABEL, None, place)
        elif what in _OF_SUBTREES:
            if place.depth == NONE or place.side != NONE or place.offset:
                raise ValueError(f"{what} needs a word on the stack, such as {what}[s0]")
            return Atom(_OF_SUBTREES[what], None, place)
        return Atom(Source.VIEW, self._view(what), place)

    def _view(self, what: str) -> View:
        column, name = 0, what
        if (found := _COLUMN.fullmatch(what)) and (self._for_parser or not found["tag"]):
            column, name = int(found["column"] or self._n_columns), found["rest"] or "word"
            if found["column"] and column >= self._n_columns:
                raise ValueError(f"the tokens have no col{column}; their last column is col{self._n_columns - 1}")
        if not (found := _VIEW.fullmatch(name)):
            others = ["relation", *_OF_SUBTREES] if self._for_parser else LEXICON_VIEWS
            raise ValueError(
                f"{what!r} is none of word, lower, prefixN, suffixN, shape, length, colN, tag, {', '.join(others)}"
            )
        return View(column, found[1] or found[2], int(found[3] or 0))


class Views:
    """The columns of the table of keys that has a row for each type of token."""

    def __init__(self, views: Iterable[View]) -> None:
        self.numbers = {view: number for number, view in enumerate(sorted(set(views)))}
        spelled = defaultdict(list)
        for view, number in self.numbers.items():
            if view.name in _SPELLINGS:
                spelled[view.column].append((number, _SPELLINGS[view.name], view.size))
        self._spelled = {column: np.array(rows, np.int32) for column, rows in spelled.items()}

    def table(self, columns: list[list[str]]) -> Array:
        """It has a last row of zeros, for places outside the sentence. The lexicon's views are left as zeros."""
        table = np.zeros((len(columns[0]) + 1, max(len(self.numbers), 1)), np.uint64)
        for column, views in self._spelled.items():
            kernel.spell_views(columns[column], views, table)
        return table


def keys_of(names: Iterable[str]) -> Array:
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def as_lines(templates: Any, name: str) -> list[str]:
    is_list = isinstance(templates, Sequence) and not isinstance(templates, str)
    if not is_list or not all(isinstance(line, str) for line in templates):
        raise ValueError(f"{name} must be a list of strings, such as ['word[-1] word[0]']; got {templates!r}.")
    return list(templates)
