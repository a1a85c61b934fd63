"""A real MariaDB that lives for one `with` block, for the demo, the tests and the benchmarks.

with throwaway_mariadb() as server:
    server.query("SELECT VERSION()")
"""

import fcntl
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import zoneinfo
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

CACHE = Path(__file__).resolve().parent.parent / ".cache" / "mariadb"
START_TIMEOUT_S = 90
LAST_TIMESTAMP = 2**31 - 1
ZONE_PROBE_S = 6 * 86400  # No zone has changed its offset twice in less than this.

# Nothing outlives the block, so durability is traded for a quick start and quick DDL.
OPTIONS = (
    "--character-set-server=utf8mb4",
    "--collation-server=utf8mb4_general_ci",
    "--default-time-zone=+00:00",
    "--innodb-log-file-size=32M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=0",
    "--innodb-use-native-aio=0",
    "--innodb-stats-persistent=0",
    "--debug-no-sync",
    "--max-allowed-packet=64M",
    "--max-connections=500",
    "--skip-name-resolve",
)

# Runs the server until our end of its stdin closes, as it does even when we are killed outright.
WATCHDOG = """
folder=$1; shift; exec 3<&0
"$@" & server=$!
(read -r _ <&3; kill -9 $server) & watcher=$!
wait $server; kill $watcher 2>/dev/null; rm -rf "$folder"
"""


class MariaDBUnavailableError(Exception):
    """MariaDB could not be found, fetched or started."""


@dataclass(frozen=True)
class SqlServer:
    """Where a MySQL-protocol server listens, and who may sign in."""

    host: str
    port: int
    user: str
    password: str = field(repr=False)

    def connect(self) -> "pymysql.Connection[pymysql.cursors.Cursor]":
        return pymysql.connect(
            host=self.host,
            port=self.port,
            user=self.user,
            password=self.password,
            autocommit=True,
            client_flag=CLIENT.MULTI_STATEMENTS,
            ssl_disabled=self.host == "127.0.0.1",  # Loading the system's certificates is slow.
        )

    def query(self, sql: str, args: Sequence[object] | None = None) -> list[tuple[object, ...]]:
        """Run one or more statements in a session of their own, and return the last one's rows."""
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql, args)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)

    def settings(self) -> dict[str, str | int]:
        """The `[tidb]` table of a configuration file that points at this server."""
        return {"host": self.host, "port": self.port, "user": self.user, "password": self.password}


@contextmanager
def throwaway_mariadb(*options: str) -> Iterator[SqlServer]:
    """Start a server on a free loopback port. `options` are added to mariadbd's command line."""
    with tempfile.TemporaryDirectory(prefix="mariadb-") as name, tempfile.TemporaryFile() as log:
        folder = Path(name)
        command = _prepare(folder)
        server = SqlServer("127.0.0.1", _free_port(), "root", secrets.token_hex(12))
        (folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO root@'%' IDENTIFIED BY '{server.password}' WITH GRANT OPTION;\n"
        )
        command += [
            f"--datadir={folder}/data",
            f"--tmpdir={folder}",
            f"--init-file={folder}/init.sql",
            f"--bind-address={server.host}",
            f"--port={server.port}",
            "--socket=",
            *options,
        ]
        watchdog = ["sh", "-c", WATCHDOG, "sh", name, *command]
        with subprocess.Popen(
            watchdog, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True, bufsize=0
        ) as process:
            try:
                if not _wait_until_ready(server, process):
                    log.seek(0)
                    output = log.read().decode(errors="replace")
                    raise MariaDBUnavailableError(f"MariaDB did not start:\n{output}")
                yield server
            finally:
                process.communicate(b"\n")  # A forked child may hold the pipe open, so say it too.


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _wait_until_ready(server: SqlServer, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        try:
            server.query("SELECT 1")
        except pymysql.OperationalError:
            time.sleep(0.02)
        else:
            return True
    return False


def _prepare(folder: Path) -> list[str]:
    """Fill `folder`/data from a template that is built once, and return the command that serves it."""
    nearest = next(path for path in (CACHE, *CACHE.parents) if path.exists())
    cache = (CACHE if os.access(nearest, os.W_OK) else folder) / f"user-{os.getuid()}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        program, launcher = _find_server(cache)
        prefix = program.parent.parent
        command = [*launcher, str(program), "--no-defaults", f"--basedir={prefix}", *OPTIONS]
        scripts = sorted(prefix.glob("share/m*/m*_system_tables.sql"))
        if not scripts:
            raise MariaDBUnavailableError(f"{prefix}/share lacks MariaDB's system tables. Reinstall MariaDB.")
        command += [f"--lc-messages-dir={scripts[0].parent}", *(["--user=root"] * (os.getuid() == 0))]
        template = cache / f"template-{program.stat().st_size}"
        if not template.exists():
            with tempfile.TemporaryDirectory(dir=cache) as building:
                (data := Path(building, "data")).mkdir()
                setup = f"CREATE DATABASE mysql;\nUSE mysql;\n{scripts[0].read_text()}\n{_time_zones_sql()}"
                _run(*command, "--bootstrap", f"--datadir={data}", f"--tmpdir={building}", stdin=setup)
                data.rename(template)
    shutil.copytree(template, folder / "data")
    return command


def _find_server(cache: Path) -> tuple[Path, list[str]]:
    """The mariadbd program, and what must precede it on a command line."""
    if installed := shutil.which("mariadbd", path=os.environ.get("PATH", "") + ":/usr/sbin:/usr/libexec"):
        return Path(installed).resolve(), []
    root = cache / "packages"
    if not root.exists():
        _unpack_debian_packages(root)
    libraries = sorted({str(library.parent) for library in root.glob("**/lib*.so.*")})
    return root / "usr/sbin/mariadbd", ["env", f"LD_LIBRARY_PATH={':'.join(libraries)}"]


def _unpack_debian_packages(root: Path) -> None:
    """Fetch the server and whichever of its dependencies are missing. This needs no root rights."""
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise MariaDBUnavailableError(
            "mariadbd is not on PATH, and it can only be fetched for you on Debian and Ubuntu. "
            "Install MariaDB 10.6 or later: `brew install mariadb`, or `dnf install mariadb-server`."
        )
    print(f"Fetching MariaDB into {root}. This happens once.", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        work = Path(name)
        for part in ("lists/partial", "cache/archives/partial", "root"):
            (work / part).mkdir(parents=True)
        private = (f"Dir::State::Lists={work}/lists", f"Dir::Cache={work}/cache", "Debug::NoLocking=1")
        apt = ["apt-get", "--quiet", "--yes", *(f"--option={option}" for option in private)]
        _run(*apt, "update")
        wanted = "?name(^mariadb-server-core)?version(.)"  # Older releases number the name.
        _run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", wanted)
        for package in work.glob("cache/archives/*.deb"):
            _run("dpkg", "-x", str(package), f"{work}/root")
        (work / "root").rename(root)


def _run(*command: str, stdin: str = "") -> None:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if result.returncode:
        raise MariaDBUnavailableError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")


def _time_zones_sql() -> str:
    """Statements that load the named zones. MariaDB's own loader is not in its core package."""
    statements = []
    for zone_id, name in enumerate(sorted(zoneinfo.available_timezones()), start=1):
        changes = list(_offset_changes(zoneinfo.ZoneInfo(name)))
        offsets = list(dict.fromkeys(offset for _, offset in changes))
        types = ",".join(f"({zone_id},{number},{offset},0,'')" for number, offset in enumerate(offsets))
        moments = ",".join(f"({zone_id},{moment},{offsets.index(offset)})" for moment, offset in changes)
        statements += [
            f"INSERT INTO time_zone VALUES ({zone_id},'N');",
            f"INSERT IGNORE INTO time_zone_name VALUES ('{name}',{zone_id});",
            f"INSERT INTO time_zone_transition_type VALUES {types};",
            f"INSERT INTO time_zone_transition VALUES {moments};",
        ]
    return "\n".join(statements) + "\n"


def _offset_changes(zone: zoneinfo.ZoneInfo) -> Iterator[tuple[int, int]]:
    """Each Unix time from which `zone` has a new offset, with that offset in seconds."""

    def offset_s(moment: int) -> int:
        offset = datetime.fromtimestamp(moment, zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    current = offset_s(0)
    yield 0, current
    for after in range(ZONE_PROBE_S, LAST_TIMESTAMP, ZONE_PROBE_S):
        if offset_s(after) != current:
            before = after - ZONE_PROBE_S
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset_s(middle) == current else (before, middle)
            current = offset_s(after)
            yield after, current
