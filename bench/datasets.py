"""Public data sets, from the folder that MAXENT_DATA names or else from their public addresses."""

import gzip
import os
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import pooch
from sklearn.datasets import load_svmlight_file

_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_EWT = "https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16/"
_CONLL = "https://www.clips.uantwerpen.be/conll2000/chunking/"
_LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/"
_PPATTACH = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/ppattach.zip"
ADDRESSES = {
    **{
        f"mnist/{name}": _MNIST + name
        for part in ("train", "t10k")
        for name in (f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz")
    },
    **{
        f"ud_english_ewt/en_ewt-ud-{part}.conllu.gz": f"{_EWT}en_ewt-ud-{part}.conllu"
        for part in ("train", "dev", "test")
    },
    **{f"conll2000/{part}.txt.gz": f"{_CONLL}{part}.txt.gz" for part in ("train", "test")},
    **{f"ppattach/{name}": _PPATTACH for name in ("training.gz", "devset", "test")},
    "a9a/a9a.gz": _LIBSVM + "a9a",
    "20newsgroups/20news-bydate.tar.gz": "http://qwone.com/~jason/20Newsgroups/20news-bydate.tar.gz",
}


def locate(name: str) -> Path:
    """The file of this name under MAXENT_DATA, or a download of it. Raises OSError if there is neither."""
    if folder := os.environ.get("MAXENT_DATA"):
        return Path(folder, name).resolve(strict=True)
    if name not in ADDRESSES:
        raise FileNotFoundError(f"{name} has no public address here; put it under MAXENT_DATA")
    address, cache = ADDRESSES[name], pooch.os_cache("maxent_fast")
    if address.endswith(".zip"):
        member = pooch.Unzip([name.removesuffix(".gz")])
        return Path(pooch.retrieve(address, None, path=cache, processor=member)[0])
    return Path(pooch.retrieve(address, None, path=cache))


def read_bytes(name: str) -> bytes:
    path = locate(name)
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def mnist(part: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """Grey levels from 0 to 255, and digits. `part` is "train" or "t10k"."""
    images = np.frombuffer(read_bytes(f"mnist/{part}-images-idx3-ubyte.gz"), np.uint8, offset=16)
    return images.reshape(-1, 784), np.frombuffer(read_bytes(f"mnist/{part}-labels-idx1-ubyte.gz"), np.uint8, offset=8)


def newsgroups(part: str = "train") -> tuple[list[str], list[str]]:
    """Posts and their groups."""
    posts = {}
    with tarfile.open(locate("20newsgroups/20news-bydate.tar.gz")) as archive:
        for member in archive:
            if member.name.startswith(f"20news-bydate-{part}/") and (file := archive.extractfile(member)):
                posts[member.name] = file.read().decode("latin-1")
    names = sorted(posts)
    return [posts[name] for name in names], [name.split("/")[1] for name in names]


def column_sentences(name: str, separator: str) -> list[list[list[str]]]:
    """Sentences of tokens of columns, from a file with a token a line and blank lines between sentences."""
    blocks = read_bytes(name).decode().strip().split("\n\n")
    return [[line.split(separator) for line in block.split("\n")] for block in blocks]


def pp_attachment(name: str = "training.gz") -> tuple[list[list[str]], list[str]]:
    """Verb, noun, preposition and second noun, and the attachment. `name` is "training.gz", "devset" or "test"."""
    lines = [line.split() for line in read_bytes(f"ppattach/{name}").decode().splitlines()]
    return [line[1:5] for line in lines], [line[5] for line in lines]


def a9a() -> tuple[Any, np.ndarray]:
    return load_svmlight_file(locate("a9a/a9a.gz"))
