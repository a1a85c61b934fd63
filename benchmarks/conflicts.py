"""What 1% duplicates, 1% bad rows and an upsert cost, beside a clean import of the same rows."""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from itertools import repeat
from pathlib import Path
from statistics import median

from benchmarks.runners import by_command, sink
from benchmarks.workloads import sysbench

EVERY = 100


def repeat_an_id(fields):
    return [b"%d" % (int(fields[0]) - EVERY // 2), *fields[1:]]


def pair_the_ids(fields):
    return [b"%d" % (int(fields[0]) // 2), *fields[1:]]


def spoil_a_number(fields):
    return [fields[0], b"many", *fields[2:]]


def strategy(name, threshold=10**6):
    return {"conflict": {"strategy": name, "threshold": threshold}}


CASES = {
    "clean": (None, {}),
    "replace": (repeat_an_id, strategy("replace")),
    "ignore": (repeat_an_id, strategy("ignore")),
    "unlimited": (repeat_an_id, strategy("replace", "unlimited")),
    "bad-rows": (spoil_a_number, {"lightning": {"max-error": 10**6}}),
    "half-lost": (pair_the_ids, strategy("replace", "unlimited")),
    "upsert": (None, strategy("replace", "unlimited")),
}


def write_source(folder, scale, change):
    folder.mkdir()
    sysbench(folder, scale)
    for path in folder.glob("*.csv") if change else ():
        lines = path.read_bytes().splitlines(keepends=True)
        step = 1 if change is pair_the_ids else EVERY
        for number in range(step - 1, len(lines), step):
            lines[number] = b",".join(change(lines[number].split(b",")))
        path.write_bytes(b"".join(lines))


def measure(case, mode, source):
    backend = {"tikv-importer": {"backend": mode}, "mydumper": {"csv": {"header": False}}}
    flags = ["--logical"] if mode == "logical" else []
    with tempfile.TemporaryDirectory(dir=source.parent) as home, sink(*flags) as (target, _):
        if case == "upsert":
            by_command(Path(home), target, source, backend)
        return by_command(Path(home), target, source, backend | CASES[case][1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["logical", "physical"])
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="1 is 4,000,000 rows.")
    parser.add_argument("--runs", type=int, default=5, help="report the median of this many runs")
    options = parser.parse_args()
    cases = options.cases or [case for case in CASES if case != "upsert" or options.mode == "logical"]
    costs = {case: [] for case in cases}
    with tempfile.TemporaryDirectory() as folder:
        sources = {change: Path(folder, case) for case in cases for change in CASES[case][:1]}
        with ProcessPoolExecutor(1) as pool:  # Our own peak memory would count as that of the command.
            list(pool.map(write_source, sources.values(), repeat(options.scale), sources))
        os.sync()
        # The cases take turns, so that a machine whose speed drifts treats them alike.
        for case in cases * options.runs:
            costs[case].append(astuple(measure(case, options.mode, sources[CASES[case][0]])))
    for case, runs in costs.items():
        wall_s, cpu_s, peak_mib = map(median, zip(*runs, strict=True))
        print(f"{case:9} {wall_s:6.2f} s wall {cpu_s:6.2f} s CPU {peak_mib:5.0f} MiB")


if __name__ == "__main__":
    main()
