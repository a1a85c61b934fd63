"""Arrow's nested values as JSON text."""

import base64
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import types

from importer.formats.arrow_cells import Spelling, Values, as_words, is_binary, new_cells
from importer.kernels.buffers import Arena


def as_json(values: Values, spelling: Spelling) -> list[bytes]:
    """Each value as JSON text. Numbers keep their digits, and a map becomes an object."""
    array, kind = values.array, values.array.type
    if types.is_dictionary(kind):
        return as_json(Values(array.dictionary_decode()), spelling)
    if isinstance(kind, pa.JsonType):
        return [text or b"null" for text in array.storage.cast(pa.large_binary()).to_pylist()]
    if isinstance(array, pa.ExtensionArray) and not isinstance(kind, pa.UuidType):
        return as_json(values.apply(lambda extended: extended.storage), spelling)
    if types.is_struct(kind):
        keys = [msgspec.json.encode(field.name) + b":" for field in kind]
        fields = [as_json(values.field(index), spelling) for index in range(len(keys))]
        texts = [b"{%b}" % b",".join(map(bytes.__add__, keys, row)) for row in zip(*fields, strict=True)]
    elif types.is_map(kind):
        as_list = values.apply(lambda maps: maps.cast(pa.list_(pa.struct(maps.values.type))))
        entries = as_list.apply(lambda lists: lists.flatten())
        keys, items = (as_json(entries.field(index), spelling) for index in (0, 1))
        keys = [key if key.startswith(b'"') else msgspec.json.encode(key.decode()) for key in keys]
        texts = _group(b"{%b}", list(map(b":".join, zip(keys, items, strict=True))), as_list.array)
    elif types.is_nested(kind):
        texts = _group(b"[%b]", as_json(values.apply(lambda lists: lists.flatten()), spelling), array)
    else:
        texts = _leaves_as_json(values, spelling)
    if array.null_count:
        for row in np.flatnonzero(array.is_null()).tolist():
            texts[row] = b"null"
    return texts


def _group(brackets: bytes, items: list[bytes], lists: pa.Array) -> list[bytes]:
    ends = np.cumsum(as_words(lists.value_lengths().fill_null(0))).tolist() if len(lists) else []
    return [brackets % b",".join(items[start:end]) for start, end in pairwise([0, *ends])]


def _leaves_as_json(values: Values, spelling: Spelling) -> list[bytes]:
    kind = values.array.type
    cells = new_cells(Arena(), len(values.array))
    cells.fill(values, spelling)
    if types.is_boolean(kind):
        return [b"true" if text == b"1" else b"false" for text in cells.texts()]
    if types.is_integer(kind) or types.is_decimal(kind) or types.is_floating(kind):
        return cells.texts()  # JSON has no NaN, so a JSON column will refuse that row.
    if is_binary(kind):
        return [b'"%b"' % base64.b64encode(text) for text in cells.texts()]
    # Latin-1 carries each byte through, so that the cast is the one to judge the text's UTF-8.
    return [msgspec.json.encode(text.decode("latin-1")).decode().encode("latin-1") for text in cells.texts()]
