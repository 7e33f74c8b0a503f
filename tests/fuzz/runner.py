"""Fuzz the readers, the commands and `load`, on Linux.

    python -m tests.fuzz TARGET [--seconds N] [--seed S] [--keep FOLDER]

TARGET is `all`, or the start of some targets' names: `read`, `train`, `load`, `read-csv`, `load-ranker`. A find is a
crash, a hang, an exception other than ValueError, or memory far beyond the file's size. Its file is kept.

Seconds are the processor's, so a busy machine neither shortens the run nor fakes a hang.
"""

import argparse
import faulthandler
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.fuzz.cases import outcome_of, use_original, write_case
from tests.fuzz.targets import TARGETS, matching

HANG_SECONDS, SPARE_ADDRESS_SPACE = 20, 1 << 30
# Starting and stopping tracemalloc around a case leaks a few kilobytes, so workers are replaced.
CASES_PER_WORKER = 50_000


class Tally:
    """Shared with the worker, so that it outlives a crash."""

    def __init__(self, context):
        self.cases, self.accepted, self.finds, self.is_in_case = (context.RawValue("q") for _ in range(4))
        self.seconds = context.RawValue("d")


def work(names, options, folder, tally):
    faulthandler.enable()
    # The timer's signal prints where the case is stuck, and then ends the worker.
    faulthandler.register(signal.SIGPROF, chain=True)
    for name in names:
        use_original(name, folder)
    # Kernels allocate out of tracemalloc's sight. Under this limit, a huge request fails with MemoryError.
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + SPARE_ADDRESS_SPACE
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    seen, began = set(), time.process_time() - tally.seconds.value
    last_case = tally.cases.value + CASES_PER_WORKER
    while tally.seconds.value < options.seconds and tally.cases.value < last_case:
        name = names[tally.cases.value % len(names)]
        path = write_case(name, options.seed, tally.cases.value, folder)
        tally.is_in_case.value = True
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        is_accepted, fault = outcome_of(TARGETS[name].use, path)
        signal.setitimer(signal.ITIMER_PROF, 0)
        tally.is_in_case.value = False
        if fault and (kind := (name, fault.partition("\n")[0])) not in seen:
            seen.add(kind)
            report(path, fault, options, tally)
        for written in folder.iterdir():
            written.unlink()
        tally.cases.value += 1
        tally.accepted.value += is_accepted
        tally.seconds.value = time.process_time() - began


def report(path, fault, options, tally):
    options.keep.mkdir(parents=True, exist_ok=True)
    print(f"{shutil.copy(path, options.keep)}: {fault}\n", flush=True)
    tally.finds.value += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path("build/fuzz"), metavar="FOLDER")
    options = parser.parse_args()
    if not (names := matching(options.target)):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    # A saved model may ask for a thousand threads, whose stacks would use up the limit on address space.
    os.environ.setdefault("OMP_THREAD_LIMIT", "4")
    context = multiprocessing.get_context("spawn")
    tally = Tally(context)
    with tempfile.TemporaryDirectory() as scratch:
        while tally.seconds.value < options.seconds:
            worker = context.Process(target=work, args=(names, options, Path(scratch), tally), daemon=True)
            worker.start()
            worker.join()
            if worker.exitcode and not tally.is_in_case.value:
                sys.exit("The fuzzer itself failed, or a target refused its valid file.")
            if worker.exitcode:
                path = write_case(names[tally.cases.value % len(names)], options.seed, tally.cases.value, Path(scratch))
                report(path, f"a crash or a hang (exit code {worker.exitcode})", options, tally)
                tally.cases.value, tally.is_in_case.value = tally.cases.value + 1, False
    print(f"{tally.cases.value:,} cases, {tally.accepted.value:,} accepted, {tally.finds.value} finds")
    sys.exit(bool(tally.finds.value))
