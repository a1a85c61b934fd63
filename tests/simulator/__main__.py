"""Run a simulator in the foreground, until interrupted."""

import argparse
import contextlib
import json
import signal

from .simulator import Simulator

parser = argparse.ArgumentParser(prog="python -m tests.simulator", description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument(
    "--faults", type=float, default=0, metavar="RATE", help="the chance of each fault, such as 0.05"
)
arguments = parser.parse_args()
signal.signal(signal.SIGTERM, signal.default_int_handler)
with Simulator(arguments.seed) as simulator, contextlib.suppress(KeyboardInterrupt):
    simulator.faults.storm(arguments.faults)
    print(
        "[tidb]",
        *(f"{key} = {json.dumps(value)}" for key, value in simulator.settings().items()),
        sep="\n",
        flush=True,
    )
    signal.pause()
