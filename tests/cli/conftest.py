"""The commands, as real processes with a state folder of their own."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
IMPORT = [sys.executable, "-m", "lightning_web.cli.importing"]
WEB = [sys.executable, str(REPOSITORY / "manage.py")]
ROWS = 1000


class Commands:
    def __init__(self, home):
        self.home = home
        self.environment = os.environ | {"LIGHTNING_WEB_HOME": str(home)}
        self.processes = []

    def start(self, *arguments, **options):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "cwd": REPOSITORY,
        } | options
        self.processes.append(subprocess.Popen(list(map(str, arguments)), env=self.environment, **options))
        return self.processes[-1]

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


@pytest.fixture
def commands(tmp_path):
    commands = Commands(tmp_path / "home")
    yield commands
    for process in commands.processes:
        process.kill()
        process.wait()


@pytest.fixture
def source(tmp_path, database):
    """A table without a key, in which rows that were loaded twice would stay."""
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / f"{database}.items-schema.sql").write_text("CREATE TABLE items (n INT, price DECIMAL(8, 2));")
    (folder / f"{database}.items.csv").write_text("n,price\n" + "".join(f"{n},1.50\n" for n in range(ROWS)))
    return folder


def wait_until(condition, patience_s=120):
    deadline_s = time.monotonic() + patience_s
    while not (outcome := condition()):
        assert time.monotonic() < deadline_s, "It never happened."
        time.sleep(0.05)
    return outcome
