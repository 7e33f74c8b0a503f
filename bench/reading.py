"""How fast files are read, how much memory that takes, and how soon the command answers `--help`.

    python -m bench.reading [--quick]

Files are read from the page cache, on one thread. The peer splits lines in Python and hands them to scikit-learn.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer

from bench import datasets
from bench.measure import in_new_process, timed
from bench.tables import Row, markdown
from maxent_fast.io.formats import read
from maxent_fast.io.reading import Reading

MIN_MB_PER_SECOND, MAX_MEMORY_RATIO, MAX_HELP_SECONDS = 50, 3, 0.3
OUR_RUNS = 3


def news_lines(with_values: bool) -> Iterator[str]:
    for post, group in zip(*datasets.newsgroups(), strict=True):
        words = re.findall(r"\w+", post.lower())
        if with_values:
            words = [f"{word}:{count / len(words):.5f}" for word, count in Counter(words).items()]
        yield " ".join([group, *words])


def tagging_lines(name: str) -> Iterator[str]:
    """A tagger's predicates: short lines, and names of which most are rare."""
    for line_group in datasets.column_sentences(name, "\t"):
        tokens = [cells for cells in line_group if cells[0].isdecimal()]
        words = ["<s>", *(cells[1].replace(" ", "_") for cells in tokens), "</s>"]
        for before, word, after, cells in zip(words, words[1:], words[2:], tokens, strict=False):
            yield (
                f"{cells[3]} w={word} w-1={before} w+1={after} w-1,w={before},{word} w,w+1={word},{after} "
                f"prefix={word[:2]} suffix={word[-3:]}"
            )


FILES: dict[str, tuple[Callable[[], Iterator[str]], str]] = {
    "news, words": (partial(news_lines, False), "none"),
    "news, word:value": (partial(news_lines, True), "colon"),
    "English tagging": (partial(tagging_lines, "ud_english_ewt/en_ewt-ud-train.conllu.gz"), "none"),
}


def ours(path: Path, values: str) -> Any:
    return read(path, Reading("events", values=values))


def peer(path: Path, values: str) -> Any:
    with path.open(encoding="utf-8") as file:
        rows = (line.rstrip("\n").split(" ")[1:] for line in file)
        if values == "none":
            return CountVectorizer(analyzer=list).fit_transform(rows)
        pairs = ((word.rpartition(":") for word in row) for row in rows)
        return DictVectorizer(sort=False).fit_transform({name: float(value) for name, _, value in row} for row in pairs)


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def memory_of(path: Path, values: str) -> tuple[int, int]:
    """In a fresh process, on Linux: how far reading raises the resident size, and the bytes of what it returns."""
    before = resident_bytes("VmRSS")
    data = ours(path, values)
    growth = resident_bytes("VmHWM") - before
    arrays = (data.X.data, data.X.indices, data.X.indptr, data.labels, data.lines)
    return growth, sum(array.nbytes for array in arrays) + sum(8 + sys.getsizeof(name) for name in data.names)


def file_row(title: str, path: Path, values: str) -> Row:
    megabytes = path.stat().st_size / 1e6
    our_seconds, data = timed(partial(ours, path, values), OUR_RUNS, collects_garbage=False)
    peer_seconds, expected = timed(partial(peer, path, values), collects_garbage=False)
    X = data.X
    if X.shape != expected.shape or not np.allclose(X @ np.ones(X.shape[1]), expected @ np.ones(X.shape[1])):
        raise SystemExit(f"{title}: the two matrices differ.")
    growth, size = in_new_process(memory_of, path, values, start="spawn")
    speeds = (f"{megabytes / seconds:.0f}" for seconds in (our_seconds, peer_seconds))
    return [title, f"{megabytes:.0f}", f"{X.shape[1]:,}", *speeds, f"{size / 1e6:.0f}", f"{growth / size:.2f}"]


def help_seconds(*arguments: str) -> float:
    command = [sys.executable, "-m", "maxent_fast", *arguments, "--help"]
    return timed(partial(subprocess.run, command, capture_output=True, check=True), 5)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use one copy of each text, not four")
    n_copies = 1 if parser.parse_args().quick else 4
    speed, memory = f"MB/s (target: {MIN_MB_PER_SECOND})", f"peak ÷ result (target: under {MAX_MEMORY_RATIO})"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for title, (lines, values) in FILES.items():
            path = Path(folder, "data.events")
            path.write_text("".join(line + "\n" for line in lines()) * n_copies, encoding="utf-8")
            rows.append(file_row(title, path, values))
    print(markdown(["event file", "MB", "names", speed, "peer's MB/s", "result, MB", memory], rows))
    rows = [["`--help`", f"{help_seconds():.3f}"], ["`train --help`", f"{help_seconds('train'):.3f}"]]
    print(markdown(["command", f"seconds (target: under {MAX_HELP_SECONDS})"], rows))


if __name__ == "__main__":
    main()
