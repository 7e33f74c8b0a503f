"""Small random changes to valid files."""

import io
import re
import zipfile

import numpy as np

from maxent_fast.storage import MANIFEST, read_state, write_state

NUMBERS = [0, 1, -1, 2, 3, 7, 255, 256, 65536, 10**7, 2**31 - 1, 2**31, -(2**31), 2**32, 2**63 - 1, 2**64, 10**400]
FLOATS = [0.5, -0.0, 1e-320, 1e30, 1e308, -1e308, np.inf, -np.inf, np.nan]
WORDS = ["", " ", "nan", "null", "true", "1e999", "1,5", "1.000", "٣", "²", "é", "\u00a0", "\u2028", "\ufeff", "DEV"]
PIECES = [
    *(str(piece).encode() for piece in [*NUMBERS, *FLOATS, *WORDS, "$$$WEIGHT", "qid:", "\\ud800", "1-2", "1.1"]),
    *(bytes([byte]) for byte in b"\0\t\n\r\x0b\x1b\x1c\xc3\xff\"'#,;:=|.-+_/\\[]{}"),
]
VALUES = [*NUMBERS, *FLOATS, *WORDS, None, True, False, [], {}, (), b"x", [[]], ["a"], [0], np.zeros(0), np.array(1)]
ARRAY_TYPES = ["?", "i1", "u1", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "U3", "S3", "O"]


def mutated_bytes(content, random):
    for _ in range(random.choice([1, 1, 1, 2, 3, 6])):
        content = _one_change(content, random)
    return content


def _one_change(content, random):
    """The change falls on a few bytes, a word or a line."""
    spans = [match.span() for match in re.finditer(random.choice([rb"(?s).{1,3}", rb"[\w.]+", rb".*\n"]), content)]
    if not spans:
        return random.choice(PIECES)
    start, stop = random.choice(spans)
    old, other = content[start:stop], content[slice(*random.choice(spans))]
    if random.random() < 0.03:
        return content[:start]
    if random.random() < 0.02:
        # Long runs show work that grows faster than the input.
        return content[:start] + random.choice([old, *PIECES])[:40] * random.choice([300, 5000]) + content[stop:]
    piece = random.choice(PIECES)
    new = random.choice([b"", old * 2, other, old + other, piece, piece, old + piece, random.randbytes(len(old))])
    return content[:start] + new + content[stop:]


def write_mutated_model(original, path, random):
    """Most changes get fresh checksums, so that they reach the model's own checks."""
    depth = random.random()
    if depth < 0.05:
        path.write_bytes(mutated_bytes(original.read_bytes(), random))
    elif depth < 0.2:
        path.write_bytes(_with_mutated_manifest(original, random))
    else:
        kind, state = read_state(original)
        for _ in range(random.choice([1, 1, 1, 2, 3])):
            if parts := list(_parts(state, random)):
                holder, key = random.choice(parts)
                if random.random() < 0.07:
                    del holder[key]
                else:
                    holder[key] = _mutated_value(holder[key], random)
        write_state(path, kind, state)


def _with_mutated_manifest(original, random):
    file = io.BytesIO()
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(file, "w") as new:
        for member in old.infolist():
            content = old.read(member)
            new.writestr(member, mutated_bytes(content, random) if member.filename == MANIFEST else content)
    return file.getvalue()


def _parts(holder, random):
    """Places in nested dicts and lists. Arrays, which kernels read, come more often, and long lists no more often."""
    for key in holder if isinstance(holder, dict) else random.sample(range(len(holder)), min(3, len(holder))):
        yield from [(holder, key)] * (5 if isinstance(holder[key], np.ndarray) else 1)
        if isinstance(holder[key], dict | list):
            yield from _parts(holder[key], random)


def _mutated_value(value, random):
    if random.random() < 0.75:
        if isinstance(value, np.ndarray) and value.size and value.ndim:
            return _mutated_array(value, random)
        if isinstance(value, list | tuple):
            return random.choice([value[:-1], value[:1], value[::-1], value + value[:1], value * 2])
        if isinstance(value, str):
            return mutated_bytes(value.encode(errors="replace"), random).decode(errors="replace")
        if isinstance(value, int):
            return random.choice([value - 1, value + 1, 2 * value, *NUMBERS])
    other = random.choice(VALUES)
    return other.copy() if isinstance(other, list | dict) else other


def _mutated_array(array, random):
    if array.dtype.kind in "fiu" and random.random() < 0.7:
        flat, place = array.flatten(), random.choice([0, -1, *random.choices(range(array.size), k=3)])
        near = [flat[place].item() + 1, flat[place].item() - 1, flat.max().item() + 1, random.choice(flat).item()]
        far = FLOATS if array.dtype.kind == "f" else NUMBERS[:-2]
        flat[place] = np.array(random.choice(random.choice([near, far]))).astype(np.float64).astype(array.dtype)
        return flat.reshape(array.shape)
    if array.dtype.kind in "fiu" and random.random() < 0.3:
        return array.astype(random.choice(ARRAY_TYPES))
    shapes = [array[:-1], array[1:], array[:0], array[::-1], array.T, array[None], array[..., :-1], array.ravel()]
    return random.choice([*shapes, np.concatenate([array, array[-1:]]), np.zeros_like(array)])
