"""The character sets that a SQL file may be in.

A file is not decoded as a whole, because its strings hold the raw bytes of binary columns too. Each string is
decoded once it is known to be bound for a column of text.
"""

from functools import cache

import numpy as np

from importer.errors import SourceError
from importer.formats.batch import Batch
from importer.formats.sql.charset_kernels import MAX_GROWTH, decode_cells
from importer.formats.sql.literals import UNDECODED
from importer.kernels.jit import Words
from importer.kernels.spans import TEXT
from importer.target.table import Column, Family, Table

UTF8 = "utf8mb4"
UTF8_NAMES = (UTF8, "utf8", "utf8mb3", "ascii", "binary")
DOUBLE_BYTE = ("gbk", "gb18030")  # Those whose second bytes may look like a backslash or a backquote.

# Only character sets that Python decodes as the server does.
CODECS = {
    UTF8: "utf-8",
    "latin1": "cp1252",
    "latin2": "iso8859-2",
    "latin5": "iso8859-9",
    "latin7": "iso8859-13",
    "cp850": "cp850",
    "cp852": "cp852",
    "cp1250": "cp1250",
    "cp1251": "cp1251",
    "cp1257": "cp1257",
    "koi8r": "koi8-r",
    "gb2312": "gb2312",
    "gbk": "gbk",
    "gb18030": "gb18030",
    "euckr": "cp949",
}
# The server's latin1 is Windows-1252, with its five gaps filled by the controls of the same number.
_LATIN1 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


def decode(text: bytes, charset: str) -> str:
    if charset == "latin1":
        return text.decode("latin-1").translate(_LATIN1)
    return text.decode(CODECS[charset])


def decode_batch(batch: Batch, table: Table, charset: str, text_bytes: int) -> None:
    """Turn UNDECODED cells into TEXT. `text_bytes` is at least the size of them all."""
    batch.arena.reserve(MAX_GROWTH * text_bytes)
    fed = dict(zip(batch.columns.fields, table.columns, strict=True))
    for field in range(len(batch.spans)):
        _decode_field(batch, field, fed.get(field), charset)


def _decode_field(batch: Batch, field: int, column: Column | None, charset: str) -> None:
    arena, spans, kinds = batch.arena, batch.spans[field, : batch.count], batch.kinds[field, : batch.count]
    row = 0 if column and _holds_text(column) else batch.count
    while row < batch.count:
        row, arena.used = decode_cells(arena.data, arena.used, spans, kinds, row, _characters(charset))
        if row < batch.count:  # GB18030's four-byte characters, or damage.
            try:
                spans[row] = arena.append(decode(arena.read(int(spans[row])), charset).encode())
            except UnicodeDecodeError as error:
                raise SourceError(
                    f"The byte 0x{error.object[error.start]:02X} is not part of any {charset} character.",
                    at=batch.place(row)._replace(field=field + 1, column=column.name if column else None),
                    fix="Correct the file's SET NAMES or, if it has none, mydumper.data-character-set.",
                ) from None
            row += 1
    kinds[kinds == UNDECODED] = TEXT


def _holds_text(column: Column) -> bool:
    if column.type.is_string:
        return column.type.is_text
    return column.type.family not in (Family.BIT, Family.OTHER)


@cache
def _characters(charset: str) -> Words:
    """The table that `decode_cells` takes."""
    table = np.zeros(2**16, np.int64)
    has_pairs = charset in (*DOUBLE_BYTE, "gb2312", "euckr")
    for code in (*range(0x100), *(range(0x8100, 0xFF00) if has_pairs else ())):
        try:
            character = decode(code.to_bytes(1 if code < 0x100 else 2), charset).encode()
        except UnicodeDecodeError:
            continue
        table[code] = len(character) << 32 | int.from_bytes(character, "little")
    return table
