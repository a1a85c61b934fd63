"""Decimals of up to 18 digits that are stored as big-endian bytes, as Arrow, Hive and Aurora store them.

Arrow spends 20 ns widening each, which is half of its time on a table of prices. So it is shown a footer in
which they are plain bytes, and a kernel reads those. In Thrift's compact form such a column is described as

    | 18 | name's length | name | 25 | 0a      | scale, precision, logical type ... | 00 |
      field 4, a string           two fields on: the converted type, DECIMAL

Each field's id is a step from the last. Making that step 15 turns the rest into unknown fields, which are
skipped. A footer that is laid out otherwise is left alone, and is merely slower to read.
"""

import numpy as np
import pyarrow as pa
import pyarrow._parquet as pq

from importer.formats.arrow_kernels import read_big_endian

MAX_WORD_DIGITS = 18
MAX_NAME_BYTES = 127  # Its length takes one byte.

_ANNOTATED, _HIDDEN = b"\x25\x0a", b"\xf5\x0a"


def hide_short_decimals(metadata: pq.FileMetaData) -> pq.FileMetaData:
    columns = list(metadata.schema)
    short = {leaf for leaf, column in enumerate(columns) if _is_short_decimal(column)}
    if not short:
        return metadata
    metadata.write_metadata_file(out := pa.BufferOutputStream())
    footer = out.getvalue().to_pybytes()
    for name in (columns[leaf].name.encode() for leaf in short):
        named = bytes([0x18, len(name)]) + name
        footer = footer.replace(named + _ANNOTATED, named + _HIDDEN, 1)
    (reader := pq.ParquetReader()).open(pa.BufferReader(footer))
    changed = reader.metadata
    differing = {leaf for leaf, column in enumerate(changed.schema) if not column.equals(columns[leaf])}
    return changed if differing == short else metadata


def restore_decimals(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """`array` as decimals, if it is the plain bytes of a column of the decimal type `kind`."""
    if not pa.types.is_fixed_size_binary(array.type):
        return array
    validity, data = array.buffers()
    words = np.empty(array.offset + len(array), np.int64)
    read_big_endian(np.frombuffer(data, np.uint8), array.type.byte_width, words)
    buffers = [validity, pa.py_buffer(words)]
    return pa.Array.from_buffers(
        pa.decimal64(kind.precision, kind.scale), len(array), buffers, offset=array.offset
    )


def _is_short_decimal(column: pq.ColumnSchema) -> bool:
    return bool(
        column.physical_type == "FIXED_LEN_BYTE_ARRAY"
        and column.converted_type == "DECIMAL"
        and column.length <= 8
        and column.precision <= MAX_WORD_DIGITS
        and column.path == column.name
        and not column.max_repetition_level
        and len(column.name.encode()) <= MAX_NAME_BYTES
    )
