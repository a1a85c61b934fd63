"""Record pairs, decoded. A cell is a column's bytes as row format 2 holds them, or None."""

import json
import struct
from base64 import b64decode
from decimal import Decimal

from . import columns as c
from . import keys, render, wire

HANDLE_AT = 11  # After "t", the table's id and "_r".
DIGIT_BYTES = (0, 1, 1, 2, 2, 3, 3, 4, 4, 4)
ABSENT = object()


def is_signed(column):
    kind = c.kind_of(column)
    return kind in ("year", "time") or (kind in c.INTEGERS and not c.has_flag(column, c.UNSIGNED))


def read_cells(info, key, value):
    """The cells by column id. A column that the pair does not hold is left out."""
    large = value[1] & 1
    if value[0] != 0x80:
        raise ValueError(f"{value[:8].hex()} does not start a row of format 2")
    filled, empty = struct.unpack_from("<HH", value, 2)
    layout = struct.Struct(f"<{filled + empty}{'BI'[large]}{filled}{'HI'[large]}")
    numbers, data = layout.unpack_from(value, 6), value[6 + layout.size :]
    ids, ends = numbers[: filled + empty], (0, *numbers[filled + empty :])
    if ends[-1] != len(data) or list(ids[:filled]) != sorted(ids[:filled]):
        raise ValueError("the row's column ids or offsets are out of order")
    cells = {ids[n]: data[ends[n] : ends[n + 1]] if n < filled else None for n in range(len(ids))}
    return _handle_cells(info, key[HANDLE_AT:]) | cells


def _handle_cells(info, handle):
    cells, at = {}, 0
    if info["pk_is_handle"]:
        return {render.handle_columns(info)[0]["id"]: struct.pack("<q", keys.read_ordered_int(handle))}
    for column in render.handle_columns(info):
        tag, at = handle[at], at + 1
        if tag == 1:
            cell, at = keys.read_groups(handle, at)
        else:
            size = 2 + sum(DIGIT_BYTES[n] for n in _digit_groups(*handle[at : at + 2])) if tag == 6 else 8
            cell, at = handle[at : at + size], at + size
        if tag in (3, 7):
            cell = struct.pack("<q", keys.read_ordered_int(cell))
        cells[column["id"]] = cell[::-1] if tag == 4 else cell
    return cells


def read_integer(column, cell):
    return int.from_bytes(cell, "little", signed=is_signed(column))


def read_value(column, cell):
    """A number, text or bytes, as INSERT would take it. TIMESTAMP is in UTC."""
    if cell is ABSENT:  # The row is older than the column, or the column is NULL and has no default.
        return (
            b64decode(column["origin_default_bit"])
            if column["origin_default_bit"]
            else column["origin_default"]
        )
    if cell is None:
        return None
    kind = c.kind_of(column)
    if kind in c.STRINGS:
        return cell if column["type"]["Charset"] == "binary" else cell.decode(errors="replace")
    if kind in READERS:
        return READERS[kind](cell)
    number = read_integer(column, cell)
    if kind == "time":
        seconds, nanoseconds = divmod(abs(number), 10**9)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{nanoseconds // 1000:06}"
        return "-" * (number < 0) + clock
    return _date_text(number) if kind in ("date", "datetime", "timestamp") else number


def _date_text(packed):
    year, month = divmod(packed >> 46, 13)
    clock = f"{packed >> 36 & 31:02}:{packed >> 30 & 63:02}:{packed >> 24 & 63:02}.{packed & 0xFFFFFF:06}"
    return f"{year:04}-{month:02}-{packed >> 41 & 31:02} {clock}"


def _read_float(cell):
    bits = int.from_bytes(cell, "big")
    return struct.unpack(">d", (bits ^ (1 << 63 if bits >> 63 else keys.ONES)).to_bytes(8, "big"))[0]


def _digit_groups(precision, scale):
    whole = precision - scale
    return [digits for digits in (whole % 9, *[9] * (whole // 9 + scale // 9), scale % 9) if digits]


def _read_decimal(cell):
    is_negative = cell[2] < 0x80
    data = bytes(byte ^ 0xFF * is_negative for byte in bytes([cell[2] ^ 0x80]) + cell[3:])
    text = ""
    for digits in _digit_groups(cell[0], cell[1]):
        text += f"{int.from_bytes(data[: DIGIT_BYTES[digits]], 'big'):0{digits}}"
        data = data[DIGIT_BYTES[digits] :]
    return f"{Decimal((is_negative, tuple(map(int, text)), -cell[1])):f}"


def _json_text(tag, body):
    if tag == 4:
        return ("null", "true", "false")[body[0]]
    if tag in (9, 10):
        return str(int.from_bytes(body[:8], "little", signed=tag == 9))
    if tag == 11:
        return _json_number(struct.unpack_from("<d", body)[0])
    if tag == 12:
        size, at = wire.read_varint(body, 0)
        return _json_string(body[at : at + size])
    if tag not in (1, 3):
        raise ValueError(f"JSON of type {tag} is not decoded")
    count, size = struct.unpack_from("<II", body)
    items, body = [], body[:size]
    for number in range(count):
        at = 8 + 6 * count * (tag == 1) + 5 * number
        start = at + 1 if body[at] == 4 else struct.unpack_from("<I", body, at + 1)[0]
        items.append(_json_text(body[at], body[start:]))
    if tag == 3:
        return f"[{', '.join(items)}]"
    names = (
        _json_string(body[at : at + size]) for at, size in struct.iter_unpack("<IH", body[8 : 8 + 6 * count])
    )
    return "{" + ", ".join(map("{}: {}".format, names, items)) + "}"


def _json_string(data):
    text = json.dumps(data.decode(errors="replace"), ensure_ascii=False)
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _json_number(number):
    if not number or 1e-6 <= abs(number) < 1e21:
        return f"{Decimal(repr(number)).normalize():f}"
    return f"{Decimal(repr(number)).normalize():e}"


def _read_vector(cell):
    return "[" + ",".join(f"{number:.7g}" for (number,) in struct.iter_unpack("<f", cell[4:])) + "]"


READERS = {
    "float": _read_float,
    "double": _read_float,
    "decimal": _read_decimal,
    "json": lambda cell: _json_text(cell[0], cell[1:]),
    "vector": _read_vector,
}
