"""The settings that have a field of their own. A field left alone leaves its setting unstated."""

from typing import get_args

from django import forms

from importer.config.source import DataCharset


class SettingField(forms.Field):
    """Stands for one key of the settings. Its clean value is None while the key is unstated."""

    key: str

    def shown_as(self, value: object) -> object:
        """The field's initial value for a stated one, or None if only TOML can express that."""
        raise NotImplementedError


class SettingChoice(SettingField, forms.ChoiceField):
    def __init__(self, key: str, label: str, unstated: str, options: dict[str, object]) -> None:
        super().__init__(label=label, required=False)
        self.key, self._options = key, options
        self.choices = [("", unstated), *((text, text) for text in options)]

    def clean(self, value: object) -> object:
        return self._options.get(super().clean(value))

    def shown_as(self, value: object) -> str | None:
        return next((text for text, option in self._options.items() if option == value), None)


class SettingText(SettingField, forms.CharField):
    def __init__(self, key: str, label: str, help_text: str) -> None:
        super().__init__(label=label, help_text=help_text, required=False)
        self.key = key

    def clean(self, value: object) -> object:
        return super().clean(value) or None

    def shown_as(self, value: object) -> object:
        return value or None


class SettingFlag(SettingField, forms.BooleanField):
    def __init__(self, key: str, label: str, help_text: str) -> None:
        super().__init__(label=label, help_text=help_text, required=False)
        self.key = key

    def clean(self, value: object) -> object:
        return super().clean(value) or None

    def shown_as(self, value: object) -> object:
        return value or None


class SettingFields(forms.Form):
    check_only = SettingFlag(
        "lightning.check-only", "Check only", "Read and check every row, and write nothing to the target."
    )
    target_table = SettingText(
        "mydumper.target-table",
        "Send every file to one table",
        "As database.table. Left empty, a file's name says where it goes.",
    )
    create_missing_tables = SettingFlag(
        "mydumper.create-missing-tables",
        "Create missing tables from the look of their data",
        "For files that come with no schema file.",
    )
    separator = SettingChoice(
        "mydumper.csv.separator",
        "Separator",
        "Default: comma, or what fits the header",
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
    null = SettingChoice(
        "mydumper.csv.null",
        "NULL is written as",
        "Default: \\N",
        {"\\N": ["\\N"], "NULL": ["NULL"], "An empty field": [""]},
    )
    backslash = SettingChoice(
        "mydumper.csv.backslash-escape",
        "Backslashes",
        "Default: escapes; stop if in doubt",
        {"Escapes, as in MySQL": True, "Ordinary characters": False},
    )
    encoding = SettingChoice(
        "mydumper.data-character-set",
        "Encoding",
        "Default: UTF-8; stop if it is not",
        {name: name for name in get_args(DataCharset)},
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

    def setting_fields(self) -> dict[str, SettingField]:
        return {name: field for name, field in self.fields.items() if isinstance(field, SettingField)}

    def csv_fields(self) -> list[forms.BoundField]:
        return [self[name] for name, field in self.fields.items() if isinstance(field, SettingChoice)]
