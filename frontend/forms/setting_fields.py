"""Kinds of field that stand for one key of the settings. A field left alone leaves its key unstated."""

import re

from django import forms
from django.core.exceptions import ValidationError

from lightning_web.jobs.documents import Document

_ROUTE = re.compile(r"([^.\s]+)(?:\.(\S+))?\s*(?:->|→)\s*([^.\s]+)(?:\.(\S+))?")
_ROUTE_KEYS = ("schema-pattern", "table-pattern", "target-schema", "target-table")


class SettingField(forms.Field):
    """Its clean value is None while the key is unstated."""

    def __init__(self, key: str, label: str, help_text: str = "", widget: forms.Widget | None = None) -> None:
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)
        self.key = key

    def clean(self, value: object) -> object:
        return super().clean(value) or None

    def shown_as(self, value: object) -> object:
        """The field's initial value for a stated one, or None if only TOML can express that."""
        return value or None


class SettingChoice(SettingField, forms.ChoiceField):
    def __init__(self, key: str, label: str, unstated: str, options: dict[str, object]) -> None:
        super().__init__(key, label)
        self._options = options
        self.choices = [("", unstated), *((text, text) for text in options)]

    def clean(self, value: object) -> object:
        return self._options.get(str(super().clean(value) or ""))

    def shown_as(self, value: object) -> str | None:
        return next((text for text, option in self._options.items() if option == value), None)


class SettingFlag(SettingField, forms.BooleanField):
    pass


class SettingText(SettingField, forms.CharField):
    def to_python(self, value: object) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class SettingCount(SettingText):
    """A whole number, or a word that the settings judge."""

    def clean(self, value: object) -> object:
        text = str(super().clean(value) or "")
        return int(digits) if re.fullmatch(r"[0-9]{1,19}", digits := text.replace(",", "")) else text or None

    def shown_as(self, value: object) -> str:
        return "unlimited" if value == 2**63 - 1 else str(value)


class SettingList(SettingText):
    """Texts with `separator` between them, of which `""` is the empty one."""

    def __init__(
        self, key: str, label: str, help_text: str, separator: str, widget: forms.Widget | None = None
    ) -> None:
        super().__init__(key, label, help_text, widget)
        self._separator = separator

    def clean(self, value: object) -> object:
        items = str(super().clean(value) or "").split(self._separator.strip(" "))
        return ["" if item == '""' else item for item in map(str.strip, items) if item] or None

    def shown_as(self, value: object) -> str | None:
        text = self._separator.join(item or '""' for item in value) if isinstance(value, list) else ""
        return text if self.clean(text) == value else None


class SettingRoutes(SettingText):
    """A line such as `shard_*.orders -> shop.orders` for each route."""

    def clean(self, value: object) -> list[Document] | None:
        routes = []
        for line in filter(None, map(str.strip, str(super().clean(value) or "").splitlines())):
            if not (match := _ROUTE.fullmatch(line)):
                raise ValidationError(f"“{line}” is no route. Write one as shard_*.orders -> shop.orders.")
            routes.append({key: name for key, name in zip(_ROUTE_KEYS, match.groups(), strict=True) if name})
        return routes or None

    def shown_as(self, value: object) -> str | None:
        text = "\n".join(map(_route_line, value)) if isinstance(value, list) else ""
        try:
            return text if self.clean(text) == value else None
        except ValidationError:
            return None


def _route_line(route: Document) -> str:
    sides = _ROUTE_KEYS[:2], _ROUTE_KEYS[2:]
    return " -> ".join(".".join(route[key] for key in side if route.get(key)) for side in sides)
