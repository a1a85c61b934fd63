import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.imports.support import import_folder, write_files


@pytest.fixture(params=["logical", "physical"])
def mode(request):
    return request.param


@pytest.fixture
def server(request, mode):
    return request.getfixturevalue("sql_target" if mode == "logical" else "physical_target")


@dataclass
class Bench:
    """One table `t` in a database of its own, and a folder of files for it."""

    server: object
    mode: str
    database: str
    folder: Path

    def write(self, columns, *files, suffix="csv"):
        named = {f"{self.database}.t.{number:03}.{suffix}": data for number, data in enumerate(files)}
        write_files(self.folder, named | {f"{self.database}.t-schema.sql": f"CREATE TABLE t {columns}"})

    def run(self, extra=None):
        self.report = import_folder(self.server, self.folder, self.mode, extra)
        return self.report.receipts[self.database, "t"]

    def load(self, columns, *files, settings=None, suffix="csv"):
        self.write(columns, *files, suffix=suffix)
        return self.run(settings)

    def rows(self, columns="*", order="1"):
        return [
            tuple(row)
            for row in self.server.query(f"SELECT {columns} FROM {self.database}.t ORDER BY {order}")
        ]

    def drop(self):
        self.server.query(f"DROP DATABASE IF EXISTS {self.database}")


@pytest.fixture
def bench(server, mode, tmp_path):
    bench = Bench(server, mode, "t_" + uuid.uuid4().hex[:12], tmp_path / "source")
    yield bench
    bench.drop()
