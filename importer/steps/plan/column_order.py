"""Rows without field names follow their own definition, which a shard or an existing table may not share."""

from collections.abc import Sequence
from functools import lru_cache

from importer.errors import SourceError
from importer.steps.plan.inventory import Inventory
from importer.steps.results import Part
from importer.target.create_table import read_create_table
from importer.target.table import TableName


@lru_cache(64)
def column_names(sql: str, name: TableName) -> tuple[str, ...]:
    try:
        return read_create_table(sql, name).column_names
    except SourceError:  # The server judges it when the table is created.
        return ()


def ordered_parts(inventory: Inventory, name: TableName, columns: Sequence[str]) -> list[Part]:
    """The table's parts. Each whose own definition orders `columns` otherwise says how."""
    places = {column.lower(): place for place, column in enumerate(columns)}
    parts = []
    for part, sql in zip(inventory.parts[name], inventory.own_definitions(name), strict=False):
        own = column_names(sql, name) if sql else ()
        order = [places[column.lower()] for column in own if column.lower() in places]
        parts.append(part if order == sorted(order) else _with_order(part, own))
    return parts


def _with_order(part: Part, order: tuple[str, ...]) -> Part:
    file = part.file.model_copy(update={"column_order": order})
    chunks = part.chunks and tuple(chunk.model_copy(update={"file": file}) for chunk in part.chunks)
    return part.model_copy(update={"file": file, "chunks": chunks})
