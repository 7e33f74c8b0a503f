"""The compiled modules, and the choice among their builds."""

import functools
import importlib.util
import os
from typing import TYPE_CHECKING, Any

try:
    from maxent_fast.kernels import machine
except ImportError as error:
    raise ImportError(
        f"The compiled kernels in {os.path.dirname(__file__)} did not load. If this is a source checkout, it hides "
        "any installed copy: build it with `pip install -e .`, or run Python from another folder."
    ) from error

if TYPE_CHECKING:
    from maxent_fast.kernels import families

_HAS_AVX2 = machine.has_avx2() and importlib.util.find_spec(f"{__name__}.classes_avx2_64") is not None
INSTRUCTION_SETS = ("baseline", "avx2") if _HAS_AVX2 else ("baseline",)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=machine.before_fork, after_in_child=machine.after_fork_in_child)


def instruction_set() -> str:
    """The widest set that this CPU runs, unless MAXENT_ISA names another."""
    name = machine.forced_instruction_set() or INSTRUCTION_SETS[-1]
    if name not in INSTRUCTION_SETS:
        raise ValueError(f"MAXENT_ISA is {name!r}, but the builds for this CPU are {', '.join(INSTRUCTION_SETS)}.")
    return name


def classes(bits: int = 64) -> "type[families.Classes]":
    """The family's build for the instruction set in use. The one in 32-bit floating point has only some kernels."""
    return _module("classes", instruction_set(), bits)


def candidates() -> "type[families.Candidates]":
    return _module("candidates", instruction_set(), 64)


def chains(bits: int = 64) -> "type[families.Chains]":
    return _module("chains", instruction_set(), bits)


def ngrams() -> "type[families.Ngrams]":
    return _module("ngrams", instruction_set(), 64)


@functools.cache
def _module(name: str, instructions: str, bits: int) -> Any:
    return importlib.import_module(f"maxent_fast.kernels.{name}_{instructions}_{bits}")
