"""Each recorded table goes from a CSV file to the simulated cluster, and arrives as TiDB's own bytes."""

from functools import partial

import pytest

from importer.errors import BadValueError, DuplicateKeyError
from importer.physical.codec import obstacles
from importer.values.rules import CastRules
from tests.imports.recorded_tables import RecordedTable, csv_file
from tests.imports.support import GOLDEN
from tests.simulator.simulator import Simulator

NAMES = sorted(path.stem for path in (GOLDEN / "rows").glob("*.json"))
DUPLICATE, NULL_REFUSED, GENERATED_GIVEN = 1062, 1048, 3105

# They hold spellings that we refuse or read otherwise than TiDB, so the cast beneath those rules is tested.
MISREAD = {
    "cast_bad_dates_lax", "cast_bad_dates_no_zero_lax", "cast_charset_lax", "cast_charset_stray_bytes_lax",
    "cast_charset_strict", "cast_date_digits", "cast_datetime_offsets", "cast_datetime_spellings",
    "cast_datetime_suffixes", "cast_decimal_lax", "cast_int_lax", "cast_int_range_lax", "cast_int_strict",
    "cast_json_text", "cast_limits", "cast_year_bit_lax", "cast_year_bit_strict",
    "collation_latin1_ascii_binary", "index_prefix_bytes", "index_prefix_latin1_bytes", "random_003",
    "random_013", "random_016", "random_017", "random_022",
}  # fmt: skip
# MariaDB lacks their functions or gives other results, so the simulator answers with what TiDB stored.
COMPUTED_AS_RECORDED = {
    "default_expressions", "generated_dates", "generated_expression_index", "generated_expression_json",
    "generated_json",
}  # fmt: skip
# An import would take it in logical mode. Here the source supplies every random value.
RANDOM_DEFAULTS = "default_nondeterministic"


@pytest.fixture(scope="module")
def cluster():
    with Simulator(stores=1, replicas=1, tiflash=False, pd_members=1) as simulator:
        yield simulator


@pytest.fixture
def table(name, cluster, tmp_path, monkeypatch):
    table = RecordedTable(name, cluster, tmp_path)
    if name in MISREAD:
        monkeypatch.setattr(CastRules, "of", partial(CastRules.of, guarded=False))
    if name == RANDOM_DEFAULTS:
        monkeypatch.setattr(obstacles, "has_random_default", lambda column: False)
    if name in COMPUTED_AS_RECORDED:
        monkeypatch.setattr(cluster, "rewrite", table.compute_as_recorded)
    elif "multi_valued" in name:
        monkeypatch.setattr(cluster, "rewrite", table.refuse_as_recorded)
    return table


def error_code(row):
    return row.get("error", {}).get("code")


def assert_arrive(table, rows):
    table.create()
    receipt = table.load(rows)
    assert receipt.mode == "physical"
    assert table.pairs() == sorted(pair for row in rows for pair in row["pairs"])
    return receipt


def assert_refused(table, rows, error_type):
    """The last of them, by its line."""
    with pytest.raises(error_type) as refusal:
        table.load(rows)
    lines_before = csv_file([table.columns, *map(table.cells, rows[:-1])]).count(b"\n")
    assert (refusal.value.at.file, refusal.value.at.line) == ("recorded.t.csv", lines_before + 1), rows[-1]
    assert not table.pairs()


def without_shared_keys(rows):
    """The rows in as few groups as can each be imported whole."""
    groups = []
    for row in rows:
        keys = {key for key, _ in row["pairs"]}
        if not (group := next((group for group in groups if group[0].isdisjoint(keys)), None)):
            groups.append(group := (set(), []))
        group[0].update(keys)
        group[1].append(row)
    return [rows for _, rows in groups]


@pytest.mark.parametrize("name", NAMES)
def test_each_row_arrives_as_the_recorded_bytes_or_is_refused_as_recorded(table):
    rows = table.case["rows"]
    accepted = [row for row in rows if not error_code(row)]
    assert assert_arrive(table, accepted).checksum == str(table.case["checksum"]["crc64_xor"])

    duplicates = [{"input": row["input"]} | row["alone"] for row in rows if error_code(row) == DUPLICATE]
    for group in without_shared_keys(row for row in duplicates if "pairs" in row):
        assert_arrive(table, group)

    # A file may have a field for a generated column, and a lax bulk load gives NULL the zero value.
    taken = {None, DUPLICATE, GENERATED_GIVEN, *[NULL_REFUSED] * ("STRICT" not in table.sql_mode)}
    if refused := [row for row in [*rows, *duplicates] if error_code(row) not in taken] or duplicates:
        table.create()
    for row in (row for row in refused if error_code(row)):
        assert_refused(table, [row], BadValueError)
    for row in [row for row in duplicates if "pairs" in row][:1]:
        assert_refused(table, [*accepted, row], DuplicateKeyError)
