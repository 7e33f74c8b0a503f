"""megam's files: events with optional weights and sections, or explicit candidates."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, filled_lines, memory_of, quoted
from maxent_fast.io.tokens import NUMBER, count_of, in_blocks, proportion_of_entries, scan, whole_number

# The label, and one directive after it. Only the weight bears on the model: the others serve domain adaptation.
_DIRECTIVE = re.compile(r"(\S+)\s+\$\$\$(?:WEIGHT(?!\S)\s*(\S*)|TASK\s+\d+(?!\S)|OUTOFDOMAIN(?!\S))(.*)")
_UNREAD_DIRECTIVE = re.compile(r"(?<!\S)\$\$\$(?:WEIGHT|TASK|OUTOFDOMAIN)(?!\S)")
_CANDIDATE_MARK = re.compile(r"(?<![^ \t])#(?![^ \t])")


def read_megam(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    weights = array("d")

    def rows() -> Iterator[tuple[int, str]]:
        for line, text, weight in _events(path, reading):
            if "#" in text and _CANDIDATE_MARK.search(text):
                raise error_at(path, line, "a lone # starts a candidate. For those, use --format megam-explicit.")
            weights.append(weight)
            yield line, text

    data = _finished(scan(path, reading, in_blocks(rows())), reading, weights)
    return _with_probabilities(data) if labelled else data


def read_megam_explicit(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    weights, groups = array("d"), array("q")

    def rows() -> Iterator[tuple[int, str]]:
        for group, (line, text, weight) in enumerate(_events(path, reading)):
            label, *candidates = _CANDIDATE_MARK.split(text)
            chosen = whole_number(label.strip())
            if not candidates or (labelled and (chosen is None or chosen >= len(candidates))):
                cause = (
                    f"expected the chosen candidate's place from 0, then # before each candidate; got {quoted(text)}."
                )
                raise error_at(path, line, cause)
            for place, names in enumerate(candidates):
                weights.append(weight)
                groups.append(group)
                yield line, f"{place == chosen:d} {names}"

    data = _finished(scan(path, reading, in_blocks(rows())), reading, weights)
    return replace(data, labels=np.array(data.labels == "1", float), groups=np.array(groups))


def _events(path: FilePath, reading: Reading) -> Iterator[tuple[int, str, float]]:
    """The lines of the chosen section, with their weights taken out."""
    memory = memory_of(path)
    for line, text in filled_lines(path, reading):
        if text in ("DEV", "TEST"):
            if reading.section is None:
                raise error_at(path, line, "the file has sections. Choose one with --section train, dev or test.")
            memory["section"] = text.lower()
        elif memory.get("section", "train") == (reading.section or "train") and not text.startswith("#"):
            yield (line, *_without_directives(text, path, line)) if "$$$" in text else (line, text, 1.0)


def _without_directives(text: str, path: FilePath, line: int) -> tuple[str, float]:
    weight = 1.0
    # Each may come once.
    for _ in range(3):
        if match := _DIRECTIVE.fullmatch(text):
            text, weight = (
                match[1] + match[3],
                weight if match[2] is None else count_of(match[2], path, line, "the weight"),
            )
    if match := _UNREAD_DIRECTIVE.search(text):
        raise error_at(
            path, line, f"{match[0]} must stand between the label and the features, with any number it takes."
        )
    return text, weight


def _with_probabilities(data: Dataset) -> Dataset:
    """In a binomial file, a label such as 0.9 is the probability of the label 1."""
    texts = data.label_names()
    if not (all(map(re.compile(NUMBER).fullmatch, texts)) and any(0 < float(text) < 1 for text in texts)):
        return data
    values = np.asarray(data.labels, float)
    if (is_outside := (values < 0) | (values > 1)).any():
        cause = f"the label {values[is_outside][0]:g} is no probability, but other labels lie between 0 and 1."
        raise data.error_in_row(np.argmax(is_outside), cause)
    return replace(data, labels=np.array(["0", "1"], object)[1 * (values >= 0.5)], probabilities=values)


def _finished(data: Dataset, reading: Reading, weights: "array[float]") -> Dataset:
    if reading.values is None:
        is_number = re.compile(NUMBER).fullmatch
        numbers = [column for column, name in enumerate(data.names) if is_number(name)]
        # With values, at least every second token is a number. The margin allows for a mistyped one.
        if proportion_of_entries(data, numbers) > 0.4:
            cause = "the numbers can be values or names. Choose with --values pairs or --values none."
            raise data.error_in_column(numbers[0], cause)
    return data if weights.count(1) == len(weights) else replace(data, weights=np.array(weights))
