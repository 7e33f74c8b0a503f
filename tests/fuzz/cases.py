"""One fuzzing case: a mutated file, and what is wrong with the way that it was handled."""

import random
import traceback
import tracemalloc
import warnings

from tests.fuzz.targets import TARGETS

# Python's objects cost some hundred bytes each, and a file can spell one in two.
SPARE_BYTES, BYTES_PER_BYTE = 20 << 20, 1000


def write_case(name, seed, number, folder):
    """The same name, seed and number give the same file."""
    path = folder / f"{name}-{seed}-{number}{TARGETS[name].ending}"
    with warnings.catch_warnings(action="ignore"):
        TARGETS[name].write_mutated(path, random.Random(f"{name} {seed} {number}"))
    return path


def use_original(name, folder):
    """It must be accepted, or its mutations would show little. This also gets the imports done."""
    path = folder / f"{name}{TARGETS[name].ending}"
    path.write_bytes(TARGETS[name].original())
    with warnings.catch_warnings(action="ignore"):
        TARGETS[name].use(path)


def outcome_of(use, path):
    """Whether the file was accepted, and the fault if there is one: a line that tells it from others, then details."""
    is_accepted, fault = False, None
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="ignore"):
            use(path)
        is_accepted = True
    except ValueError:
        pass
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} at {place.filename}:{place.lineno}\n{traceback.format_exc(-4)[-2000:]}"
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    if fault is None and peak > SPARE_BYTES + BYTES_PER_BYTE * path.stat().st_size:
        fault = f"too much memory\n{peak:,} bytes for a file of {path.stat().st_size:,}"
    return is_accepted, fault
