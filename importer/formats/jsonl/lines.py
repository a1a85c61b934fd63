"""Whole lines from a window, and Python's strings as cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from importer.formats.text import UTF8_MARK, Window
from importer.kernels.buffers import Arena
from importer.kernels.jit import Words


def whole_lines(window: Window) -> Iterator[bytes]:
    """The lines at the window's start. It moves past them when the next are asked for."""
    while window.size:
        text = window.head(window.size)
        if not window.at_end:
            text = text[: text.rfind(b"\n") + 1]
        if text:
            yield text
        window.advance(len(text), window.line + text.count(b"\n"))


def skip_byte_order_mark(window: Window) -> None:
    while window.size < len(UTF8_MARK) and not window.at_end:
        window.advance(0, window.line)
    if window.head(len(UTF8_MARK)) == UTF8_MARK:
        window.advance(len(UTF8_MARK), window.line)


def append_all(arena: Arena, texts: Sequence[bytes]) -> Words:
    """Copy the texts to the arena, one after another. Returns their spans."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    starts = arena.used + np.cumsum(lengths) - lengths
    arena.append(b"".join(texts))
    return starts << 32 | lengths
