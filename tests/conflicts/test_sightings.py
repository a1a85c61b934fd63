import random

import numpy as np

from importer.conflicts.sightings import SightingWriter, as_cell, read_cells
from importer.formats.batch import Batch
from importer.kernels.buffers import Arena
from importer.kernels.spans import DEFAULT, NULL, TEXT
from importer.sources.columns import ColumnMap
from importer.target.table import Column, ColumnType, Family, Table, TableName
from importer.values.rows import Rows

PIECES = (
    b'"',
    b"\\",
    b"\0",
    b"\n",
    b"\x1f",
    b"\x7f",
    b"\xff",
    b"\xe4\xb8",
    "é😀".encode(),
    b"\\u0041",
    b"x" * 31,
)
TABLE = Table(TableName("d", "t"), tuple(Column(name, ColumnType(Family.TEXT, 99)) for name in "abc"), ())


def random_rows(chance, count, **batch):
    def cell():
        return chance.choice([None, False, *[b"".join(chance.choices(PIECES, k=chance.randrange(9)))] * 4])

    columns, arena = [[cell() for _ in range(count)] for _ in TABLE.columns], Arena()
    spans = np.array([arena.append_all([cell or b"" for cell in column]) for column in columns])
    kinds = [[{None: NULL, False: DEFAULT}.get(cell, TEXT) for cell in column] for column in columns]
    rows, lines = Rows(TABLE), np.arange(count) + 2
    fields = ColumnMap((0, 1, 2), {})
    rows.arrange(
        Batch(arena, spans, np.array(kinds, np.uint8), lines, count, columns=fields, file="f", **batch)
    )
    texts = [[as_cell(cell) if isinstance(cell, bytes) else cell for cell in column] for column in columns]
    return rows, list(map(list, zip(*texts, strict=True)))


def test_a_row_is_read_back_whatever_bytes_it_holds():
    rows, expected = random_rows(random.Random(1), 500, first_row=0)
    assert [read_cells(rows, row) for row in range(500)] == expected


def test_noted_rows_are_found_in_any_order_with_their_line_and_zone(tmp_path):
    chance, writer = random.Random(2), SightingWriter(tmp_path / "rows")
    first, first_cells = random_rows(chance, 50, first_row=0)
    second, second_cells = random_rows(chance, 50, first_row=50, unit="row", time_zone="+08:00")
    writer.add_rows(first, np.array([3, 7]))
    writer.add_rows(second, np.array([0]))
    writer.add_cells(np.array([-8, -9]), [["],\n[", "\0", None], first_cells[20]], "+00:00")

    found = writer.finish().find(np.array([50, -9, 7, 3]))

    assert found.cells == [second_cells[0], first_cells[20], first_cells[7], first_cells[3]]
    assert found.lines == [2, 0, 9, 5]
    assert found.backdrops == [("row", "+08:00"), ("", "+00:00"), ("line", ""), ("line", "")]
