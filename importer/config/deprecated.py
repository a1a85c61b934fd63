"""Rewrites Lightning's older keys as their successors, and other second spellings as the first."""

from importer.config.settings import Document
from importer.errors import SettingsError

SUCCESSORS = {
    "lightning.pprof-port": "lightning.status-addr",
    "tikv-importer.on-duplicate": "conflict.strategy",
    "tikv-importer.duplicate-resolution": "conflict.strategy",
    "tikv-importer.incremental-import": "tikv-importer.parallel-import",
    "mydumper.ignore-data-columns": "mydumper.ignore-columns",
}


def fold_deprecated_keys(document: Document) -> None:
    """Changes `document` in place. Values of a wrong type are passed on, for validation to refuse."""
    lightning, importer, source = (
        _section(document, name) for name in ("lightning", "tikv-importer", "mydumper")
    )
    if (port := lightning.pop("pprof-port", 0)) and not lightning.get("status-addr"):
        lightning["status-addr"] = f":{port}"
    if incremental := importer.pop("incremental-import", False):
        importer["parallel-import"] = importer.get("parallel-import") or incremental
    if importer.get("backend") == "importer":  # Lightning's sample file has it. `addr` earns a remark.
        importer |= {"backend": "tidb", "addr": importer.get("addr", "")}
    if rules := source.pop("ignore-data-columns", None):
        source["ignore-columns"] = _as_list(source.get("ignore-columns", [])) + _as_list(rules)
    _fold_sql_mode(_section(document, "tidb"))
    _fold_strategy(document, importer.pop("on-duplicate", ""), importer.pop("duplicate-resolution", ""))


def _fold_sql_mode(tidb: Document) -> None:
    variables = _section(tidb, "session-vars")
    for name in [name for name in variables if name.lower() == "sql_mode"]:
        tidb["sql-mode"] = variables.pop(name)


def _fold_strategy(document: Document, on_duplicate: object, resolution: object) -> None:
    conflict = _section(document, "conflict")
    strategy = _unless_none(conflict.get("strategy", "")) or _unless_none(on_duplicate)
    if strategy and _unless_none(resolution):
        raise SettingsError(
            "It cannot be used beside conflict.strategy or on-duplicate.",
            at="tikv-importer.duplicate-resolution",
            fix="Keep conflict.strategy alone.",
        )
    if strategy := strategy or _unless_none(resolution):
        document.setdefault("conflict", conflict)
        conflict["strategy"] = strategy


def _section(document: Document, name: str) -> Document:
    section = document.get(name)
    return section if isinstance(section, dict) else {}


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _unless_none(strategy: object) -> object:
    return "" if str(strategy).lower() == "none" else strategy
