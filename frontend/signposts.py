"""Leads from a TOML key in a message to the field of New import that sets it."""

import re

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from frontend.forms.limits import LimitsForm
from frontend.forms.setting_fields import SettingField
from frontend.forms.settings import BACKEND, SettingsForm

# A key's field: its id, and its label.
_FIELDS = {
    field.key: (f"id_{name}", str(field.label))
    for name, field in SettingsForm.base_fields.items()
    if isinstance(field, SettingField)
} | {BACKEND: ("id_mode", "Mode"), "mydumper.columns": ("columns", "Columns")}
_FIELDS |= {"[[routes]]": _FIELDS.pop("routes")}
# Messages often give only a key's last part, which is unmistakable if it has a hyphen.
_FIELDS |= {short: field for key, field in _FIELDS.items() if "-" in (short := key.rpartition(".")[2])}
_SECTIONS = "mydumper|lightning|conflict|tikv-importer|post-restore"
_KEY = re.compile(
    rf"(?<![\w./-])((?:{_SECTIONS})(?:\.[a-z][a-z-]*)+|{'|'.join(map(re.escape, _FIELDS))})(?![\w-])"
)


def with_fields(message: object, form_url: str = "") -> SafeString:
    """The message as HTML. A key with no field of its own leads to the box for TOML."""
    pieces = _KEY.split(str(message))
    return format_html_join(
        "", "{}", ((_link(piece, form_url) if number % 2 else piece,) for number, piece in enumerate(pieces))
    )


def _link(key: str, form_url: str) -> SafeString:
    if key not in _FIELDS:
        return format_html('<a href="{}#id_toml">{}</a>', form_url, key)
    anchor, label = _FIELDS[key]
    if anchor.removeprefix("id_") in LimitsForm.base_fields:  # A job's own page has these too.
        form_url = ""
    return format_html(
        '<a href="{}#{}">“{}”</a> <span class="quiet">({})</span>', form_url, anchor, label, key
    )
