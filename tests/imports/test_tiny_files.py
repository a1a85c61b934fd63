"""Many tiny files share their steps, and a scan of a compressed file keeps close to the loading."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from importer.errors import BadValueError, DuplicateKeyError
from importer.steps import small_table, table_work
from importer.steps.logical import backlog
from importer.steps.typed_rows import TypedRows
from importer.values.rows import Rows

COLUMNS = "(id INT PRIMARY KEY AUTO_INCREMENT, note INT)"
FILES = [f"id,note\n{2 * n + 1},{n}\n{2 * n + 2},{n}\n" for n in range(40)]
ROWS = [(n + 1, n // 2) for n in range(80)]


@pytest.fixture
def readings(monkeypatch):
    """The steps that read rows, each with the number of pieces in scratch as it began."""
    seen, read = [], TypedRows.read

    def spy(self, step):
        seen.append((step, len(list(self._work.folder.rglob("*.piece")))))
        return read(self, step)

    monkeypatch.setattr(TypedRows, "read", spy)
    return seen


def test_tiny_files_share_a_step(bench, readings):
    assert bench.load(COLUMNS, *FILES).rows_imported == 80
    assert bench.rows() == ROWS
    assert len(readings) == 1


def test_files_with_another_header_or_no_rows_keep_their_meaning(bench):
    bench.load(COLUMNS, *FILES[:20], "id,note\n", "note,id\n7,100\n", *FILES[20:], "note\n8\n", "note\n9\n")
    assert bench.rows() == [*ROWS, (100, 7), (182, 8), (183, 9)]


def test_a_duplicate_among_tiny_files_is_traced_to_both(bench):
    with pytest.raises(DuplicateKeyError, match=r"t\.040\.csv, line 2.*t\.003\.csv, line 3"):
        bench.load(COLUMNS, *FILES, "id,note\n8,0\n")


def test_a_bad_value_among_tiny_files_is_named_by_its_own_file(bench):
    with pytest.raises(BadValueError, match=r"t\.020\.csv, line 4, column 2 \(note\): 'many'"):
        bench.load(COLUMNS, *FILES[:20], 'id,note\n90,"1"\n\n91,many\n', *FILES[20:])


def test_tiny_files_among_larger_ones_keep_their_order_and_their_escapes(bench):
    notes = [['a"b', None], ["x" * 50_000] * 3, ["c\nd"], [None, "e"]]
    quoted = {None: "\\N", 'a"b': '"a""b"', "c\nd": '"c\nd"'}
    files = ["note\n" + "".join(f"{quoted.get(note, note)}\n" for note in own) for own in notes]
    bench.load("(id INT PRIMARY KEY AUTO_INCREMENT, note TEXT)", *files)
    assert bench.rows() == list(enumerate((note for own in notes for note in own), 1))


@pytest.mark.parametrize("mode", ["physical"])
def test_tiny_files_whose_rows_share_a_long_text_do_not_join_into_a_huge_batch(bench, monkeypatch):
    pq.write_table(pa.table({"note": ["x" * 1000, None] * 50}), file := io.BytesIO())
    counts, arrange = [], Rows.arrange
    monkeypatch.setattr(
        Rows, "arrange", lambda rows, batch: (counts.append(batch.count), arrange(rows, batch))
    )
    monkeypatch.setattr(table_work, "BATCH_BYTES", 200_000)
    assert bench.load("(note TEXT)", *[file.getvalue()] * 20, suffix="parquet").rows_imported == 2000
    assert 100 < max(counts) <= 500


def test_losers_and_bad_rows_among_tiny_files_are_named_by_their_own_file(bench):
    settings = {"conflict": {"strategy": "replace"}, "lightning": {"max-error": 1}}
    bench.load(COLUMNS, *FILES, "id,note\n8,99\n81,many\n", settings=settings)
    assert bench.rows() == [*ROWS[:7], (8, 99), *ROWS[8:]]
    [conflict], [reject] = bench.report.conflicts.values(), bench.report.rejects.values()
    places = conflict.lost.at, conflict.kept.at, reject.at
    assert [(at.file[-7:], at.line) for at in places] == [("003.csv", 3), ("040.csv", 2), ("040.csv", 3)]


@pytest.mark.parametrize("mode", ["logical"])
@pytest.mark.parametrize("has_ids", [True, False])
def test_one_thread_loads_a_compressed_file_without_unpacking_it_all(bench, readings, monkeypatch, has_ids):
    monkeypatch.setattr(backlog, "MAX_WAITING_CHUNKS", 3)
    monkeypatch.setattr(small_table, "MAX_SOURCE_BYTES", 0)
    rows = [(n, n) for n in range(1, 30_001)]
    text = "id,note\n" + "".join(
        f"{n if has_ids else 0},{n}\n".replace("0,", "\\N,", not has_ids) for n, _ in rows
    )
    bench.load(
        COLUMNS,
        gzip.compress(text.encode()),
        suffix="csv.gz",
        settings={"mydumper": {"max-region-size": 10_000}},
    )
    assert bench.rows() == rows
    assert len(readings) > 10
    assert (
        not has_ids or max(pieces for _, pieces in readings) == 4
    )  # Ids are given once all rows are counted.
