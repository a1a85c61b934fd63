"""What a submitted job may say. Hosts, credentials and the server's files come only from an administrator."""

import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from importer.errors import SourceError
from lightning_web.jobs.documents import Document, flatten, is_under
from lightning_web.jobs.errors import NotAllowedError

_PERMITTED_BY_SECTION = {
    "lightning": """check-only check-requirements max-error max-error-records region-concurrency
        index-concurrency table-concurrency io-concurrency task-info-schema-name meta-schema-name""",
    "checkpoint": "enable keep-after-success",
    "tikv-importer": """backend on-duplicate duplicate-resolution parallel-import incremental-import disk-quota
        add-index-by-sql store-write-bwlimit range-concurrency compress-kv-pairs send-kv-size send-kv-pairs
        max-kv-pairs block-size region-split-size region-split-keys region-split-batch-size
        region-split-concurrency region-check-backoff-limit engine-mem-cache-size local-writer-mem-cache-size
        logical-import-batch-size logical-import-batch-rows logical-import-prep-stmt pause-pd-scheduler-scope""",
    "mydumper": """csv files filter case-sensitive default-file-rules character-set data-character-set
        data-invalid-char-replace strict-format max-region-size source-id read-block-size batch-size
        batch-import-ratio no-schema ignore-columns ignore-data-columns""",
    "tidb": """sql-mode session-vars max-allowed-packet build-stats-concurrency distsql-scan-concurrency
        index-serial-scan-concurrency checksum-table-concurrency log-level""",
}
PERMITTED = frozenset(
    {"conflict", "routes", "post-restore", "cron"}
    | {f"{section}.{key}" for section, keys in _PERMITTED_BY_SECTION.items() for key in keys.split()}
)
_FILE_FILTER = re.compile(r"^\s*@", re.MULTILINE)


def check_settings(document: Document) -> None:
    """Refuse whatever is not on the allow-list. This comes before anything interprets the settings."""
    stated = flatten(document)
    if refused := [key for key in stated if not is_under(key, PERMITTED)]:
        raise NotAllowedError(
            f"A submitted job cannot set {', '.join(refused)}.",
            fix="Check the spelling, or remove it: addresses, credentials and paths come from the connection "
            "and the storage.",
        )
    rules = stated.get("mydumper.filter", [])
    if any(_FILE_FILTER.search(str(rule)) for rule in (rules if isinstance(rules, list) else [rules])):
        problem = "A submitted job cannot read its rules from a file."
        raise NotAllowedError(problem, at="mydumper.filter", fix="List the rules themselves.")


def locate(storage_uri: str, path: str) -> str:
    """The source at a path within a storage."""
    parts = PurePosixPath(path.lstrip("/")).parts
    if ".." in parts or "\0" in path:
        raise NotAllowedError("The path leads out of the storage.", at=path, fix="Give a path without '..'.")
    if "://" not in storage_uri:
        return _locate_on_disk(Path(storage_uri), parts)
    uri = urlsplit(storage_uri)
    if uri.scheme in ("file", "local"):
        return _locate_on_disk(Path(unquote(uri.path)), parts)
    return uri._replace(path="/".join([uri.path.rstrip("/"), *map(quote, parts)])).geturl()


def locate_server_folder(path: str) -> str:
    """The source that an administrator gave without a storage."""
    if not os.path.isabs(path) or not os.path.exists(path):  # noqa: PTH110, PTH117 - these never raise
        fix = "Give the absolute path of a folder on the server, or choose a storage."
        raise SourceError("The server has no such folder.", at=path or None, fix=fix)
    return path


def _locate_on_disk(root: Path, parts: tuple[str, ...]) -> str:
    root = Path(os.path.realpath(root))
    source = _follow(root.joinpath(*parts), root)
    if not os.path.exists(source):  # noqa: PTH110 - Path.exists raises for a long or unreadable path
        fix = "Give a path relative to the storage's root."
        raise SourceError("The storage has no such folder or file.", at="/".join(parts) or ".", fix=fix)
    pending, seen = [source], {source}
    while pending:
        for folder, subfolders, files in os.walk(pending.pop()):
            links = filter(os.path.islink, (Path(folder, name) for name in subfolders + files))
            reached = {_follow(link, root) for link in links} - seen
            seen |= reached
            pending += reached
    return str(source)


def _follow(path: Path, root: Path) -> Path:
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        fix = "Remove the link, or ask an administrator to register a storage that holds its target."
        raise NotAllowedError("A link leads out of the storage.", at=str(path.relative_to(root)), fix=fix)
    return real
