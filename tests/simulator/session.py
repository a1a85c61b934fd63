"""One SQL session. A handler returns SQL for MariaDB to run in the statement's place, or a finished reply."""

import functools
import itertools
import re

from . import admin, definitions, dialect, render
from .ddl import find_index
from .front import renamed
from .recordings import replies, sort_key
from .tokens import SqlError, Tokens, literal, quote, scan

DUPLICATE, TABLE_DENIED = 1062, 1142
INSERT_HEAD_TOKENS = 2100  # Enough for the names of the widest table.
MAX_NAME_BYTES = 256
WEIGHT = re.compile(
    r"HEX\(WEIGHT_STRING\(CONVERT\(_utf8mb4 x'([0-9a-f]*)' USING (\w+)\) COLLATE `?(\w+)`?\)\)", re.IGNORECASE
)
HINTS = [f"{verb} {noun}" for verb in ("USE", "FORCE", "IGNORE") for noun in ("INDEX", "KEY")]
SWITCH_VALUES = {"1": "ON", "0": "OFF", "TRUE": "ON", "FALSE": "OFF", "ON": "ON", "OFF": "OFF"}


class Session:
    def __init__(self, simulator, backend):
        self.simulator, self.backend = simulator, backend
        self.cluster, self.catalog, self.mirror = simulator.cluster, simulator.catalog, simulator.mirror
        self.variables = dict(simulator.variables)
        self.is_optimistic, self.late_duplicate = False, None

    def split(self, sql):
        return [str(part) for part in Tokens(scan(sql, self.backend.reads_backslashes)).split(";")]

    def execute(self, sql):
        self.simulator.statements.append(sql[:200])
        for action in self.cluster.faults.hooks["sql"]:
            action(sql)
        sql = self.simulator.rewrite(sql)
        sql = WEIGHT.sub(_weight, sql) if "WEIGHT_STRING" in sql[:100] else sql
        scanner = scan(sql.rstrip("; \n"), self.backend.reads_backslashes)
        head = list(itertools.islice(scanner, 1))
        if head and head[0].key in ("INSERT", "REPLACE"):
            before_values = itertools.takewhile(lambda token: token.key not in ("VALUES", "SELECT"), scanner)
            return self.insert(Tokens(itertools.islice(before_values, INSERT_HEAD_TOKENS)), sql)
        tokens = Tokens([*head, *scanner])
        handler = HANDLERS.get(tokens.accept(*HANDLERS), Session.query)
        result = handler(self, tokens)
        return self.backend.run(result or "DO 0") if isinstance(result, str | None) else result

    def forward(self, tokens):
        """The whole statement, respelled."""
        return self.backend.run(dialect.respell(Tokens(tokens.all), self.variables) or "DO 0")

    def table_name(self, tokens):
        database, name = tokens.qualified_name()
        if not (database := database or self.backend.rows("SELECT DATABASE()")[0][0]):
            raise SqlError(1046, "No database selected")
        return database, name

    def table(self, tokens):
        return self.catalog.find(*self.table_name(tokens))

    def query(self, tokens):
        tokens.at, names = (
            0,
            {token.value.lower() for token in tokens.all if token.kind in ("word", "quoted")},
        )
        reads_view = any(name in names for _, name in list(self.catalog.views))
        for table in list(self.catalog.tables.values()):
            if table.is_stale and (reads_view or table.name.lower() in names):
                self.mirror.refresh(table)
        if "cluster_info" in names:
            admin.require(self, "PROCESS")
        return _with_long_names_cut(self.forward(self.without_hints(tokens)), Tokens(tokens.all))

    def update(self, tokens):
        try:
            return self.query(tokens)
        except SqlError as error:
            if error.args[0] != TABLE_DENIED:
                raise
            raise SqlError(8121, "privilege check for 'Update' fail") from None

    def without_hints(self, tokens):
        """MariaDB's indexes know nothing of ingested ones. So a forced index hides the rows that it lacks."""
        out, source_at, rows_lacking = [], 0, functools.cache(self.rows_lacking)
        while tokens:
            if not (hint := tokens.accept(*HINTS)):
                out.append(tokens.take())
                source_at = len(out) if out[-1].key in ("FROM", "JOIN") else source_at
                continue
            source, wanted = Tokens(out[source_at:]), [part.name() for part in tokens.group().split()]
            if not (table := self.catalog.get(*self.table_name(source))):
                continue
            lacking = [row for name in wanted for row in rows_lacking(table, name)]
            if lacking and not hint.startswith("IGNORE"):
                columns = "*" + ", _tidb_rowid" * render.has_row_id(table.info)
                found = f"SELECT {columns} FROM {table.sql_name} WHERE NOT ({' OR '.join(lacking)})"
                out[source_at:] = scan(f" ({found}) {source or quote(table.name)}")
        return Tokens(out)

    def rows_lacking(self, table, index_name):
        index = find_index(table.info, index_name)
        if index_name.lower() == "primary" and not render.has_row_id(table.info):
            return []
        if not index or (index["is_invisible"] and self.variables["tidb_opt_use_invisible_indexes"] == "OFF"):
            raise SqlError(1176, f"Key '{index_name}' doesn't exist in table '{table.name}'")
        return [self.mirror.condition(table, *pair) for pair in self.catalog.compare(table, index)[0]]

    def insert(self, head, sql):
        ignores = head.accept("IGNORE")
        head.accept("INTO")
        if not (table := self.catalog.get(*self.table_name(head))):
            return self.backend.run(sql)
        names = [part.name().lower() for part in head.optional_group().split()]
        if "_tidb_rowid" in names and self.variables["tidb_opt_write_row_id"] == "OFF":
            raise SqlError(1105, "insert, update and replace statements for _tidb_rowid are not supported")
        admin.check_automatic_ids(self, table, names)
        self.mirror.refresh(table)
        reply = self.run_insert(sql)
        if names == ["_tidb_rowid"] and ignores:
            admin.pass_row_id(self, table, int(re.search(r"(\d+)\W*$", sql)[1]))
        else:
            table.has_sql_rows = True
        return reply

    def run_insert(self, sql):
        """An optimistic transaction learns of a duplicate only when it commits."""
        try:
            return self.backend.run(sql)
        except SqlError as error:
            checks_now = not self.is_optimistic or self.variables["tidb_constraint_check_in_place"] == "ON"
            if checks_now or error.args[0] != DUPLICATE:
                raise
            self.late_duplicate = self.late_duplicate or error
        [reply] = self.backend.run(re.sub("(?i)INSERT", "INSERT IGNORE", sql, count=1))
        records = re.search(rb"Records: (\d+)", reply)
        return self.backend.ok(int(records[1]) if records else 1)

    def begin(self, tokens):
        mode = tokens.accept("OPTIMISTIC", "PESSIMISTIC") or self.variables["tidb_txn_mode"].upper()
        self.is_optimistic = mode == "OPTIMISTIC"
        return "BEGIN"

    def commit(self, _):
        duplicate, self.late_duplicate, self.is_optimistic = self.late_duplicate, None, False
        reply = self.backend.run("ROLLBACK" if duplicate else "COMMIT")
        if duplicate:
            raise duplicate
        with self.cluster.lock:
            if self.cluster.faults.strikes("lost_commit_reply"):
                raise ConnectionError("the reply to COMMIT is lost")
        return reply

    def roll_back(self, tokens):
        if not tokens:
            self.is_optimistic, self.late_duplicate = False, None
        return self.forward(tokens)

    def set_variables(self, tokens):
        if tokens.peek().key in ("NAMES", "TRANSACTION", "PASSWORD"):
            return self.forward(tokens)
        others, changes = [], []
        for part in tokens.split():
            is_global = (
                part.accept("GLOBAL", "SESSION") == "GLOBAL" or "@@global." in part.peek().text.lower()
            )
            target = part.take()
            is_users = re.match("@[^@]", target.text)
            if is_users or (name := dialect.variable_name(target.value)) not in self.variables:
                others.append(dialect.respell(Tokens(part.all), self.variables))
                continue
            part.expect("=", ":=")
            value = dialect.VARIABLES[name] if part.accept("DEFAULT") else part.take().value
            if dialect.VARIABLES[name] in SWITCH_VALUES.values() and not (
                value := SWITCH_VALUES.get(value.upper())
            ):
                raise SqlError(1231, f"Variable '{name}' can't be set to that value")
            changes.append((self.simulator.variables if is_global else self.variables, name, value))
        reply = self.backend.run(f"SET {', '.join(others)}" if others else "DO 0")
        for scope, name, value in changes:
            scope[name] = value
        return reply

    def show_variables(self, tokens):
        own = dialect.select_rows(["Variable_name", "Value"], list(self.variables.items()))
        theirs = "SELECT LOWER(VARIABLE_NAME), VARIABLE_VALUE FROM information_schema.SESSION_VARIABLES"
        theirs += f" WHERE VARIABLE_NAME NOT IN ({', '.join(map(literal, self.variables))})"
        condition = f"WHERE Variable_name {tokens}" if tokens.peek().key == "LIKE" else tokens
        return f"SELECT * FROM ({own} UNION ALL {theirs}) AS variables {condition} ORDER BY 1"

    def tidb_version(self, _):
        recorded = next(entry for entry in replies("tidb_sql") if entry["sql"] == "SELECT tidb_version()")
        return dialect.select_rows(recorded["columns"], recorded["rows"])


def _with_long_names_cut(reply, tokens):
    """TiDB names a column after its expression, and cuts that name even inside a character."""
    if tokens.accept("SELECT") and not str(tokens).isascii():
        for position, term in enumerate(tokens.split("FROM")[0].split(), 1):
            name = str(term).encode(errors="surrogateescape")
            if len(name) > MAX_NAME_BYTES and "AS" not in [token.key for token in term.all[-2:]]:
                reply[position] = renamed(reply[position], name[:MAX_NAME_BYTES])
    return reply


def _weight(match):
    text, charset, collation = bytes.fromhex(match[1]), match[2].lower(), match[3].lower()
    if collation == "utf8mb4_0900_ai_ci" and "\U0002cea1".encode() in text:
        raise ConnectionError("TiDB closes the connection when asked for this weight")
    if charset == "ascii":
        text = text.decode().encode("ascii", errors="replace")
    return f"'{sort_key(text, collation).hex().upper()}'"


HANDLERS = {
    "BEGIN": Session.begin,
    "START TRANSACTION": Session.begin,
    "COMMIT": Session.commit,
    "ROLLBACK": Session.roll_back,
    "UPDATE": Session.update,
    "SET": Session.set_variables,
    "SHOW VARIABLES": Session.show_variables,
    "SHOW SESSION VARIABLES": Session.show_variables,
    "SHOW GLOBAL VARIABLES": Session.show_variables,
    "SELECT TIDB_VERSION ( )": Session.tidb_version,
    "KILL TIDB": lambda _, tokens: f"KILL {tokens}",
    **admin.HANDLERS,
    **definitions.HANDLERS,
}
