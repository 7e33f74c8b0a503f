"""Other platforms and builds of the libraries, as far as they can be simulated."""

import runpy
import shutil
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from maxent_fast import MaxEntClassifier, MaxEntLanguageModel, MaxEntParser, MaxEntRanker, MaxEntTagger, arrays
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.kernels import machine
from tests.problems import random_data

ROOT = Path(__file__).parents[1]
needs_source = pytest.mark.skipif(not (ROOT / "setup.py").exists(), reason="it needs a checkout")

FORKING_PROGRAM = """
#include <sys/wait.h>
#include <unistd.h>
#include "common/machine.h"
static int parts_done(void) {
    int total = 0;
    #pragma omp parallel for num_threads(2) reduction(+ : total)
    for (int part = 0; part < 2; part++) total++;
    return total;
}
int main(void) {
    int status = parts_done();
    before_fork();
    if (!fork()) { alarm(10); after_fork_in_child(); _exit(parts_done() != 2); }
    wait(&status);
    return status != 0;
}
"""


@pytest.fixture
def build_on(monkeypatch):
    """What setup.py would ask for on a platform."""
    cython, setuptools = pytest.importorskip("Cython.Build"), pytest.importorskip("setuptools")

    def build_on(system, platform, **variables):
        asked, get_variable = {}, sysconfig.get_config_var
        with monkeypatch.context() as patch:
            patch.chdir(ROOT)
            patch.delenv("ARCHFLAGS", raising=False)
            patch.setattr(cython, "cythonize", lambda modules, **_: modules)
            patch.setattr(setuptools, "setup", asked.update)
            patch.setattr(sysconfig, "get_platform", lambda: platform)
            patch.setattr(sysconfig, "get_config_var", lambda name: variables.get(name, get_variable(name)))
            patch.setattr(sys, "platform", system)
            runpy.run_path("setup.py")
        return {module.name.rpartition(".")[2]: module for module in asked["ext_modules"]}, asked["options"]

    return build_on


@needs_source
def test_a_universal_mac_build_has_avx2_for_its_intel_half_alone(build_on):
    flags = build_on("darwin", "macosx-10.13-universal2")[0]["classes_avx2_64"].extra_compile_args
    assert flags[-4:] == ["-Xarch_x86_64", "-mavx2", "-Xarch_x86_64", "-mfma"]
    assert "classes_avx2_64" not in build_on("darwin", "macosx-11.0-arm64")[0]


def test_a_build_without_avx2_runs_on_a_cpu_with_it():
    code = (
        "import sys; sys.modules['maxent_fast.kernels.classes_avx2_64'] = None\n"
        "from maxent_fast import MaxEntClassifier, kernels\n"
        "MaxEntClassifier().fit([[0], [1]], [0, 1]); assert kernels.instruction_set() == 'baseline'"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_source
@pytest.mark.parametrize("is_free_threaded", [0, 1])
def test_only_python_with_a_gil_gets_the_limited_api(build_on, is_free_threaded):
    modules, options = build_on("linux", "linux-x86_64", Py_GIL_DISABLED=is_free_threaded)
    uses = modules["machine"].py_limited_api, "Py_LIMITED_API" in dict(modules["machine"].define_macros)
    assert [*uses, bool(options["bdist_wheel"])] == [not is_free_threaded] * 3


@needs_source
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="it needs GCC")
@pytest.mark.parametrize("version", [8, 9])
def test_a_forked_child_runs_with_or_without_the_means_to_release_threads(version, tmp_path):
    (tmp_path / "fork.c").write_text(FORKING_PROGRAM)
    flags = ["-fopenmp", f"-I{ROOT / 'src'}", "-w", "-U__GNUC__", f"-D__GNUC__={version}"]
    subprocess.run(["gcc", *flags, "fork.c", "-o", "fork"], cwd=tmp_path, check=True)
    assert (b"omp_pause_resource_all" in (tmp_path / "fork").read_bytes()) == (version > 8)
    subprocess.run([tmp_path / "fork"], check=True)


@pytest.mark.skipif(not machine.HAS_OPENMP, reason="it needs OpenMP")
def test_an_openmp_build_of_blas_takes_no_threads_from_the_kernels(monkeypatch):
    """There, setting the limit of BLAS sets OpenMP's for the calling thread."""

    class Libraries:
        def __init__(self, paths=("libopenblas.so",)):
            self.paths = paths

        def info(self):
            return [{"internal_api": "openblas", "threading_layer": "openmp", "filepath": path} for path in self.paths]

        def select(self, user_api=None, filepath=None):
            return self if filepath is None else Libraries(filepath)

        def limit(self, limits=None):
            return threadpool_limits(limits if self.paths else None, user_api="openmp")

    monkeypatch.setattr("maxent_fast.base.threads.ThreadpoolController", Libraries)
    monkeypatch.setattr("maxent_fast.base.threads._usable_cores", lambda: 64)
    limiter, seen = type(single_threaded_blas)(), SimpleNamespace()
    has_entered, may_leave = threading.Event(), threading.Event()

    def overlap():
        with limiter:
            has_entered.set()
            may_leave.wait()

    with threadpool_limits(3, user_api="openmp"):
        with limiter:
            (other := threading.Thread(target=overlap)).start()
            has_entered.wait()
            seen.kernels, seen.blas = thread_count(None), machine.default_threads()
        may_leave.set()
        other.join()
        assert (seen.kernels, seen.blas, machine.default_threads()) == (3, 1, 3)


def test_the_default_integer_may_have_32_bits(monkeypatch):
    """As on Windows before NumPy 2."""

    def narrowed(function, place_of_dtype):
        def call(*arguments, **options):
            result = function(*arguments, **options)
            is_default = len(arguments) <= place_of_dtype and "dtype" not in options and result.dtype == np.int64
            is_ours = sys._getframe(1).f_globals["__name__"].startswith("maxent_fast")
            is_typed = any(isinstance(argument, np.ndarray) for argument in arguments)
            is_narrowed = is_default and is_ours and not is_typed and (np.abs(result) < 2**31).all()
            return result.astype(np.int32) if is_narrowed else result

        return call

    for name, place in (("array", 1), ("full", 2), ("arange", 3)):
        monkeypatch.setattr(np, name, narrowed(getattr(np, name), place))
    sentences, tags = [["dogs", "bark"], ["cats", "purr"]] * 2, [["N", "V"]] * 4
    for solver in ("auto", "iis"):
        assert MaxEntLanguageModel(solver=solver).fit(sentences, [0, 1, 0, 1]).result_.converged
    assert MaxEntTagger().fit(sentences, tags).predict(sentences) == tags
    assert MaxEntParser().fit(sentences, tags, [[2, 0]] * 4, [["nsubj", "root"]] * 4).predict(sentences, tags)
    X, y, _ = random_data("binary")
    for solver in ("dual", "newton", "scgis", "iis"):
        assert MaxEntClassifier(solver=solver, pairs="observed").fit(X, y).result_.converged
    assert MaxEntRanker().fit(X, y, np.arange(len(y)) // 3).result_.converged


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses by itself")
@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": "200000000"}),
        ("0::/pod/box", {"pod/memory.max": "200000000", "pod/box/memory.max": "max"}),
        ("5:cpu:/other\n4:memory:/docker/box", {"memory/memory.limit_in_bytes": "200000000"}),
    ],
)
def test_a_containers_memory_limit_is_heeded(groups, files, tmp_path, monkeypatch):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{n}": t for n, t in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    limit = arrays.machine_memory(tmp_path)
    monkeypatch.setattr(arrays, "machine_memory", lambda: limit)
    with pytest.raises(MemoryError, match=r"allows 0\.2 GB"):
        MaxEntClassifier().fit(np.ones((1000, 5000)), np.arange(1000))
