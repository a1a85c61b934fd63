"""Walks the settings model by TOML names."""

from collections.abc import Iterator
from typing import NamedTuple, get_args, get_origin

from pydantic.fields import FieldInfo

from importer.config.settings import Settings
from importer.config.types import Section


class TomlTable(NamedTuple):
    name: str  # Dotted; empty for the root.
    model: type[Section]
    is_list: bool = False

    def entries(self) -> dict[str, FieldInfo]:
        """Its keys and the tables inside it, by dotted name."""
        return {f"{self.name}.{field.alias}".lstrip("."): field for field in self.model.model_fields.values()}


def toml_tables(table: TomlTable | None = None) -> Iterator[TomlTable]:
    """The root, then every table below it."""
    table = table or TomlTable("", Settings)
    yield table
    for name, field in table.entries().items():
        if model := _model_of(field):
            yield from toml_tables(TomlTable(name, model, get_origin(field.annotation) is tuple))


def _model_of(field: FieldInfo) -> type[Section] | None:
    for candidate in (field.annotation, *get_args(field.annotation)):
        if get_origin(candidate) is None and isinstance(candidate, type) and issubclass(candidate, Section):
            return candidate
    return None
