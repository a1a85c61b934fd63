"""The MariaDB behind the SQL port. It has a table for each of TiDB's, into which ingested rows are copied."""

import contextlib
import struct
import threading
from collections import defaultdict

import pymysql

from dev.mariadb import throwaway_mariadb

from . import columns as c
from . import dialect, indexes, information_schema, render, rows
from .tokens import Tokens, literal, quote

OPTIONS = (
    f"--version={dialect.VERSION}",
    "--collation-server=utf8mb4_bin",
    "--sql-mode=ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,"
    "ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_CREATE_USER,NO_ENGINE_SUBSTITUTION",
    "--explicit-defaults-for-timestamp",
    "--group-concat-max-len=1024",
    "--innodb-strict-mode=0",
    "--innodb-file-per-table=0",
)
INSERT_BYTES = 1 << 20
# How much of a table MariaDB is asked to imitate. Each is tried when it refuses the one before.
WHOLE, UNPARTITIONED, UNKEYED, PLAIN = FIDELITIES = range(4)


def create_statement(sql_name, info, fidelity, temporary=False):
    lines = [column_line(info, column, fidelity, temporary) for column in render.visible_columns(info)]
    if render.has_row_id(info) and not temporary:
        numbering = "DEFAULT (UUID_SHORT())" if render.auto_column(info) else "AUTO_INCREMENT"
        lines += [f"_tidb_rowid BIGINT INVISIBLE {numbering}", "KEY (_tidb_rowid)"]
    if (column := render.auto_column(info)) and fidelity < PLAIN:
        lines.append(f"KEY _auto_id ({quote(column['name']['O'])})")
    if fidelity < UNKEYED:
        lines += [
            render.key_clause(info, index) for index in render.indexes(info) if is_mirrored(info, index)
        ]
        lines += map(render.foreign_key_clause, info["fk_info"] or [])
    partitions = render.partition_clause(info) * (fidelity == WHOLE)
    return f"CREATE {'TEMPORARY ' * temporary}TABLE {sql_name} ({', '.join(lines)}){partitions}"


def is_mirrored(info, index):
    return not any(info["cols"][part["offset"]]["hidden"] for part in index["idx_cols"])


def column_line(info, column, fidelity=WHOLE, temporary=False):
    kind, collation, type_text = c.kind_of(column), column["type"]["Collate"], render.type_text(column)
    if kind == "vector" or (fidelity == PLAIN and kind in ("varchar", "json")):
        type_text = "longblob" if type_text.startswith("varbinary") else "longtext"
    line = f"{quote(column['name']['O'])} {type_text}"
    if collation != "binary":  # TiDB keeps UTF-8 in latin1 columns.
        line += f" COLLATE {dialect.COLLATIONS.get(collation, collation.replace('latin1', 'utf8mb4'))}"
    if fidelity == PLAIN:
        return line
    if not (expression := dialect.respell(Tokens(column["generated_expr_string"]))):
        line += (
            " NOT NULL" * c.has_flag(column, c.NOT_NULL)
            + " "
            + dialect.respell(Tokens(render.default_clause(column)))
        )
        return line + " AUTO_INCREMENT" * (column is render.auto_column(info))
    if c.is_virtual(column) or temporary:
        return f"{line} AS ({expression}) {'VIRTUAL' if c.is_virtual(column) else 'STORED'}"
    return f"{line} DEFAULT ({expression})"  # So that a query shows the ingested value, not MariaDB's own.


class Mirror:
    """MariaDB starts when it is first needed, so that tests of PD and TiKV alone do not wait for it."""

    def __init__(self, catalog, system_rows):
        self.catalog, self.system_rows = catalog, system_rows
        self.lock = threading.RLock()
        self._exits = contextlib.ExitStack()
        self._server = self._cursor = None
        self._shown = defaultdict(dict)  # table -> the record pairs that MariaDB has

    @property
    def server(self):
        with self.lock:
            if not self._server:
                self._server = self._exits.enter_context(throwaway_mariadb(*OPTIONS))
                self._cursor = self._exits.enter_context(self._server.connect()).cursor()
                self.execute(
                    "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', foreign_key_checks = 0"
                )
                self.execute("SET lock_wait_timeout = 20")
                self.execute(";".join(information_schema.setup_statements()))
                for name, values in self.system_rows().items():
                    self.insert(f"{information_schema.HOME}.{name}", values)
            return self._server

    def close(self):
        with self.lock:
            self._exits.close()

    def execute(self, sql):
        with self.lock:
            affected = self._cursor.execute(sql)
            while self._cursor.nextset():
                pass
            return affected

    def insert(self, target, values):
        """Returns how many rows went in."""
        inserted, texts, size = 0, [], 0
        for number, row in enumerate(values, start=1):
            texts.append(f"({','.join(map(literal, row))})")
            size += len(texts[-1])
            if size > INSERT_BYTES or number == len(values):
                inserted += self.execute(f"INSERT IGNORE INTO {target} VALUES {','.join(texts)}")
                texts, size = [], 0
        return inserted

    def describe(self, database, name, description):
        """Replace what information_schema says of a table."""
        owner = f"TABLE_SCHEMA = BINARY {literal(database)} AND TABLE_NAME = {literal(name)}"
        owner += f" AND TABLE_NAME = BINARY {literal(name)}"
        with self.lock:
            for system_table in information_schema.PER_TABLE:
                target = f"{information_schema.HOME}.{system_table}"
                self.execute(f"DELETE FROM {target} WHERE {owner}")
                self.insert(target, [(database, name, *row) for row in description.get(system_table, [])])

    def recreate(self, table):
        self.execute(f"DROP TABLE {table.sql_name}")
        for fidelity in FIDELITIES:
            with contextlib.suppress(pymysql.Error):
                self.execute(create_statement(table.sql_name, table.info, fidelity))
                break
        self.describe(table.database, table.name, information_schema.describe(table.info))

    def _drop_keys(self, table):
        spare, names = f"{quote(table.database)}._rebuilt", ",".join(map(quote, _stored_names(table.info)))
        self.execute(create_statement(spare, table.info, PLAIN))
        self.execute(f"INSERT IGNORE INTO {spare} ({names}) SELECT {names} FROM {table.sql_name}")
        self.execute(f"DROP TABLE {table.sql_name}; RENAME TABLE {spare} TO {table.sql_name}")

    def refresh(self, table):
        """Bring MariaDB's rows up to date with the visible record pairs."""
        with self.lock:
            if not table.is_stale:
                return
            table.is_stale, shown = False, self._shown[table]
            records = {key: value for key, value in self.catalog.pairs(table) if key[9:11] == b"_r"}
            self._delete(table, shown.items() - records.items())
            fresh = [pair for pair in records.items() if shown.get(pair[0]) != pair[1]]
            if not self._copy(table, fresh):  # Ingest checks no unique key, so MariaDB must not either.
                self._drop_keys(table)
                self._delete(table, records.items())
                self._copy(table, records.items())
            self._shown[table] = records

    def _delete(self, table, pairs):
        for pair in pairs:
            self.execute(f"DELETE FROM {table.sql_name} WHERE {self.condition(table, *pair)}")

    def condition(self, table, key, value):
        identity = indexes.row_identity(table.info, key, rows.read_cells(table.info, key, value))
        return " AND ".join(f"{quote(name)} = {literal(each)}" for name, each in identity.items())

    def _copy(self, table, pairs):
        info, values = table.info, []
        stored = [column for column in render.visible_columns(info) if not c.is_virtual(column)]
        for key, value in pairs:
            try:
                cells = rows.read_cells(info, key, value)
                row = [rows.read_value(column, cells.get(column["id"], rows.ABSENT)) for column in stored]
            except (ValueError, IndexError, struct.error) as error:
                self.catalog.cluster.violation(f"record {key.hex()} does not decode: {error}")
                continue
            values.append(row + [*indexes.row_identity(info, key, cells).values()] * render.has_row_id(info))
        return self.insert(f"{table.sql_name} ({','.join(map(quote, _stored_names(info)))})", values) == len(
            values
        )


def _stored_names(info):
    stored = [column["name"]["O"] for column in render.visible_columns(info) if not c.is_virtual(column)]
    return stored + ["_tidb_rowid"] * render.has_row_id(info)
