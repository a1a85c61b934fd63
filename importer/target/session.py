"""A connection to the target, set up for an import."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import pymysql
from pymysql.constants import CR, SERVER_STATUS

from importer.config import Settings
from importer.errors import SettingsError, TargetError
from importer.target.connection import RowSink, SqlError, address_of, open_connection
from importer.target.variables import VARIABLE_SETTING, required_variables, tidb_variables
from importer.target.waits import CHECK_INTERVAL_S, waiting_for
from importer.target.zones import identify_system_zone

__all__ = ["Row", "Server", "Session", "SqlError", "connect"]

Row = tuple[Any, ...]  # Only the statement knows its columns' types.

_PLACEHOLDER = re.compile(r"%s|`[^`]*`|'(?:[^'\\]|\\.)*'")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True)
class Server:
    is_tidb: bool
    is_mariadb: bool
    version: tuple[int, ...]  # Of the product itself: (8, 5, 3) for "8.0.11-TiDB-v8.5.3".
    version_text: str
    max_packet_bytes: int

    def __str__(self) -> str:
        product = "TiDB" if self.is_tidb else "MariaDB" if self.is_mariadb else "MySQL"
        return f"{product} ({self.version_text})"


def connect(
    settings: Settings,
    *,
    time_zone: str | None = None,
    sql_mode: str | None = None,
    now: datetime | None = None,
) -> "Session":
    """`time_zone` and `sql_mode` are what a file states of itself, which outranks the settings."""
    return Session.configured(settings, required_variables(settings, time_zone, sql_mode, now))


class Session:
    """For one thread at a time. In a statement, each `%s` outside quotes stands for an argument."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._connection = open_connection(settings)

    @classmethod
    def configured(cls, settings: Settings, variables: dict[str, str]) -> Self:
        session = cls(settings)
        try:
            session._configure(variables)
        except BaseException:
            session.close()
            raise
        return session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection.open:
            self._connection.close()

    def query(self, sql: str | bytes, *args: object) -> list[Row]:
        with self._run(sql, args) as cursor:
            return list(cursor.fetchall())

    def execute(self, sql: str | bytes, *args: object) -> int:
        """Returns the number of rows affected."""
        with self._run(sql, args) as cursor:
            return cursor.rowcount

    def stream(self, select: str, sink: RowSink) -> None:
        with self._translated():
            self._connection.stream(select, sink)

    def query_while(self, check: Callable[[], None], sql: str, *args: object) -> list[Row]:
        """Run a long statement. If `check` raises meanwhile, the statement and this session are ended."""
        [(connection_id,)] = self.query("SELECT CONNECTION_ID()")
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self.query, sql, *args)
            try:
                while not wait([answer], CHECK_INTERVAL_S).done:
                    check()
            except BaseException:
                with suppress(TargetError), Session(self.settings) as other:
                    other.execute("KILL QUERY %s", int(connection_id))
                self._connection.hang_up()
                raise
        return answer.result()

    @contextmanager
    def named_lock(self, name: str, timeout_s: int) -> Iterator[None]:
        """Keeps all other imports on this server from doing the same thing."""
        if self.query("SELECT GET_LOCK(%s, %s)", f"lightning-web {name}", timeout_s) != [(1,)]:
            problem = f"Another import has been changing its {name} for {timeout_s} seconds."
            raise TargetError(problem, fix="Look for its stalled DDL on the server, then resume.")
        try:
            yield
        finally:
            with suppress(SqlError):  # A lost connection has released it too.
                self.query("SELECT RELEASE_LOCK(%s)", f"lightning-web {name}")

    def send(self, packet: memoryview) -> None:
        """Start the statement that follows HEADER_BYTES of room, with no copy. `receive` must come next."""
        with self._translated():
            self._connection.send(packet)

    def receive(self) -> int:
        """Wait for the statement that was sent, and return the number of rows affected."""
        with self._translated():
            return self._connection.next_result()

    def is_still_in_transaction(self) -> bool:
        """After an error, whose reply does not say whether the server has rolled everything back."""
        self.execute("DO 0")
        return bool(self._connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)

    @property
    def warning_count(self) -> int:
        """Of the last statement."""
        return self._connection.warning_count

    def warnings(self) -> list[tuple[int, str]]:
        """The code and the message of each. TiDB quotes a value's bytes as they are, UTF-8 or not."""
        self._connection.use_unicode = False
        try:
            rows = self.query("SHOW WARNINGS")
        finally:
            self._connection.use_unicode = True
        return [(code, message.decode(errors="replace")) for _, code, message in rows]

    @cached_property
    def server(self) -> Server:
        [(text, comment, packet_bytes)] = self.query(
            "SELECT VERSION(), @@version_comment, @@max_allowed_packet"
        )
        # TiDB's version text can be configured to be anything, so the comment counts too.
        is_tidb = "TiDB" in text or "TiDB" in comment
        numbers = re.search(r"(\d+)\.(\d+)\.(\d+)", text.rpartition("TiDB")[2])
        version = tuple(map(int, numbers.groups())) if numbers else ()
        return Server(is_tidb, "MariaDB" in text and not is_tidb, version, text, int(packet_bytes))

    @cached_property
    def sql_mode(self) -> str:
        """As the server spells it, with combined modes expanded."""
        return str(self.query("SELECT @@sql_mode")[0][0])

    @cached_property
    def time_zone(self) -> str:
        """An offset such as `+08:00`, or an IANA name."""
        [(zone, system_zone)] = self.query("SELECT @@time_zone, @@system_time_zone")
        if zone.upper() != "SYSTEM":
            return str(zone)
        if self.server.is_tidb or system_zone == "UTC":
            return str(system_zone)
        return identify_system_zone(self.query)

    def _configure(self, variables: dict[str, str]) -> None:
        tuning = tidb_variables(self.settings) if self.server.is_tidb else {}
        if self.server.is_mariadb:  # Or a stalled worker's row locks would block its successor for good.
            tuning = {"idle_transaction_timeout": "60"}
        try:
            self._set(tuning | variables)
        except SqlError as error:
            if error.connection_lost:
                raise
            for name, value in tuning.items():
                with suppress(SqlError):  # Older releases lack some, and managed clusters hide some.
                    self._set({name: value})
            for name, value in variables.items():
                self._require(name, value)

    def _require(self, name: str, value: str) -> None:
        try:
            self._set({name: value})
        except SqlError as error:
            if error.connection_lost:
                raise
            raise SettingsError(
                f"The server refuses the session variable {name}: {error.problem}",
                at=address_of(self.settings),
                fix=f"Correct {VARIABLE_SETTING.get(name, f'tidb.session-vars.{name}')}.",
            ) from None

    def _set(self, variables: dict[str, str]) -> None:
        assignments = (
            f"@@SESSION.{name} = {value if _NUMBER.fullmatch(value) else self._connection.escape(value)}"
            for name, value in variables.items()
        )
        self.execute("SET " + ", ".join(assignments))

    def _run(self, sql: str | bytes, args: tuple[object, ...]) -> pymysql.cursors.Cursor:
        if args:
            assert isinstance(sql, str)
            literals = map(self._connection.escape, args)
            sql = _PLACEHOLDER.sub(lambda match: next(literals) if match[0] == "%s" else match[0], sql)
        if isinstance(sql, str):
            sql = sql.encode(errors="surrogateescape")  # A schema file's binary literals hold any bytes.
        cursor = self._connection.cursor()
        with self._translated():
            cursor.execute(sql)  # type: ignore[call-overload]  # It takes bytes too.
        return cursor

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            with waiting_for(self._connection):
                yield
        except pymysql.Error as error:
            if len(error.args) > 1 and error.args[0]:
                code, message = error.args[:2]
            else:
                code, message = CR.CR_SERVER_LOST, "The connection to the server is lost"
            failure = SqlError(code, message)
            failure.at = address_of(self.settings) if failure.connection_lost else None
            raise failure from None
