"""A real server reads what logical mode sends as exactly the value that physical mode stores."""

import struct
from decimal import Decimal
from random import Random

import pytest

from importer.kernels.spans import BYTES, NUMBER
from importer.target.table import Family
from importer.values.clocks import pack
from tests.values import samples
from tests.values.support import STRICT, cast_cells, rules
from tests.values.test_properties import SEED, decode_decimal

BARE = (Family.INTEGER, Family.DECIMAL, Family.FLOAT, Family.DOUBLE)
# Servers have their own forms of JSON and VECTOR, and only TiDB keeps any character in latin1.
TYPES = [t for t in samples.TYPES if t.family not in (Family.JSON, Family.VECTOR) and t.charset != "latin1"]


def definition(column_type):
    members = str(column_type.members) if column_type.members else ""
    collation = f" COLLATE {column_type.collation}" if column_type.charset != "binary" else ""
    return f"{column_type}{members}{collation}"


def literal(connection, column_type, outcome):
    if outcome.kind == NUMBER or column_type.family in BARE:
        return outcome.text.decode()
    return f"x'{outcome.text.hex()}'" if outcome.kind == BYTES else connection.escape(outcome.text.decode())


def selection(column_type):
    if column_type.is_string:
        return "HEX(CONVERT(c USING utf8mb4))" if column_type.is_text else "HEX(c)"
    if column_type.family in (Family.DATE, Family.DATETIME, Family.TIMESTAMP):
        time_s = "HOUR(c) * 3600 + MINUTE(c) * 60 + SECOND(c)"
        return f"CONCAT_WS(' ', YEAR(c), MONTH(c), DAY(c), {time_s}, MICROSECOND(c))"
    if column_type.family in (Family.FLOAT, Family.DOUBLE):
        return "CAST(c AS DOUBLE)"
    return "c" if column_type.family in (Family.TIME, Family.DECIMAL) else "c + 0"


def is_same(column_type, stored, selected):
    match column_type.family:
        case Family.CHAR | Family.VARCHAR | Family.TEXT:
            return stored == bytes.fromhex(selected)
        case Family.DATE | Family.DATETIME | Family.TIMESTAMP:
            return stored == pack(*map(int, selected.split())) if stored else not selected.strip("0 ")
        case Family.FLOAT | Family.DOUBLE:
            # With (M,D), MariaDB rounds again by a formula of its own, which can move the last bit.
            number = struct.unpack("d", struct.pack("q", stored))[0]
            return selected == pytest.approx(number, rel=3e-16 if column_type.size else 0, abs=0)
        case Family.TIME:
            return stored == round(selected.total_seconds() * 10**6) * 1000
        case Family.DECIMAL:
            return decode_decimal(stored) == Decimal(selected)
    return stored % 2**64 == int(selected) % 2**64


@pytest.mark.parametrize("column_type", TYPES, ids=samples.type_id)
def test_the_server_reads_the_sent_text_as_the_stored_value(column_type, sql_target, database):
    cells = samples.cells(Random(SEED), column_type.family, 600)
    outcomes, _ = cast_cells(column_type, cells, rules(STRICT, "+05:30", date_order="dmy", localized=True))
    outcomes = [outcome for outcome in outcomes if not outcome.error]
    with sql_target.connect() as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {database}")
        cursor.execute(f"CREATE TABLE {database}.t (id INT PRIMARY KEY, c {definition(column_type)} NULL)")
        cursor.execute(f"SET sql_mode = '{STRICT}', time_zone = '+05:30'")
        values = [
            f"({row}, {literal(connection, column_type, outcome)})" for row, outcome in enumerate(outcomes)
        ]
        cursor.execute(f"INSERT INTO {database}.t VALUES {', '.join(values)}")
        assert not connection.show_warnings()
        cursor.execute("SET time_zone = '+00:00'")
        cursor.execute(f"SELECT {selection(column_type)} FROM {database}.t ORDER BY id")
        for outcome, (selected,) in zip(outcomes, cursor.fetchall(), strict=True):
            assert is_same(column_type, outcome.stored, selected), (outcome, selected)
