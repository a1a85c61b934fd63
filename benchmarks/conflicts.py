"""What 1% duplicates, 1% bad rows and an upsert cost, beside a clean import of the same rows."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pymysql

from benchmarks.runners import by_command, login_of, sink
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


def measure(case, mode, scale, runs):
    change, settings = CASES[case]
    backend = {"tikv-importer": {"backend": mode}, "mydumper": {"csv": {"header": False}}}
    flags = ["--logical"] if mode == "logical" else []
    with tempfile.TemporaryDirectory() as name, sink(*flags) as (target, _):
        home, costs = Path(name), []
        with ProcessPoolExecutor(1) as pool:  # Our own peak memory would count as that of the command.
            pool.submit(write_source, home / "source", scale, change).result()
        for _ in range(runs):
            with pymysql.connect(**login_of(target)) as connection:
                connection.query("DROP DATABASE IF EXISTS bench")
            if case == "upsert":
                by_command(home, target, home / "source", backend)
            costs.append(by_command(home, target, home / "source", backend | settings))
        return min(costs, key=lambda cost: cost.wall_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["logical", "physical"])
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="1 is 4,000,000 rows.")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for case in options.cases or [case for case in CASES if case != "upsert" or options.mode == "logical"]:
        cost = measure(case, options.mode, options.scale, options.runs)
        print(
            f"{case:9} {cost.wall_s:6.2f} s wall {cost.cpu_s:6.2f} s CPU {cost.peak_mib:5.0f} MiB", flush=True
        )


if __name__ == "__main__":
    main()
