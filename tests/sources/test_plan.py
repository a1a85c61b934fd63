import gzip
from pathlib import Path

import pytest

from importer.errors import ImporterError, SettingsError, SourceError
from importer.sources import schema_files
from importer.sources.plan import plan_sources
from tests.sources.helpers import paths_by_table, plan_of, settings_for, write_files

CASES = Path(__file__).parent.parent / "cases"


@pytest.mark.parametrize("case", sorted(CASES.glob("*dump*")), ids=lambda case: case.name)
def test_every_file_of_a_real_dump_is_accounted_for_once(case):
    plan = plan_sources(settings_for(case / "source"))
    paths = [part.schema.path for part in (*plan.databases, *plan.tables, *plan.views)]
    paths += [file.path for table in plan.tables for file in table.files]
    paths += [other.path for other in (*plan.dumps, *plan.skipped)]
    assert sorted(paths) == sorted(path.name for path in (case / "source").iterdir())


@pytest.mark.parametrize(
    ("path", "table", "file_format", "compression"),
    [
        ("db.t.csv", "db.t", "csv", None),
        ("sub/Db.T.000000001.SQL.GZ", "Db.T", "sql", "gzip"),
        ("db.t.00000.00001.sql.zst", "db.t", "sql", "zstd"),
        ("db.t.tsv.snappy", "db.t", "csv", "snappy"),
        ("db.t.ndjson", "db.t", "jsonl", None),
        ("db.t.xlsx", "db.t", "xlsx", None),
        ("db.t.0.snappy.parquet", "db.t", "parquet", None),
        ("db.a%2Eb%20c.0.csv", "db.a.b c", "csv", None),
        ("db.100%.csv", "db.100%", "csv", None),
        ("db.metadata.csv", "db.metadata", "csv", None),
        ("db.t%2Dschema.0.sql", "db.t-schema", "sql", None),
        ("part_1.t.csv", "part_1.t", "csv", None),
        ("data_2024.t.csv", "data_2024.t", "csv", None),
        ("export/db/db.t/1/part-00000-6d1e-c000.gz.parquet", "db.t", "parquet", None),
        ("db/db.t/part-00000-6d1e-c000.gz.parquet", "db.t", "parquet", None),
        ("db.t/12/part-00000-6d1e-c000.gz.parquet", "db.t", "parquet", None),
        ("warehouse/db.db/t/part-00000-6d1e.c000.snappy.parquet", "db.t", "parquet", None),
        ("db/t.parquet/part-0.parquet", "db.t", "parquet", None),
        ("db/t/part-00000-6d1e-c000.json.gz", "db.t", "jsonl", "gzip"),
    ],
)
def test_built_in_names_need_no_pattern(tmp_path, path, table, file_format, compression):
    [found] = plan_of(tmp_path, [path]).tables
    assert (str(found.name), found.files[0].format, found.files[0].compression) == (
        table,
        file_format,
        compression,
    )


def test_partition_folders_become_constants(tmp_path):
    path = "db.db/t/at=10%3A30/kind=__HIVE_DEFAULT_PARTITION__/part-0.parquet"
    [table] = plan_of(tmp_path, [path, "db.db/t/_SUCCESS", "db.db/t/.part-0.parquet.crc"]).tables
    assert table.files[0].constants == {"at": "10:30", "kind": None}


def test_a_schema_file_settles_dots_and_case(tmp_path):
    files = [
        "db.v1.2-schema.sql",
        "db.v1.2.sql",
        "db.v1.2.7.sql",
        "db.v1.3.sql",
        "db.t-schema.sql",
        "DB.T.CSV",
    ]
    assert paths_by_table(plan_of(tmp_path, files)) == {
        "db.t": ["DB.T.CSV"],
        "db.v1": ["db.v1.3.sql"],
        "db.v1.2": ["db.v1.2.sql", "db.v1.2.7.sql"],
    }


def test_files_are_ordered_by_key_and_then_path(tmp_path):
    plan = plan_of(tmp_path, ["a/db.t.002.csv", "z/db.t.001.csv", "db.t.csv"])
    assert paths_by_table(plan) == {"db.t": ["db.t.csv", "z/db.t.001.csv", "a/db.t.002.csv"]}


def test_mydumpers_aliases_give_way_to_real_names(tmp_path):
    files = {
        "metadata": "[config]\n\n[`db`.`mydumper_0`]\nreal_table_name=a/b\nrows = 2\n",
        "db.mydumper_0.00000.sql": "",
        "mydumper_1-schema-create.sql": "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `d.b`;",
        "mydumper_1.mydumper_2-schema.sql": "/*!40101 SET NAMES binary*/;\nCREATE TABLE `x``y` (`id` int);",
        "mydumper_1.mydumper_2.00000.sql": "",
    }
    plan = plan_of(tmp_path, files)
    assert [tuple(table.name) for table in plan.tables] == [("d.b", "x`y"), ("db", "a/b")]
    assert [(database.name, bool(database.schema)) for database in plan.databases] == [
        ("d.b", True),
        ("db", False),
    ]


def test_what_holds_no_data_or_is_not_run_is_reported(tmp_path):
    others = {
        "README.md": "holds no data",
        "metadata": "holds no data",
        "export_info_x.json": "holds no data",
        ".DS_Store": "hidden",
        "._db.t.csv": "left by another program",
        "~$db.t.xlsx": "left by another program",
        "db.t.csv.bak": "a backup copy",
        "db.t-schema-triggers.sql": "triggers are not run",
        "db-schema-post.sql": "routines and events are not run",
        "db.s-schema-sequence.sql": "sequences are not run",
        "db.v-schema.sql": "a view's placeholder table",
        "mysql.user.sql": "excluded by mydumper.filter",
    }
    plan = plan_of(tmp_path, ["db.t.csv", "db.v-schema-view.sql", *others])
    assert dict(plan.skipped) == others
    assert (paths_by_table(plan), [str(view.name) for view in plan.views]) == (
        {"db.t": ["db.t.csv"]},
        ["db.v"],
    )


@pytest.mark.parametrize("path", ["backup.sql.gz", "shop.2024-01-31.sql", "shop-schema.sql"])
def test_a_sql_file_that_names_no_table_is_a_whole_dump(tmp_path, path):
    assert [dump.path for dump in plan_of(tmp_path, [path]).dumps] == [path]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("orders.csv", "target-table"),
        ("db.t.00000.dat", "LOAD DATA"),
        ("db.t.2.csv.tmp", "no rule"),
        ("db.t.2.csv.xz", "Unpack"),
        ("db.u.xls", "Save it as"),
        ("db.u.parquet.gz", "Decompress"),
        ("db.t.csv.gz", "second copy"),
        ("old/db.t.csv", "second copy"),
        ("db.t.xlsx", "second copy"),
        ("db/u/_delta_log/0.json", "Delta Lake"),
        ("metadata.partial", "never finished"),
    ],
)
def test_a_file_that_cannot_be_placed_stops_the_job(tmp_path, path, message):
    with pytest.raises(ImporterError, match=message) as raised:
        plan_of(tmp_path, ["db.t.csv", path])
    assert raised.value.at == path


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "nothing to import"),
        (["metadata", "sys.t.csv"], r"nothing to import.*sys\.t\.csv \(excluded"),
        (["db.t.1.csv", "db.T.2.csv"], "one table to TiDB"),
        (["db.v-schema-view.sql", "db.v.csv"], "is a view"),
        ({"db.t-schema.sql": "a", "old/db.t-schema.sql": "b"}, "differently"),
    ],
)
def test_a_source_that_makes_no_sense_stops_the_job(tmp_path, files, message):
    with pytest.raises(SourceError, match=message):
        plan_of(tmp_path, files)


def test_target_table_takes_every_data_file_that_the_filter_keeps(tmp_path):
    files = [
        "Orders Jan.csv",
        "a.b.csv",
        "day=1/x.txt",
        "no.t.csv",
        "README.txt",
        "x.y-schema.sql",
        "a.b-schema.sql",
    ]
    plan = plan_of(tmp_path, files, target_table="x.y", filter=["*.*", "!no.*"])
    assert paths_by_table(plan) == {"x.y": ["Orders Jan.csv", "a.b.csv", "day=1/x.txt"]}
    assert plan.tables[0].schema.path == "x.y-schema.sql"
    assert plan.tables[0].files[2].constants == {"day": "1"}
    assert [database.name for database in plan.databases] == ["x"]


def test_schemas_may_come_from_a_second_location(tmp_path):
    write_files(tmp_path, {"ddl/db.t-schema.sql.gz": gzip.compress(b"new"), "ddl/db.t.9.csv": ""})
    plan = plan_of(
        tmp_path / "data", ["db.t.csv", "db.t-schema.sql"], schema_source_dir=str(tmp_path / "ddl")
    )
    assert (plan.tables[0].schema.text, paths_by_table(plan)) == ("new", {"db.t": ["db.t.csv"]})


@pytest.mark.parametrize(
    ("codec", "charset"),
    [("utf-8-sig", "auto"), ("utf-16", "auto"), ("gb18030", "auto"), ("cp1252", "latin1")],
)
def test_a_schema_file_is_decoded_and_otherwise_untouched(tmp_path, codec, charset):
    text = "CREATE TABLE t (a int COMMENT 'ü\r\n\n  b')"
    plan = plan_of(tmp_path, {"db.t-schema.sql": text.encode(codec)}, character_set=charset)
    assert plan.tables[0].schema.text == text


@pytest.mark.parametrize("word", ["Größe", "Müller"])
def test_a_western_schema_file_is_not_taken_for_chinese(tmp_path, word):
    text = f"CREATE TABLE t (a TEXT DEFAULT '{word}')"
    with pytest.raises(SourceError, match="character-set"):
        plan_of(tmp_path, {"db.t-schema.sql": text.encode("cp1252")})


def test_a_link_to_another_file_of_the_table_is_refused(tmp_path):
    write_files(tmp_path, {"db.t.1.csv": "a\n1\n"})
    (tmp_path / "db.t.2.csv").symlink_to("db.t.1.csv")
    with pytest.raises(SourceError, match="same file as"):
        plan_sources(settings_for(tmp_path))


def test_an_unreadable_schema_file_is_an_error(tmp_path, monkeypatch):
    with pytest.raises(SourceError, match=r"db-schema-create\.sql, line 2: .*character-set"):
        plan_of(tmp_path, {"db-schema-create.sql": b"\n'\xe4'", "db.t.csv": ""})
    monkeypatch.setattr(schema_files, "MAX_SCHEMA_FILE_BYTES", 2)
    with pytest.raises(SourceError, match="larger than the limit"):
        plan_sources(settings_for(tmp_path))


RULE = r"""
[[mydumper.files]]
pattern = '^skip/'
type = 'ignore'
[[mydumper.files]]
pattern = '(?P<db>\w+)/(\w+)-(\d+)\.txt'
schema = '$db'
table = '${2}_new'
key = '$3'
type = 'csv'
[[mydumper.files]]
path = 'a.csv'
schema = 'db'
table = 'a$'
type = 'csv'
"""


def test_files_without_a_suffix_are_parquet_if_they_start_so(tmp_path):
    parts = ["shop.db/t/day=1/000000_0", "shop.db/t/day=1/000002_0", "shop.db/t/day=2/part-00000-8a89-c000"]
    empty = {"shop.db/t/day=0/000000_0": "", "shop.db/t/day=1/000001_0": ""}
    [table] = plan_of(tmp_path, dict.fromkeys(parts, b"PAR1\x15") | empty).tables
    assert (str(table.name), [file.path for file in table.files]) == ("shop.t", parts)
    assert [(file.format, file.constants["day"]) for file in table.files] == [("parquet", d) for d in "112"]
    with pytest.raises(SourceError, match=r"shop\.db/u/000000_0: .* no rule"):
        plan_of(tmp_path, {"shop.db/u/000000_0": "PAR1,2"})


@pytest.mark.parametrize(("content", "expected"), [(b"PAR1\x15", "parquet"), (b"a,b", "csv")])
def test_a_stated_table_takes_any_name_without_a_suffix(tmp_path, content, expected):
    [table] = plan_of(tmp_path, {"20260101_120000_00007_x_1f": content}, target_table="db.t").tables
    assert [file.format for file in table.files] == [expected]


def test_a_rule_may_name_a_file_by_its_absolute_path(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "source")
    rules = "".join(
        f"[[mydumper.files]]\npath = '{tmp_path / path}'\nschema = 'db'\ntable = '{table}'\ntype = 'csv'\n"
        for path, table in [("other/a.csv", "x"), ("source/a.csv", "a"), ("link/sub/a.csv", "b")]
    )
    plan = plan_of(tmp_path / "source", ["a.csv", "sub/a.csv"], rules)
    assert paths_by_table(plan) == {"db.a": ["a.csv"], "db.b": ["sub/a.csv"]}


def test_file_rules_expand_groups_and_infer_compression(tmp_path):
    plan = plan_of(
        tmp_path, ["a/db/t-2.txt.gz", "b/db/t-1.txt", "skip/db/t-3.txt", "sub/a.csv", "db/._t-1.txt"], RULE
    )
    assert paths_by_table(plan) == {"db.a$": ["sub/a.csv"], "db.t_new": ["b/db/t-1.txt", "a/db/t-2.txt.gz"]}
    assert [file.compression for file in plan.tables[1].files] == [None, "gzip"]


@pytest.mark.parametrize(
    ("path", "message"),
    [("data.csv", "no rule"), ("db.u.csv", "default-file-rules"), ("a.csv.gz", "no rule")],
)
def test_file_rules_hide_no_other_data_file(tmp_path, path, message):
    with pytest.raises(SourceError, match=message):
        plan_of(tmp_path, ["a.csv", path], RULE)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pattern": "(?=x)"}, "RE2"),
        ({"table": "$1_x"}, r"\$\{1\}"),
        ({"table": ""}, "no table"),
        ({"type": "avro"}, "avro"),
        ({"compression": "lz4"}, "lz4"),
    ],
)
def test_a_wrong_file_rule_is_named(tmp_path, change, message):
    rule = {"pattern": "(.*)", "schema": "db", "table": "t", "type": "csv"} | change
    write_files(tmp_path, ["a.csv"])
    with pytest.raises(SettingsError, match=rf"mydumper\.files\[1\]: .*{message}"):
        plan_sources(settings_for(tmp_path, files=[rule]))


def test_one_export_in_two_formats_is_not_loaded_twice(tmp_path):
    with pytest.raises(SourceError, match=r"orders\.xlsx: .*second copy of orders\.csv"):
        plan_of(tmp_path, ["orders.csv", "orders.xlsx"], target_table="db.t")


def test_an_empty_marker_file_stops_nothing(tmp_path):
    assert plan_of(tmp_path, {"db.t.csv": "1", "DONE": ""}).skipped == (("DONE", "empty"),)


def test_a_column_rule_that_applies_to_no_table_is_refused(tmp_path):
    rules = [{"table": "db.t"}, {"table": "db.tt", "constant": {"a": "1"}}]
    with pytest.raises(SettingsError, match=r"mydumper\.columns\[2\]: .*db\.tt"):
        plan_of(tmp_path, ["db.t.csv"], columns=rules)
    assert plan_of(tmp_path, ["db.tt.csv"], columns=rules, filter=["db.t"]).tables


def test_an_empty_database_file_leaves_the_database_to_its_defaults(tmp_path):
    plan = plan_of(tmp_path, {"db.t.csv": "1", "db-schema-create.sql": "\n"})
    assert (plan.databases, plan.skipped) == ((("db", None),), (("db-schema-create.sql", "empty"),))
