"""Runs one job through an interface, and measures what it cost us. The figures need Linux."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.service import BIN, serving
from importer.config import dump_toml

POLL_S = 0.1


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mib: float


@contextmanager
def sink(*options):
    """Yields the target's `[tidb]` settings, and a dictionary that gets its measurements when it stops."""
    command = [sys.executable, "-m", "benchmarks.sink", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        measured = {}
        try:
            yield json.loads(process.stdout.readline()), measured
        finally:
            process.terminate()
            measured.update(json.loads(process.stdout.readline() or "{}"))


def login_of(target):
    """The part of the `[tidb]` settings that PyMySQL takes."""
    return {key: target[key] for key in ("host", "port", "user", "password")}


def by_command(home, target, source, settings):
    """The whole process, from its start to its exit."""
    mydumper = settings["mydumper"] | {"data-source-dir": str(source)}
    document = settings | {
        "tidb": target,
        "mydumper": mydumper,
        "lightning": settings.get("lightning", {}) | {"file": str(home / "import.log")},
    }
    (home / "job.toml").write_text(dump_toml(document))
    with (home / "output").open("w") as output:
        started_s = time.monotonic()
        command = [BIN / "lightning-import", "-config", home / "job.toml"]
        environment = os.environ | {"LIGHTNING_WEB_HOME": str(home)}
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError((home / "output").read_text())
    return Cost(time.monotonic() - started_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def by_celery(home, target, source, settings):
    """From the POST to the job's end, on a server that has started. CPU is of all its processes."""
    with serving(home) as (pid, api):
        login = {key.replace("-", "_"): value for key, value in target.items()}
        api.post("connections/", json={"name": "bench", **login}).raise_for_status()
        _wait_until_idle(pid)
        started_s, cpu_before_s = time.monotonic(), family_cpu_s(pid)
        request = {"connection": "bench", "path": str(source), "settings": settings}
        job = api.post("jobs/", json=request).json()
        while job.get("state") in ("queued", "running"):
            time.sleep(POLL_S)
            job = api.get(f"jobs/{job['id']}/").json()
        if job.get("state") != "succeeded":
            raise RuntimeError(job)
        return Cost(
            time.monotonic() - started_s, family_cpu_s(pid) - cpu_before_s, max(map(_peak_mib, _family(pid)))
        )


def _wait_until_idle(pid):
    before_s = -1.0
    while (now_s := family_cpu_s(pid)) - before_s > 0.05:
        before_s = now_s
        time.sleep(1)


def _family(pid):
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(member for child in children.split() for member in _family(int(child)))]


def family_cpu_s(pid):
    stats = (Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split() for member in _family(pid))
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def _peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
