"""Reaching the SQL server: TLS, the login, and errors that name the setting at fault."""

import base64
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import TYPE_CHECKING, Protocol

import pymysql
from pymysql.connections import MySQLResult
from pymysql.constants import COMMAND, CR, ER

from importer.config import Settings
from importer.errors import Place, SettingsError, TargetError

CONNECT_TIMEOUT_S = 8
# A statement may rightly take hours, so a dead peer is found by TCP's probes and not by a timeout.
KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
HEADER_BYTES = 5  # A packet's length and number, and the command.
MAX_PACKET_BYTES = 2**24 - 1
# The ways in which a server says that the user lacks a privilege. The last is TiDB's own.
DENIED = (ER.DBACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR, ER.SPECIFIC_ACCESS_DENIED_ERROR, 8121)
ABSENT = (ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR)  # A table, or its whole database.

if TYPE_CHECKING:
    _Base = pymysql.Connection[pymysql.cursors.Cursor]
else:
    _Base = pymysql.Connection


class SqlError(TargetError):
    """The server refused a request, or the connection failed. `message` has the server's own words."""

    def __init__(self, code: int, message: str, *, at: Place | str | None = None, fix: str = "") -> None:
        super().__init__(f"{message.rstrip('.')} (error {code}).", at=at, fix=fix)
        self.code = code
        self.message = message

    @property
    def connection_lost(self) -> bool:
        return self.code in (CR.CR_CONN_HOST_ERROR, CR.CR_SERVER_GONE_ERROR, CR.CR_SERVER_LOST)


class _Packet(Protocol):
    def is_eof_packet(self) -> bool: ...
    def get_all_data(self) -> bytes: ...


class RowSink(Protocol):
    def take_row(self, row: bytes) -> None: ...

    def take_packets(self, packets: bytes) -> tuple[int, int]:
        """Take any number of whole rows from their start. Returns their bytes and their number."""


class Connection(_Base):
    """All that reaches into PyMySQL.

    It cannot send a statement without copying it and waiting for it, nor read a result but value by value.
    """

    server_status: int
    _sock: socket.socket | None
    _rfile: BufferedReader
    _read_timeout: float | None
    _ssl_required: bool
    _next_seq_id: int
    _result: MySQLResult | None

    if TYPE_CHECKING:

        def _read_packet(self, packet_type: object = ...) -> "_Packet": ...
        def _write_bytes(self, data: memoryview) -> None: ...
        def _execute_command(self, command: int, sql: bytes) -> None: ...

    def log_in(self, *, tls_optional: bool) -> None:
        if tls_optional:
            self._ssl_required = False
            self.client_flag &= ~pymysql.constants.CLIENT.SSL
        self._read_timeout = CONNECT_TIMEOUT_S
        self.connect()
        self._read_timeout = None
        assert self._sock
        for name, value in KEEPALIVE.items():
            if hasattr(socket, name):
                self._sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def send(self, packet: memoryview) -> None:
        """Send the statement that follows HEADER_BYTES of room. `next_result` reads the answer."""
        size = len(packet) - HEADER_BYTES + 1
        if size >= MAX_PACKET_BYTES or not self._sock:
            self._execute_command(COMMAND.COM_QUERY, bytes(packet[HEADER_BYTES:]))
            return
        packet[:HEADER_BYTES] = size.to_bytes(4, "little") + bytes([COMMAND.COM_QUERY])
        self._write_bytes(packet)
        self._next_seq_id = 1

    def stream(self, select: str, sink: RowSink) -> None:
        """PyMySQL reads only the last packet, and those that have not arrived whole."""
        self.query(select, unbuffered=True)
        assert self._result
        self._result.unbuffered_active = False  # Or it would read on by itself.
        while not (packet := self._read_packet()).is_eof_packet():
            sink.take_row(packet.get_all_data())
            with suppress(OSError):  # The next read reports it.
                size, count = sink.take_packets(self._rfile.peek())
                self._rfile.read(size)
                self._next_seq_id = (self._next_seq_id + count) % 256

    @property
    def warning_count(self) -> int:
        return int(self._result.warning_count) if self._result else 0

    def hang_up(self) -> None:
        """Wake another thread that waits for an answer."""
        if sock := self._sock:
            with suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)


def address_of(settings: Settings) -> str:
    return f"{settings.tidb.host}:{settings.tidb.port}"


def open_connection(settings: Settings) -> Connection:
    password = settings.tidb.password.get_secret_value().encode()
    try:
        return _open(settings, password)
    except SqlError as refusal:
        if refusal.code == ER.ACCESS_DENIED_ERROR and password:
            with suppress(ValueError, SqlError):
                return _open(settings, base64.b64decode(password, validate=True))
        raise


def _open(settings: Settings, password: bytes) -> Connection:
    tidb, context = settings.tidb, _tls_context(settings)
    connection = Connection(
        host=tidb.host,
        port=tidb.port,
        user=tidb.user,
        password=password,
        charset="utf8mb4",
        autocommit=None,
        connect_timeout=CONNECT_TIMEOUT_S,
        local_infile=False,
        ssl=context,
        ssl_disabled=context is None,
        program_name="lightning-web",
        defer_connect=True,
    )
    try:
        connection.log_in(tls_optional=tidb.tls == "preferred")
    except pymysql.Error as error:
        raise _login_error(error, address_of(settings)) from None
    except ValueError:  # A malformed host name, or the greeting of some other protocol.
        fix = "Check tidb.host and tidb.port."
        raise TargetError("No SQL server answers there.", at=address_of(settings), fix=fix) from None
    return connection


def _login_error(error: pymysql.Error, address: str) -> SqlError:
    code, message = error.args[:2] if len(error.args) > 1 else (CR.CR_CONN_HOST_ERROR, str(error))
    cause = getattr(error, "original_exception", None)
    if isinstance(cause, ssl.SSLError) or code in (CR.CR_SSL_CONNECTION_ERROR, 3159):
        code, message = CR.CR_SSL_CONNECTION_ERROR, f"TLS failed: {cause or message}"
        fix = "Check tidb.tls, and the certificates in [tidb.security] or [security]."
    elif code == ER.ACCESS_DENIED_ERROR:
        fix = "Check tidb.user and tidb.password, and tidb.tls if the account requires TLS."
    else:
        message = f"Cannot connect to the SQL server: {cause or message}"
        fix = "Check tidb.host and tidb.port, and that the server is running."
    return SqlError(code, message, at=address, fix=fix)


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    mode, files = settings.tidb.tls, settings.tidb.security or settings.security
    if mode == "cluster" and not files.ca_path:
        raise SettingsError('tidb.tls is "cluster", but no authority is named.', fix="Set security.ca-path.")
    if mode == "false" or not (mode or files.ca_path or files.cert_path):
        return None
    return _load_context(files.ca_path, files.cert_path, files.key_path, verify=mode in ("", "cluster"))


def _load_context(ca_path: str, cert_path: str, key_path: str, *, verify: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if not verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif ca_path:
            context.load_verify_locations(ca_path)
        else:
            context.load_default_certs()
        if cert_path:
            context.load_cert_chain(cert_path, key_path or None, password="")
    except OSError as error:
        paths = ", ".join(filter(None, (ca_path, cert_path, key_path)))
        fix = "Check ca-path, cert-path and key-path in [tidb.security] or [security]."
        raise SettingsError(f"The TLS files ({paths}) cannot be loaded: {error}.", fix=fix) from None
    return context


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    """Leave the block quietly if the server answers with one of these errors."""
    try:
        yield
    except SqlError as error:
        if error.code not in codes:
            raise
