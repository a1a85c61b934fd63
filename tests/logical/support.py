"""Rows made by hand, and a relay that breaks connections at chosen statements."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import numpy as np

from importer.formats.batch import Batch
from importer.kernels.buffers import Arena
from importer.kernels.spans import NULL, TEXT
from importer.logical.loader import load_chunk
from importer.sources.columns import ColumnMap
from importer.target.describe import describe_table
from importer.target.session import connect
from importer.target.table import TableName
from importer.values.rows import Rows
from tests.target.helpers import settings_for


def batches_of(table, records, batch_rows):
    """A cell is text, bytes, None, or a pair of bytes and a kind. Each batch overwrites the last."""
    rows, arena, width = Rows(table), Arena(), len(table.columns)
    spans, lines = np.zeros((width, batch_rows), np.int64), np.zeros(batch_rows, np.int64)
    kinds = np.zeros(spans.shape, np.uint8)
    for first in range(0, len(records), batch_rows):
        arena.used, part = 0, records[first : first + batch_rows]
        for row, record in enumerate(part):
            lines[row] = first + row + 1
            for column, cell in enumerate(record):
                text, kind = (
                    cell if isinstance(cell, tuple) else (cell or b"", NULL if cell is None else TEXT)
                )
                spans[column, row] = arena.append(text.encode() if isinstance(text, str) else text)
                kinds[column, row] = kind
        columns = ColumnMap(tuple(range(width)), {})
        rows.arrange(Batch(arena, spans, kinds, lines, len(part), first, columns, "t.csv"))
        yield rows


class Job:
    """Loads into a table `t`, whose database also holds the markers."""

    def __init__(self, server, markers):
        self.server, self.markers = server, markers
        self.commits, self.warnings = [], []

    def create(self, body):
        name = TableName(self.markers.database, "t")
        self.server.query(f"CREATE TABLE {name.sql} {body}")
        with connect(settings_for(self.server)) as session:
            self.table = describe_table(session, name)

    def load(self, records, batch_rows=100, chunk="c", tidb=None, sessions=None, on_commit=None, **sections):
        settings = settings_for(self.server, tidb, **sections)
        return load_chunk(
            sessions or (lambda: connect(settings)),
            self.markers,
            7,
            chunk,
            batches_of(self.table, records, batch_rows),
            on_commit or self.commits.append,
            lambda: None,
            self.warnings.append,
        )

    def stored(self, columns="*"):
        return self.server.query(f"SELECT {columns} FROM {self.table.name.sql} ORDER BY 1")

    def marked(self):
        with connect(settings_for(self.server)) as session:
            return self.markers.rows_loaded(session, 7)


@contextmanager
def relay(server, decide):
    """Yields the `[tidb]` keys of a relay. `decide(statement)` answers "pass", "drop" or "late".

    Both of the last cut the client off. A late statement still reaches the server, once the client is back.
    """
    client_is_back = threading.Event()

    def pump(upstream, client):
        with suppress(OSError):
            while data := upstream.recv(2**16):
                client.sendall(data)

    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self):
            with socket.create_connection((server.host, server.port)) as upstream, suppress(OSError):
                answers = threading.Thread(target=pump, args=(upstream, self.request), daemon=True)
                answers.start()
                self.forward(upstream)
                upstream.shutdown(socket.SHUT_WR)
                answers.join()

        def forward(self, upstream):
            while header := self.rfile.read(4):
                packet = self.rfile.read(int.from_bytes(header[:3], "little"))
                if (verdict := decide(packet[1:])) != "pass":
                    client_is_back.clear()
                    self.request.shutdown(socket.SHUT_RDWR)
                    if verdict == "late" and client_is_back.wait(30):
                        upstream.sendall(header + packet)
                    return
                upstream.sendall(header + packet)
                if b"_lightning_web_" in packet:
                    client_is_back.set()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {"host": "127.0.0.1", "port": listener.server_address[1]}
        finally:
            client_is_back.set()
            listener.shutdown()
