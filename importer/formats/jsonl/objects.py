"""The objects on a window's lines: checked by a library, and taken apart by kernels."""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from importer.formats.jsonl.faults import PARSER_ERRORS, first_fault
from importer.formats.jsonl.lines import whole_lines
from importer.formats.jsonl.object_kernels import LEAST_MEMBER_BYTES, Members, find_members, number_keys
from importer.formats.text import Window
from importer.kernels.buffers import with_room
from importer.kernels.jit import Words
from importer.kernels.json_strings import REFUSED

_HASH_SEED = secrets.randbits(62) | 2**62 | 1  # No file can be made to fill one slot.


class _AnyObject(msgspec.Struct, gc=False):
    """With no fields, every member is checked and none is kept."""


_VALIDATOR = msgspec.json.Decoder(_AnyObject)


class Objects(NamedTuple):
    lines: Words  # Of each object.
    members: Members  # Their keys index the next two.
    keys: list[str]
    key_lines: list[int]  # Where each first appears.

    def members_of(self, start_row: int, end_row: int) -> Members:
        start, end = self.members.rows.searchsorted((start_row, end_row))
        return Members(*(each[start:end] for each in self.members))


def read_objects(window: Window) -> Iterator[Objects]:
    """Spans point into the window's arena, and hold until the next objects are asked for."""
    arena, found = window.arena, np.empty((3, 0), np.int64)
    for stretch in whole_lines(window):
        if not stretch.rows:
            continue
        size, lines = stretch.size, np.empty(stretch.rows, np.int64)
        data = arena.reserve(size)  # For keys with escapes.
        try:
            _VALIDATOR.decode_lines(data.data[:size])
        except PARSER_ERRORS as error:
            raise first_fault(window, size) from error
        found = with_room(found, 3, size // LEAST_MEMBER_BYTES)
        count, arena.used = find_members(data, size, arena.used, window.line, lines, Members(*found))
        if count == REFUSED:
            raise first_fault(window, size)
        members, distinct = Members(*found[:, :count]), np.empty((3, count), np.int64)
        key_count = number_keys(
            data, members, _HASH_SEED, np.zeros(2 << count.bit_length(), np.int64), distinct
        )
        if key_count == REFUSED:
            raise first_fault(window, size)
        spans, first_rows, _ = distinct[:, :key_count]
        yield Objects(
            lines, members, [arena.read(span).decode() for span in spans.tolist()], lines[first_rows].tolist()
        )
