"""Measure a fit with its indices against the library and lavaan, and the memory of repeated fits.

Run it on Linux with an optimised build installed: `python benches/speed.py`. It builds `library.rs` with Cargo. lavaan
is timed if `$RSCRIPT` or `Rscript` exists. All times are CPU time on one thread, as the minimum over batches.
"""

import gc
import itertools
import json
import os
import resource
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import polars as pl

import esemfit

PACKAGE = Path(__file__).resolve().parents[1]
DATA_DIRECTORY = PACKAGE.parents[1] / "tests/data"
BATCH_COUNT = 9
MAX_OVERHEAD_MS = 0.3
MEMORY_FIT_COUNT = 1000

LAVAAN_SCRIPT = """
suppressMessages(library(lavaan)); options(warn = -1); arguments <- commandArgs(TRUE); data <- read.csv(arguments[2])
run <- function() fitMeasures(sem(arguments[1], data, estimator = arguments[3], rotation = "geomin"))
invisible(run())
cat(min(replicate(3, sum(system.time(run())[1:2]))))
"""


@dataclass(frozen=True)
class Case:
    """One row of the benchmark."""

    name: str
    syntax: str
    data_file: Path
    estimator: str
    batch_size: int
    min_speedup: int


CFA = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
ESEM = (DATA_DIRECTORY / "lavaan/core/sim-f3i10-n200-m3/model.lav").read_text().strip()
CASES = [
    Case("9-item CFA", CFA, DATA_DIRECTORY / "hs.csv", "ml", 300, 50),
    Case("9-item CFA", CFA, DATA_DIRECTORY / "hs.csv", "mlr", 300, 50),
    Case("30-item ESEM", ESEM, DATA_DIRECTORY / "f3i10_n200.csv", "ml", 50, 200),
    Case("30-item ESEM", ESEM, DATA_DIRECTORY / "f3i10_n200.csv", "mlr", 50, 200),
]


def build_library_benchmark() -> str:
    """Return the path of the executable of `library.rs`."""
    command = ["cargo", "build", "--release", "--bench", "library", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=PACKAGE).splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


def measure_child(command: list[str]) -> float:
    """Return the CPU seconds of `command`."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_library(case: Case, executable: str) -> float:
    """Return the library's milliseconds per fit in one batch, without the time to start and to read the data."""
    command = [executable, case.syntax, str(case.data_file), case.estimator]
    # One slow start would make its batch the minimum.
    startup_seconds = min(measure_child([*command, "1"]) for _ in range(BATCH_COUNT))
    seconds = measure_child([*command, str(case.batch_size + 1)]) - startup_seconds
    return 1000 * seconds / case.batch_size


def measure_package(case: Case, frame: pd.DataFrame | pl.DataFrame) -> float:
    """Return the package's milliseconds per fit in one batch."""
    start_time = time.process_time()
    for _ in range(case.batch_size):
        _ = esemfit.fit(case.syntax, frame, estimator=case.estimator, threads=1).indices
    return 1000 * (time.process_time() - start_time) / case.batch_size


def measure_lavaan(case: Case) -> float | None:
    """Return lavaan's milliseconds per fit, or `None` without R."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if rscript is None:
        return None
    command = [rscript, "-e", LAVAAN_SCRIPT, case.syntax, str(case.data_file), case.estimator.upper()]
    return 1000 * float(subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))


def measure_memory_growth(run: Callable[[], object]) -> list[int]:
    """Return the growth of resident memory in KiB over each of three loops, after one that warms the allocators."""
    sizes = []
    for _ in range(4):
        for _ in range(MEMORY_FIT_COUNT):
            run()
        gc.collect()
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024)
    return [later - earlier for earlier, later in itertools.pairwise(sizes)]


def print_case(case: Case, executable: str) -> None:
    """Print the rows of `case`. The batches alternate, so that a change of load affects all alike."""
    frames = {"pandas": pd.read_csv(case.data_file), "Polars": pl.read_csv(case.data_file)}
    batches = [
        [measure_library(case, executable), *(measure_package(case, frame) for frame in frames.values())]
        for _ in range(BATCH_COUNT)
    ]
    library_ms, *package_times = map(min, zip(*batches, strict=True))
    lavaan_ms = measure_lavaan(case)
    for frame_name, package_ms in zip(frames, package_times, strict=True):
        speedup = "not timed" if lavaan_ms is None else f"{lavaan_ms:.0f} ms, {lavaan_ms / package_ms:.0f} times"
        print(
            f"| {case.name}, {case.estimator}, {frame_name} | {package_ms:.2f} | {library_ms:.2f} "
            f"| {package_ms - library_ms:.2f} (< {MAX_OVERHEAD_MS}) | {speedup} (>= {case.min_speedup}) |"
        )


def main() -> None:
    """Print the measurements, each with its target in parentheses."""
    executable = build_library_benchmark()
    print("| fit | package (ms) | library (ms) | overhead (ms) | lavaan |\n| --- | --- | --- | --- | --- |")
    for case in CASES:
        print_case(case, executable)
    frame = pd.read_csv(CASES[0].data_file)
    growth = measure_memory_growth(lambda: esemfit.fit(CFA, frame).parameters)
    print(f"\nGrowth of resident memory in each of three loops of {MEMORY_FIT_COUNT} fits: {growth} KiB (0)")


if __name__ == "__main__":
    main()
