"""Text to TiDB's binary JSON, and to VECTOR.

A document is a type byte and a body. Numbers are little-endian, and offsets count from the body's start.

    array    | count, 4 | size, 4 | for each value: type, offset, 4 | the values' bodies
    object   | count, 4 | size, 4 | for each key: offset, 4, length, 2 | as above | the keys | the bodies
    string   | length, 7 bits to a byte | UTF-8

Keys are in byte order. `null`, `true` and `false` are 0, 1 and 2, in place of their offset.
Sizes come before what they measure, so the text is first read into a list of nodes, parents first.
"""

import numpy as np

from importer.kernels.jit import Bytes, WordGrid, Words, inline, kernel, subroutine
from importer.kernels.json_strings import QUOTE, REFUSED, read_json_string
from importer.kernels.raw import bits_double, load32, move_bytes, store8, store16, store32, store64
from importer.kernels.spans import TEXT, bounds, compare_bytes, make_span, peek, span_length, span_start
from importer.values.cells import COLON, COMMA, RARE, ROUNDED, Cells, begin_cast
from importer.values.json_tokens import (
    ARRAY,
    LITERAL,
    OBJECT,
    STRING,
    read_json_number,
    skip_white_space,
)

MAX_DEPTH = 100
MAX_KEY_BYTES = 2**16 - 1
MAX_DIMENSIONS = 16_383
MAX_GROWTH = 8  # `1,` takes 13 bytes, and a string with escapes is copied twice.

# A node's fields. A container's VALUE is its count, and its body is at PLACE once its parent is written.
TYPE, VALUE, KEY, SIZE, PARENT, AFTER, PLACE = range(7)
NODE_FIELDS = 7

_OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_NULL, _TRUE, _FALS, _ALSE = (int.from_bytes(text, "little") for text in (b"null", b"true", b"fals", b"alse"))


@kernel
def cast_json(cells: Cells, to: int, nodes: WordGrid, order: Words) -> tuple[int, int]:
    """`nodes` and `order` are scratch, with room for every value in the longest document."""
    data, given, marks = begin_cast(cells)
    for row in given:
        at, end = bounds(cells.spans[row])
        count, start = _read_nodes(data, at, end, nodes, to)
        mark = RARE
        if count and _write_nodes(data, start, nodes, count, order):
            mark, to = 0, start + 1 + int(nodes[0, SIZE])
            cells.kinds[row], cells.words[row] = TEXT, make_span(start, to - start)
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@subroutine
def _read_nodes(data: Bytes, at: int, end: int, nodes: WordGrid, to: int) -> tuple[int, int]:
    """The count of nodes, which is 0 if the text is left to Python, and the new `to`."""
    count, depth, parent = 0, 0, -1
    while True:
        key = 0
        if parent >= 0 and nodes[parent, TYPE] == OBJECT:
            at, key, to = _read_key(data, at, end, to)
        if at == REFUSED or depth > MAX_DEPTH:
            return 0, to
        at, kind, value, size, to = _read_value(data, skip_white_space(data, at, end), end, to)
        if at == REFUSED:
            return 0, to
        node, count = count, count + 1
        nodes[node, TYPE], nodes[node, VALUE], nodes[node, KEY] = kind, value, key
        nodes[node, SIZE], nodes[node, PARENT] = size, parent
        at = skip_white_space(data, at, end)
        if kind <= ARRAY:
            if peek(data, at, end) != _closer(kind):
                parent, depth = node, depth + 1
                continue
            at = skip_white_space(data, at + 1, end)
        while True:  # The node is whole, and so may its parents be.
            nodes[node, AFTER] = count
            if parent < 0:
                return count if at == end else 0, to
            nodes[parent, VALUE] += 1
            nodes[parent, SIZE] += _size_in_parent(nodes, node, parent)
            byte, at = peek(data, at, end), skip_white_space(data, at + 1, end)
            if byte == COMMA:
                break
            if byte != _closer(nodes[parent, TYPE]):
                return 0, to
            node, parent, depth = parent, int(nodes[parent, PARENT]), depth - 1


@inline
def _closer(kind: int) -> int:
    return _CLOSE_OBJECT if kind == OBJECT else _CLOSE_ARRAY


@inline
def _size_in_parent(nodes: WordGrid, node: int, parent: int) -> int:
    entries = 11 + span_length(nodes[node, KEY]) if nodes[parent, TYPE] == OBJECT else 5
    return entries + (0 if nodes[node, TYPE] == LITERAL else int(nodes[node, SIZE]))


@inline
def _read_key(data: Bytes, at: int, end: int, to: int) -> tuple[int, int, int]:
    if peek(data, at, end) != QUOTE:
        return REFUSED, 0, to
    at, key, to = read_json_string(data, at + 1, end, to)
    if at == REFUSED or span_length(key) > MAX_KEY_BYTES:
        return REFUSED, 0, to
    at = skip_white_space(data, at, end)
    return at + 1 if peek(data, at, end) == COLON else REFUSED, key, to


@inline
def _read_value(data: Bytes, at: int, end: int, to: int) -> tuple[int, int, int, int, int]:
    """A scalar, or a container's opening bracket: its end, type, value and size, and the new `to`."""
    byte, word = peek(data, at, end), load32(data, at) if at + 4 <= end else 0
    if byte == QUOTE:
        at, span, to = read_json_string(data, at + 1, end, to)
        size = length = span_length(span)
        while length >= 0x80:
            size, length = size + 1, length >> 7
        return at, STRING, span, size + 1, to
    if (byte == _OPEN_OBJECT) | (byte == _OPEN_ARRAY):
        return at + 1, OBJECT if byte == _OPEN_OBJECT else ARRAY, 0, 8, to
    if (word == _NULL) | (word == _TRUE):
        return at + 4, LITERAL, int(word == _TRUE), 1, to
    if word == _FALS and at + 5 <= end and load32(data, at + 1) == _ALSE:
        return at + 5, LITERAL, 2, 1, to
    at, kind, bits = read_json_number(data, at, end, False)
    return at, kind, bits, 8, to


@subroutine
def _write_nodes(data: Bytes, to: int, nodes: WordGrid, count: int, order: Words) -> bool:
    """False if a key is repeated."""
    store8(data, to, nodes[0, TYPE])
    nodes[0, PLACE] = to + 1
    for node in range(count):
        kind, value, place = nodes[node, TYPE], nodes[node, VALUE], nodes[node, PLACE]
        if kind <= ARRAY:
            if not _write_container(data, nodes, node, order):
                return False
        elif kind == STRING:
            length = span_length(value)
            while length >= 0x80:
                store8(data, place, length | 0x80)
                place, length = place + 1, length >> 7
            store8(data, place, length)
            move_bytes(data, place + 1, data, span_start(value), span_length(value))
        elif kind != LITERAL or node == 0:
            store64(data, place, value)
    return True


@inline
def _write_container(data: Bytes, nodes: WordGrid, node: int, order: Words) -> bool:
    count, start, child = nodes[node, VALUE], nodes[node, PLACE], node + 1
    for index in range(count):
        order[index], child = child, nodes[child, AFTER]
    store64(data, start, nodes[node, SIZE] << 32 | count)
    entry, offset = start + 8, 8 + 5 * count
    if nodes[node, TYPE] == OBJECT:
        if not _sort_by_key(data, nodes, order, count):
            return False
        offset += 6 * count
        for index in range(count):
            key = nodes[order[index], KEY]
            store32(data, entry, offset)
            store16(data, entry + 4, span_length(key))
            move_bytes(data, start + offset, data, span_start(key), span_length(key))
            entry, offset = entry + 6, offset + span_length(key)
    for index in range(count):
        child = order[index]
        is_literal = nodes[child, TYPE] == LITERAL
        store8(data, entry, nodes[child, TYPE])
        store32(data, entry + 1, nodes[child, VALUE] if is_literal else offset)
        nodes[child, PLACE] = start + offset
        entry, offset = entry + 5, offset + (0 if is_literal else nodes[child, SIZE])
    return True


@inline
def _sort_by_key(data: Bytes, nodes: WordGrid, order: Words, count: int) -> bool:
    """Shell's sort, which is an insertion sort for the usual small object. False if two keys are equal."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, count):
            node, place = order[index], index
            while place >= gap:
                comparison = compare_bytes(data, nodes[order[place - gap], KEY], data, nodes[node, KEY])
                if comparison == 0:
                    return False
                if comparison < 0:
                    break
                order[place], place = order[place - gap], place - gap
            order[place] = node
        gap //= 3
    return True


@kernel
def cast_vectors(cells: Cells, to: int, dimensions: int) -> tuple[int, int]:
    """A vector is its count, 4 bytes, and that many 32-bit floats. 0 dimensions stand for any number."""
    data, given, marks = begin_cast(cells)
    for row in given:
        at, end = bounds(cells.spans[row])
        mark, count = _write_floats(data, skip_white_space(data, at, end), end, to + 4)
        if mark == RARE or count > MAX_DIMENSIONS or (dimensions and count != dimensions):
            mark = RARE
        else:
            store32(data, to, count)
            cells.kinds[row], cells.words[row] = TEXT, make_span(to, 4 + 4 * count)
            to += 4 + 4 * count
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@inline
def _write_floats(data: Bytes, at: int, end: int, to: int) -> tuple[int, int]:
    if peek(data, at, end) != _OPEN_ARRAY:
        return RARE, 0
    mark, count, at = 0, 0, skip_white_space(data, at + 1, end)
    while peek(data, at, end) != _CLOSE_ARRAY:
        if count and peek(data, at, end) != COMMA:
            return RARE, 0
        at, _, bits = read_json_number(data, skip_white_space(data, at + (count > 0), end), end, True)
        if at == REFUSED:
            return RARE, 0
        narrow = np.float32(bits_double(bits))
        mark = ROUNDED if np.isinf(narrow) else mark
        store32(data, to + 4 * count, int(np.float32(narrow).view(np.int32)))
        count, at = count + 1, skip_white_space(data, at, end)
    return mark if skip_white_space(data, at + 1, end) == end else RARE, count
