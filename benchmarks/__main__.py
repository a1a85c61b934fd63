"""Run real jobs and print their wall time, our CPU, our peak memory and the ratio to TiDB Lightning.

A case is WORKLOAD[:SCALE[:MODE[:INTERFACE]]], such as sysbench-csv:3 or sysbench-csv:1:logical:celery.
Machines are compared in units: one is the CPU time of `gzip -1` over sysbench-csv.
"""

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.runners import RUNNERS, sink
from benchmarks.workloads import WORKLOADS, prepare
from importer.kernels.cache import ensure_compiled

DATA = Path(__file__).parents[1] / ".cache" / "workloads"
USUAL_CASES = (
    *WORKLOADS,
    *("sysbench-csv:1:physical:celery", "lineitem-csv:1:physical:celery"),
    *("sysbench-csv:3", "lineitem-csv:3", "sysbench-csv:1:logical", "sysbench-csv:1:logical:celery"),
    *("sysbench-csv:0.005", "sysbench-csv:0.005:logical"),
)
HEADINGS = ("wall s", "CPU s", "units", "peak MiB", "of Lightning", "cores busy", "server idle")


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


def run_once(case, replicas):
    settings = {
        "mydumper": {"csv": {"header": False}},
        "tikv-importer": {"backend": "local" if case.mode == "physical" else "tidb"},
        "post-restore": {"analyze": "off"},
    }
    source = prepare(DATA, case.workload, float(case.scale))
    options = ("--replicas", str(replicas)) if case.mode == "physical" else ("--logical",)
    with tempfile.TemporaryDirectory(dir=DATA) as home, sink(*options) as (target, measured):
        cost = RUNNERS[case.interface](Path(home), target, source, settings)
    return cost.wall_s, cost.cpu_s, cost.peak_mib, measured["cpu_s"], measured.get("idle_share") or 0


def describe(case, runs, unit_s):
    wall_s, cpu_s, peak_mib, sink_cpu_s, idle_share = map(statistics.median, zip(*runs, strict=True))
    lightning, is_physical = WORKLOADS[case.workload].lightning_units, case.mode == "physical"
    is_comparable = lightning and is_physical and float(case.scale) >= 1
    return (
        f"{wall_s:.2f}",
        f"{cpu_s:.2f}",
        f"{cpu_s / unit_s:.2f}",
        f"{peak_mib:.0f}",
        f"1/{lightning * float(case.scale) * unit_s / cpu_s:.1f}" if is_comparable else "",
        f"{(cpu_s + sink_cpu_s) / wall_s / os.cpu_count():.0%}" if is_physical else "",
        "" if is_physical else f"{idle_share:.0%}",
    )


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Workloads: {', '.join(WORKLOADS)}"
    )
    parser.add_argument("cases", nargs="*", default=USUAL_CASES)
    parser.add_argument("--runs", type=int, default=1, help="report the median of this many runs")
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--unit", type=float, metavar="SECONDS", help="use this unit rather than measure it")
    arguments = parser.parse_args()
    ensure_compiled(print)
    prepare(DATA, "sysbench-csv", 1)
    unit_s = arguments.unit or measure_unit_s()
    print(f"One unit is {unit_s:.1f} CPU seconds here. Busy cores include the sink's share.\n")
    print(" " * 42, *(f"{heading:>12}" for heading in HEADINGS))
    for case in (Case(*text.split(":")) for text in arguments.cases):
        runs = [run_once(case, arguments.replicas) for _ in range(arguments.runs)]
        print(f"{':'.join(case):42}", *(f"{cell:>12}" for cell in describe(case, runs, unit_s)), flush=True)


main()
