"""The translator, the decoders and the checksum, against every recorded table."""

import json

import pytest

from . import client, ddl, indexes, keys, render
from . import columns as c
from .recordings import GOLDEN
from .simulator import Simulator
from .tokens import SqlError, Tokens, quote

CASES = {path.stem: json.loads(path.read_text()) for path in sorted((GOLDEN / "rows").glob("*.json"))}
UNTRANSLATED = {
    *(
        "generated_expression_index",
        "partition_hash_expression",
        "partition_key_primary",
        "partition_key_unique",
    ),
    *("partition_list_default", "partition_range_to_days", "partition_subpartitions", "default_literals"),
}
FLOAT_DEFAULTS = {"random_008", "random_021"}  # TiDB respells them; the value is the same.
# MariaDB cannot show these as TiDB does: text that is invalid or too long for its column, and ZEROFILL.
SHOWN_OTHERWISE = {
    *("cast_charset_lax", "cast_charset_stray_bytes_lax", "cast_charset_strict", "cast_int_range_lax"),
    *(
        "collation_latin1_ascii_binary",
        "index_prefix_bytes",
        "index_prefix_latin1_bytes",
        "random_013",
        "random_017",
    ),
}


def pairs_of(case):
    return sorted(tuple(map(bytes.fromhex, pair)) for row in case["rows"] for pair in row.get("pairs") or [])


def translate(statement):
    tokens = Tokens(statement)
    tokens.expect("CREATE TABLE")
    return ddl.translate(tokens.name(), tokens)


def differences(derived, recorded, path=""):
    """Where `derived` says something else than `recorded`, which may say more."""
    if isinstance(derived, dict) and isinstance(recorded, dict):
        return [d for key in derived for d in differences(derived[key], recorded.get(key), f"{path}.{key}")]
    if isinstance(derived, list) and isinstance(recorded, list) and len(derived) == len(recorded):
        return [
            d
            for n, pair in enumerate(zip(derived, recorded, strict=True))
            for d in differences(*pair, f"{path}.{n}")
        ]
    is_table_id = path == ".id" or (path.startswith(".partition") and path.endswith(".id"))
    return [] if derived == recorded or is_table_id else [(path, derived, recorded)]


def test_ddl_becomes_the_recorded_table_info_or_is_refused():
    refused, wrong = set(), {}
    for name, case in CASES.items():
        try:
            if not case.get("alter") and case["time_zone"] in ("+00:00", "UTC"):
                wrong[name] = differences(translate(case["ddl"]), case["table_info"])
        except SqlError:
            refused.add(name)
    assert len(wrong) > 100
    assert {name: found for name, found in wrong.items() if found and name not in FLOAT_DEFAULTS} == {}
    assert {name for name in refused if not name.startswith("random")} <= UNTRANSLATED


def test_the_cases_schema_files_become_their_recorded_table_info():
    compared = 0
    for case, databases in json.loads((GOLDEN / "tables" / "cases.json").read_text()).items():
        recorded = {name: info for tables in databases.values() for name, info in tables.items()}
        for path in (GOLDEN.parent / "cases" / case).rglob("*-schema.sql"):
            for statement in Tokens(path.read_text()).split(";"):
                if statement.accept("CREATE TABLE IF NOT EXISTS", "CREATE TABLE"):
                    name = statement.qualified_name()[1]
                    if name in recorded and not recorded[name]["view"]:
                        derived = ddl.translate(name, statement) | {"fk_info": recorded[name]["fk_info"]}
                        assert differences(derived, recorded[name]) == [], path
                        compared += 1
    assert compared > 50


def test_show_create_table_is_spelled_as_recorded():
    respelled = {
        name
        for name, case in CASES.items()
        if case["time_zone"] in ("+00:00", "UTC")
        and render.show_create_table(case["table_info"]) != case["show_create_table"]
    }
    assert {
        name for name in respelled if not name.startswith("altered") and name not in UNTRANSLATED
    } == set()


def test_checksums_are_the_recorded_ones():
    assert keys.crc64(b"123456789") == 0x995DC9BBDF1939FA
    for name, case in CASES.items():
        if "wide" not in name and "limits" not in name:  # The CRC is slow on long pairs.
            assert list(keys.checksum(pairs_of(case))) == [int(n) for n in case["checksum"].values()], name


def test_every_recorded_index_agrees_with_its_rows():
    for name, case in CASES.items():
        for index in indexes.stored_indexes(case["table_info"]):
            assert indexes.compare(case["table_info"], index, pairs_of(case)) == ([], []), name


@pytest.fixture(scope="module")
def shared():
    with Simulator(stores=1, replicas=1, tiflash=False, pd_members=1) as simulator:
        yield simulator


@pytest.mark.parametrize("name", CASES)
def test_ingested_pairs_read_back_as_recorded(shared, name):
    case, info = CASES[name], CASES[name]["table_info"]
    shared.register("d", "t", info, case["show_create_table"])
    shared.query(f"DROP DATABASE IF EXISTS d; CREATE DATABASE d; USE d; {case['ddl']}")
    try:
        client.load(shared, pairs_of(case))
        assert shared.pairs("d", "t") == pairs_of(case)
        compared = [
            column
            for column in render.visible_columns(info)
            if not c.is_virtual(column) and c.kind_of(column) not in ("float", "double", "vector")
        ]
        with shared.connect() as connection, connection.cursor() as cursor:
            connection.decoders = {}
            cursor.execute("SET time_zone = %s", [case["time_zone"]])
            cursor.execute(
                f"SELECT 1, {', '.join([quote(each['name']['O']) for each in compared] or '1')} FROM d.t"
            )
            found = [[_cell(value) for value in row[1 : len(compared) + 1]] for row in cursor.fetchall()]
    finally:
        shared.query("DROP DATABASE d")
    positions = [case["stored_columns"].index(column["name"]["O"]) for column in compared]
    expected = [[_cell(row["stored"][at]) for at in positions] for row in case["rows"] if "error" not in row]
    assert len(found) == len(expected)
    if name not in SHOWN_OTHERWISE:
        assert sorted(found) == sorted(expected)


def _cell(value):
    if isinstance(value, dict):
        return bytes.fromhex(value["hex"])
    return b"<NULL>" if value is None else value if isinstance(value, bytes) else value.encode()
