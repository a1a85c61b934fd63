"""The imports in tests/cases, each in both modes."""

import json
import time
from pathlib import Path

import pymysql
import pytest

from importer.config import parse_toml
from importer.errors import ImporterError
from tests.imports.support import golden, import_folder

CASES = Path(__file__).parents[1] / "cases"
NAMES = sorted({path.parent.name for path in CASES.glob("*/expect.json")})


def as_text(connection, query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        rows = cursor.fetchall()
    return [
        [c.decode("utf-8", "backslashreplace") if isinstance(c, bytes) else c for c in row] for row in rows
    ]


@pytest.fixture
def host_zone(monkeypatch):
    def change(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield change
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("name", NAMES)
def test_a_case_gives_its_rows_or_its_error(name, mode, server, host_zone):
    expect = json.loads((CASES / name / "expect.json").read_text(encoding="utf-8"))
    config = parse_toml((CASES / name / "config.toml").read_text(encoding="utf-8"))
    host_zone(expect.get("env", {}).get("TZ", "UTC"))
    if hasattr(server, "register"):
        for database, tables in golden("tables/cases.json").get(name, {}).items():
            for table, info in tables.items():
                server.register(database, table, info)
    login = {key: getattr(server, key) for key in ("host", "port", "user", "password")}
    with pymysql.connect(**login, autocommit=True, conv=pymysql.converters.encoders) as connection:
        if expect.get("needs") == "tidb" and "TiDB" not in as_text(connection, "SELECT VERSION()")[0][0]:
            pytest.skip("This case needs TiDB.")
        as_text(connection, "SET foreign_key_checks = 0")
        for database in expect.get("databases", [name.replace("-", "_")]):
            as_text(connection, f"DROP DATABASE IF EXISTS `{database}`")
        for statement in expect.get("setup", []):
            as_text(connection, statement)

        if "error_mentions" in expect:
            with pytest.raises(ImporterError) as refusal:
                import_folder(server, CASES / name / "source", mode, config)
            assert [word for word in expect["error_mentions"] if word not in str(refusal.value)] == []
            return
        report = import_folder(server, CASES / name / "source", mode, config)
        for check in expect.get("checks") or [expect]:
            assert as_text(connection, check["query"]) == check["rows"], check.get("name")
        assert {receipt.mode for receipt in report.receipts.values()} <= {mode, "logical"}
