from dataclasses import replace

import pytest

from importer.errors import ImporterError, Place
from importer.sources.columns import ColumnMap, count_column_names, map_columns
from importer.target.table import AutoRandom, Column, ColumnType, Family, Table, TableName
from tests.sources.helpers import data_file, settings_for

INT = ColumnType(Family.INTEGER, 4)
TABLE = Table(
    TableName("Shop", "Orders"),
    (
        Column("id", INT, nullable=False),
        Column("Größe", INT),
        Column("twice", INT, generated=True),
        Column("state", INT, nullable=False, has_default=True),
    ),
)


def mapped(fields, table=TABLE, constants=None, **source):
    file = data_file("f.csv", constants=constants or {})
    return map_columns(settings_for("unused", **source), table, file, fields, Place("f.csv", 1))


def test_names_match_in_any_order_case_and_spacing():
    result = mapped((" GRO\u0308ßE", "twice", "_tidb_rowid", "Id\xa0"))
    assert result == ColumnMap((3, 0, None, None), {}, row_id_field=2, left_out=("state",))


@pytest.mark.parametrize(("count", "fields"), [(4, (0, 1, None, 3)), (3, (0, 1, None, 2))])
def test_a_count_may_or_may_not_include_generated_columns(count, fields):
    assert mapped(count) == ColumnMap(fields, {})


def test_a_key_that_the_target_fills_may_be_left_out():
    counted = replace(TABLE, columns=(replace(TABLE.columns[0], auto_increment=True), *TABLE.columns[1:]))
    assert mapped(("state",), counted).left_out == ("id", "Größe")
    assert mapped(0, replace(TABLE, auto_random=AutoRandom(0, 5))).left_out == ("id", "Größe", "state")


@pytest.mark.parametrize("key", ["ignore_columns", "ignore_data_columns"])
@pytest.mark.parametrize("tables", [{"db": "SHOP", "table": "Orders"}, {"table-filter": ["shop.o*"]}])
def test_ignored_columns_keep_their_position_and_take_their_default(key, tables):
    source = {key: [{"db": "a", "table": "b", "columns": ["id"]}, tables | {"columns": ["größe"]}]}
    assert mapped(3, **source) == ColumnMap((0, None, None, 2), {})
    assert mapped(("Größe", "id"), **source).fields == (1, None, None, None)


def test_fields_can_be_renamed_skipped_and_made_constant():
    rule = {
        "rename": {"Order No": "id"},
        "skip": ["note"],
        "constant": {"state": 3},
        "constant-null": ["Größe"],
    }
    assert mapped(("note", "order no"), columns=[rule]) == ColumnMap((1, None, None, None), {3: "3", 1: None})
    settings = settings_for("unused", columns=[rule])
    known = [count_column_names(settings, TABLE, [name]) for name in ("ORDER NO", "note", " id", "7")]
    assert known == [True, True, True, False]


@pytest.mark.parametrize("fields", [3, ("x", "y", "z")])
def test_positions_overrule_names(fields):
    rules = [
        {"table": "other.*", "skip": ["id"]},
        {"table": "shop.orders", "by-position": ["state", "", "id"]},
    ]
    assert mapped(fields, columns=rules).fields == (2, None, None, 0)


def test_a_files_constants_take_no_position_and_can_be_skipped():
    assert mapped(2, constants={"Größe": "9"}) == ColumnMap((0, None, None, 1), {1: "9"})
    assert mapped(3, constants={"day": "1"}, columns=[{"skip": ["day"]}]).constants == {}
    assert mapped(2, constants={"day": "1"}, columns=[{"rename": {"day": "state"}}]).constants == {3: "1"}
    assert mapped(("id", "state"), constants={"state": "1"}, columns=[{"skip": ["state"]}]).constants == {
        3: "1"
    }


@pytest.mark.parametrize(
    ("fields", "rule", "message"),
    [
        (("id", "stat"), {}, "f.csv, line 1, column 2: .* no column 'stat'. Did you mean state"),
        (("id", ""), {}, "no name.*trim-last-separator"),
        (("id", "ID"), {}, "both field 1 and field 2"),
        (("id",), {"constant": {"id": "1"}}, "both a constant and field 1"),
        (("state",), {}, "No field feeds id.*NOT NULL"),
        (2, {}, "2 fields, but Shop.Orders takes 3: id, Größe, state"),
        (5, {}, "5 fields"),
        (2, {"by-position": ["id"]}, "by-position lists 1"),
        (3, {"skip": ["stat"]}, "have no names"),
        (("x",), {"rename": {"x": "y"}}, "rename names the column 'y'"),
        (3, {"constant": {"twice": "1"}}, "generated"),
    ],
)
def test_a_mismatch_says_how_to_fix_it(fields, rule, message):
    with pytest.raises(ImporterError, match=message):
        mapped(fields, columns=[rule])


def test_ignoring_a_name_in_all_tables_spares_those_that_lack_it():
    assert mapped(3, ignore_columns=[{"table-filter": ["*.*"], "columns": ["other"]}]).left_out == ()
