"""What a submitted job may say. Hosts, credentials and the server's files come only from an administrator."""

import os
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from importer.config import Settings
from importer.errors import SourceError
from importer.sources.local import resolve_within
from lightning_web.jobs.documents import Document, flatten, is_under
from lightning_web.jobs.errors import NotAllowedError
from lightning_web.jobs.models.registry import public_location

_PERMITTED_BY_SECTION = {
    "lightning": """check-only check-requirements skip-checks max-error max-error-records region-concurrency
        index-concurrency table-concurrency io-concurrency task-info-schema-name meta-schema-name""",
    "checkpoint": "enable keep-after-success",
    "tikv-importer": """backend parallel-import disk-quota add-index-by-sql pause-pd-scheduler-scope
        store-write-bwlimit range-concurrency compress-kv-pairs send-kv-size send-kv-pairs max-kv-pairs
        block-size region-split-size region-split-keys region-split-batch-size region-split-concurrency
        region-check-backoff-limit engine-mem-cache-size local-writer-mem-cache-size
        logical-import-batch-size logical-import-batch-rows logical-import-prep-stmt""",
    "mydumper": """csv files columns filter target-table create-missing-tables sheet case-sensitive
        parquet-calendar
        default-file-rules character-set data-character-set data-invalid-char-replace strict-format
        max-region-size source-id read-block-size batch-size batch-import-ratio no-schema ignore-columns
        schema-source-dir target-definition""",
    "tidb": """sql-mode session-vars max-allowed-packet build-stats-concurrency distsql-scan-concurrency
        index-serial-scan-concurrency checksum-table-concurrency log-level""",
}
_PERMITTED = frozenset(
    {"conflict", "routes", "post-restore", "cron"}
    | {f"{section}.{key}" for section, keys in _PERMITTED_BY_SECTION.items() for key in keys.split()}
)
# Confined to this, a job whose source is a bucket can read no local file at all.
_NO_FOLDER = os.devnull


def permitted_part(flat: Document) -> Document:
    """Of settings under their dotted keys."""
    return {key: value for key, value in flat.items() if is_under(key, _PERMITTED)}


def check_settings(stated: Settings) -> None:
    """Refuse whatever is not on the allow-list."""
    refused = [key for key in flatten(stated.document(masked=True)) if not is_under(key, _PERMITTED)]
    if not refused and stated.tidb.security is not None:
        refused = ["tidb.security"]  # Even an empty one would displace the connection's certificates.
    if refused:
        raise NotAllowedError(
            f"A submitted job cannot set {', '.join(refused)}.",
            fix="Remove that: addresses, credentials and paths come from the connection and the storage.",
        )
    if any(rule.strip().startswith("@") for rule in _filter_rules(stated)):
        problem = "A submitted job cannot read filter rules from a file."
        raise NotAllowedError(problem, fix="List the rules themselves.")


def source_in_storage(storage_uri: str, path: str, schema_path: str) -> Document:
    """The `[mydumper]` keys for a source within a storage. The core refuses links that leave `confine-to`."""
    root = _local_root(storage_uri)
    locate = partial(_locate_on_disk, root) if root else partial(_locate_in_bucket, storage_uri)
    source = {"data-source-dir": locate(path), "confine-to": str(root or _NO_FOLDER)}
    return source | ({"schema-source-dir": locate(schema_path)} if schema_path else {})


def path_in_bucket(storage_location: str, location: str) -> str:
    """The path from which `source_in_storage` made a URI. One on disk is taken as it is."""
    root, place = (public_location(each).rstrip("/") for each in (storage_location, location))
    return unquote(place.removeprefix(root)) or "/" if "://" in location else location


def source_on_server(path: str, schema_path: str) -> Document:
    """The same for an administrator, who may name any folder."""
    for folder in [path, *filter(None, [schema_path])]:
        if not folder.startswith("/") or not os.path.exists(folder):  # noqa: PTH110 (pathlib may raise)
            fix = "Give the absolute path of a folder on the server, or choose a storage."
            raise SourceError(
                "The server has no such folder.", at=folder and public_location(folder), fix=fix
            )
    return {"data-source-dir": path, "confine-to": "/"}


def _filter_rules(stated: Settings) -> list[str]:
    source = stated.mydumper
    ignoring = [rule for entry in source.ignore_columns for rule in entry.table_filter]
    return [*source.filter, *ignoring, *(entry.table for entry in source.columns)]


def _local_root(storage_uri: str) -> Path | None:
    scheme, separator, rest = storage_uri.partition("://")
    if not separator:
        return Path(storage_uri)
    return Path(unquote(rest.partition("?")[0])) if scheme.lower() in ("file", "local") else None


def _locate_on_disk(root: Path, path: str) -> str:
    # A whole path that begins with the root means the same as its remainder.
    inner = Path(path).relative_to(root) if Path(path).is_relative_to(root) else path
    source = root.joinpath(*_parts(str(inner)))
    resolve_within(source, str(root), at=path)
    if not os.path.exists(source):  # noqa: PTH110 (pathlib may raise)
        fix = "Give a path relative to the storage's root."
        raise SourceError("The storage has no such folder or file.", at=public_location(path), fix=fix)
    return str(source)


def _locate_in_bucket(storage_uri: str, path: str) -> str:
    base, mark, parameters = storage_uri.partition("?")
    return "/".join([base.rstrip("/"), *map(quote, _parts(path))]) + mark + parameters


def _parts(path: str) -> tuple[str, ...]:
    parts = PurePosixPath(path.lstrip("/")).parts
    if ".." in parts or "://" in path or not path.isprintable():
        fix = "Give a plain path relative to the storage's root, without '..'."
        raise NotAllowedError("The path leads out of the storage.", fix=fix)
    return parts
