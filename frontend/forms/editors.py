"""The controls that a preview adds to New import: a dump's tables to tick, and a column for each field."""

from collections.abc import Mapping

from django import forms
from django.core.exceptions import ValidationError
from pydantic import BaseModel, JsonValue
from pydantic import ValidationError as MalformedError

from importer.target.table import TableName
from lightning_web.jobs.documents import Document

COLUMNS = "mydumper.columns"
FILTER = "mydumper.filter"
# Together they stay under DATA_UPLOAD_MAX_NUMBER_FIELDS.
MAX_MAPPED_FIELDS = 1024
MAX_TICKED_TABLES = 2000


class Shown(BaseModel):
    """Travels in a hidden field, so that the server keeps nothing between one preview and the next."""

    file: str = ""
    proposed: dict[str, JsonValue] = {}
    questions: list[str] = []  # Keys that need an answer before the job starts.
    table: str = ""  # As a filter rule.
    fields: list[tuple[str, str]] = []  # Each field's name, and its column.
    tables: list[tuple[str, bool]] = []  # Each table of a dump as a filter rule, and whether it is ticked.


class ShownField(forms.CharField):
    def clean(self, value: object) -> Shown:
        try:
            return Shown.model_validate_json(super().clean(value) or "{}")
        except MalformedError:
            raise ValidationError("The page is damaged. Open it again.") from None


def filter_rule(database: str, table: str) -> str:
    """The rule that matches just this table."""
    name = TableName(database, table)
    return str(name) if database.isidentifier() and table.isidentifier() else name.sql


def apply(shown: Shown, data: Mapping[str, object], stated: Document) -> Document:
    """The settings, with what the user changed in these controls."""
    stated = dict(stated)
    ticked = [rule for number, (rule, _) in enumerate(shown.tables) if f"table-{number}" in data]
    if ticked != [rule for rule, was_ticked in shown.tables if was_ticked]:
        stated.pop(FILTER, None)
        stated |= {FILTER: ticked} if ticked else {}
    columns = [str(data.get(f"column-{number}", old)) for number, (_, old) in enumerate(shown.fields)]
    if columns and ("map" in data or columns != [column for _, column in shown.fields]):
        rules = stated.get(COLUMNS, [])
        earlier: Document = next((rule for rule in rules if rule.get("table") == shown.table), {})
        constants = {key: value for key, value in earlier.items() if key.startswith("constant")}
        own = {"table": shown.table} | _mapping([name for name, _ in shown.fields], columns) | constants
        stated[COLUMNS] = [own, *(rule for rule in rules if rule is not earlier)]
    return stated


def _mapping(names: list[str], columns: list[str]) -> Document:
    """By name where that is possible, as the table's other files may have another order."""
    if not all(names) or len({name.lower() for name in names}) < len(names):
        return {"by-position": columns}
    pairs = list(zip(names, columns, strict=True))
    rule = {
        "rename": {name: column for name, column in pairs if column and column != name},
        "skip": [name for name, column in pairs if not column],
    }
    return {key: value for key, value in rule.items() if value}
