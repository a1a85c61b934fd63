"""The commands, as real processes with a state folder of their own."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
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


@pytest.fixture
def command(sql_target, source):
    target = ["-tidb-host", sql_target.host, "-tidb-port", sql_target.port, "-tidb-user", sql_target.user]
    return [*IMPORT, "-d", source, *target, "-tidb-password", sql_target.password]


@pytest.fixture
def count_rows(sql_target, database):
    return lambda: sql_target.query(f"SELECT COUNT(*) FROM {database}.items")[0][0]


@pytest.fixture
def blocker(mariadb, sql_target, database):
    """A connection whose lock keeps rows out of the table."""
    if sql_target is not mariadb:
        pytest.skip("Holds the import up with one of MariaDB's locks.")
    mariadb.query(f"CREATE DATABASE {database}; CREATE TABLE {database}.items (n INT, price DECIMAL(8, 2))")
    with mariadb.connect() as connection, connection.cursor() as cursor:
        cursor.execute(f"USE {database}")
        cursor.execute("LOCK TABLES items READ")
        yield cursor


@contextmanager
def held_up(blocker, process):
    """Within the block, the import waits for the lock."""
    waiting = """SELECT 1 FROM information_schema.processlist
        WHERE state LIKE 'Wait%' AND INSTR(info, DATABASE())"""
    wait_until(lambda: blocker.execute(waiting) or process.poll() is not None)
    yield
    blocker.execute("UNLOCK TABLES")


def wait_until(condition, patience_s=120):
    deadline_s = time.monotonic() + patience_s
    while not (outcome := condition()):
        assert time.monotonic() < deadline_s, "It never happened."
        time.sleep(0.05)
    return outcome
