"""Writing a file so that nothing is lost: the old one stays until the new one is whole."""

import bz2
import gzip
import hashlib
import io
import itertools
import lzma
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from maxent_fast.display import without_controls

if sys.platform != "win32":
    import fcntl

FilePath = str | os.PathLike[str]

# The longest line, in characters, that any reader takes. A small packed file can hold a far longer one.
LONGEST_LINE = 1 << 26
COMPRESSORS: dict[str, Callable[..., Any]] = {
    # With no name and no time in the header, equal texts give equal files.
    ".gz": lambda file, mode: gzip.GzipFile("", mode, fileobj=file, mtime=0),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}


def compressor_for(path: FilePath) -> Callable[..., Any]:
    """What to wrap a file in, to pack or unpack it as its name says."""
    return COMPRESSORS.get(Path(path).suffix.lower(), lambda file, _: nullcontext(file))


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding. Examples are utf-16, cp1252 and gb18030.") from None


def write_text(path: FilePath, pieces: Iterable[str], encoding: str = "utf-8") -> None:
    """`-` is standard output, and a name such as out.gz is packed. A terminal gets control characters as escapes."""
    with nullcontext(sys.stdout.buffer) if path == "-" else replacing(path) as file:
        shown = without_controls if file.isatty() else str
        with compressor_for(path)(file, "wb") as output:
            for piece in pieces:
                output.write(shown(piece).encode(encoding))
        file.flush()


def open_descriptor(path: FilePath) -> int | None:
    """The descriptor that the shell has opened this file on, as for /dev/stdout, if it has."""
    folder, name = os.path.split(path)
    is_numbered = name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd")
    for descriptor in [int(name)] if is_numbered else [1, 2]:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is whole.

    A device, a pipe, or a file that the shell has opened is written to, never replaced.
    """
    descriptor = open_descriptor(path)
    if descriptor is not None or (os.path.exists(path) and not os.path.isfile(path)):
        with io.BufferedWriter(_Stream(path if descriptor is None else os.dup(descriptor), "w")) as stream:
            yield stream
        return
    target = Path(path).resolve()
    with ExitStack() as lock:
        try:
            partial, file = _new_partial(target, lock)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


class _Stream(io.FileIO):
    """A file that was opened for appending would accept a seek, and then write at its end all the same."""

    def seekable(self) -> bool:
        return False


def _new_partial(target: Path, lock: ExitStack) -> tuple[Path, IO[bytes]]:
    """The temporary file's name follows from the target's, so that the next save clears away one that was killed."""
    stem = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    for number in itertools.count():
        partial = target.with_name(f".{stem}-{number}.partial")
        with suppress(OSError), ExitStack() as probe:
            # Windows refuses by itself to delete a file that is open.
            if sys.platform == "win32" or _locks(os.open(partial, os.O_RDONLY | os.O_NONBLOCK), partial, probe):
                partial.unlink()
        with suppress(FileExistsError):
            file = partial.open("xb")
            if sys.platform == "win32" or _locks(os.dup(file.fileno()), partial, lock) is not False:
                return partial, file
            file.close()
    raise AssertionError


def _locks(descriptor: int, path: Path, until: ExitStack) -> bool | None:
    """Take the lock that marks a temporary file as in use, unless another save has it or has removed the file.

    None means that the file system has no locks.
    """
    until.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except (BlockingIOError, FileNotFoundError):
        return False
    except OSError:
        return None
