"""The words for a value that does not fit."""

from importer.errors import BadValueError, Place
from importer.target.table import Column
from importer.values.cast import Fault

MAX_SHOWN_CHARACTERS = 60
MAX_SNIFFED_BYTES = 2**16

NULL_REFUSED = Fault(
    "is not allowed in this NOT NULL column",
    "NULL, and replaced by the zero value of {type}",
    "Supply a value, or let the column take NULL.",
)
NO_DEFAULT = Fault(
    "stands for nothing in this NOT NULL column, which has no default",
    "left out with no default, and replaced by the zero value of {type}",
    "Supply a value, or give the column a default.",
)
NOT_UTF8 = Fault("is not UTF-8", "not UTF-8, and lost their stray bytes")

_GUESSED_CHARSETS = {"cp1252": "windows-1252", "gb18030": "gb18030"}  # Python's name, and the setting's.
_NULL_SPELLINGS = {
    b"",
    b"-",
    b"\\n",
    b"#n/a",
    b"n/a",
    b"na",
    b"nan",
    b"nat",
    b"nil",
    b"none",
    b"null",
    b"(null)",
}


def show(text: bytes | None) -> str:
    """A value in quotes, short and safe to print."""
    if text is None:
        return "NULL"
    head = text[: 4 * MAX_SHOWN_CHARACTERS + 1].decode(errors="surrogateescape")
    shown = head[:MAX_SHOWN_CHARACTERS]
    shown = shown if shown.isprintable() else "".join(map(_escape, shown))
    return f"'{shown}...' ({len(text):,} bytes)" if len(head) > MAX_SHOWN_CHARACTERS else f"'{shown}'"


def _escape(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # A stray byte.
        return f"\\x{ord(character) & 0xFF:02x}"
    return character if character.isprintable() else repr(character)[1:-1]


def complain(at: Place, column: Column, text: bytes | None, fault: Fault, localized: bool) -> BadValueError:
    fix = fault.fix
    if text is not None and fault.problem == NOT_UTF8.problem:
        fix = _charset_fix(text)
    elif text is not None and localized and text.strip().lower() in _NULL_SPELLINGS:
        fix = f"If it stands for a missing value, add {show(text)} to mydumper.csv.null"
        fix += "." if column.nullable else ", and let the column take NULL."
    problem = fault.problem.replace("{type}", str(column.type))
    return BadValueError(f"{show(text)} {problem}.", at=at, fix=fix)


def guess_charset(text: bytes) -> str | None:
    """A likely value of mydumper.data-character-set for text that is not UTF-8. A person must confirm it."""
    from charset_normalizer import from_bytes

    guess = from_bytes(text[:MAX_SNIFFED_BYTES], cp_isolation=list(_GUESSED_CHARSETS)).best()
    return _GUESSED_CHARSETS.get(guess.encoding) if guess else None


def _charset_fix(text: bytes) -> str:
    hint = f", which may be '{guess}'" if (guess := guess_charset(text)) else ""
    return f"Set mydumper.data-character-set to the file's character set{hint}."
