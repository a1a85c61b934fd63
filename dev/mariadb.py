"""A real MariaDB that lives for one `with` block, for the demo, the tests and the benchmarks.

with throwaway_mariadb() as server:
    server.query("SELECT VERSION()")
"""

import os
import secrets
import shutil
import tempfile
import zoneinfo
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

from dev.servers import ServerUnavailableError, Service, find_program, free_port, private_cache, run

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


@dataclass(frozen=True)
class SqlServer:
    """Where a MySQL-protocol server listens, and who may sign in."""

    host: str
    port: int
    user: str
    password: str = field(repr=False)
    service: Service | None = field(default=None, compare=False, repr=False)  # To stop and start it.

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

    def new_database_url(self, name: str) -> str:
        """An empty database, as LIGHTNING_WEB_DATABASE_URL names one."""
        self.query(f"DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name}")
        return f"mysql://{self.user}:{self.password}@{self.host}:{self.port}/{name}"

    def settings(self) -> dict[str, str | int]:
        """The `[tidb]` table of a configuration file that points at this server."""
        return {"host": self.host, "port": self.port, "user": self.user, "password": self.password}


@contextmanager
def throwaway_mariadb(*options: str) -> Iterator[SqlServer]:
    """Start a server on a free loopback port. `options` are added to mariadbd's command line."""
    with tempfile.TemporaryDirectory(prefix="mariadb-") as name:
        folder = Path(name)
        command = _prepare(folder)
        server = SqlServer("127.0.0.1", free_port(), "root", secrets.token_hex(12))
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
        with Service(command, folder, lambda: _answers(server)) as service:
            yield replace(server, service=service)


def _answers(server: SqlServer) -> bool:
    with suppress(pymysql.OperationalError):
        return bool(server.query("SELECT 1"))
    return False


def _prepare(folder: Path) -> list[str]:
    """Fill `folder`/data from a template that is built once, and return the command that serves it."""
    with private_cache("mariadb", folder) as cache:
        program, launcher = find_program("mariadbd", cache, "^mariadb-server-core")  # Some number the name.
        prefix = program.parent.parent
        command = [*launcher, str(program), "--no-defaults", f"--basedir={prefix}", *OPTIONS]
        scripts = sorted(prefix.glob("share/m*/m*_system_tables.sql"))
        if not scripts:
            raise ServerUnavailableError(f"{prefix}/share lacks MariaDB's system tables. Reinstall MariaDB.")
        command.append(f"--lc-messages-dir={scripts[0].parent}")
        if os.getuid() == 0:
            command.append("--user=root")
        template = cache / f"template-{program.stat().st_size}"
        if not template.exists():
            with tempfile.TemporaryDirectory(dir=cache) as building:
                (data := Path(building, "data")).mkdir()
                setup = f"CREATE DATABASE mysql;\nUSE mysql;\n{scripts[0].read_text()}\n{_time_zones_sql()}"
                run(*command, "--bootstrap", f"--datadir={data}", f"--tmpdir={building}", stdin=setup)
                data.rename(template)
    shutil.copytree(template, folder / "data")
    return command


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
