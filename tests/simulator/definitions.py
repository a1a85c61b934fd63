"""Statements that define things. Each runs in MariaDB, as its user, before it changes the catalog."""

import copy
import re

from . import admin, ddl, information_schema, mirror, render
from . import columns as c
from .dialect import select_rows, warn
from .tokens import SqlError, Tokens, quote, unsupported

SERVER_COLLATION = ("utf8mb4", "utf8mb4_bin")
FINAL_ERRORS = (1044, 1049, 1050, 1060, 1142)  # No rights, no database, or a name in use.


def create_database(session, tokens):
    condition, name = tokens.accept("IF NOT EXISTS") or "", tokens.name()
    collation = ddl.parse_options(tokens, {}, SERVER_COLLATION)
    reply = session.backend.run(f"CREATE DATABASE {condition} {quote(name)}")
    session.catalog.databases.setdefault(name.lower(), collation)
    return reply


def drop_database(session, tokens):
    tokens.accept("IF EXISTS")
    name = tokens.name()
    reply = session.backend.run(f"SET STATEMENT foreign_key_checks = 0 FOR {Tokens(tokens.all)}")
    session.catalog.databases.pop(name.lower(), None)
    for database, table in [*session.catalog.tables, *session.catalog.views]:
        if database == name.lower():
            _forget(session, name, table)
    return reply


def _forget(session, database, name):
    if table := session.catalog.get(database, name):
        session.catalog.remove(table)
    session.catalog.views.discard((database.lower(), name.lower()))
    session.mirror.describe(database, table.name if table else name, {})


def publish(session, table):
    session.mirror.describe(table.database, table.name, information_schema.describe(table.info))


def _definition(session, tokens, database, name):
    if tokens.accept("LIKE"):
        return session.table(tokens).info | {"name": c.named(name), "fk_info": None}
    info = ddl.translate(name, tokens, session.catalog.databases.get(database.lower(), SERVER_COLLATION))
    return _in_zone(session, info, "@@time_zone, '+00:00'")


def _in_zone(session, info, zones):
    def convert(text):
        return session.backend.rows(f"SELECT CONVERT_TZ('{text}', {zones})")[0][0]

    return c.shift_timestamp_defaults(copy.deepcopy(info), convert)


def create_table(session, tokens):
    may_exist = tokens.accept("IF NOT EXISTS")
    database, name = session.table_name(tokens)
    catalog = session.catalog
    try:
        if catalog.get(database, name):
            raise SqlError(1050, f"Table '{database}.{name}' already exists")
        table = catalog.recorded(database, name)
        table = table or catalog.renumbered(database, _definition(session, tokens, database, name))
        reply = _create_mirror(session, table)
    except SqlError as error:
        if may_exist and error.args[0] == 1050:
            return warn(*error.args)
        raise
    catalog.add(table)
    publish(session, table)
    return reply


def _create_mirror(session, table):
    for fidelity in mirror.FIDELITIES:
        statement = mirror.create_statement(table.sql_name, table.info, fidelity)
        try:
            return session.backend.run(f"SET STATEMENT sql_mode = '', time_zone = '+00:00' FOR {statement}")
        except SqlError as error:
            if error.args[0] in FINAL_ERRORS or fidelity == mirror.PLAIN:
                raise
    return None


def create_temporary_table(session, tokens):
    condition = tokens.accept("IF NOT EXISTS") or ""
    database, name = session.table_name(tokens)
    info = _in_zone(session, _definition(session, tokens, database, name), "'+00:00', @@time_zone")
    if info["partition"]:
        raise SqlError(1562, "Cannot create temporary table with partitions")
    for option, key in (("auto_random", "auto_random_bits"), ("shard_row_id_bits", "ShardRowIDBits")):
        if info[key]:
            raise SqlError(8006, f"`{option}` is unsupported on temporary tables.")
    return mirror.create_statement(
        f"{condition} {quote(database)}.{quote(name)}", info, mirror.WHOLE, temporary=True
    )


def drop(session, tokens):
    tokens.accept("IF EXISTS")
    names = [session.table_name(part) for part in tokens.split()]
    reply = session.forward(tokens)
    for database, name in names:
        is_view = (database.lower(), name.lower()) in session.catalog.views
        if is_view == (tokens.all[1].key == "VIEW"):
            _forget(session, database, name)
    return reply


def truncate(session, tokens):
    tokens.accept("TABLE")
    if not (old := session.catalog.get(*session.table_name(tokens))):
        return session.forward(tokens)
    reply = session.forward(tokens)
    session.catalog.remove(old)
    session.catalog.add(table := session.catalog.renumbered(old.database, old.info, old.recorded_ddl))
    publish(session, table)
    return reply


def create_other(session, tokens):
    if kind := tokens.accept("UNIQUE INDEX", "INDEX"):
        name, _, table = tokens.name(), tokens.expect("ON"), session.table(tokens)
        return _alter(session, table, [Tokens(f"ADD {kind} {quote(name)} {tokens}")])
    reply = session.forward(tokens)
    while tokens and tokens.peek().key != "AS":
        if tokens.take().key == "VIEW":
            database, name = session.table_name(tokens)
            session.catalog.views.add((database.lower(), name.lower()))
            session.mirror.describe(database, name, information_schema.describe_view())
    return reply


def drop_index(session, tokens):
    name, _ = tokens.name(), tokens.expect("ON")
    return _alter(session, session.table(tokens), [Tokens(f"DROP INDEX {quote(name)}")])


def alter_table(session, tokens):
    table = session.table(tokens)
    is_forced = tokens.accept("FORCE")
    if option := tokens.accept("AUTO_INCREMENT", "AUTO_RANDOM_BASE"):
        return admin.rebase(session, table, option, tokens.number(), is_forced)
    if tokens.accept("AUTO_ID_CACHE") and (tokens.number() == 1) != table.has_two_allocators:
        problem = "the underlying implementation is different"
        raise SqlError(1105, f"Can't Alter AUTO_ID_CACHE between 1 and non-1, {problem}")
    return _alter(session, table, tokens.split())


def _alter(session, table, changes):
    session.mirror.refresh(table)
    info = copy.deepcopy(table.info)
    clauses = [clause for change in changes if (clause := _change(info, change))]
    try:
        reply = session.backend.run(f"ALTER TABLE {table.sql_name} {', '.join(clauses)}")
    except SqlError as error:
        code, message = error.args
        raise SqlError(code, re.sub("(?<=for key ')", lambda _: f"{table.name}.", message)) from None
    before, after = ({index["id"] for index in each["index_info"] or []} for each in (table.info, info))
    for index_id in before - after:
        session.catalog.purge(table, index_id)
    table.info, table.recorded_ddl = info, None
    table.built_by_sql |= after - before
    publish(session, table)
    return reply


def _change(info, tokens):
    """Apply one clause of ALTER TABLE to `info`, and return it as MariaDB needs it."""
    if tokens.accept("DISABLE KEYS", "ENABLE KEYS", "SET TIFLASH REPLICA") or ddl.parse_ttl(tokens, info):
        return None
    if dropped := tokens.accept("DROP PRIMARY KEY", "DROP INDEX", "DROP KEY"):
        return _drop_key(info, "PRIMARY" if dropped == "DROP PRIMARY KEY" else tokens.name())
    if not tokens.accept("ADD"):
        raise unsupported(f"ALTER TABLE ... {tokens}")
    if tokens.peek().key not in ddl.KEY_WORDS:
        tokens.accept("COLUMN")
        if ddl.add_column(info, tokens, [column["name"]["L"] for column in info["cols"]]):
            raise unsupported("adding a column and its key at once")
        info["cols"][-1]["origin_default"] = info["cols"][-1]["default"]
        return f"ADD COLUMN {mirror.column_line(info, info['cols'][-1])}"
    if tokens.peek().key == "PRIMARY":  # One that is added later is never clustered.
        tokens = Tokens(f"{tokens} NONCLUSTERED")
    foreign_keys, index = info["fk_info"], ddl.add_key(info, tokens)
    if info["fk_info"] is not foreign_keys:
        return f"ADD {render.foreign_key_clause(info['fk_info'][-1])}"
    return index and mirror.is_mirrored(info, index) and f"ADD {render.key_clause(info, index)}"


def _drop_key(info, name):
    if name.upper() == "PRIMARY" and not render.has_row_id(info):
        raise SqlError(8200, "Unsupported drop primary key when the table is using clustered index")
    if not (index := ddl.find_index(info, name)):
        raise SqlError(1091, f"index {name} doesn't exist")
    info["index_info"].remove(index)
    if any(not ddl.is_indexed(info, foreign["cols"]) for foreign in info["fk_info"] or []):
        raise SqlError(1553, f"Cannot drop index '{name}': needed in a foreign key constraint")
    return f"DROP INDEX IF EXISTS {quote(name)}"


def show_create_table(session, tokens):
    if not (table := session.catalog.get(*session.table_name(tokens))):
        return session.forward(tokens)
    session.backend.run(f"SHOW COLUMNS FROM {table.sql_name}")  # For its check of privileges.
    text = table.recorded_ddl or render.show_create_table(
        _in_zone(session, table.info, "'+00:00', @@time_zone")
    )
    text = text.replace("CREATE TABLE `t` ", f"CREATE TABLE {quote(table.name)} ", 1)
    return select_rows(["Table", "Create Table"], [(table.name, text)])


def refuse(_, tokens):
    raise unsupported(str(Tokens(tokens.all))[:60])


HANDLERS = {
    "CREATE DATABASE": create_database,
    "CREATE SCHEMA": create_database,
    "CREATE TABLE": create_table,
    "CREATE TEMPORARY TABLE": create_temporary_table,
    "CREATE": create_other,
    "DROP DATABASE": drop_database,
    "DROP SCHEMA": drop_database,
    "DROP TABLE": drop,
    "DROP VIEW": drop,
    "DROP INDEX": drop_index,
    "TRUNCATE": truncate,
    "ALTER TABLE": alter_table,
    "SHOW CREATE TABLE": show_create_table,
    "RENAME TABLE": refuse,
    "LOAD DATA": refuse,
}
