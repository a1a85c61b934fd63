"""Turns a document into settings, or into an error that names each wrong key."""

from collections.abc import Mapping
from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from importer.config.deprecated import fold_deprecated_keys
from importer.config.keys import toml_tables
from importer.config.settings import Document, Settings
from importer.errors import SettingsError

MAX_PROBLEMS_SHOWN = 10
MAX_DEPTH = 8

# Values are never quoted back: any of them may be a secret under a misspelt key.
_PROBLEMS = {
    "missing": "It must be stated",
    "string_type": "It must be text, in quotes",
    "string_too_short": "It cannot be empty",
    "bool_type": "It must be true or false",
    "bool_parsing": "It must be true or false",
    "int_type": "It must be a whole number",
    "int_parsing": "It must be a whole number",
    "int_from_float": "It must be a whole number",
    "tuple_type": "It must be a list; a list of tables has headings in [[double brackets]]",
    "model_type": "It must be a table, under a heading in [single brackets]",
    "dict_type": "It must be a table of names and values",
}


def build_settings(document: Mapping[str, object]) -> Settings:
    """`document` holds TOML names. A key whose value is None counts as unstated."""
    stated: Document = {key: _copy(value, depth=1) for key, value in document.items() if value is not None}
    fold_deprecated_keys(stated)
    try:
        return Settings.model_validate(stated, by_name=False)
    except ValidationError as error:
        raise _explain(error.errors(include_input=False)) from None


def _copy(value: object, depth: int) -> object:
    if depth > MAX_DEPTH:
        raise SettingsError("The settings are nested more deeply than any key is.")
    if isinstance(value, Mapping):
        return {key: _copy(item, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_copy(item, depth + 1) for item in value]
    return value


def _explain(details: list[ErrorDetails]) -> SettingsError:
    first, *others = map(_explain_one, details[:MAX_PROBLEMS_SHOWN])
    fix = " ".join([first.fix, *(f"Also {other}" for other in others)]).strip()
    return SettingsError(first.problem, at=first.at, fix=fix)


def _explain_one(detail: ErrorDetails) -> SettingsError:
    path = detail["loc"]
    at = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if detail["type"] == "extra_forbidden":
        key = ".".join(part for part in path if isinstance(part, str))
        return SettingsError("There is no such setting.", at=at, fix=_suggest(key))
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "It must")
    return SettingsError(_PROBLEMS.get(detail["type"], message) + ".", at=at)


def _suggest(key: str) -> str:
    known = [name for table in toml_tables() for name in table.entries()]
    section, _, word = key.lower().replace("_", "-").rpartition(".")
    siblings = {name.rpartition(".")[2]: name for name in known if name.rpartition(".")[0] == section}
    matches = (
        [siblings[close] for close in get_close_matches(word, siblings, n=1, cutoff=0.85)]
        or [name for name in known if name.rpartition(".")[2] == word]
        or [siblings[close] for close in get_close_matches(word, siblings, n=1)]
    )
    return f"Did you mean {' or '.join(matches)}?" if matches else "Remove it, or see docs/settings.md."
