"""Whole lines from a window."""

from collections.abc import Iterator

from importer.formats.jsonl.object_kernels import measure_lines
from importer.formats.text import UTF8_MARK, Stretch, Window


def whole_lines(window: Window) -> Iterator[Stretch]:
    """The lines at the window's start. It moves past them when the next are asked for."""
    while window.size:
        size, lines, rows = measure_lines(window.arena.data, window.size, window.at_end)
        if size:
            yield Stretch(size, rows, "")
        window.advance(size, window.line + lines)


def skip_byte_order_mark(window: Window) -> None:
    while window.size < len(UTF8_MARK) and not window.at_end:
        window.advance(0, window.line)
    if window.head(len(UTF8_MARK)) == UTF8_MARK:
        window.advance(len(UTF8_MARK), window.line)
