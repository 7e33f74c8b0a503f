"""Build each `src/modules/NAME.pyx` as `maxent_fast.kernels.NAME`.

A name such as `classes_avx2_32` also gives the instruction set and the bits of the `real` type.
MAXENT_OPENMP=0 builds without threads, and MAXENT_CHECKED=1 restores bounds checks.
"""

import os
import platform
import re
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

MSVC = sys.platform == "win32"
# The platform of python.org's macOS builds is universal2, which holds both x86-64 and Arm.
X86 = bool(re.search("x86_64|amd64|universal|intel", os.environ.get("ARCHFLAGS") or sysconfig.get_platform()))
# Free-threaded Python has no limited API.
LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")
CHECKED = os.environ.get("MAXENT_CHECKED") == "1"
# Apple's compiler ships no OpenMP runtime, so there it is built in only on request.
OPENMP = os.environ.get("MAXENT_OPENMP", "0" if platform.system() == "Darwin" else "1") == "1"
INCLUDE = re.compile(r'^\s*(?:#\s*include|include|cdef extern from) "([^"]+)"', re.MULTILINE)
CIMPORT = re.compile(r"^from common\.(\w+) cimport", re.MULTILINE)


def openmp_flags() -> tuple[list[str], list[str]]:
    """Flags for the compiler and for the linker."""
    if not OPENMP:
        return [], []
    if MSVC:
        return ["/openmp"], []
    if sys.platform == "darwin":
        return ["-Xpreprocessor", "-fopenmp"], ["-lomp"]
    return ["-fopenmp"], ["-fopenmp"]


def included_by(source: Path) -> set[Path]:
    text = source.read_text(encoding="utf-8")
    direct = {Path("src", name) for name in INCLUDE.findall(text)}
    direct |= {Path("src", "common", f"{name}.pxd") for name in CIMPORT.findall(text)}
    direct = {path for path in direct if path.exists()}
    return direct.union(*map(included_by, direct))


def extension(name: str, sources: list[Path]) -> Extension:
    compile_flags, link_flags = openmp_flags()
    # No -ffast-math: linked in, it flushes denormals for the whole process.
    optimising = ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]
    compile_flags += ["/O2"] if MSVC else [*optimising, "-fno-trapping-math", "-fno-math-errno", "-Wno-unused"]
    if "_avx2" in name:
        only_on_x86 = ["-Xarch_x86_64"] if sys.platform == "darwin" else []
        compile_flags += ["/arch:AVX2"] if MSVC else [*only_on_x86, "-mavx2", *only_on_x86, "-mfma"]
    return Extension(
        f"maxent_fast.kernels.{name}",
        [source.as_posix() for source in sources],
        depends=sorted(path.as_posix() for source in sources for path in included_by(source)),
        include_dirs=["src"],
        define_macros=[
            ("REAL_BITS", "32" if name.endswith("_32") else "64"),
            *[("Py_LIMITED_API", "0x030B0000")] * LIMITED_API,
        ],
        extra_compile_args=compile_flags,
        extra_link_args=link_flags,
        py_limited_api=LIMITED_API,
    )


MODULES = [path for path in sorted(Path("src/modules").glob("*.pyx")) if X86 or "_avx2" not in path.stem]

setup(
    ext_modules=cythonize(
        # Cython's memoryview code is built once, in `views`, which saves a third of the time.
        [*(extension(path.stem, [path]) for path in MODULES), extension("views", [])],
        shared_utility_qualified_name="maxent_fast.kernels.views",
        build_dir="build/checked" if CHECKED else "build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if LIMITED_API else {},
        "build_ext": {"parallel": min(os.cpu_count() or 1, 8)},
    },
)
