"""The choices that say how a data file is read. Nothing heavy is imported here, because `--help` lists them."""

import os
import re
import typing
from dataclasses import dataclass
from typing import Any, Self

TABLE_FORMATS = ("csv", "tsv", "jsonl")
FORMATS = ("events", *TABLE_FORMATS, "libsvm", "megam", "megam-explicit", "tadm", "otsoft", "idx", "folders")
CANDIDATE_FORMATS = ("megam-explicit", "tadm", "otsoft")
VALUE_STYLES = ("none", "colon", "equals", "pairs")
SECTIONS = ("train", "dev", "test")
ZERO_LABELS = ("class", "unlabelled")
DAMAGED_RECORD = "The model's record of how its training file was read is damaged, or from a newer version."
_FORMATS_BY_ENDING = {
    **{f".{name}": name for name in FORMATS},
    **{".ndjson": "jsonl", ".tab": "tsv", ".svm": "libsvm", ".svmlight": "libsvm", "-ubyte": "idx"},
}


@dataclass(frozen=True)
class Reading:
    """Each field but the last two is the command-line option of the same name. None leaves a choice open.

    A reader settles the open choices that the file itself decides, and asks for the rest.
    """

    format: str | None = None
    encoding: str = "utf-8"
    skip_lines: int = 0
    label: str | None = None
    """A table's column; in an event file "first", "last" or "none"; for IDX the file of labels."""
    values: str | None = None
    section: str | None = None
    zero_label: str | None = None
    separator: str | None = None
    decimal: str | None = None
    no_quotes: bool = False
    group: str | tuple[str, ...] | None = None
    weight: str | None = None
    offset: str | None = None
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    missing: str | None = None
    na_is_text: bool = False
    number_columns: tuple[str, ...] | None = None
    text_columns: tuple[str, ...] | None = None
    """With `number_columns`, the columns that a table's features come from, once a first table has settled them."""

    @property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(filter(None, self.group if isinstance(self.group, tuple) else [self.group]))

    @property
    def gives_candidates(self) -> bool:
        return bool(self.group_columns) or self.format in CANDIDATE_FORMATS

    @classmethod
    def remembered(cls, model: Any) -> Self:
        """How the model's training file was read; the defaults if it was fitted in Python."""
        state, types = getattr(model, "reading_", {}), typing.get_type_hints(cls)
        if not (isinstance(state, dict) and all(_is_of(value, types.get(name)) for name, value in state.items())):
            raise ValueError(DAMAGED_RECORD)
        return cls(**state)

    def remember_in(self, model: Any) -> None:
        """Leave out what belongs to the training file alone."""
        own = {"skip_lines", "section"} | ({"label"} if self.format == "idx" else set())
        model.reading_ = {name: value for name, value in vars(self).items() if name not in own}


def format_by_name(path: str | os.PathLike[str]) -> str | None:
    """The format that the end of a file's name states, if it states one."""
    if os.path.isdir(path):
        return "folders"
    ending = re.search(r"(\.[a-z-]+|-ubyte)$", os.fspath(path).lower().removesuffix(".gz"))
    name = ending[0] if ending else ""
    return _FORMATS_BY_ENDING.get("-ubyte" if name.endswith("-ubyte") else name)


def _is_of(value: Any, annotation: Any) -> bool:
    if isinstance(value, tuple):
        return "tuple" in str(annotation) and all(isinstance(item, str) for item in value)
    return type(value) in (annotation, *typing.get_args(annotation)) and annotation != tuple[str, ...]
