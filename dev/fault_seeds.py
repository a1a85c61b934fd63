"""Imports one table into the simulator under seeded storms of faults, and compares every replica.

python -m dev.fault_seeds [--first 0] [--count 1000]
"""

import argparse
import logging
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.imports.physical_support import calm_pairs, import_in_a_storm, write_table
from tests.simulator.simulator import Simulator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # The faults cause many.
    injected: Counter[str] = Counter()
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        source = write_table(Path(folder))
        expected = calm_pairs(source)
        for seed in range(options.first, options.first + options.count):
            try:
                with Simulator(seed) as simulator:
                    import_in_a_storm(simulator, source, seed, expected)
            except Exception:
                failed.append(seed)
                traceback.print_exc()
            else:
                injected += simulator.faults.injected
            print(f"Seed {seed} {'FAILED' if seed in failed else 'passed'}.", flush=True)
    print(f"{options.count - len(failed)} of {options.count} seeds passed, under {dict(injected)}.")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
