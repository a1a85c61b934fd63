"""TiDB's SQL, respelled for MariaDB."""

from . import information_schema
from .tokens import Token, Tokens, literal

VERSION = "8.0.11-TiDB-v8.5.3"
COLLATIONS = {"utf8mb4_0900_ai_ci": "utf8mb4_unicode_520_nopad_ci", "utf8mb4_0900_bin": "utf8mb4_nopad_bin"}
# The variables that MariaDB lacks or would answer otherwise, with TiDB's defaults.
VARIABLES = {
    "allow_auto_random_explicit_insert": "OFF",
    "block_encryption_mode": "aes-128-ecb",
    "local_infile": "ON",
    "system_time_zone": "Etc/UTC",
    "tidb_backoff_weight": "2",
    "tidb_batch_commit": "OFF",
    "tidb_batch_insert": "OFF",
    "tidb_build_stats_concurrency": "2",
    "tidb_checksum_table_concurrency": "4",
    "tidb_constraint_check_in_place": "OFF",
    "tidb_distsql_scan_concurrency": "15",
    "tidb_enable_check_constraint": "OFF",
    "tidb_enable_clustered_index": "ON",
    "tidb_enable_row_level_checksum": "OFF",
    "tidb_index_serial_scan_concurrency": "1",
    "tidb_isolation_read_engines": "tikv,tiflash,tidb",
    "tidb_mem_quota_query": "1073741824",
    "tidb_opt_use_invisible_indexes": "OFF",
    "tidb_opt_write_row_id": "OFF",
    "tidb_request_source_type": "",
    "tidb_row_format_version": "2",
    "tidb_tmp_table_max_size": "67108864",
    "tidb_txn_assertion_level": "FAST",
    "tidb_txn_entry_size_limit": "0",
    "tidb_txn_mode": "pessimistic",
    "transaction_isolation": "REPEATABLE-READ",
    "version_comment": "TiDB Server (Apache License 2.0) Community Edition, MySQL 8.0 compatible",
}


def variable_name(text):
    return text.lower().lstrip("@").rpartition(".")[2]


def _variable_value(name, text):
    if (
        name == "tidb_enable_clustered_index"
    ):  # An enumeration, though two of its values read like a switch's.
        return text
    return {"ON": 1, "OFF": 0}.get(text, int(text) if text.isdigit() else text)


def respell(tokens, variables=VARIABLES):
    """The rest of `tokens`, as text."""
    out = []
    while tokens:
        token = tokens.take()
        text, name = token.text, token.value.lower() if token.kind != "string" else None
        if name == "information_schema" and tokens.peek(1).value.upper() in information_schema.TABLES:
            tokens.expect(".")
            text = f"{information_schema.HOME}.{tokens.name().upper()}"
        elif text.startswith("@@") and variable_name(text) in variables:
            variable = variable_name(text)
            text = literal(_variable_value(variable, variables[variable]))
        elif arrow := tokens.accept("->>", "->"):
            text = f"json_extract({text}, {tokens.take().text})"
            text = f"json_unquote({text})" if arrow == "->>" else text
        elif token.key == "COLLATE" and tokens.peek().value.lower() in COLLATIONS:
            text = f"COLLATE {COLLATIONS[tokens.name().lower()]}"
        elif token.key == "AS" and tokens.accept("JSON )"):
            text = "AS CHAR)"
        elif tokens.accept("MEMBER OF"):
            text = f"json_contains({respell(tokens.group(), variables)}, json_array({text}))"
        out.append(Token("text", text, token.spaced))
    return str(Tokens(out))


def select_rows(columns, rows):
    """A statement whose result is `rows`."""
    lines = [[literal(value) for value in row] for row in rows or [[""] * len(columns)]]
    lines[0] = [f"{value} AS `{name}`" for value, name in zip(lines[0], columns, strict=True)]
    return " UNION ALL ".join(f"SELECT {', '.join(line)}" for line in lines) + " LIMIT 0" * (not rows)


def warn(code, message):
    return f"SIGNAL SQLSTATE '01000' SET MYSQL_ERRNO = {code}, MESSAGE_TEXT = {literal(message)}"
