import pytest

from importer.errors import SourceError, UnsupportedError
from importer.target.definition import read_definition
from importer.target.table import TableName

ROUTES = {TableName("old", "a"): TableName("new", "b"), TableName("old", "same"): TableName("new", "same")}


def read(text, kind="table"):
    names = ("old", "new") if kind == "database" else (TableName("old", "t"), TableName("new", "u"))
    return read_definition(text, "f.sql", kind, *names, lambda name: ROUTES.get(name, name))


def test_the_body_is_kept_as_written():
    body = (
        " (a INT /*T![auto_rand] AUTO_RANDOM(5) */ COMMENT 'x;\n\n  \\' -- y') /*!50100 PARTITION BY KEY() */"
    )
    definition, not_run = read(
        f"\ufeff/*!40103 SET TIME_ZONE='+00:00' */;\ncreate or replace table old.t{body}"
    )
    assert definition.sql == f"CREATE TABLE IF NOT EXISTS `new`.`u`{body}"
    assert (definition.time_zone, not_run) == ("+00:00", [])


def test_other_statements_are_listed_without_their_secrets():
    definition, not_run = read(
        "SET NAMES binary; DROP TABLE `t`;\nCREATE TABLE other (a INT); CREATE TABLE t (a INT);\n"
        "CREATE USER x IDENTIFIED BY 'hunter2';\nDELIMITER $$\n"
        "CREATE PROCEDURE p() BEGIN SELECT 1; CREATE TABLE t (b INT); END$$\nDELIMITER ;\nUSE mysql"
    )
    assert definition.sql.endswith("`u` (a INT)")
    assert not_run == [
        "f.sql, line 1: Not run: DROP TABLE `t`",
        "f.sql, line 2: Not run: CREATE TABLE other ...",
        "f.sql, line 3: Not run: CREATE USER x IDENTIFIED BY ...",
        "f.sql, line 5: Not run: CREATE PROCEDURE p ...",
        "f.sql, line 7: Not run: USE mysql",
    ]


def test_a_database_keeps_its_options():
    text = "/*M!999999\\- enable the sandbox mode */\n"
    text += "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `old` /*!40100 X */;"
    assert read(text, "database")[0].sql == "CREATE DATABASE IF NOT EXISTS `new` /*!40100 X */"


def test_foreign_keys_follow_their_routes():
    sql = read("CREATE TABLE t (x INT REFERENCES a (x), y INT REFERENCES t(x), z INT REFERENCES far.a (x))")[
        0
    ].sql
    assert sql.endswith(
        "(x INT REFERENCES `new`.`b` (x), y INT REFERENCES `new`.`u`(x), z INT REFERENCES `far`.`a` (x))"
    )


def test_names_in_double_quotes_get_backquotes():
    sql = read("""CREATE TABLE "t" ("x" INT COMMENT '"' REFERENCES "old"."a" ("y"))""")[0].sql
    assert sql.endswith("""(`x` INT COMMENT '"' REFERENCES `new`.`b` (`y`))""")


@pytest.mark.parametrize(
    ("query", "routed"),
    [
        ("SELECT a.x, 'FROM a' FROM a", "SELECT a.x, 'FROM a' FROM `new`.`b` AS `a`"),
        ("SELECT old.a.x FROM old.a WHERE 1", "SELECT `a`.x FROM `new`.`b` AS `a` WHERE 1"),
        ("SELECT old.same.x FROM old.same", "SELECT `new`.`same`.x FROM `new`.`same`"),
        (
            "SELECT 1 FROM (same JOIN a z ON 1), kept",
            "SELECT 1 FROM (same JOIN `new`.`b` z ON 1), `old`.`kept`",
        ),
        ("SELECT EXTRACT(DAY FROM a), a FROM same ORDER BY x, a", None),
        ("WITH a (x) AS (SELECT 1 FROM DUAL) SELECT x FROM a", None),
        ("SELECT 1 FROM (SELECT x, a FROM a) a", "SELECT 1 FROM (SELECT x, a FROM `new`.`b` AS `a`) a"),
    ],
)
def test_a_view_follows_the_routes_of_its_tables(query, routed):
    assert read(f"CREATE VIEW t AS {query}", "view")[0].sql == f"CREATE VIEW `new`.`u` AS {routed or query}"


@pytest.mark.parametrize(
    "rest",
    [
        "AS SELECT * FROM other",
        "(a INT) /*!50000 SELECT 1 */",
        "(a INT) TABLE other",
        "(a INT) VALUES (1)",
        "LIKE other",
        "(a INT) /*!99999 COMMENT '*/ SELECT 1 /*' */",
    ],
)
def test_a_table_made_from_anything_but_its_own_text_is_refused(rest):
    with pytest.raises(UnsupportedError, match=r"f\.sql, line 2"):
        read(f"\nCREATE TABLE t {rest}")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "CREATE",
        "CREATE TABLE",
        "CREATE DEFINER =",
        "CREATE TABLE t (a INT) /* x",
        "CREATE TABLE t (a INT);" * 2,
    ],
)
def test_a_file_without_one_whole_definition_is_named(text):
    with pytest.raises(SourceError, match=r"f\.sql"):
        read(text)
