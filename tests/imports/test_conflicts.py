"""Rows that share a unique key, in both modes."""

import random

import pytest

from importer.errors import DuplicateKeyError
from importer.physical.engine import merge
from importer.steps.conflicts import reporting
from importer.steps.conflicts.search import PlanSearch
from tests.logical.support import relay

TWO_KEYS = """(id INT PRIMARY KEY, name VARCHAR(20) COLLATE utf8mb4_general_ci, note INT,
    UNIQUE KEY by_name (name))"""
STRATEGIES = ["replace", "ignore"]

logical_only = pytest.mark.parametrize("mode", ["logical"])


def one_at_a_time(rows, strategy):
    table = []
    for row in rows:
        name = row[1] and row[1].lower().rstrip()
        rivals = [
            old for old in table if old[0] == row[0] or (name and name == (old[1] or "").lower().rstrip())
        ]
        if strategy == "replace" or not rivals:
            table = [old for old in table if old not in rivals] + [row]
    return sorted(table)


def csv(rows):
    lines = (",".join("\\N" if value is None else str(value) for value in row) for row in rows)
    return "id,name,note\n" + "".join(f"{line}\n" for line in lines)


def random_rows(chance, count, first_note=0):
    def name():
        return chance.choice(
            [None, *(f"{chance.choice('nN')}{chance.randrange(count)}{end}" for end in ("", " "))]
        )

    return [(chance.randrange(-5, count), name(), note) for note in range(first_note, first_note + count)]


def under(strategy, **conflict):
    return {"conflict": {"strategy": strategy, **conflict}}


def fill(bench, columns, rows):
    bench.server.query(f"CREATE DATABASE {bench.database}")
    bench.server.query(f"CREATE TABLE {bench.database}.t {columns}")
    values = ",".join(repr(row).replace("None", "NULL") for row in rows)
    bench.server.query(f"INSERT INTO {bench.database}.t VALUES {values}")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_table_is_that_of_loading_one_row_at_a_time(bench, strategy, seed, monkeypatch):
    monkeypatch.setattr(merge, "MAX_FAN_IN", 4 if seed else 128)
    chance = random.Random(seed)
    rows = random_rows(chance, 300)
    sizes = {"max-region-size": chance.randrange(200, 900), "batch-size": chance.choice([900, 2000, 10**6])}
    files = csv(rows[:100]), csv(rows[100:130]), csv(rows[130:])

    receipt = bench.load(TWO_KEYS, *files, settings=under(strategy) | {"mydumper": sizes})

    expected = one_at_a_time(rows, strategy)
    assert bench.rows() == expected
    assert (receipt.mode, receipt.rows_imported) == (bench.mode, len(expected))
    lost = [int(conflict.lost.values["note"]) for conflict in bench.report.conflicts.values()]
    assert sorted(lost) == sorted(set(range(300)) - {row[2] for row in expected})
    assert receipt.rows_lost == len(lost)


@logical_only
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_rows_in_the_table_count_as_the_earliest(bench, strategy, seed):
    chance = random.Random(seed)
    held, rows = one_at_a_time(random_rows(chance, 200, 1000), "ignore"), random_rows(chance, 200)
    fill(bench, TWO_KEYS, held)

    receipt = bench.load(
        TWO_KEYS, csv(rows), settings=under(strategy) | {"mydumper": {"max-region-size": 500}}
    )

    expected = one_at_a_time(held + rows, strategy)
    assert bench.rows() == expected
    assert receipt.rows_imported == sum(note < 1000 for *_, note in expected)
    assert len(bench.report.conflicts) == len(held + rows) - len(expected)


@logical_only
@pytest.mark.parametrize(
    ("column_type", "held", "written"),
    [
        ("DECIMAL(30,2)", "'1234567890123456789012.35'", "1234567890123456789012.345"),
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("DATE", "'2024-02-29'", "2024-02-29"),
        ("DATETIME(3)", "'2024-02-29 23:59:58.120'", "2024-02-29T23:59:58.12"),
        ("TIMESTAMP", "'2024-02-29 10:00:00'", "2024-02-29 10:00:00"),
        ("TIME(1)", "'-100:02:03.4'", "-100:02:03.4"),
        ("YEAR", "2024", "24"),
        ("ENUM('2','a','1')", "'1'", "1"),
        ("SET('a','b')", "'a,b'", '"b,a"'),
        ("BIT(8)", "65", "A"),
        ("BINARY(4)", "'ab'", "ab"),
        ("CHAR(9) COLLATE utf8mb4_unicode_ci", "'Straß'", "STRAß"),
    ],
)
def test_a_row_in_the_table_is_found_by_its_stored_value(bench, column_type, held, written):
    columns = f"(k {column_type} NOT NULL, v INT, w INT, UNIQUE KEY (k, w))"
    bench.server.query(f"CREATE DATABASE {bench.database}")
    bench.server.query(f"CREATE TABLE {bench.database}.t {columns}")
    bench.server.query(f"INSERT INTO {bench.database}.t VALUES ({held}, 1, 7)")

    bench.load(columns, f"k,v,w\n{written},2,7\n", settings=under("ignore"))

    [conflict] = bench.report.conflicts.values()
    assert (bench.rows("v"), conflict.kept.at, conflict.kept.values["v"]) == ([(1,)], None, "1")


@pytest.mark.parametrize(("strategy", "kept"), [("replace", [2, 4]), ("ignore", [1, 2])])
def test_a_key_that_only_the_server_can_compute_loads_in_order(bench, strategy, kept):
    columns = "(id INT PRIMARY KEY, a INT, b INT AS (a % 10) STORED, UNIQUE KEY by_b (b))"

    receipt = bench.load(columns, "id,a\n1,5\n2,6\n", "id,a\n3,15\n4,25\n", settings=under(strategy))

    assert bench.rows("id") == [(number,) for number in kept]
    assert (receipt.mode, receipt.rows_imported, receipt.rows_lost) == ("logical", 2, 2)
    assert [conflict.index_name for conflict in bench.report.conflicts.values()] == ["by_b", "by_b"]
    assert any("in order on one connection" in message for message in bench.report.messages)


def test_a_prefix_and_a_default_are_part_of_the_key(bench):
    columns = "(id INT PRIMARY KEY, a VARCHAR(9), b INT NOT NULL DEFAULT 3, UNIQUE KEY (a(2), b))"

    bench.load(columns, "id,a\n1,abc\n", "id,a,b\n2,abd,3\n3,abd,4\n", settings=under("replace"))

    assert bench.rows("id") == [(2,), (3,)]


def test_assigned_ids_do_not_depend_on_who_lost(bench):
    columns = "(id INT AUTO_INCREMENT PRIMARY KEY, a INT, UNIQUE KEY (a))"

    bench.load(columns, "a\n5\n5\n6\n", settings=under("ignore"))

    assert bench.rows() == [(1, 5), (3, 6)]


def test_a_conflict_is_recorded_with_both_rows_here_and_on_the_target(bench):
    settings = under("replace") | {"lightning": {"task-info-schema-name": bench.database}}

    bench.load(TWO_KEYS, csv([(1, "Ann", 1)]), csv([(5, None, 2), (2, "ann", None)]), settings=settings)

    [conflict] = bench.report.conflicts.values()
    assert (conflict.index_name, conflict.key) == ("by_name", {"name": "Ann"})
    assert (str(conflict.lost.at), str(conflict.kept.at)) == (
        f"{bench.database}.t.000.csv, line 2",
        f"{bench.database}.t.001.csv, line 3",
    )
    assert conflict.kept.values == {"id": "2", "name": "ann", "note": None}
    for name in ("conflict_records", "conflict_records_v2", "conflict_view"):
        found = bench.server.query(f"SELECT table_name, `offset`, row_data FROM {bench.database}.{name}")
        assert [tuple(row) for row in found] == [(f"`{bench.database}`.`t`", 2, "('1','Ann','1')")]


def test_passing_the_threshold_stops_the_job_before_it_writes(bench):
    bench.write(TWO_KEYS, csv([(1, None, note) for note in range(4)]))

    with pytest.raises(DuplicateKeyError, match=r"line 3: .*line 2 .*3 conflicts.*conflict.threshold is 2"):
        bench.run(under("ignore", threshold=2))

    assert bench.rows() == []
    assert bench.run(under("ignore", threshold="unlimited")).rows_lost == 3


@pytest.mark.parametrize("strategy", ["", "error"])
def test_a_duplicate_stops_the_job_and_names_both_places(bench, strategy):
    bench.write(TWO_KEYS, csv([(1, "Ann", 1)]), csv([(5, None, 2), (2, "ann", 3)]))

    with pytest.raises(
        DuplicateKeyError, match=r"001.csv, line 3: .*'ann'.*by_name.*000.csv, line 2 .*'Ann'"
    ):
        bench.run(under(strategy))


@logical_only
def test_a_duplicate_of_a_row_in_the_table_says_so(bench):
    fill(bench, TWO_KEYS, [(1, "a", 1)])

    with pytest.raises(DuplicateKeyError, match=r"line 2: .*'1'.*PRIMARY.*in the table before"):
        bench.load(TWO_KEYS, csv([(1, "b", 2)]))


@logical_only
def test_an_upsert_goes_in_batches(bench):
    fill(bench, TWO_KEYS, [(number, f"n{number}", 0) for number in range(3000)])
    statements, rows = [], [(number, f"n{number}", 1) for number in range(3000)]

    with relay(bench.server, lambda sql: statements.append(sql) or "pass") as tidb:
        receipt = bench.load(TWO_KEYS, csv(rows), settings=under("replace") | {"tidb": tidb})

    assert (bench.rows(), receipt.rows_imported, receipt.rows_lost) == (rows, 3000, 0)
    # Each marker table that another test has left is looked into.
    assert sum(b"SELECT chunk" not in sql for sql in statements) < 150


def test_under_a_lifted_limit_all_conflicts_count_and_the_first_few_are_recorded(bench, monkeypatch):
    monkeypatch.setattr(reporting, "FEW_RECORDED", 2)

    source = csv([(1, None, note) for note in range(6)])
    receipt = bench.load(TWO_KEYS, source, settings=under("replace", threshold="unlimited"))

    assert receipt.rows_lost == 5
    assert [conflict.lost.at.line for conflict in bench.report.conflicts.values()] == [2, 3]


@logical_only
def test_a_user_without_rights_to_lightnings_tables_still_imports(bench):
    user = f"u_{bench.database}"
    bench.server.query(f"CREATE USER {user}; GRANT ALL ON {bench.database}.* TO {user}")
    try:
        login = {"tidb": {"user": user, "password": ""}}
        bench.load(TWO_KEYS, csv([(1, None, 1), (1, None, 2)]), settings=under("ignore") | login)
    finally:
        bench.server.query(f"DROP USER {user}")

    assert (bench.rows("note"), len(bench.report.conflicts)) == ([(1,)], 1)
    assert sum("recorded with the job only" in message for message in bench.report.messages) == 1


def test_a_search_that_is_planned_twice_does_not_wait_for_its_own_merges(bench, monkeypatch):
    stages, plan = [], PlanSearch.run

    def twice(step, context):
        stages.append(step.stage)
        plan(step, context)
        return plan(step, context)

    monkeypatch.setattr(merge, "MAX_FAN_IN", 2)
    monkeypatch.setattr(PlanSearch, "run", twice)
    rows = random_rows(random.Random(0), 300)
    files = [csv(rows[first : first + 30]) for first in range(0, 300, 30)]
    bench.load(TWO_KEYS, *files, settings=under("replace") | {"mydumper": {"max-region-size": 200}})
    assert bench.rows() == one_at_a_time(rows, "replace")
    assert len(stages) > 2


@pytest.mark.parametrize("mode", ["physical"])
def test_hidden_row_ids_that_collide_are_told_how_to_get_new_ones(bench):
    settings = {"conflict": {"strategy": "replace"}}
    with pytest.raises(DuplicateKeyError, match=r"list _tidb_rowid in \[\[mydumper\.ignore-columns"):
        bench.load("(n INT)", "n,_tidb_rowid\n1,1\n", "n,_tidb_rowid\n2,1\n", settings=settings)
    ignored = [{"table-filter": ["*.*"], "columns": ["_tidb_rowid"]}]
    bench.run(settings | {"mydumper": {"ignore-columns": ignored}})
    assert bench.rows() == [(1,), (2,)]
