"""Decimals of up to 18 digits that are stored as big-endian bytes, as Arrow, Hive and Aurora store them.

Arrow looks up and widens each by itself, in 30 ns, which is most of its time on a table of prices. So
kernels read their ordinary pages.
"""

import io
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow._parquet as pq

from importer.formats.parquet.page_kernels import (
    MAX_INDEX_BITS,
    PLACE_WORDS,
    are_all_read,
    read_big_endian,
    read_runs,
)
from importer.formats.parquet.pages import DICTIONARY, INDEXED, PLAIN, read_pages, require
from importer.kernels.jit import Words
from importer.kernels.spans import PADDING

MAX_WORD_DIGITS = 18

_LEVELS = np.arange(2)


def is_short(decimals: pq.ColumnSchema) -> bool:
    is_bytes = decimals.physical_type == "FIXED_LEN_BYTE_ARRAY"
    return bool(is_bytes and 0 < decimals.length <= 8 and 0 < decimals.precision <= MAX_WORD_DIGITS)


class ShortDecimals:
    """One column of one row group. Its methods may raise UnusualPageError."""

    def __init__(
        self, source: BinaryIO, column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData, buffer_bytes: int
    ) -> None:
        start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
        require(start >= 0 and chunk.total_compressed_size >= 0)
        stored = pa.PythonFile(source, "r").get_stream(start, chunk.total_compressed_size)
        stream, self._has_levels = io.BufferedReader(stored, buffer_bytes), bool(column.max_definition_level)
        self._pages = read_pages(stream, chunk.compression, has_levels=self._has_levels)
        self._kind, self._width = pa.decimal64(column.precision, column.scale), column.length
        self._dictionary: Words = np.empty(0, np.int64)
        self._bits, self._left_in_page, self._left_in_chunk = 0, 0, chunk.num_values

    def take(self, count: int) -> pa.Array:
        words, levels = np.empty(count, np.int64), np.empty(count * self._has_levels, np.int64)
        done = given = 0
        while done < count:
            if not self._left_in_page:
                self._turn_page()
            cells = values = min(self._left_in_page, count - done)
            if self._has_levels:
                own = levels[done : done + cells]
                require(read_runs(self._page.levels, 1, self._level_place, _LEVELS, own))
                values = int(own.sum())
            self._read_values(words[given : given + values])
            done, given, self._left_in_page = done + cells, given + values, self._left_in_page - cells
            if not self._left_in_page:
                self._end_page()
        validity = None
        if given < count:
            is_given, packed, words = levels == 1, words[:given], np.zeros(count, np.int64)
            words[is_given], validity = packed, pa.py_buffer(np.packbits(is_given, bitorder="little"))
        return pa.Array.from_buffers(self._kind, count, [validity, pa.py_buffer(words)], count - given)

    def finish(self) -> None:
        require(not self._left_in_page and not self._left_in_chunk)

    def _turn_page(self) -> None:
        page = next(self._pages)
        if page.form == DICTIONARY:
            require(not len(self._dictionary) and 0 <= page.cells <= len(page.values) // self._width)
            self._dictionary = np.empty(page.cells, np.int64)
            require(read_big_endian(page.values, self._width, self._dictionary))
            page = next(self._pages)
        require(page.form != DICTIONARY and 0 < page.cells <= self._left_in_chunk)
        self._page, self._unread = page, page.values
        if page.form == INDEXED and len(page.values) > PADDING:
            self._bits, self._unread = int(page.values[0]), page.values[1:]
            require(self._bits <= MAX_INDEX_BITS)
        self._level_place, self._index_place = np.zeros((2, PLACE_WORDS), np.int64)
        self._left_in_page, self._left_in_chunk = page.cells, self._left_in_chunk - page.cells

    def _end_page(self) -> None:
        require(not self._has_levels or are_all_read(self._page.levels, self._level_place))
        require(are_all_read(self._unread, self._index_place))

    def _read_values(self, words: Words) -> None:
        if self._page.form == PLAIN:
            require(read_big_endian(self._unread, self._width, words))
            self._unread = self._unread[len(words) * self._width :]
        else:
            require(read_runs(self._unread, self._bits, self._index_place, self._dictionary, words))
