"""The column types that match a Parquet file's own."""

import pyarrow as pa
from pyarrow import types

from importer.formats.arrow_cells import is_binary
from importer.proposal.profile import MAX_DECIMAL_DIGITS, MAX_DECIMAL_SCALE

_INTEGERS = {8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}
_FRACTIONS = {"s": "", "ms": "(3)", "us": "(6)", "ns": "(6)"}


def sql_type(kind: pa.DataType) -> str | None:
    """None where the values must decide, as the length of strings does."""
    if types.is_dictionary(kind):
        return sql_type(kind.value_type)
    if isinstance(kind, pa.UuidType):
        return "CHAR(36)"
    if types.is_boolean(kind):
        return "BOOLEAN"
    if types.is_integer(kind):
        return _INTEGERS[kind.bit_width] + (" UNSIGNED" if types.is_unsigned_integer(kind) else "")
    if types.is_floating(kind):
        return "DOUBLE"  # A FLOAT column shows only six digits.
    if types.is_decimal(kind) and kind.precision <= MAX_DECIMAL_DIGITS and kind.scale <= MAX_DECIMAL_SCALE:
        return f"DECIMAL({kind.precision},{kind.scale})"
    if types.is_date(kind):
        return "DATE"
    if types.is_timestamp(kind):
        return "DATETIME" + _FRACTIONS[kind.unit]  # TIMESTAMP ends in 2038.
    if types.is_time(kind):
        return "TIME" + _FRACTIONS[kind.unit]
    return "LONGBLOB" if is_binary(kind) else None
