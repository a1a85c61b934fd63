"""Which rows each index leads to: the work of ADMIN CHECK TABLE, and what a lookup by index can find."""

from . import columns as c
from . import keys, render, rows
from .recordings import sort_key

COLUMNS_AT = 19  # After "t", the table's id, "_i" and the index's id.


def stored_indexes(info):
    """The indexes that have pairs of their own."""
    listed = info["index_info"] or []
    return [i for i in listed if not (i["is_primary"] and info["is_common_handle"]) and not i["vector_index"]]


def compare(info, index, pairs):
    """The records that lack their entry in `index`, and the entries that no record accounts for.

    Values of virtual columns are in no record, so an index on one is only checked for its number of entries.
    """
    tag = b"_i" + keys.ordered_int(index["id"])
    entries = {key: value for key, value in pairs if key[9:COLUMNS_AT] == tag}
    records = [(key, value) for key, value in pairs if key[9:11] == b"_r"]
    if any(c.is_virtual(info["cols"][part["offset"]]) for part in index["idx_cols"]):
        if index["mv_index"]:
            return [], []
        return records[len(entries) :], list(entries.items())[len(records) :]
    missing = []
    for key, value in records:
        entry, handle = _expected_entry(info, index, key, rows.read_cells(info, key, value))
        if entry not in entries or handle not in entries.pop(entry):
            missing.append((key, value))
    return missing, list(entries.items())


def _expected_entry(info, index, key, cells):
    """An entry's key, and the handle that its value must hold if the key does not."""
    parts = [_key_part(info["cols"][part["offset"]], part["length"], cells) for part in index["idx_cols"]]
    table_id = info["id"] if index["is_global"] else keys.read_ordered_int(key[1:])
    entry, handle = keys.index_prefix(table_id, index["id"]) + b"".join(parts), key[rows.HANDLE_AT :]
    if not index["is_unique"] or b"\0" in parts:
        return entry + (handle if info["is_common_handle"] else b"\3" + handle), b""
    return entry, handle if info["is_common_handle"] else bytes([handle[0] ^ 0x80]) + handle[1:]


def _key_part(column, prefix_length, cells):
    cell, kind = cells.get(column["id"]), c.kind_of(column)
    if cell is None:
        return b"\0"
    if kind in c.STRINGS:
        cut = _prefix(cell, prefix_length, column["type"]["Charset"])
        return b"\1" + keys.encode_key(sort_key(cut, column["type"]["Collate"]))
    if kind in ("float", "double", "decimal"):
        return (b"\6" if kind == "decimal" else b"\5") + cell
    number = rows.read_integer(column, cell)
    if rows.is_signed(column):
        return (b"\7" if kind == "time" else b"\3") + keys.ordered_int(number)
    return b"\4" + number.to_bytes(8, "big")


def _prefix(cell, length, charset):
    if length < 0:
        return cell
    if charset in ("binary", "ascii"):
        return cell[:length]
    text = cell.decode(errors="surrogateescape")
    if len(text) <= length:
        return cell
    return "".join(
        "\ufffd" if "\udc80" <= letter <= "\udcff" else letter for letter in text[:length]
    ).encode()


def row_identity(info, key, cells):
    """The columns and values by which SQL finds a record."""
    if render.has_row_id(info):
        return {"_tidb_rowid": keys.read_ordered_int(key[rows.HANDLE_AT :])}
    return {
        each["name"]["O"]: rows.read_value(each, cells[each["id"]]) for each in render.handle_columns(info)
    }
