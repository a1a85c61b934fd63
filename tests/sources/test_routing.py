import pytest

from importer.errors import SettingsError, SourceError
from importer.sources.routing import Router
from importer.target.table import TableName
from tests.sources.helpers import paths_by_table, plan_of, settings_for, write_files


def route(database, table, toml="", **source):
    return Router(settings_for("unused", toml, **source)).route(TableName(database, table))


@pytest.mark.parametrize(
    ("rules", "database", "table", "is_kept"),
    [
        (["db.*"], "DB", "t", True),
        (["db.*"], "db2", "t", False),
        (["*.*", "!db.tmp_*"], "db", "tmp_1", False),
        (["!db.t", "db.*"], "db", "t", True),
        (["db.t?"], "db", "t表", True),
        (["db.t[0-4]"], "db", "t5", False),
        (["db.t[!0-4]"], "db", "t5", True),
        ([r"db.a\.b\*"], "db", "a.b*", True),
        (['`d``b`."a.*"'], "d`b", "a.*", True),
        (['db."a.*"'], "db", "a.b", False),
        ([r"/^db\d+$/./log/"], "db12", "catalogue", True),
        (["  # a comment", "", " my-db.订单 "], "my-db", "订单", True),
        ([r"/(a+)+$/.*"], "a" * 60 + "!", "t", False),
    ],
)
def test_the_last_filter_rule_that_matches_decides(rules, database, table, is_kept):
    assert bool(route(database, table, filter=rules)) == is_kept


def test_case_matters_only_when_asked():
    assert route("DB", "t", filter=["db.*"], case_sensitive=True) is None


@pytest.mark.parametrize("rule", ["db", "db.", "db.a b", "db.t.x", r"db.\w", "`db.t", "/(/.t", "db.[z-a]"])
def test_a_malformed_filter_rule_is_refused(rule):
    with pytest.raises(SettingsError, match=r"mydumper\.filter"):
        route("db", "t", filter=[rule])


def test_filter_rules_may_come_from_a_file_that_errors_never_quote(tmp_path):
    write_files(tmp_path, {"rules": "\ufeff# kept\r\ndb.*\r\n!db.u\r\n", "other": "db.*\nhunter2\n"})
    rules = [f"@{tmp_path}/rules"]
    assert route("db", "t", filter=rules)
    assert not route("db", "u", filter=rules)
    with pytest.raises(SettingsError, match="other, line 2") as raised:
        route("db", "t", filter=[f"@{tmp_path}/other"])
    assert "hunter2" not in str(raised.value)
    with pytest.raises(SourceError, match="permitted folder"):
        route("db", "t", filter=rules, confine_to=str(tmp_path / "source"))


SHARDS = """
[[routes]]
schema-pattern = "shard_*"
table-pattern = '~^orders_\\d+$'
target-schema = "shop"
target-table = "orders"
extract-table = { table-regexp = 'orders_(.*)', target-column = "part" }
extract-schema = { schema-regexp = '(s)hard_(.*)', target-column = "shard" }
extract-source = { source-regexp = 'mysql-(.*)', target-column = "host" }
[[routes]]
schema-pattern = "shard_?"
target-schema = "rest"
"""


def test_a_table_route_beats_a_database_route_and_extracts_constants():
    merged = route("shard_1", "orders_07", SHARDS, source_id="mysql-a")
    assert merged == (("shop", "orders"), {"part": "07", "shard": "s1", "host": "a"})
    assert route("shard_1", "users", SHARDS) == (("rest", "users"), {})
    assert route("other", "orders_07", SHARDS) == (("other", "orders_07"), {})


def test_doubtful_routes_are_refused():
    with pytest.raises(SettingsError, match=r"both routes\[1\] and routes\[3\]"):
        route("shard_1", "orders_1", SHARDS * 2)
    with pytest.raises(SettingsError, match="captures nothing"):
        route("shard_1", "orders_1", SHARDS, source_id="oracle")
    with pytest.raises(SettingsError, match="target-table"):
        route("db", "t", SHARDS, target_table="a.b")


def test_merged_shards_take_the_first_schema_and_leave_no_empty_database(tmp_path):
    suffixes = ("-schema-create.sql", ".orders_1-schema.sql", ".orders_1.csv")
    files = [f"shard_{shard}{suffix}" for shard in (1, 2) for suffix in suffixes]
    plan = plan_of(tmp_path, files, SHARDS, source_id="mysql-a")
    assert paths_by_table(plan) == {"shop.orders": ["shard_1.orders_1.csv", "shard_2.orders_1.csv"]}
    assert [file.constants["shard"] for file in plan.tables[0].files] == ["s1", "s2"]
    assert plan.tables[0].schema.name == ("shard_1", "orders_1")
    assert [(name, schema.path) for name, schema in plan.databases] == [("shop", "shard_1-schema-create.sql")]
    assert [path for path, _ in plan.skipped] == ["shard_2-schema-create.sql", "shard_2.orders_1-schema.sql"]


def test_a_database_is_left_out_only_when_all_its_tables_are(tmp_path):
    files = ["a-schema-create.sql", "b-schema-create.sql", "a.t.csv", "b.t.csv", "b.u.dat"]
    plan = plan_of(tmp_path, files, filter=["*.*", "!a.u", "!b.*"])
    assert [(name, bool(schema)) for name, schema in plan.databases] == [("a", True)]
