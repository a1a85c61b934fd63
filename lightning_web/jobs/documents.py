"""Settings as nested dictionaries under their TOML names."""

from typing import Any

Document = dict[str, Any]


def overlay(base: Document, changes: Document) -> Document:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = overlay(base[key], value) if both_tables else value
    return merged


def flatten(document: Document) -> Document:
    """{"tidb": {"port": 4000}} becomes {"tidb.port": 4000}."""
    flat: Document = {}
    for key, value in document.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def nest(flat: Document) -> Document:
    """{"tidb.port": 4000} becomes {"tidb": {"port": 4000}}."""
    document: Document = {}
    for dotted, value in flat.items():
        *sections, key = dotted.split(".")
        table = document
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = value
    return document


def is_under(dotted: str, names: frozenset[str]) -> bool:
    """Whether a key, or a section that holds it, is among the names."""
    return any(dotted == name or dotted.startswith(f"{name}.") for name in names)
