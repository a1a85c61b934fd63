"""Serve a benchmark's target until SIGTERM, or until the parent process dies.

The first line printed is its `[tidb]` settings, and the last is what it measured. Both are JSON.
"""

import argparse
import json
import os
import signal
import threading
import time
from pathlib import Path

from benchmarks.runners import family_cpu_s
from dev.mariadb import throwaway_mariadb

from .idle import IdleMeter

PARENT_POLL_S = 0.5


def serve(settings):
    """Returns the CPU seconds that this process spent while serving."""
    stop, parent = threading.Event(), os.getppid()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    print(json.dumps(settings), flush=True)
    started_s = time.process_time()
    while os.getppid() == parent and not stop.wait(PARENT_POLL_S):
        pass
    return round(time.process_time() - started_s, 3)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sink", description=__doc__)
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument(
        "--logical", action="store_true", help="serve a real MariaDB, and measure its idle time and CPU"
    )
    parser.add_argument("--cores", type=int, nargs="+", help="keep to these cores")
    arguments = parser.parse_args()
    if arguments.cores:
        os.sched_setaffinity(0, arguments.cores)
    if arguments.logical:
        options = ("--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G")
        with throwaway_mariadb(*options) as server, IdleMeter(server) as meter:
            pid = int(Path(server.query("SELECT @@pid_file")[0][0]).read_text())
            before_s = family_cpu_s(pid)
            measured = {"cpu_s": serve(server.settings()), "idle_share": meter.idle_share}
            measured["server_cpu_s"] = family_cpu_s(pid) - before_s
    else:
        from .cluster import Sink

        with Sink(arguments.replicas) as sink:
            measured = {"cpu_s": serve(sink.settings()), **sink.received()}
    print(json.dumps(measured), flush=True)


main()
