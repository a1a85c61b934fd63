"""The sections other than `[mydumper]`. A key without a description has no effect: see `effects`."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr, field_validator

from importer.config.rules import Strategy
from importer.config.types import (
    KIB,
    MIB,
    Count,
    Duration,
    Level,
    LocalPath,
    Port,
    Secret,
    Section,
    Size,
    Strings,
    Text,
    spelled,
)

DEFAULT_SQL_MODE = (
    "STRICT_ALL_TABLES,STRICT_TRANS_TABLES,NO_AUTO_VALUE_ON_ZERO,"
    "ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION"
)
LogLevel = Annotated[
    Literal["debug", "info", "warn", "error", "fatal"], spelled({"": "info", "warning": "warn"})
]


class Lightning(Section):
    """The job as a whole."""

    check_only: bool = Field(False, description="Read and check everything, and write nothing to the target.")
    check_requirements: bool = Field(True, description="Run the optional prechecks.")
    skip_checks: Strings = Field((), description="Prechecks to leave out, by name.")
    region_concurrency: Count | None = Field(
        None,
        description="Steps at work at once. Unstated: one for each thread. The command has two threads "
        "for each CPU, and at least four.",
    )
    max_error: Count = Field(0, description="Bad rows to tolerate: a number, or `{ type = N }`.")
    level: LogLevel = Field("info", description="The least level that the command logs.")
    file: LocalPath = Field(
        "",
        description="The command's log file. `-` is standard output. Unstated: daily, in the state folder.",
    )
    status_addr: str = Field("", description="`HOST:PORT`, where the command listens for HTTP.")
    server_mode: bool = Field(False, description="The command waits for posted tasks.")
    task_info_schema_name: str = Field(
        "lightning_task_info",
        description="The database on the target for the error tables. Empty writes none.",
    )
    meta_schema_name: str = Field(
        "lightning_metadata", description="The database on the target for the job's own bookkeeping."
    )
    max_size: Count = Field(512, description="MiB in the log file before it is rotated.")
    max_days: Count = Field(7, description="Days for which rotated logs are kept. 0 keeps them.")
    max_backups: Count = Field(0, description="How many rotated logs are kept. 0 keeps all.")
    enable_diagnose_logs: bool = False
    max_error_records: int = 0
    index_concurrency: int = 2
    table_concurrency: int = 6
    io_concurrency: int = 5

    @field_validator("max_error", mode="before")
    @classmethod
    def _count_type_errors(cls, value: object) -> object:
        if isinstance(value, dict):
            if not value.keys() <= {"type", "syntax", "charset", "conflict"}:
                raise ValueError("Write a number, or { type = N }")
            value = value.get("type", 0)
        return max(value, 0) if isinstance(value, int) else value


class Security(Section):
    """TLS certificates."""

    ca_path: LocalPath = Field("", description="The certificate authority's file.")
    cert_path: LocalPath = Field("", description="The client certificate's file.")
    key_path: LocalPath = Field("", description="The client key's file.")
    redact_info_log: bool = Field(False, description="Keep row values out of the command's log.")


class Checkpoint(Section):
    """Resuming. Checkpoints live in the application's own database."""

    enable: bool = Field(True, description="Resume an unfinished job. `false` starts afresh.")
    driver: Annotated[Literal["file", "mysql"], spelled({"": "file"})] = "file"
    schema_name: str = Field("tidb_lightning_checkpoint", alias="schema")
    dsn: Secret = SecretStr("")
    keep_after_success: Annotated[
        Literal["remove", "rename", "origin"], spelled({"true": "rename", "false": "remove"})
    ] = Field(
        "remove", description="Under `origin`, the command refuses to repeat an import that has succeeded."
    )


class Conflict(Section):
    """Rows that share a unique key."""

    strategy: Strategy = Field(
        "", description="`replace` keeps the later row, `ignore` the earlier. `error` or empty stops the job."
    )
    threshold: Annotated[int, spelled({"unlimited": str(2**63 - 1)})] | None = Field(
        None,
        description="Conflicts to tolerate under `replace` or `ignore`, or `unlimited`. Unstated: 10,000.",
    )
    max_record_rows: int = 0
    precheck_conflict_before_import: bool = False

    @property
    def is_resolved(self) -> bool:
        return self.strategy in ("replace", "ignore")

    @property
    def limit(self) -> int:
        return 10_000 if self.threshold is None or self.threshold < 0 else self.threshold


class TikvImporter(Section):
    """The import mode."""

    backend: Annotated[Literal["tidb", "local"], spelled({"logical": "tidb", "physical": "local"})] = Field(
        "tidb", description="`tidb` is logical mode, by SQL. `local` is physical mode, straight into TiKV."
    )
    parallel_import: bool = Field(
        False, description="Load a table that holds rows by SQL, instead of refusing it."
    )
    sorted_kv_dir: LocalPath = Field("", description="The scratch folder. Unstated: one in the state folder.")
    disk_quota: Size | None = Field(
        None, description="The most that a job's scratch files may take. 0 sets no limit."
    )
    add_index_by_sql: bool = Field(
        False, description="Drop secondary indexes, and add them by DDL after the rows."
    )
    keyspace_name: str = Field("", description="Keyspaces are not supported: a name stops the job.")
    pause_pd_scheduler_scope: Annotated[Literal["table", "global"], spelled({"": "table"})] = Field(
        "table", description="Where PD stops moving regions during the import."
    )
    store_write_bwlimit: Size = Field(0, description="Bytes a second to each store. 0 sets no limit.")
    range_concurrency: Count = 16
    compress_kv_pairs: Annotated[Literal["", "gzip"], spelled({"gz": "gzip"})] = Field(
        "", description="Compress what is sent to TiKV."
    )
    region_split_size: Size = Field(0, description="Bytes in a new region. 0 follows the cluster.")
    region_split_keys: Count = Field(0, description="Keys in a new region. 0 follows the cluster.")
    # Larger statements are no faster, and cost the server more memory to parse.
    logical_import_batch_size: Size = Field(300 * KIB, gt=0, description="Bytes in one INSERT.")
    logical_import_batch_rows: int = Field(65536, gt=0, description="The most rows in one INSERT.")
    logical_import_prep_stmt: bool = False
    region_split_batch_size: int = 4096
    region_split_concurrency: int = 0
    region_check_backoff_limit: int = 1800
    send_kv_size: Size = 16 * KIB
    send_kv_pairs: int = 32768
    max_kv_pairs: int = 4096
    block_size: Size = 16 * KIB
    engine_mem_cache_size: Size = 512 * MIB
    local_writer_mem_cache_size: Size = 128 * MIB
    addr: str = ""


class Tidb(Section):
    """The target."""

    host: str = Field("127.0.0.1", description="The SQL server's host.")
    port: Port = Field(4000, description="Its SQL port.")
    status_port: Port = Field(10080, description="Its status port.")
    user: str = Field("root", description="The SQL user.")
    password: Secret = Field(
        SecretStr(""),
        description="The user's password. If it is refused, it is tried again decoded from Base64.",
    )
    pd_addr: str = Field("", description="PD's addresses, with commas between. Unstated, TiDB is asked.")
    sql_mode: str = Field(DEFAULT_SQL_MODE, description="The SQL mode under which values are read.")
    tls: Annotated[Literal["", "false", "cluster", "skip-verify", "preferred"], spelled()] = Field(
        "", description="TLS for SQL. Empty turns it on when certificates are set."
    )
    session_vars: dict[str, Text] = Field({}, description="Variables to set on each connection.")
    max_allowed_packet: Size | None = Field(
        None, description="The largest packet that is sent. The server's own limit applies too."
    )
    build_stats_concurrency: int = Field(20, description="Sets `tidb_build_stats_concurrency`.")
    distsql_scan_concurrency: int = Field(15, description="Sets `tidb_distsql_scan_concurrency`.")
    index_serial_scan_concurrency: int = Field(20, description="Sets `tidb_index_serial_scan_concurrency`.")
    checksum_table_concurrency: int = Field(2, description="Sets `tidb_checksum_table_concurrency`.")
    log_level: str = "error"
    security: Security | None = Field(None, description="Certificates for SQL, in place of `[security]`.")


class PostRestore(Section):
    """What follows the load. Under `optional` a failure is reported and the job goes on."""

    checksum: Level = Field(
        "required", description="Compare the table's checksum with that of what was sent."
    )
    analyze: Level = Field("optional", description="Run `ANALYZE TABLE`.")
    check_table: Level = Field("off", description="Run `ADMIN CHECK TABLE`.")
    checksum_via_sql: bool = False
    post_process_at_last: bool = True
    compact: bool = False
    level_1_compact: bool = False


class Cron(Section):
    """Repeated duties. `"0s"` turns one off."""

    switch_mode: Duration = Field(
        300.0, description="How often TiKV's import mode is renewed. At 0 it is never entered."
    )
    log_progress: Duration = Field(300.0, description="How often the command logs its progress.")
    check_disk_quota: Duration = 60.0
