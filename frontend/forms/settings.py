"""The settings that have a field of their own, and TOML for the rest."""

from typing import get_args

from django import forms

from frontend.forms.setting_fields import (
    SettingChoice,
    SettingCount,
    SettingField,
    SettingFlag,
    SettingList,
    SettingRoutes,
    SettingText,
)
from importer.config import build_settings, dump_toml, parse_toml
from importer.config.source import DataCharset
from lightning_web.jobs.documents import Document, flatten, nest
from lightning_web.jobs.permissions import trust

BACKEND = "tikv-importer.backend"
DEFINITION = "mydumper.target-definition"
TARGET_TABLE = "mydumper.target-table"
BACKENDS = {"logical": "tidb", "physical": "local"}
# A wrong guess at these would change values and raise no error, so only a person answers.
NEVER_GUESSED = ("mydumper.csv.date-order", "mydumper.csv.decimal-mark")
FORMAT_FIELDS = (
    "encoding",
    "separator",
    "quote",
    "header",
    "null",
    "backslash",
    "date_order",
    "decimal_mark",
)


def _code(rows: int, placeholder: str = "") -> forms.Textarea:
    return forms.Textarea({"rows": rows, "spellcheck": "false", "placeholder": placeholder})


def _mono(placeholder: str = "") -> forms.TextInput:
    return forms.TextInput({"class": "mono", "spellcheck": "false", "placeholder": placeholder})


class SettingsForm(forms.Form):
    """Its settings are flat: each value stands under its dotted key."""

    mode = forms.ChoiceField(choices=[(mode, mode) for mode in BACKENDS], initial="logical")
    toml = forms.CharField(
        label="Lightning TOML",
        required=False,
        help_text="Paste any part of a tidb-lightning.toml. It outranks the fields above. "
        "Addresses, credentials and the server's paths are dropped.",
        widget=_code(6, '[post-restore]\nanalyze = "off"'),
    )
    target_database = forms.CharField(
        label="Into another database",
        required=False,
        help_text="The tables keep their names.",
        widget=_mono(),
    )
    target_table = SettingText(
        TARGET_TABLE, "Into one table", "As database.table. Every file goes there.", _mono()
    )
    filter = SettingList(
        "mydumper.filter",
        "Only these tables",
        "One rule a line. The last that matches decides.",
        "\n",
        _code(3, "shop.*\n!shop.audit_log"),
    )
    routes = SettingRoutes(
        "routes", "Rename or merge", "One route a line.", _code(3, "shard_*.orders -> shop.orders")
    )
    create_missing_tables = SettingFlag(
        "mydumper.create-missing-tables",
        "Create missing tables from the look of their data",
        "For files that come with no schema file.",
    )
    definition = SettingText(
        DEFINITION, "Table to create", "Change types and names, and add keys, as you need.", _code(9)
    )
    sheet = SettingText("mydumper.sheet", "Sheet", "Of a workbook that has several.")
    encoding = SettingChoice(
        "mydumper.data-character-set",
        "Encoding",
        "Default: UTF-8",
        {name: name for name in get_args(DataCharset)},
    )
    separator = SettingChoice(
        "mydumper.csv.separator",
        "Separator",
        "Default: as in the header",
        {"Comma": ",", "Semicolon": ";", "Tab": "\t", "Pipe": "|"},
    )
    quote = SettingChoice(
        "mydumper.csv.delimiter",
        "Quotes",
        "Default: double quotes",
        {"Double quotes": '"', "Single quotes": "'", "None": ""},
    )
    header = SettingChoice(
        "mydumper.csv.header", "First row", "Default: column names", {"Column names": True, "Data": False}
    )
    null = SettingList("mydumper.csv.null", "NULL is written as", '"" is an empty field.', ", ", _mono("\\N"))
    backslash = SettingChoice(
        "mydumper.csv.backslash-escape",
        "Backslashes",
        "Default: escapes",
        {"Escapes, as in MySQL": True, "Ordinary characters": False},
    )
    date_order = SettingChoice(
        "mydumper.csv.date-order",
        "Dates such as 03/04/05",
        "Default: stop, never guess",
        {"Day, month, year": "dmy", "Month, day, year": "mdy", "Year, month, day": "ymd"},
    )
    decimal_mark = SettingChoice(
        "mydumper.csv.decimal-mark",
        "Numbers such as 1.234,50",
        "Default: stop, never guess",
        {"Decimal comma": ",", "Decimal point": "."},
    )
    strategy = SettingChoice(
        "conflict.strategy",
        "When rows share a key",
        "Stop the job",
        {"Keep the later row": "replace", "Keep the earlier row": "ignore"},
    )
    threshold = SettingCount(
        "conflict.threshold", "Conflicts to tolerate", "A number, or “unlimited”.", _mono("10,000")
    )
    max_error = SettingCount(
        "lightning.max-error", "Bad rows to set aside", "You can repair them afterwards.", _mono("0")
    )

    def setting_fields(self) -> dict[str, SettingField]:
        return {name: field for name, field in self.fields.items() if isinstance(field, SettingField)}

    def format_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in FORMAT_FIELDS]

    def show(self, stated: Document) -> None:
        """Put each setting in its field, and the rest in the TOML."""
        rest = trust.permitted_part(stated)
        self.initial["mode"] = "physical" if rest.pop(BACKEND, "") == "local" else "logical"
        *routes, last = rest.pop("routes", None) or [None]
        if last and last == _route_into(last["target-schema"]):
            self.initial["target_database"] = last["target-schema"]
        elif last:
            routes.append(last)
        if routes:
            rest["routes"] = routes
        for name, field in self.setting_fields().items():
            if field.key in rest and (shown := field.shown_as(rest[field.key])):
                self.initial[name] = shown
                del rest[field.key]
        self.initial["toml"] = dump_toml(nest(rest))

    def read_settings(self) -> tuple[Document, list[str]]:
        """What a valid form states, and a notice of each thing that pasted TOML did to it."""
        data = self.cleaned_data
        in_fields = {f.key: data[name] for name, f in self.setting_fields().items() if data[name] is not None}
        if data["mode"] == "physical":
            in_fields[BACKEND] = BACKENDS["physical"]
        pasted = flatten(build_settings(parse_toml(data["toml"])).document(masked=True))
        kept = trust.permitted_part(pasted)
        shown = {BACKEND: BACKENDS[data["mode"]]} | in_fields
        notices = []
        if dropped := sorted(pasted.keys() - kept.keys()):
            notices.append(f"Dropped, as the connection and the source decide them: {', '.join(dropped)}.")
        if changed := sorted(key for key, value in kept.items() if shown.get(key, value) != value):
            notices.append(f"The TOML has changed what the fields said about {', '.join(changed)}.")
        stated = in_fields | kept
        if database := data["target_database"]:
            routes = [route for route in stated.get("routes", []) if route != _route_into(database)]
            stated["routes"] = [*routes, _route_into(database)]
        return stated, notices


def _route_into(database: str) -> Document:
    return {"schema-pattern": "*", "target-schema": database}
