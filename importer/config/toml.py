"""Reads and writes TOML text."""

import codecs
import re
import tomllib
from collections.abc import Mapping

from importer.config.settings import Document
from importer.errors import SettingsError

MAX_TOML_CHARACTERS = 2**20

# The likely cause of a syntax error, by the look of its line. The line is not shown: it may hold a password.
_HINTS = (
    (r"[“”‘’]", "Replace the curly quotes with straight ones."),
    (r"[\u00a0\u3000\u200b\ufeff]", "Replace the invisible or non-breaking space with an ordinary one."),
    (
        r'"[^"]*\\',
        "Between double quotes, a backslash starts an escape. Put the value in single quotes: 'C:\\data'.",
    ),
    (r"^\s*```", "Remove the Markdown fence."),
    (r"^\s*(;|//)", "A comment starts with #."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"""=\s*(?!(true|false|[-+]?[1-9]\d*|0)\s*(#|$))[^\s"'\[{]""", "Put text in quotes."),
    (r"^\s*[\w-]+\s*:", "Write key = value."),
)


def parse_toml(text: str | bytes) -> Document:
    """Bytes may be UTF-8, or UTF-16 with a byte order mark."""
    text = (_decode(text) if isinstance(text, bytes) else text).removeprefix("\ufeff")
    if len(text) > MAX_TOML_CHARACTERS:
        raise SettingsError("The settings are longer than 1 MiB.", fix="Check that this is the right file.")
    if "\0" in text:
        raise SettingsError("The settings hold NUL bytes, as UTF-16 does.", fix="Save the file as UTF-8.")
    text = re.sub(r"\r\n?", "\n", text)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise SettingsError(f"The settings are not valid TOML: {error}.", fix=_hint(text, error)) from None
    except RecursionError:
        raise SettingsError("The settings are nested more deeply than any key is.") from None


def dump_toml(document: Mapping[str, object]) -> str:
    import tomlkit  # Only writing needs it, and it is slow to import.

    return tomlkit.dumps(document)


def _decode(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(
            f"Line {line} of the settings is not UTF-8.", fix="Save the file as UTF-8."
        ) from None


def _hint(text: str, error: ValueError) -> str:
    if str(error).startswith(("Cannot declare", "Cannot overwrite")):
        return "State each key and each [section] once."
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    return next((hint for pattern, hint in _HINTS if re.search(pattern, line)), "")
