"""Run real jobs and print their wall time, our CPU, our peak memory and the ratio to TiDB Lightning.

A case is WORKLOAD[:SCALE[:MODE[:INTERFACE]]], such as sysbench-csv:3 or sysbench-csv:1:logical:celery.
"usual" and "awkward" stand for two lists of cases.
Machines are compared in units: one is the CPU time of `gzip -1` over sysbench-csv.
"""

import argparse
import compileall
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from benchmarks.replay import by_replay
from benchmarks.runners import by_celery, by_command, sink
from benchmarks.slow_s3 import slow_s3
from benchmarks.workloads import WORKLOADS, prepare
from importer.kernels.cache import ensure_compiled

ROOT = Path(__file__).parents[1]
DATA = ROOT / ".cache" / "workloads"
RUNNERS = {"command": by_command, "celery": by_celery, "replay": by_replay}
SUITES = {
    "usual": (
        *(name for name, workload in WORKLOADS.items() if workload.lightning_units),
        *(
            "sysbench-csv:1:physical:celery",
            "lineitem-csv:1:physical:celery",
            "sysbench-csv:3",
            "lineitem-csv:3",
        ),
        *("sysbench-csv:0.005", "sysbench-csv:0.005:logical"),
        *(f"sysbench-csv:1:logical:{interface}" for interface in RUNNERS),
    ),
    "awkward": (
        "events-gz",
        *(name for name, workload in WORKLOADS.items() if not workload.lightning_units),
        *("generated:4", "mostly-null:16"),
    ),
}
HEADINGS = (
    "wall s",
    "CPU s",
    "units",
    "peak MiB",
    "of Lightning",
    "ns/pair byte",
    "cores busy",
    "server idle",
    "server cores",
)


class Case(NamedTuple):
    workload: str
    scale: str = "1"
    mode: str = "physical"
    interface: str = "command"


def measure_unit_s():
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    files = sorted(prepare(DATA, "sysbench-csv", 1).glob("*.csv"))
    subprocess.run(["gzip", "-1", "--stdout", *files], stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_once(case, replicas, apart):
    settings = {
        "mydumper": {"csv": {"header": False}},
        "tikv-importer": {"backend": "local" if case.mode == "physical" else "tidb"},
        "post-restore": {"analyze": "off"},
    }
    source = prepare(DATA, case.workload, float(case.scale))
    options = ("--replicas", str(replicas)) if case.mode == "physical" else ("--logical",)
    cores = sorted(os.sched_getaffinity(0))
    if apart:
        theirs, cores = cores[::2], cores[1::2]
        options += ("--cores", *map(str, theirs))
    with (
        tempfile.TemporaryDirectory(dir=DATA) as home,
        sink(*options) as (target, measured),
        slow_s3(source) if WORKLOADS[case.workload].is_remote else nullcontext(source) as location,
        # A child's peak memory starts from its parent's.
        ProcessPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, cores)) as pool,
    ):
        cost = pool.submit(RUNNERS[case.interface], Path(home), target, location, settings).result()
    return asdict(cost) | {f"sink_{name}": value for name, value in measured.items() if value is not None}


def describe(case, runs, unit_s):
    figures = SimpleNamespace(**{name: statistics.median(run[name] for run in runs) for name in runs[0]})
    wall_s, cpu_s = figures.wall_s, figures.cpu_s
    usual = f"{wall_s:.2f}", f"{cpu_s:.2f}", f"{cpu_s / unit_s:.2f}", f"{figures.peak_mib:.0f}"
    if case.mode == "logical":
        if float(case.scale) < 0.1:
            return usual
        # The server's speed varies from run to run, but the cores that it is kept busy on do not.
        server_cores = statistics.median(run["sink_server_cpu_s"] / run["wall_s"] for run in runs)
        return *usual, "", "", "", f"{figures.sink_idle_share:.0%}", f"{server_cores:.2f}"
    lightning_s = (WORKLOADS[case.workload].lightning_units or 0) * float(case.scale) * unit_s
    return (
        *usual,
        f"1/{lightning_s / cpu_s:.1f}" if lightning_s and float(case.scale) >= 1 else "",
        f"{1e9 * cpu_s / figures.sink_bytes:.1f}",
        f"{(cpu_s + figures.sink_cpu_s) / wall_s / os.cpu_count():.0%}",
    )


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Workloads: {', '.join(WORKLOADS)}"
    )
    parser.add_argument("cases", nargs="*", default=["usual"])
    parser.add_argument("--runs", type=int, default=1, help="report the median of this many runs")
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--apart", action="store_true", help="give the target half of the cores to itself")
    parser.add_argument("--unit", type=float, metavar="SECONDS", help="use this unit rather than measure it")
    arguments = parser.parse_args()
    ensure_compiled(print)
    for package in ("importer", "lightning_web", "frontend"):  # As an installation would have done.
        compileall.compile_dir(ROOT / package, quiet=1)
    cases = {Case(*text.split(":")): [] for given in arguments.cases for text in SUITES.get(given, [given])}
    units_s = []
    # The unit and the cases take turns, so that a machine whose speed drifts treats them alike.
    for _ in range(arguments.runs):
        units_s.append(arguments.unit or measure_unit_s())
        for case, runs in cases.items():
            print(f"Running {':'.join(case)}", file=sys.stderr)
            runs.append(run_once(case, arguments.replicas, arguments.apart))
    unit_s = statistics.median(units_s)
    print(f"One unit is {unit_s:.1f} CPU seconds here. Busy cores include the sink's share.\n")
    print(" " * 42, *(f"{heading:>12}" for heading in HEADINGS))
    for case, runs in cases.items():
        print(f"{':'.join(case):42}", *(f"{cell:>12}" for cell in describe(case, runs, unit_s)))


if __name__ == "__main__":
    main()
