"""Runs the CSV kernel over a window, and words its faults."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from importer.config import Settings
from importer.config.source import Csv
from importer.errors import Place, SourceError
from importer.formats.batch import MAX_FIELDS, batch_rows
from importer.formats.csv import csv_kernels as kernels
from importer.formats.csv.syntax import ABSENT, Syntax
from importer.formats.text import Window
from importer.kernels.buffers import Arena, find_equal, staggered
from importer.kernels.jit import ConstBytes
from importer.kernels.spans import NULL, unescape_byte

EmptyRows = Literal["keep", "skip", "refuse"]


class Layout(NamedTuple):
    """What had to be found out about one file. With the settings, it says how to read any part of it."""

    separator: str
    terminator: str  # Empty for LF or CRLF.
    fields: int = 0
    names: tuple[str, ...] | None = None  # From the header, where columns are matched by name.
    skips_space: bool = False
    trims: bool = False
    empty_rows: EmptyRows = "skip"
    heading: str = ""  # The text above the first row.


@lru_cache(16)
def state_of(layout: Layout) -> str:
    return json.dumps(layout._asdict(), ensure_ascii=False)


@lru_cache(16)
def layout_of(state: str) -> Layout:
    layout = Layout(**json.loads(state))
    return layout._replace(names=None if layout.names is None else tuple(layout.names))


class Stop(NamedTuple):
    """What the kernel returns."""

    reason: int
    rows: int
    empty_rows: int
    size: int
    line: int
    used: int
    fields: int
    position: int


class Tokenizer:
    def __init__(
        self,
        settings: Settings,
        layout: Layout,
        shape: tuple[int, int] | None = None,
        *,
        fills_cells: bool = True,
    ) -> None:
        self._layout = layout
        csv, max_error = settings.mydumper.csv, settings.lightning.max_error
        self._syntax = _syntax(csv, frozenset(csv.model_fields_set), layout, max_error, fills_cells)
        shape = shape or (layout.fields, staggered(batch_rows(layout.fields)))
        self.spans = np.empty(shape, np.int64)
        self.kinds = np.empty(shape, np.uint8)
        by_row = np.empty((3, shape[1]), np.int64)
        self.lines, self.extents, self._counts = by_row[0], by_row[1], by_row[2]

    def stops(self, window: Window) -> Iterator[Stop]:
        """Fill the grids again and again. The rows before a faulty one are yielded before it is raised."""
        while window.size:
            stop = self.split(window.arena, window.size, window.at_end, window.line)
            if stop.size:
                yield stop
            if stop.reason >= kernels.WRONG_COUNT:
                raise self.fault(stop, window.file)
            window.advance(stop.size, stop.line)

    def split(self, arena: Arena, size: int, at_end: bool, line: int) -> Stop:
        arena.used = size
        grids = self.spans, self.kinds, self.lines, self.extents, self._counts
        data = arena.reserve(size)
        stop = Stop(*kernels.split_rows(data, size, at_end, line, self._syntax, self._layout.fields, *grids))
        arena.used = stop.used
        return stop

    def misfits(self, stop: Stop, file: str) -> dict[int, SourceError]:
        """The rows taken despite a wrong number of fields, whose cells it sets to NULL."""
        if not self._syntax.keeps_misfits:
            return {}
        rows = np.flatnonzero(self._counts[: stop.rows])
        self.kinds[:, rows], self.spans[:, rows] = NULL, 0
        found = zip(rows.tolist(), self._counts[rows].tolist(), self.lines[rows].tolist(), strict=True)
        return {row: self._wrong_count(fields, Place(file, line)) for row, fields, line in found}

    def find_row(self, arena: Arena, stop: Stop, text: bytes) -> int | None:
        """The line of the first row just taken whose source is `text`."""
        rows = find_equal(arena.data, self.extents[: stop.rows], text)
        return int(self.lines[rows[0]]) if len(rows) else None

    def fault(self, stop: Stop, file: str) -> SourceError:
        if stop.reason == kernels.WRONG_COUNT:
            return self._wrong_count(stop.fields, Place(file, stop.line))
        problem, fix = _FAULTS[stop.reason]
        return SourceError(problem, at=Place(file, stop.line, stop.fields), fix=fix)

    def _wrong_count(self, fields: int, at: Place) -> SourceError:
        expected = self._layout.fields
        standard = "the header has" if self._layout.names else "the table takes"
        if fields < expected:
            fix = "Look for a file that was cut off, a line of totals, or a line break outside quotes."
        else:
            fix = (
                f"Quote any value that holds {self._layout.separator!r}. If every line ends with it, "
                "set mydumper.csv.trim-last-separator = true."
            )
        count = "1 field" if fields == 1 else f"{fields} fields"
        return SourceError(f"The row has {count}, but {standard} {expected}.", at=at, fix=fix)


def holds_a_row(settings: Settings, layout: Layout, head: bytes) -> bool:
    """Whether `head` reaches past the end of its first row that is not empty, or past a fault in it."""
    return _split_first_row(settings, layout, head, at_end=False, line=1)[2].reason >= kernels.WRONG_COUNT


def first_row(settings: Settings, layout: Layout, head: bytes, at: Place) -> tuple[list[str | None], int]:
    """The fields of the first row of `head` that is not empty, None for NULL, and where that row ends."""
    tokenizer, arena, stop = _split_first_row(settings, layout, head, at_end=True, line=at.line or 1)
    if stop.reason > kernels.WRONG_COUNT:
        raise tokenizer.fault(stop, at.file)
    if stop.fields > MAX_FIELDS:
        raise SourceError(
            f"The row has {stop.fields:,} fields, and the limit is {MAX_FIELDS:,}.",
            at=Place(at.file, stop.line),
            fix="Check mydumper.csv.separator and mydumper.csv.terminator.",
        )
    spans, kinds = tokenizer.spans[: stop.fields, 0].tolist(), tokenizer.kinds[: stop.fields, 0].tolist()
    cells = zip(spans, kinds, strict=True)
    fields = [None if kind == NULL else arena.read(span).decode(errors="replace") for span, kind in cells]
    return fields, stop.position


def _split_first_row(
    settings: Settings, layout: Layout, head: bytes, *, at_end: bool, line: int
) -> tuple[Tokenizer, Arena, Stop]:
    # No row has zero fields, so the kernel stops at the first.
    tokenizer = Tokenizer(settings, layout._replace(fields=0, trims=False), (MAX_FIELDS, 1))
    arena = Arena(2 * len(head))
    arena.append(head)
    return tokenizer, arena, tokenizer.split(arena, len(head), at_end, line)


@lru_cache(64)
def _syntax(csv: Csv, stated: frozenset[str], layout: Layout, max_error: int, fills_cells: bool) -> Syntax:
    separator, quote = layout.separator.encode(), csv.delimiter.encode()
    terminator = layout.terminator.encode() or b"\n"
    escape = csv.escape.encode() if csv.escape != csv.delimiter else b""
    null_words = set() if csv.not_null else {word.encode() for word in csv.null}
    # It is matched before unescaping, so that \\N stays text.
    escaped_nulls = null_words & {escape + b"N", b"\\N"} if escape else set()
    words = Arena()
    null_spans = [words.append(word) for word in sorted(null_words - escaped_nulls)]
    lengths = np.array([1 << (span & 63) for span in null_spans], np.uint64).view(np.int64)
    simple_separator = len(separator) == 1 and not terminator.startswith(separator)
    doubts_escapes = not stated & {"backslash_escape", "escaped_by"}
    marks = separator[:1] + quote[:1] + terminator[:1]
    are_distinct = len({*marks, *escape, *b"N"}) == len(marks + escape) + 1
    is_plain = simple_separator and len(quote) <= 1 and are_distinct and not layout.skips_space
    return Syntax(
        escapes=_escape_table(marks if doubts_escapes else bytes(range(256)), is_quoting=bool(quote)),
        separator=np.frombuffer(separator, np.uint8),
        quote=np.frombuffer(quote, np.uint8),
        terminator=np.frombuffer(terminator, np.uint8),
        null_words=np.frombuffer(words.data.tobytes(), np.uint8),
        null_spans=np.array(null_spans, np.int64),
        null_lengths=int(np.bitwise_or.reduce(lengths)),
        separator_byte=separator[0] if simple_separator else ABSENT,
        quote_byte=quote[0] if quote else ABSENT,
        escape=escape[0] if escape else ABSENT,
        line_break=ord("\r" if terminator == b"\r" else "\n"),
        optional_cr=not layout.terminator,
        escaped_null=bool(escaped_nulls),
        quoted_null=not csv.quoted_null_is_text,
        doubts_escapes=doubts_escapes,
        skips_space=layout.skips_space,
        trims=layout.trims,
        keeps_empty_rows=layout.empty_rows == "keep",
        doubts_empty_rows=layout.empty_rows == "refuse",
        is_plain=is_plain and layout.fields > 1,
        keeps_misfits=bool(max_error and layout.fields),
        fills_cells=fills_cells,
    )


def _escape_table(marks: bytes, *, is_quoting: bool) -> ConstBytes:
    every_byte = range(256)
    usual = marks + b"\\0'\n\r"
    in_text = usual + b"nrZ"  # These come from writers that quote all text.
    doubted = [
        byte not in allowed for allowed in (usual if is_quoting else in_text, in_text) for byte in every_byte
    ]
    return np.frombuffer(bytes([*every_byte, *map(unescape_byte, every_byte), *doubted]), np.uint8)


_ESCAPE_FIX = (
    "Set mydumper.csv.backslash-escape = false if backslashes are ordinary text, as in C:\\temp, "
    "or true if they are escapes."
)
_FAULTS = {
    kernels.UNCLOSED_QUOTE: (
        "The quote that opens this field is never closed.",
        "Look for a file that was cut off. If the field ends in a backslash that is ordinary text, "
        "set mydumper.csv.backslash-escape = false.",
    ),
    kernels.MISPLACED_QUOTE: (
        "This field has text outside its quotes.",
        "Double each quote inside a quoted field, and check mydumper.csv.separator and backslash-escape. "
        "If the file does not use quotes, set mydumper.csv.delimiter = ''.",
    ),
    kernels.EMPTY_ROW: (
        "The row has nothing in any field. It may be a row of empty strings, or a spreadsheet's leftover.",
        "Set mydumper.csv.empty-rows to 'keep' or 'skip'.",
    ),
    kernels.ESCAPE_AT_END: ("The file ends in the middle of an escape.", _ESCAPE_FIX),
    kernels.ODD_ESCAPE: ("This field has a backslash that MySQL-style writers do not produce.", _ESCAPE_FIX),
}
