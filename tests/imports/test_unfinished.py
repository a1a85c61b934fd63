"""Rows that an unfinished import has left are never loaded a second time by another."""

import re

import pytest

from importer.errors import BadValueError, TargetError

pytestmark = pytest.mark.parametrize("mode", ["logical"])

GOOD, MORE, BAD = "a,b\n1,1\n2,2\n", "a,b\n3,3\n", "a,b\nbad,3\n"
ALL = [(1, 1), (2, 2), (3, 3)]
REPLACE = {"conflict": {"strategy": "replace"}}


def leave_unfinished(bench, columns, settings=None):
    """Then mend the source."""
    with pytest.raises(BadValueError):
        bench.load(columns, GOOD, BAD, settings=settings)
    assert bench.rows("a, b") == ALL[:2]
    bench.write(columns, GOOD, MORE)


@pytest.fixture(autouse=True)
def one_step_for_each_file(monkeypatch):
    monkeypatch.setattr("importer.steps.scan.TINY_FILE_BYTES", 0)


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ("(a INT, b INT)", {}),
        ("(a INT, b INT)", {"lightning": {"check-requirements": False}}),
        ("(a INT, b INT)", {"lightning": {"check-only": True}}),
        ("(a INT, b INT)", REPLACE),
        ("(a INT PRIMARY KEY, b INT)", {}),
        ("(id INT PRIMARY KEY AUTO_INCREMENT, a INT, b INT)", REPLACE),
        ("(a INT, b INT, c INT UNIQUE)", REPLACE),
    ],
)
def test_another_job_is_refused_before_it_writes(bench, columns, settings):
    leave_unfinished(bench, columns)
    with pytest.raises(TargetError, match=r"\.t.* an unfinished import.*_lightning_web_"):
        bench.run(settings)
    assert bench.rows("a, b") == ALL[:2]


def test_markers_in_the_tables_own_database_count_too(bench):
    leave_unfinished(bench, "(a INT, b INT)", {"lightning": {"meta-schema-name": ""}})
    with pytest.raises(TargetError, match="unfinished import"):
        bench.run()


def test_rows_that_have_their_keys_can_replace_those_left(bench):
    leave_unfinished(bench, "(a INT PRIMARY KEY AUTO_INCREMENT, b INT)")
    bench.run(REPLACE)
    assert bench.rows() == ALL


def test_once_another_job_has_filled_the_emptied_table_rows_can_be_appended(bench):
    leave_unfinished(bench, "(a INT, b INT)")
    bench.server.query(f"TRUNCATE TABLE {bench.database}.t")
    bench.run()
    bench.run()
    assert bench.rows() == sorted(ALL * 2)


def test_a_failed_job_that_loaded_nothing_stops_no_other(bench):
    bench.load("(a INT, b INT)", GOOD)
    with pytest.raises(BadValueError):
        bench.load("(a INT, b INT)", BAD, settings={"lightning": {"skip-checks": ["schema"]}})
    bench.load("(a INT, b INT)", MORE)
    assert bench.rows() == ALL


def test_the_check_can_be_skipped_by_its_name(bench):
    leave_unfinished(bench, "(a INT, b INT)")
    bench.load("(a INT, b INT)", "a,b\n", MORE, settings={"lightning": {"skip-checks": ["unfinished-rows"]}})
    assert bench.rows() == ALL


def test_after_an_override_the_refusals_last_until_the_named_markers_are_dropped(bench):
    leave_unfinished(bench, "(a INT PRIMARY KEY, b INT)")
    bench.run(REPLACE)
    bench.write("(a INT PRIMARY KEY, b INT)", "a,b\n4,4\n", "a,b\n")
    with pytest.raises(TargetError, match="drop its marker table") as refusal:
        bench.run()
    bench.server.query("DROP TABLE " + re.search(r"markers are in (\S+),", str(refusal.value))[1])
    bench.run()
    assert bench.rows() == [*ALL, (4, 4)]
