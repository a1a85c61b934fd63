import threading
from pathlib import Path

import pytest

from importer.errors import TargetError
from importer.target import schema
from importer.target.definition import read_definition
from importer.target.schema import create_schema, create_views
from importer.target.session import SqlError, connect
from importer.target.table import TableName
from tests.target.helpers import confined_user, settings_for

CASES = Path(__file__).parents[1] / "cases"


def define(database, kind, name, text, source="src"):
    names = (source, database) if kind == "database" else (TableName(source, name), TableName(database, name))
    return read_definition(text, f"{name}.sql", kind, *names, lambda old: old._replace(database=database))[0]


def tables(database, **bodies):
    return [define(database, "table", name, f"CREATE TABLE {name} {body}") for name, body in bodies.items()]


def views(database, head="", **queries):
    return [
        define(database, "view", name, f"CREATE {head} VIEW {name} AS {q}") for name, q in queries.items()
    ]


def create(settings, definitions):
    return create_schema(settings, definitions, lambda: None) + create_views(settings, definitions)


def dumped(case, database):
    for path in sorted((CASES / case / "source").glob("*-schema*.sql")):
        stem, _, suffix = path.stem.partition("-schema")
        source, _, name = stem.partition(".")
        kind = {"-create": "database", "-view": "view", "": "table"}[suffix]
        yield define(database, kind, name, path.read_text(), source)


@pytest.mark.parametrize("case", ["dumpling-sql", "dumpling-csv", "mydumper-plain"])
def test_a_dumps_schema_is_created_under_another_name_and_only_once(sql_target, settings, database, case):
    definitions = list(dumped(case, database))
    create(settings, definitions)
    kinds = dict(sql_target.query(f"SHOW FULL TABLES FROM {database}"))
    assert (kinds["heavy"], kinds["loan"]) == ("VIEW", "BASE TABLE")
    assert sql_target.query(f"SELECT * FROM {database}.heavy") == []
    remarks = create(settings, definitions)
    assert len(remarks) == len(kinds)
    assert all(remark.endswith("was not run.") for remark in remarks)


def test_a_whole_dump_gives_its_real_view_and_not_the_placeholder(sql_target, settings, database):
    text = next((CASES / "mariadb-dump-plain/source").iterdir()).read_text(errors="surrogateescape")
    create(settings, [define(database, "table", "specimen", text), define(database, "view", "heavy", text)])
    assert sql_target.query(f"SELECT * FROM {database}.heavy") == []


def test_foreign_keys_and_views_may_come_in_any_order(sql_target, settings, database):
    ring = {
        f"t{n}": f"(a INT PRIMARY KEY, FOREIGN KEY (a) REFERENCES t{(n + 1) % 40} (a))" for n in range(40)
    }
    chain = views(database, v1="SELECT * FROM v2", v2="SELECT * FROM src.v3", v3="SELECT a FROM t0")
    assert create(settings, chain + tables(database, **ring)) == []
    assert len(sql_target.query(f"SHOW TABLES FROM {database}")) == 43


def test_every_problem_is_in_one_report_and_no_table_gives_way_to_a_view(sql_target, settings, database):
    create(settings, tables(database, kept="(a INT)"))
    definitions = tables(database, x="(a NOTYPE)", y="(a INT, a INT)", z="(a INT)")
    with pytest.raises(TargetError, match=r"(?s)kept\.sql.*A table has.*x\.sql.*y\.sql.*1060"):
        create(settings, definitions + views(database, kept="SELECT 1"))
    with pytest.raises(TargetError, match=r"(?s)kept\.sql.*A table has.*lost\.sql.*1146"):
        create_views(settings, views(database, kept="SELECT 1", lost="SELECT * FROM nowhere"))
    assert {kind for _, kind in sql_target.query(f"SHOW FULL TABLES FROM {database}")} == {"BASE TABLE"}


def test_an_existing_table_that_differs_is_remarked_on(settings, database):
    create(settings, tables(database, t="(a INT, b CHAR(2))"))
    [remark] = create(settings, tables(database, t="(a BIGINT, b CHAR(2), c DATE)"))
    assert "a is INT in the table and BIGINT in the file; c is absent in the table" in remark


def test_an_unknown_definer_is_dropped(sql_target, settings, database):
    definitions = tables(database, t="(a INT)") + views(database, "DEFINER=nobody@'%'", v="SELECT a FROM t")
    [remark] = create(settings, definitions)
    assert "`nobody`@`%` cannot be honoured" in remark
    assert sql_target.query(f"SELECT * FROM {database}.v") == []


def test_rights_to_one_database_and_few_connections_are_enough(sql_target, database):
    with confined_user(sql_target, database) as login:
        sql_target.query(f"ALTER USER {database} WITH MAX_USER_CONNECTIONS 2")
        [remark] = create(settings_for(sql_target, login), list(dumped("dumpling-sql", database)))
    assert "definer" in remark


def test_tables_are_created_though_every_thread_is_refused_a_connection(settings, database, monkeypatch):
    def connect_sparingly(*arguments, **options):
        if threading.current_thread() is not caller:
            raise SqlError(1226, "Too many connections")
        return connect(*arguments, **options)

    caller = threading.current_thread()
    monkeypatch.setattr(schema, "connect", connect_sparingly)
    definitions = tables(database, a="(n INT)", b="(n INT)", c="(n INT)")
    assert create(settings, definitions) == []
    assert sum("exists already" in remark for remark in create(settings, definitions)) == 3


def test_mariadbs_spelling_of_json_does_not_differ_from_the_text_that_others_make_of_it(settings, database):
    create(settings, tables(database, t="(a LONGTEXT, b LONGTEXT)"))
    [remark] = create(settings, tables(database, t="(a LONGTEXT CHECK (json_valid(a)), b JSON)"))
    assert remark.endswith("Their columns differ: b is LONGTEXT in the table and JSON in the file.")
