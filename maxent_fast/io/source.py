"""A data file as bytes or as lines, and errors that say where in it they are."""

import codecs
import gzip
import io
import os
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import islice
from typing import Any

from maxent_fast.files import LONGEST_LINE, FilePath, check_encoding
from maxent_fast.io.pipes import arrivals
from maxent_fast.io.reading import Reading

BLOCK_BYTES = 1 << 18
# A piece of a table this large takes about 30 MB to read, and its fixed costs are a twentieth of its time.
PIECE_BYTES = 1 << 21
ENCODING_CURE = "Name the file's encoding with --encoding, such as utf-16, cp1252 or gb18030."
BATCH_LINES = 2000
SHOWN_CHARACTERS = 60
# Unicode's spaces, and the control characters that the scanner also takes for blanks.
_BLANKS = "".join(filter(lambda character: character <= " " or character.isspace(), map(chr, range(0x3001))))


class NoRows(ValueError):
    """A file, or a piece of one, holds no data."""


class Feed(os.PathLike[str]):
    """An open file that stands in for its path. Each reader that is given it gets the next piece.

    From a pipe, a piece is whatever has arrived. `memory` is for what a reader must know of the pieces before.
    """

    def __init__(self, path: FilePath, reading: Reading) -> None:
        self._path, self._blocks = path, _whole_lines(path, reading, PIECE_BYTES)
        self.has_ended, self.last_line = False, 0
        self.memory: dict[str, Any] = {}

    def __fspath__(self) -> str:
        return os.fspath(self._path)

    def next_piece(self, goes_on: Callable[[], bool]) -> Iterator[tuple[range, str]]:
        for numbers, text in self._blocks:
            self.last_line = numbers[-1]
            yield numbers, text
            if not goes_on():
                return
        self.has_ended = True


def memory_of(path: FilePath) -> dict[str, Any]:
    return path.memory if isinstance(path, Feed) else {}


def display_name(path: FilePath) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def no_rows(path: FilePath, line: Any = None, where: str = "") -> NoRows:
    return NoRows(str(error_at(path, line, f"there are no rows{where}.")))


def error_at(path: FilePath, line: Any, cause: str) -> ValueError:
    """`line` counts from 1, or is None for a fault of the whole file."""
    return ValueError(f"{display_name(path)}{'' if line is None else f', line {line}'}: {cause}")


def quoted(text: Any) -> str:
    """A piece of the file, short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "...")


def composed(text: str) -> str:
    """One spelling for é, which macOS may store as two characters."""
    return unicodedata.normalize("NFC", text)


def is_named_gzip(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def byte_blocks(path: FilePath, piece_bytes: int | None = None) -> Iterator[bytes]:
    """`-` is standard input, and a name that ends in .gz is unpacked. A pipe gives its pieces as they come."""
    opener: Any = gzip.open if is_named_gzip(path) else open
    with nullcontext(sys.stdin.buffer) if path == "-" else opener(path, "rb") as file:
        if piece_bytes and not file.seekable():
            yield from arrivals(file.fileno(), piece_bytes)
            return
        try:
            while block := file.read(piece_bytes or BLOCK_BYTES):
                yield block
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise error_at(path, None, f"this is not a whole gzip file ({error}).") from None


def text_blocks(path: FilePath, reading: Reading, goes_on: Callable[[], bool] = bool) -> Iterator[tuple[range, str]]:
    """Runs of whole lines, with their numbers. Every line ends in a line feed.

    A `Feed` gives one run, and more for as long as `goes_on` says that the reader is in the middle of a record.
    """
    return path.next_piece(goes_on) if isinstance(path, Feed) else _whole_lines(path, reading, None)


def _whole_lines(path: FilePath, reading: Reading, piece_bytes: int | None) -> Iterator[tuple[range, str]]:
    line, n_waiting = 1, 0
    pieces: list[str] = []
    try:
        for text in _decoded(path, reading.encoding, piece_bytes):
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise error_at(
                    path, line, f"a zero byte shows that this is not {reading.encoding} text. {ENCODING_CURE}"
                )
            whole, newline, rest = text.rpartition("\n")
            if newline:
                block, pieces, n_waiting = "".join([*pieces, whole, newline]), [], 0
                block = block.removeprefix("\ufeff") if line == 1 else block
                kept = range(max(line, reading.skip_lines + 1), line + block.count("\n"))
                if kept:
                    yield kept, block.split("\n", kept.start - line)[-1]
                line = kept.stop
            pieces.append(rest)
            n_waiting += len(rest)
            if n_waiting > LONGEST_LINE:
                raise error_at(path, line, f"a line can have at most {LONGEST_LINE:,} characters.")
    except UnicodeError as error:
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise error_at(path, line, f"this is not {reading.encoding} text. {ENCODING_CURE}") from None


def numbered_lines(path: FilePath, reading: Reading, goes_on: Callable[[], bool] = bool) -> Iterator[tuple[int, str]]:
    for numbers, block in text_blocks(path, reading, goes_on):
        yield from zip(numbers, block[:-1].split("\n"), strict=True)


def filled_lines(path: FilePath, reading: Reading, goes_on: Callable[[], bool] = bool) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without the blanks around them."""
    lines = numbered_lines(path, reading, goes_on)
    return ((number, text) for number, line in lines if (text := line.strip(_BLANKS)))


def in_batches(lines: Iterator[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    while batch := list(islice(lines, BATCH_LINES)):
        yield batch


def _decoded(path: FilePath, encoding: str, piece_bytes: int | None) -> Iterator[str]:
    check_encoding(encoding)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    yield from map(decoder.decode, byte_blocks(path, piece_bytes))
    yield decoder.decode(b"", final=True) + "\n"
