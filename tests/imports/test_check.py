"""A check reads everything, reports what an import would, and writes nothing."""

import pytest

from importer.errors import BadValueError, DuplicateKeyError, ImporterError
from tests.imports.test_conflicts import TWO_KEYS, csv, fill, logical_only, under

CHECK = {"lightning": {"check-only": True}}


def databases(bench):
    return bench.server.query("SHOW DATABASES")


def test_a_check_counts_the_rows_and_creates_nothing(bench):
    before = databases(bench)

    receipt = bench.load(TWO_KEYS, csv([(1, None, 1), (2, None, 2)]), settings=CHECK)

    assert (receipt.mode, receipt.rows_read, receipt.rows_imported) == ("check", 2, 2)
    assert databases(bench) == before


@pytest.mark.parametrize(
    ("kind", "last_row"),
    [
        (BadValueError, (3, "c", "many")),
        (BadValueError, (None, "c", 3)),
        (DuplicateKeyError, (3, "ANN ", 3)),
        (DuplicateKeyError, ("01", "c", 3)),
    ],
)
def test_a_check_reports_the_error_that_the_import_would(bench, kind, last_row):
    bench.write(TWO_KEYS, csv([(1, "Ann", 1)]), csv([(2, "b", 2), last_row]))
    before = databases(bench)

    with pytest.raises(kind) as checked:
        bench.run(CHECK)
    assert databases(bench) == before
    with pytest.raises(ImporterError) as imported:
        bench.run()

    assert str(checked.value) == str(imported.value)


@logical_only
def test_a_check_compares_with_the_rows_in_the_table(bench):
    fill(bench, TWO_KEYS, [(1, "Ann", 1)])

    with pytest.raises(DuplicateKeyError, match="in the table before has it too, as 'Ann'"):
        bench.load(TWO_KEYS, csv([(2, "ann", 2)]), settings=CHECK)

    assert bench.rows() == [(1, "Ann", 1)]


def test_a_check_previews_conflicts_and_bad_rows(bench):
    lightning = {"check-only": True, "max-error": 5, "task-info-schema-name": bench.database}
    before, rows = databases(bench), [(1, "a", 1), (1, "b", 2), (2, "c", "x")]

    receipt = bench.load(TWO_KEYS, csv(rows), settings=under("replace") | {"lightning": lightning})

    assert (receipt.rows_read, receipt.rows_imported, receipt.rows_rejected, receipt.rows_lost) == (
        3,
        1,
        1,
        1,
    )
    assert [conflict.kept.at.line for conflict in bench.report.conflicts.values()] == [3]
    assert databases(bench) == before


def test_a_check_says_which_keys_it_could_not_compare(bench):
    bench.load("(a INT, b INT AS (a % 10) STORED, UNIQUE KEY by_b (b))", "a\n1\n11\n", settings=CHECK)

    assert any("could not be looked for, because key by_b" in message for message in bench.report.messages)


@logical_only
def test_a_check_of_a_new_table_uses_its_databases_collation(bench):
    bench.write("(name VARCHAR(9) PRIMARY KEY)", "name\na\nA\n")
    definition = f"CREATE DATABASE {bench.database} COLLATE utf8mb4_bin"
    (bench.folder / f"{bench.database}-schema-create.sql").write_text(definition)

    assert bench.run(CHECK).rows_imported == bench.run().rows_imported == 2


@logical_only
@pytest.mark.parametrize("key", ["b", "b(2)"])
def test_a_check_says_that_it_cannot_compare_a_keys_defaults(bench, key):
    bench.load(f"(a INT, b VARCHAR(9) DEFAULT 'abc', UNIQUE ({key}))", "a\n1\n2\n", settings=CHECK)

    assert any("looked for, because the source leaves the key column b" in m for m in bench.report.messages)
