"""RANGE COLUMNS and LIST COLUMNS: rows and bounds are encoded like index keys, and compared as bytes."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from importer.kernels.buffers import span_lengths, span_starts
from importer.physical.codec.program import Program
from importer.physical.codec.readback import ANY_BYTES
from importer.physical.codec.surroundings import Surroundings
from importer.physical.codec.table_info import PartitionKind, TableInfo
from importer.target.table import Column, ColumnType, Family, TableName
from importer.values.constants import cast_constants
from importer.values.rows import Rows

_LITERAL = re.compile(
    r"(?P<word>MAXVALUE|DEFAULT|NULL)|(?P<number>-?[0-9]+)"
    r"|(?:_binary ?|_utf8mb4)?(?:'(?P<text>(?:[^'\\]|''|\\\\)*)'|(?:0x|x')(?P<hex>(?:[0-9a-f]{2})*)'?)",
    re.IGNORECASE,
)
_ABOVE_ALL = b"\xff"  # No value's type byte is as high.


def is_literal(bound: str) -> bool:
    return bool(_LITERAL.fullmatch(bound))


class ColumnKeys:
    def __init__(
        self, info: TableInfo, positions: Sequence[int], job: Surroundings, program: Program
    ) -> None:
        assert info.partitions
        columns = [info.columns[position].describe() for position in positions]
        self._slot = program.join(
            [program.key_part(at, column.type) for at, column in zip(positions, columns, strict=True)]
        )
        listed = [
            (texts, number)
            for number, definition in enumerate(info.partitions.definitions)
            for texts in definition.bounds
            if texts[0].upper() != "DEFAULT"
        ]
        is_range = info.partitions.kind == PartitionKind.RANGE
        parts = [
            _encode(job, _as_compared(column, is_range), [texts[at] for texts, _ in listed])
            for at, column in enumerate(columns)
            if listed
        ]
        keys = map(b"".join, zip(*parts, strict=True))
        self.bounds = [(key, number) for key, (_, number) in zip(keys, listed, strict=True)]
        self._width = max((len(key) for key, _ in self.bounds), default=1)

    def of(self, rows: Rows) -> NDArray[np.bytes_]:
        """Cut or filled to the longest bound. No key starts with another, so that changes no comparison."""
        spans, width = rows.words[self._slot, : rows.count], self._width
        keys = sliding_window_view(rows.batch.arena.reserve(width), width)[span_starts(spans)]
        keys[np.arange(width) >= span_lengths(spans)[:, None]] = 0
        return np.ascontiguousarray(keys).view(f"S{width}")[:, 0]


def _as_compared(column: Column, is_range: bool) -> Column:
    """A listed value is cast to its column's type, but a limit is compared as it is written."""
    kind = column.type
    if kind.is_text or (kind.is_string and is_range):
        kind = replace(ANY_BYTES, charset=kind.charset, collation=kind.collation)
    elif is_range and kind.family in (Family.DATE, Family.DATETIME, Family.TIME):
        kind = ColumnType(Family.TIME if kind.family == Family.TIME else Family.DATETIME, scale=6)
    return Column(column.name, kind)


def _encode(job: Surroundings, column: Column, bounds: Sequence[str]) -> list[bytes]:
    program = Program(1, job.weights)
    slot = program.join([program.key_part(0, column.type)])
    name, texts = TableName("", "the partitions"), list(map(_read_literal, bounds))
    rows = cast_constants(name, column, texts, "+00:00", job.sort_key, slots=program.slots)
    program.run(rows)
    return [
        _ABOVE_ALL if bound.upper() == "MAXVALUE" else rows.batch.arena.read(int(rows.words[slot, row]))
        for row, bound in enumerate(bounds)
    ]


def _read_literal(bound: str) -> bytes | None:
    match = _LITERAL.fullmatch(bound)
    assert match
    if match["hex"] is not None:
        return bytes.fromhex(match["hex"])
    if match["text"] is not None:
        return match["text"].replace("''", "'").replace("\\\\", "\\").encode()
    return None if match["word"] else bound.encode()
