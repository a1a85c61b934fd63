"""The session variables that an import runs under."""

import re
from datetime import datetime

from importer.config import Settings
from importer.errors import SettingsError

VARIABLE_SETTING = {
    "sql_mode": "tidb.sql-mode",
    "time_zone": "tidb.session-vars.time_zone, or the zone that the file states",
}

_ON = ("1", "on", "true")
# Any other value would garble the statements' text or lose rows.
_FIXED = {
    "autocommit": _ON,
    "unique_checks": _ON,
    "character_set_client": ("utf8mb4",),
    "character_set_connection": ("utf8mb4",),
    "character_set_results": ("utf8mb4",),
    "tidb_batch_insert": ("0", "off", "false"),
    "tidb_batch_commit": ("0", "off", "false"),
}


def required_variables(
    settings: Settings, time_zone: str | None, sql_mode: str | None, now: datetime | None
) -> dict[str, str]:
    variables = {"sql_mode": settings.tidb.sql_mode, "autocommit": "1", "foreign_key_checks": "0"}
    if now:
        variables["timestamp"] = f"{now.timestamp():.6f}"
    for name, value in settings.tidb.session_vars.items():
        _check_variable(name.lower(), value)
        variables[name.lower()] = value
    of_file = {"time_zone": time_zone, "sql_mode": sql_mode}
    return variables | {name: value for name, value in of_file.items() if value}


def tidb_variables(settings: Settings) -> dict[str, str]:
    tidb = settings.tidb
    # The checksum meets regions that are still moving, so it waits for them 15 times as long.
    patience = {"tidb_backoff_weight": "30"} if settings.tikv_importer.backend == "local" else {}
    return patience | {
        "tidb_txn_mode": "optimistic",
        "allow_auto_random_explicit_insert": "1",
        "tidb_opt_write_row_id": "1",
        "tidb_request_source_type": "lightning",
        "tidb_build_stats_concurrency": str(tidb.build_stats_concurrency),
        "tidb_distsql_scan_concurrency": str(tidb.distsql_scan_concurrency),
        "tidb_index_serial_scan_concurrency": str(tidb.index_serial_scan_concurrency),
        "tidb_checksum_table_concurrency": str(tidb.checksum_table_concurrency),
    }


def _check_variable(name: str, value: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        fix = "Use only letters, digits and underscores."
        raise SettingsError(f"{name!r} is not the name of a variable.", at="tidb.session-vars", fix=fix)
    if name in _FIXED and value.lower() not in _FIXED[name]:
        problem = f"An import is only safe with {name} = {_FIXED[name][0]}."
        raise SettingsError(problem, at="tidb.session-vars", fix=f"Remove {name}.")
