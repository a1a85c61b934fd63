"""Keys that are accepted and change nothing."""

from collections.abc import Mapping

_KEYS_BY_REASON = {
    "Lightning itself ignores it": (
        "lightning.max-error-records",
        "conflict.max-record-rows",
        "tikv-importer.send-kv-pairs",
        "tidb.log-level",
    ),
    'the tikv-importer service is gone, and backend = "importer" is read as "tidb"': ("tikv-importer.addr",),
    "libraries' own logs can hold credentials, so only their warnings are kept": (
        "lightning.enable-diagnose-logs",
    ),
    "all work shares the workers that lightning.region-concurrency counts": (
        "lightning.index-concurrency",
        "lightning.table-concurrency",
        "lightning.io-concurrency",
        "tikv-importer.range-concurrency",
    ),
    "checkpoints live in the application's database": (
        "checkpoint.driver",
        "checkpoint.schema",
        "checkpoint.dsn",
    ),
    "duplicates are always looked for": ("conflict.precheck-conflict-before-import",),
    "rows are sent as plain INSERT statements": ("tikv-importer.logical-import-prep-stmt",),
    "splitting regions paces itself": (
        "tikv-importer.region-split-batch-size",
        "tikv-importer.region-split-concurrency",
        "tikv-importer.region-check-backoff-limit",
    ),
    "buffers and messages have fixed sizes": (
        "tikv-importer.send-kv-size",
        "tikv-importer.max-kv-pairs",
        "tikv-importer.block-size",
        "tikv-importer.engine-mem-cache-size",
        "tikv-importer.local-writer-mem-cache-size",
        "mydumper.read-block-size",
    ),
    "large files are always split, at true row boundaries": ("mydumper.strict-format",),
    "engines do not grow by a ratio": ("mydumper.batch-import-ratio",),
    "tables that exist are detected": ("mydumper.no-schema",),
    "the checksum is always taken by SQL": ("post-restore.checksum-via-sql",),
    "each table is finished as soon as it is loaded": ("post-restore.post-process-at-last",),
    "TiKV compacts by itself, and on `lightning-import-ctl -compact`": (
        "post-restore.compact",
        "post-restore.level-1-compact",
    ),
    "the disk quota is checked before each chunk": ("cron.check-disk-quota",),
}
NO_EFFECT = {key: reason for reason, keys in _KEYS_BY_REASON.items() for key in keys}

PHYSICAL_ONLY = (
    "tikv-importer.keyspace-name",
    "tikv-importer.disk-quota",
    "tikv-importer.add-index-by-sql",
    "tikv-importer.parallel-import",
    "tikv-importer.pause-pd-scheduler-scope",
    "tikv-importer.store-write-bwlimit",
    "tikv-importer.compress-kv-pairs",
    "tikv-importer.region-split-size",
    "tikv-importer.region-split-keys",
    "tidb.pd-addr",
    "tidb.status-port",
    "post-restore.checksum",
    "post-restore.check-table",
    "cron.switch-mode",
)


def stated_values(document: Mapping[str, object]) -> dict[str, object]:
    """The keys directly inside each section, by dotted name."""
    return {
        f"{name}.{key}": value
        for name, section in document.items()
        if isinstance(section, Mapping)
        for key, value in section.items()
    }
