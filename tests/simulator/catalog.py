"""The tables that exist, their id allocators, and TiDB's status port, which describes them."""

import copy
import itertools
from dataclasses import dataclass, field
from urllib.parse import unquote

from . import columns as c
from . import indexes, keys, render, rows
from .recordings import recorded_body
from .tokens import SqlError, quote

ROW_ID, AUTO_INCREMENT, AUTO_RANDOM = "_TIDB_ROWID", "AUTO_INCREMENT", "AUTO_RANDOM"
FIRST_TABLE_ID = 100_000  # Above those in the recordings.
NOT_FOUND = (404, b"404 page not found\n")


@dataclass(eq=False)
class Table:
    database: str
    info: dict
    recorded_ddl: str | None = None
    next_ids: dict = field(default_factory=dict)
    built_by_sql: set = field(default_factory=set)  # Indexes added later, which have no pairs here.
    is_stale: bool = False  # Pairs have arrived that MariaDB has not been shown.
    is_finished: bool = False  # It was checksummed or analyzed after its last ingest.
    has_sql_rows: bool = False

    def __post_init__(self):
        first = max(1, self.info["auto_inc_id"])
        self.next_ids = {ROW_ID: 1, AUTO_INCREMENT: 1, AUTO_RANDOM: max(1, self.info["auto_rand_id"])}
        self.next_ids[AUTO_INCREMENT if self.has_two_allocators else ROW_ID] = first

    @property
    def name(self):
        return self.info["name"]["O"]

    @property
    def sql_name(self):
        return f"{quote(self.database)}.{quote(self.name)}"

    @property
    def partitions(self):
        return self.info["partition"]["definitions"] if self.info["partition"] else []

    @property
    def physical_ids(self):
        return sorted([self.info["id"], *(each["id"] for each in self.partitions)])

    @property
    def has_two_allocators(self):
        return self.info["auto_id_cache"] == 1 and self.info["version"] >= 5

    @property
    def column_allocator(self):
        if self.info["auto_random_bits"]:
            return AUTO_RANDOM
        return AUTO_INCREMENT if self.has_two_allocators else ROW_ID

    @property
    def auto_random_mask(self):
        bits = (self.info["auto_random_range_bits"] or 64) - self.info["auto_random_bits"]
        return (1 << bits - rows.is_signed(render.auto_column(self.info))) - 1

    def greatest_ids(self, pairs):
        """By allocator, among the records in `pairs`."""
        greatest, column = dict.fromkeys(self.next_ids, 0), render.auto_column(self.info)
        for key, value in pairs:
            if key[9:11] == b"_r" and render.has_row_id(self.info):
                row_id = keys.read_ordered_int(key[rows.HANDLE_AT :])
                greatest[ROW_ID] = max(
                    greatest[ROW_ID], max(row_id, 0) % (1 << 63 - self.info["ShardRowIDBits"])
                )
            if key[9:11] == b"_r" and column:
                number = max(
                    0, int(rows.read_value(column, rows.read_cells(self.info, key, value)[column["id"]]))
                )
                if self.info["auto_random_bits"]:
                    number = min(number & self.auto_random_mask, self.auto_random_mask - 1)
                greatest[self.column_allocator] = max(greatest[self.column_allocator], number)
        return greatest


class Catalog:
    """Names are matched without regard to case, as in TiDB."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.databases = {}  # name -> its character set and collation
        self.tables, self.views, self.by_id = {}, set(), {}
        self.registered = {}
        self.settings = recorded_body("tidb_status", "/settings").copy()
        self._ids = itertools.count(FIRST_TABLE_ID)

    def register(self, database, name, info, ddl):
        table = Table(database, copy.deepcopy(info) | {"name": c.named(name)}, ddl)
        with self.cluster.lock:
            if clash := next((self.by_id[n] for n in table.physical_ids if n in self.by_id), None):
                assert clash.sql_name == table.sql_name, f"{clash.sql_name} has the ids of {table.sql_name}"
                self.purge(clash)
            self.registered[database.lower(), name.lower()] = table
            self.by_id |= dict.fromkeys(table.physical_ids, table)
        return table

    def renumbered(self, database, info, ddl=None):
        table = Table(database, copy.deepcopy(info), ddl)
        for each in (table.info, *table.partitions):
            each["id"] = next(self._ids)
        return table

    def recorded(self, database, name):
        """What was registered under this name. It keeps its ids only the first time that it is created."""
        table = self.registered.get((database.lower(), name.lower()))
        if not table or self.by_id.get(table.info["id"]) is table:
            return table
        return self.renumbered(database, table.info, table.recorded_ddl)

    def add(self, table):
        with self.cluster.lock:
            self.tables[table.database.lower(), table.name.lower()] = table
            self.by_id |= dict.fromkeys(table.physical_ids, table)
            for number in table.physical_ids:
                self.cluster.split_at(keys.table_prefix(number))

    def remove(self, table):
        with self.cluster.lock:
            del self.tables[table.database.lower(), table.name.lower()]
            self.purge(table)

    def purge(self, table, index_id=None):
        """Forget a table's pairs and ids, or one index's pairs."""
        with self.cluster.lock:
            ids = table.physical_ids
            prefixes = tuple(
                keys.index_prefix(n, index_id) if index_id else keys.table_prefix(n) for n in ids
            )
            for store in self.cluster.stores.values():
                store.data = {key: kept for key, kept in store.data.items() if not key.startswith(prefixes)}
            if not index_id:
                self.by_id = {number: each for number, each in self.by_id.items() if each is not table}

    def get(self, database, name):
        return self.tables.get((database.lower(), name.lower()))

    def find(self, database, name):
        if not (table := self.get(database, name)):
            raise SqlError(1146, f"Table '{database}.{name}' doesn't exist")
        return table

    def note_ingest(self, ingested_keys):
        for prefix in {key[:11] if key[9:11] == b"_r" else key[:19] for key in ingested_keys}:
            table = self.by_id.get(keys.read_ordered_int(prefix[1:]))
            if not table or prefix not in self.prefixes(table):
                self.cluster.violation(f"keys that start {prefix.hex()} belong to no table or index")
            if table:
                table.is_stale, table.is_finished = True, False

    def prefixes(self, table):
        """Of the table's records, and of each index."""
        holders = [each["id"] for each in table.partitions] or [table.info["id"]]
        found = [keys.table_prefix(number) + b"_r" for number in holders]
        for index in indexes.stored_indexes(table.info):
            owners = [table.info["id"]] if index["is_global"] else holders
            found += [keys.index_prefix(number, index["id"]) for number in owners]
        return found

    def ranges(self, table):
        return [(keys.table_prefix(number), keys.table_prefix(number + 1)) for number in table.physical_ids]

    def pairs(self, table):
        with self.cluster.lock:
            return [pair for bounds in self.ranges(table) for pair in self.cluster.read(*bounds)]

    def compare(self, table, index):
        """The records that lack their entry in `index`, and the entries that lack a record."""
        if index["id"] in table.built_by_sql:
            return [], []
        return indexes.compare(table.info, index, self.pairs(table))

    def checksum(self, table):
        return keys.checksum(self.pairs(table))

    def low_allocators(self, table):
        return [
            f"{table.sql_name}: the next {kind} is {table.next_ids[kind]}, but {greatest} was imported"
            for kind, greatest in table.greatest_ids(self.pairs(table)).items()
            if table.next_ids[kind] <= min(greatest, 2**64 - 2)  # TiDB never gives the very last id.
        ]

    def answer_status(self, _method, path, query, _body):
        first, *names = map(unquote, path.split("/")[1:])
        if path in ("/status", "/settings"):
            return 200, self.settings if path == "/settings" else recorded_body("tidb_status", path)
        if first != "schema" or len(names) > 2 or any("/" in name for name in names):
            return NOT_FOUND
        if "table_id" in query:
            if table := self.by_id.get(int(query["table_id"])):
                return 200, table.info
            return 400, f"[schema:1146]Table which ID = {query['table_id']} does not exist.".encode()
        if len(names) == 2:
            if table := self.get(*names) or self.registered.get((names[0].lower(), names[1].lower())):
                return 200, table.info
            return 400, f"[schema:1146]Table '{names[0]}.{names[1]}' doesn't exist".encode()
        if names and names[0].lower() in self.databases:
            return 200, [
                table.info
                for (database, _), table in list(self.tables.items())
                if database == names[0].lower()
            ]
        return (400, f"[schema:1049]Unknown database '{names[0]}'".encode()) if names else NOT_FOUND
