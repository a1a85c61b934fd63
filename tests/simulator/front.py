"""The SQL port: MySQL's protocol, relayed packet by packet to MariaDB, with each statement open to change.

Signing in passes straight through, so users, passwords and privileges are MariaDB's own.
"""

import struct

from .dialect import VERSION
from .network import dial
from .tokens import SqlError

COM_QUIT, COM_QUERY = b"\x01", b"\x03"
OK, END, ERROR = 0x00, 0xFE, 0xFF
LONGEST_PART = 0xFFFFFF
MORE_RESULTS, NO_BACKSLASH_ESCAPES = 0x8, 0x200
MULTI_STATEMENTS = 1 << 16
# Compression, local files, TLS, session tracking, and results with no end packets.
WITHHELD_CAPABILITIES = 1 << 5 | 1 << 7 | 1 << 11 | 1 << 23 | 1 << 24


class Channel:
    def __init__(self, connection):
        self.connection, self.stream, self.sequence = connection, connection.makefile("rb"), 0

    def read(self):
        header = self.stream.read(4)
        size = int.from_bytes(header[:3], "little")
        if len(header) < 4 or len(packet := self.stream.read(size)) < size:
            raise ConnectionError("the other side has gone")
        self.sequence = header[3] + 1
        return packet + self.read() if size == LONGEST_PART else packet

    def write(self, *packets):
        out = []
        for packet in packets:
            for start in range(0, len(packet) + 1, LONGEST_PART):
                part = packet[start : start + LONGEST_PART]
                out += [struct.pack("<I", len(part) | self.sequence % 256 << 24), part]
                self.sequence += 1
        self.connection.sendall(b"".join(out))


def _read_length(packet, at):
    size = {0xFC: 2, 0xFD: 3, 0xFE: 8}.get(packet[at], 0)
    return int.from_bytes(packet[at + 1 : at + 1 + size], "little") if size else packet[at], at + 1 + size


def _is_end(packet):
    return packet[0] == END and len(packet) < 9


def _status_offset(packet):
    return 3 if _is_end(packet) else _read_length(packet, _read_length(packet, 1)[1])[1]


class Backend:
    """The client's own session in MariaDB."""

    def __init__(self, channel):
        self.channel, self.status = channel, 0

    def command(self, packet):
        """The reply's packets."""
        self.channel.sequence = 0
        self.channel.write(packet)
        reply, ends = [self.channel.read()], 0
        while reply[0][0] != OK and reply[-1][0] != ERROR and ends < 2:
            reply.append(self.channel.read())
            ends += _is_end(reply[-1])
        if reply[-1][0] != ERROR:
            self.status = struct.unpack_from("<H", reply[-1], _status_offset(reply[-1]))[0]
        return reply

    def run(self, sql):
        reply = self.command(COM_QUERY + sql.encode(errors="surrogateescape"))
        if reply[-1][0] == ERROR:
            raise SqlError(struct.unpack_from("<H", reply[-1], 1)[0], reply[-1][9:].decode(errors="replace"))
        return reply

    def rows(self, sql):
        reply = self.run(sql)
        return [list(_cells(packet)) for packet in reply[_read_length(reply[0], 0)[0] + 2 : -1]]

    def ok(self, affected_rows):
        return [struct.pack("<BBQBHH", OK, 0xFE, affected_rows, 0, self.status, 0)]

    @property
    def reads_backslashes(self):
        return not self.status & NO_BACKSLASH_ESCAPES


def renamed(column, name):
    """A column's definition under another name."""
    start = end = 0
    for _ in range(5):  # Its catalog, database and two names of its table come first.
        start, end = end, sum(_read_length(column, end))
    return column[:start] + struct.pack("<BH", 0xFC, len(name)) + name + column[end:]


def _cells(packet):
    at = 0
    while at < len(packet):
        is_null = packet[at] == 0xFB
        size, at = (0, at + 1) if is_null else _read_length(packet, at)
        yield None if is_null else packet[at : at + size].decode(errors="replace")
        at += size


def serve(connection, mariadb_port, new_session):
    """`new_session(backend)` gives an object that can `split` a query and `execute` its statements."""
    with dial(mariadb_port) as upstream:
        client, server = Channel(connection), Channel(upstream)
        with client.stream, server.stream:
            capabilities, backend = _sign_in(client, server), Backend(server)
            session = new_session(backend)
            while (packet := client.read())[:1] != COM_QUIT:
                if packet[:1] == COM_QUERY:
                    sql = packet[1:].decode(errors="surrogateescape")
                    client.write(*_answer(session, sql, capabilities & MULTI_STATEMENTS))
                else:
                    client.write(*backend.command(packet))
            server.sequence = 0
            server.write(COM_QUIT)


def _sign_in(client, server):
    greeting = server.read()
    rest = bytearray(greeting[greeting.index(0) :])
    rest[14:16] = struct.pack("<H", struct.unpack_from("<H", rest, 14)[0] & ~WITHHELD_CAPABILITIES | 1)
    rest[19:21] = struct.pack("<H", struct.unpack_from("<H", rest, 19)[0] & ~(WITHHELD_CAPABILITIES >> 16))
    client.write(greeting[:1] + VERSION.encode() + rest)
    packet = client.read()
    capabilities = struct.unpack_from("<I", packet)[0] & ~WITHHELD_CAPABILITIES
    server.write(struct.pack("<I", capabilities & ~MULTI_STATEMENTS) + packet[4:])
    while (reply := server.read())[0] not in (OK, ERROR):
        client.write(reply)
        server.write(client.read())
    client.write(reply)
    return capabilities


def _answer(session, sql, allows_several):
    packets = []
    for statement in session.split(sql) if allows_several and ";" in sql else [sql]:
        if packets:
            last = bytearray(packets.pop())
            last[_status_offset(last)] |= MORE_RESULTS
            packets.append(bytes(last))
        try:
            packets += session.execute(statement)
        except SqlError as error:
            code, message = error.args
            return [*packets, struct.pack("<BH", ERROR, code) + b"#HY000" + message.encode(errors="replace")]
    return packets
