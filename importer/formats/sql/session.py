"""What a file's SET, USE and DELIMITER statements say about the text that follows them."""

from collections.abc import Sequence
from typing import Self

from importer.config import Settings
from importer.errors import Place, UnsupportedError
from importer.formats.sql.charsets import CODECS, DOUBLE_BYTE, UTF8, UTF8_NAMES
from importer.formats.sql.literals import UNDECODED, Syntax
from importer.formats.sql.tokens import NAME, STRING, WORD, Lexicon, Token, split_list
from importer.kernels.spans import TEXT
from importer.record import Record

MAX_VARIABLES = 32  # Dumps save a few settings in user variables, to restore them later.
MAX_VALUE_CHARACTERS = 1024

_NAMES, _ZONE, _MODE = "CHARACTER_SET_CLIENT", "TIME_ZONE", "SQL_MODE"
_ROW_SHAPING = ("INSERT_ID", "TIMESTAMP")  # Replayed binary logs set them. The job cannot follow.
_UNKNOWN = "?"  # The value of an expression that only a server could work out.
_UNSTATED = "DEFAULT"
_ANSI_MODES = {"ANSI_QUOTES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"}


class DumpState(Record):
    job_mode: str
    job_charset: str
    is_unicode: bool  # A byte order mark or a decoded stream outranks every name of a character set.
    database: str = ""
    delimiter: str = ";"
    stated: dict[str, str] = {}
    variables: dict[str, str] = {}

    @classmethod
    def begin(cls, settings: Settings, is_unicode: bool) -> Self:
        charset = settings.mydumper.data_character_set.replace("windows-1252", "latin1")
        return cls(job_mode=settings.tidb.sql_mode.upper(), job_charset=charset, is_unicode=is_unicode)

    @property
    def time_zone(self) -> str | None:
        zone = self._stated(_ZONE)
        return None if zone.upper() in (_UNSTATED, "SYSTEM") else zone

    @property
    def sql_mode(self) -> str | None:
        """The job's mode with what the file permits besides. A file never makes the job lax."""
        permission = "ALLOW_INVALID_DATES"
        if permission in self._modes and permission not in self.job_mode:
            return f"{self.job_mode},{permission}".lstrip(",")
        return None

    @property
    def charset(self) -> str:
        name = self.job_charset if self._names in ("default", "binary") else self._names
        return UTF8 if self.is_unicode or name in UTF8_NAMES else name

    @property
    def has_job_charset(self) -> bool:
        return self.charset != UTF8 and self._names in ("default", "binary")

    @property
    def ansi_quotes(self) -> bool:
        return not _ANSI_MODES.isdisjoint(self._modes)

    @property
    def lexicon(self) -> Lexicon:
        modes = self.job_mode if self._stated(_MODE) == _UNSTATED else self._modes
        # Under SET NAMES binary the writer escaped byte by byte, whatever the bytes mean.
        double_byte = self.charset in DOUBLE_BYTE and self._names != "binary"
        return Lexicon(self.delimiter, "NO_BACKSLASH_ESCAPES" not in modes, double_byte)

    def syntax(self, at: Place) -> Syntax:
        """How rows are read here. Refuses if that is not certain."""
        for setting, value in self.stated.items():
            if value == _UNKNOWN and setting in _ROW_SHAPING:
                fix = "Write the ids and times into the rows, and take the statement out of the file."
                raise UnsupportedError(
                    f"These rows follow SET {setting}, which is not supported.", at=at, fix=fix
                )
            if value == _UNKNOWN:
                raise UnsupportedError(
                    f"These rows depend on {setting}, which the file sets to an expression before them.",
                    at=at,
                    fix=f"Set {setting} to a plain value there.",
                )
        if "EMPTY_STRING_IS_NULL" in self._modes:
            fix = "Write NULL where it is meant, and take the mode out of the file."
            raise UnsupportedError("The SQL mode EMPTY_STRING_IS_NULL is not supported.", at=at, fix=fix)
        self.check_charset(at)
        kind, lexicon = TEXT if self.charset == UTF8 else UNDECODED, self.lexicon
        converted_kind = TEXT if self._names == "binary" else kind
        return Syntax(lexicon.backslash_escapes, self.ansi_quotes, lexicon.double_byte, kind, converted_kind)

    def check_charset(self, at: Place) -> None:
        if self.charset not in CODECS:
            raise UnsupportedError(
                f"The file states the character set {self.charset!r}, which is not supported.",
                at=at,
                fix="Dump it again with --default-character-set=utf8mb4.",
            )

    def after_set(self, tokens: Sequence[Token]) -> Self:
        """Follow a SET statement, given without its first word."""
        stated, variables = dict(self.stated), dict(self.variables)
        for assignment in split_list(tokens):
            name, expression = _split_assignment(assignment)
            if name in (_NAMES, _ZONE, _MODE):
                stated[name] = self._evaluate(expression)
            elif name in _ROW_SHAPING:
                stated[name] = _UNSTATED if self._evaluate(expression) == _UNSTATED else _UNKNOWN
            elif name.startswith("@"):
                variables.pop(name, None)
                if (value := self._evaluate(expression)) != _UNKNOWN:
                    variables[name] = value
        variables = dict(list(variables.items())[-MAX_VARIABLES:])
        return self.model_copy(update={"stated": stated, "variables": variables})

    @property
    def _names(self) -> str:
        return self._stated(_NAMES).lower()

    @property
    def _modes(self) -> set[str]:
        return {mode.strip() for mode in self._stated(_MODE).upper().split(",")}

    def _stated(self, setting: str) -> str:
        return self.stated.get(setting, _UNSTATED)

    def _evaluate(self, tokens: Sequence[Token]) -> str:
        if len(tokens) == 1 and tokens[0].kind in (STRING, NAME):
            value = tokens[0].text[1:-1].decode("latin-1")
            return value if len(value) <= MAX_VALUE_CHARACTERS else _UNKNOWN
        name, rest = _split_variable(tokens)
        if rest or not name or name[0].isdigit() or len(name) > MAX_VALUE_CHARACTERS:
            return _UNKNOWN
        if tokens[0].key.startswith("@@"):
            return self._stated(name) if name in (_NAMES, _ZONE, _MODE) else _UNKNOWN
        return self.variables.get(name, _UNKNOWN) if name.startswith("@") else name


def _split_variable(tokens: Sequence[Token]) -> tuple[str, Sequence[Token]]:
    """The first word, without what marks it as a variable of the session, and the tokens after it."""
    match [token.key for token in tokens[:2]]:
        case ["SESSION" | "LOCAL", _]:
            tokens = tokens[1:]
        case ["@@SESSION" | "@@LOCAL", "."]:
            tokens = tokens[2:]
    if not tokens or tokens[0].kind not in (WORD, NAME):
        return "", tokens
    return tokens[0].text.strip(b"`").upper().decode("latin-1").removeprefix("@@"), tokens[1:]


def _split_assignment(tokens: Sequence[Token]) -> tuple[str, Sequence[Token]]:
    name, rest = _split_variable(tokens)
    following = rest[0].key if rest else ""
    if name in ("NAMES", "CHARSET"):
        return _NAMES, rest[:1]
    if (name, following) in (("CHARACTER", "SET"), ("CHAR", "SET")):
        return _NAMES, rest[1:2]
    return (name, rest[1:]) if following in ("=", ":=") else ("", ())
