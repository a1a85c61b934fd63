"""How each type is selected from the target so that no bit of it is lost, and stored again as typed cells."""

from binascii import unhexlify
from dataclasses import replace

from importer.kernels.spans import NUMBER, TEXT
from importer.physical.codec.answers import Texts
from importer.physical.codec.surroundings import Surroundings
from importer.target.table import ColumnType, Family
from importer.values.constants import cast_constants
from importer.values.rows import Rows

_NUMBERED = (Family.ENUM, Family.SET, Family.BIT)
_FLOATS = (Family.FLOAT, Family.DOUBLE)
_NUMBERS = (Family.INTEGER, Family.DECIMAL, Family.YEAR)
ANY_BYTES = ColumnType(Family.TEXT, 2**32 - 1)


def selection(column_type: ColumnType) -> str:
    """A term of a SELECT, with {} for the column."""
    if column_type.is_string:  # TiDB holds gbk as UTF-8, but HEX would convert it.
        return "HEX(CONVERT({} USING utf8mb4))" if column_type.charset.startswith("gb") else "HEX({})"
    if column_type.family in _NUMBERED:
        return "CAST({} AS UNSIGNED)"
    if column_type.family in _FLOATS:  # A FLOAT would be shown with six digits.
        return "CAST({} AS DOUBLE)"
    return "{}" if column_type.family in (*_NUMBERS, Family.JSON) else "CAST({} AS CHAR)"


def cast_answers(job: Surroundings, rows: Rows, position: int, texts: Texts) -> Rows:
    """What the `selection` of a column gave, as cells. They fit already, so only their form changes."""
    column = rows.table.columns[position]
    column_type, family = column.type, column.type.family
    if column_type.is_string:
        texts = [text and unhexlify(text) for text in texts]
        column_type = ANY_BYTES
    elif family in _NUMBERED:
        column_type = ColumnType(Family.INTEGER, 8, unsigned=True)
    elif family in _FLOATS:
        column_type = ColumnType(Family.DOUBLE)
    kind = NUMBER if family in (*_NUMBERED, *_NUMBERS) else TEXT
    zone = job.rules(rows.batch).time_zone
    return cast_constants(rows.table.name, replace(column, type=column_type), texts, zone, job.sort_key, kind)
