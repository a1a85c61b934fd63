"""Users' patterns. They run on RE2, whose time is linear in the text."""

import re
from collections.abc import Mapping
from typing import Protocol

import re2

from importer.errors import SettingsError


class Match(Protocol):
    def group(self, index: int, /) -> str | None: ...
    def groups(self) -> tuple[str | None, ...]: ...


class Pattern(Protocol):
    @property
    def groups(self) -> int: ...
    @property
    def groupindex(self) -> Mapping[str, int]: ...
    def search(self, text: str, /) -> Match | None: ...


def compile_regexp(expression: str, *, at: str, case_sensitive: bool = True) -> Pattern:
    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = case_sensitive
    try:
        pattern: Pattern = re2.compile(expression, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise SettingsError(
            f"The pattern is not valid: {reason}.",
            at=at,
            fix="Use RE2's syntax, which is also Go's: it has no look-around and no back-references.",
        ) from None
    return pattern


def literal_regexp(name: str) -> str:
    return f"^{re2.escape(name)}$"


def wildcard_regexp(wildcard: str) -> str:
    """Translates `*`, `?`, `[a-z]`, `[!a-z]` and backslash escapes."""

    def translate(token: re.Match[str]) -> str:
        if token["members"]:
            return f"[{'^' if token['negated'] else ''}{token['members']}]"
        return {"*": ".*", "?": "."}.get(token[0]) or str(re2.escape(token[0][-1]))

    tokens = r"(?s)\[(?P<negated>[!^])?(?P<members>(?:\\.|[^\\\[\]])+)\]|\\.|."
    return f"(?s)^{re.sub(tokens, translate, wildcard)}$"
