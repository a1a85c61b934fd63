"""TiDB's own statements about ids, checksums, statistics, settings and privileges."""

import re

from . import indexes, information_schema, render
from .catalog import AUTO_INCREMENT, AUTO_RANDOM, ROW_ID
from .dialect import select_rows, warn
from .tokens import SqlError, Tokens, quote

CACHED_IDS = 30_000
CONFIG = "SHUTDOWN"  # MariaDB has no CONFIG privilege, so this one stands in for it.


def require(session, privilege):
    held = session.backend.rows(
        "SELECT PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES"
        " WHERE REPLACE(GRANTEE, '''', '') = CURRENT_USER()"
    )
    if [privilege.replace("CONFIG", CONFIG)] in held:
        return
    if privilege == "SUPER":
        raise SqlError(8121, "privilege check for 'Super' fail")
    raise SqlError(
        1227, f"Access denied; you need (at least one of) the {privilege} privilege(s) for this operation"
    )


def grant(session, tokens):
    return session.forward(Tokens(t._replace(text=CONFIG) if t.key == "CONFIG" else t for t in tokens.all))


def show_grants(session, tokens):
    lines = []
    for (line,) in session.backend.rows(str(Tokens(tokens.all))):
        line = re.sub(r" IDENTIFIED BY PASSWORD '\S+'", "", line).replace(CONFIG, "CONFIG").replace(", ", ",")
        lines.append([re.sub(r"TO `(.*)`@`(.*)`", r"TO '\1'@'\2'", line)])
    return select_rows(["Grants for User"], lines)


def show_config(session, tokens):
    require(session, "CONFIG")
    return f"SELECT * FROM {information_schema.HOME}.CLUSTER_CONFIG {tokens}"


def _follow_sql_rows(session, table):
    """Rows that came by INSERT have moved the column's allocator."""
    if table.has_sql_rows and (column := render.auto_column(table.info)):
        [[greatest]] = session.backend.rows(f"SELECT MAX({quote(column['name']['O'])}) FROM {table.sql_name}")
        greatest = int(greatest or 0) & (table.auto_random_mask if table.info["auto_random_bits"] else -1)
        table.next_ids[table.column_allocator] = max(table.next_ids[table.column_allocator], greatest + 1)


def next_row_id(session, tokens):
    table = session.table(tokens)
    tokens.expect("NEXT_ROW_ID")
    try:
        session.backend.run(f"SELECT 1 FROM {table.sql_name} LIMIT 0")
    except SqlError:
        raise SqlError(8121, "privilege check for '%s' fail") from None
    _follow_sql_rows(session, table)
    info, column = table.info, render.auto_column(table.info)
    counts = bool(column) and not info["auto_random_bits"]
    kinds = [ROW_ID] * (render.has_row_id(info) or counts) + [AUTO_INCREMENT] * counts
    kinds += [AUTO_RANDOM] * bool(info["auto_random_bits"])
    name = column["name"]["O"] if column and (info["pk_is_handle"] or not counts) else "_tidb_rowid"
    rows = [(table.database, table.name, name, _signed(table.next_ids[kind]), kind) for kind in kinds]
    return select_rows(["DB_NAME", "TABLE_NAME", "COLUMN_NAME", "NEXT_GLOBAL_ROW_ID", "ID_TYPE"], rows)


def _signed(number):
    """TiDB keeps an allocator in an int64, even for an unsigned column."""
    return (number + 2**63) % 2**64 - 2**63


def rebase(session, table, option, wanted, is_forced):
    kind = (
        AUTO_RANDOM
        if option == "AUTO_RANDOM_BASE"
        else AUTO_INCREMENT
        if table.has_two_allocators
        else ROW_ID
    )
    if kind == AUTO_RANDOM and not table.info["auto_random_bits"]:
        raise SqlError(8216, "Invalid auto random: alter auto_random_base of a non auto_random table")
    if kind == AUTO_RANDOM and wanted > table.auto_random_mask:
        problem = f"overflows the incremental bits, max allowed base is {table.auto_random_mask}"
        raise SqlError(8216, f"Invalid auto random: alter auto_random_base to {wanted} {problem}")
    if is_forced and not wanted:
        raise SqlError(1467, "Cannot force rebase the next global ID to '0'")
    _follow_sql_rows(session, table)
    current = table.next_ids[kind]
    next_id = wanted if is_forced else max(wanted, current)
    mirrored = kind == table.column_allocator and render.auto_column(table.info)
    session.backend.run(
        f"ALTER TABLE {table.sql_name} AUTO_INCREMENT = {min(next_id, 2**64 - 1) if mirrored else 1}"
    )
    table.next_ids[kind] = next_id
    session.cluster.log("rebase", table=table.name, allocator=kind, next_id=next_id)
    if next_id != wanted:
        return warn(1105, f"Can't reset {option} to {wanted} without FORCE option, using {current} instead")
    return None


def pass_row_id(session, table, row_id):
    """Writing a _tidb_rowid moves its allocator, even if the transaction is rolled back."""
    if row_id >= table.next_ids[ROW_ID]:
        table.next_ids[ROW_ID] = row_id + 1 + CACHED_IDS
    if table.has_two_allocators and render.auto_column(table.info):
        table.next_ids[AUTO_INCREMENT] += 1
    session.cluster.log("rebase", table=table.name, allocator=ROW_ID, next_id=table.next_ids[ROW_ID])


def check_automatic_ids(session, table, names):
    """`names` are the columns that an INSERT lists."""
    info = table.info
    is_explicit = info["auto_random_bits"] and (not names or render.auto_column(info)["name"]["L"] in names)
    if is_explicit and session.variables["allow_auto_random_explicit_insert"] == "OFF":
        fix = "Try to set @@allow_auto_random_explicit_insert = true."
        raise SqlError(
            8216, f"Invalid auto random: Explicit insertion on auto_random column is disabled. {fix}"
        )
    if info["ShardRowIDBits"] and table.next_ids[ROW_ID] >> 63 - info["ShardRowIDBits"]:
        raise SqlError(1467, "Failed to read auto-increment value from storage engine")
    for column in info["cols"]:
        if column["generated_expr_string"] and column["name"]["L"] in names:
            place = f"column '{column['name']['O']}' in table '{table.name}'"
            raise SqlError(3105, f"The value specified for generated {place} is not allowed.")


def checksum(session, tokens):
    require(session, "SUPER")
    rows = []
    for table in [session.table(part) for part in tokens.split()]:
        rows.append((table.database, table.name, *session.catalog.checksum(table)))
        table.is_finished = True
        session.cluster.log("checksum", table=table.name)
    return select_rows(["Db_name", "Table_name", "Checksum_crc64_xor", "Total_kvs", "Total_bytes"], rows)


def check_table(session, tokens):
    require(session, "SUPER")
    table = session.table(tokens)
    session.cluster.log("check table", table=table.name)
    for index in indexes.stored_indexes(table.info):
        missing, extra = session.catalog.compare(table, index)
        if missing or extra:
            place = (
                f"table: {table.name}, index: {index['idx_name']['O']}, key: {(missing + extra)[0][0].hex()}"
            )
            raise SqlError(8223, f"data inconsistency in {place}")


def analyze(session, tokens):
    table = session.table(tokens)
    session.backend.run(f"ANALYZE TABLE {table.sql_name}")  # For its check of privileges.
    table.is_finished = True
    session.cluster.log("analyze", table=table.name)


def ddl_jobs(session, _):
    """DDL here is over before its statement returns, so none is ever running."""
    require(session, "SUPER")
    names = "JOB_ID DB_NAME TABLE_NAME JOB_TYPE SCHEMA_STATE SCHEMA_ID TABLE_ID ROW_COUNT"
    return select_rows([*names.split(), "CREATE_TIME", "START_TIME", "END_TIME", "STATE", "COMMENTS"], [])


def ddl_job_queries(session, _):
    require(session, "SUPER")
    return select_rows(["JOB_ID", "QUERY"], [])


HANDLERS = {
    "GRANT": grant,
    "REVOKE": grant,
    "SHOW GRANTS": show_grants,
    "SHOW CONFIG": show_config,
    "SHOW TABLE": next_row_id,
    "ADMIN CHECKSUM TABLE": checksum,
    "ADMIN CHECK TABLE": check_table,
    "ADMIN SHOW DDL JOBS": ddl_jobs,
    "ADMIN SHOW DDL JOB QUERIES": ddl_job_queries,
    "ANALYZE TABLE": analyze,
}
