"""SQL text as tokens, for everything that is not a row.

This reads bytes through a window, beside strings that may be in any character set or in none, which is why
it is not a library's tokenizer.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

MAX_QUOTED_BYTES = 40
LOOKAHEAD_BYTES = 32  # Nothing further beyond a token can change how it is read.

# Kinds of token. A mark opens or closes a version comment, whose inside is SQL like any other.
SPACE, COMMENT, MARK, DELIMITER, WORD, NAME, STRING, UNCLOSED, SIGN = (
    "space comment mark delimiter word name string unclosed sign".split()  # noqa: SIM905
)


class MoreTextNeededError(Exception):
    """The window ends too soon to tell what comes next."""


class Token(NamedTuple):
    kind: str
    text: bytes
    start: int
    key: str  # A word in capitals, or a sign. Quoted text has none, so it never passes for a keyword.

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Lexicon(NamedTuple):
    delimiter: str = ";"
    backslash_escapes: bool = True
    double_byte: bool = False


def read_tokens(text: bytes | memoryview, at: int, lexicon: Lexicon, is_whole: bool) -> Iterator[Token]:
    """All tokens but white space, from `at` on."""
    safe_end = len(text) if is_whole else len(text) - LOOKAHEAD_BYTES
    for match in _pattern(lexicon).finditer(text, at):
        if match.end() > safe_end:
            break
        if (kind := str(match.lastgroup)) != SPACE:
            spelling = match[0]
            key = spelling.upper().decode("latin-1") if kind in (WORD, SIGN) else ""
            yield Token(kind, spelling, match.start(), key)
    if not is_whole:
        raise MoreTextNeededError


def without_comments(tokens: Iterator[Token]) -> Iterator[Token]:
    return (token for token in tokens if token.kind not in (COMMENT, MARK))


def split_list(tokens: Sequence[Token]) -> list[Sequence[Token]]:
    """Split at the commas that are outside all brackets."""
    items, start, depth = [], 0, 0
    for index, token in enumerate(tokens):
        depth += (token.key == "(") - (token.key == ")")
        if token.key == "," and depth == 0:
            items.append(tokens[start:index])
            start = index + 1
    return [*items, tokens[start:]]


def quote_text(text: bytes) -> str:
    """The beginning of some source text, fit for a message."""
    head = text[:MAX_QUOTED_BYTES].decode(errors="replace")
    return repr(f"{head}..." if len(text) > MAX_QUOTED_BYTES else head)


@lru_cache(maxsize=32)
def _pattern(lexicon: Lexicon) -> re.Pattern[bytes]:
    delimiter = re.escape(lexicon.delimiter)
    pair, lead = (r"[\x81-\xfe][\x40-\xfe]?+|", r"\x81-\xfe") if lexicon.double_byte else ("", "")
    escape, backslash = (r"\\.|", r"\\") if lexicon.backslash_escapes else ("", "")
    # Atomic groups, since a possessive repeat of a group matches wrongly before Python 3.11.5.
    strings = "|".join(rf"{q}(?>(?:[^{q}{backslash}{lead}]++|{pair}{escape}{q}{q})*){q}" for q in "'\"")
    letter = r"[\w$@\x80-\xff]"
    plain = lexicon.delimiter == ";" and not pair
    groups = {
        SPACE: r"\s++|\xef\xbb\xbf",
        MARK: r"/\*(?:M?!(?!999999)\d{0,6}|T!(?:\[\w{1,20}\])?)|\*/",
        COMMENT: r"(?:#|--(?![^\x00- ]))[^\r\n]*+|/\*.*?\*/",
        DELIMITER: delimiter,
        WORD: f"{letter}++" if plain else f"(?>(?:(?!{delimiter})(?:{pair}{letter}))+)",
        NAME: rf"`(?>(?:[^`{lead}]++|{pair}``)*)`",
        STRING: strings,
        UNCLOSED: r"(?:['\"`]|/\*).*",
        SIGN: r":=|.",
    }
    return re.compile("|".join(f"(?P<{kind}>{rule})" for kind, rule in groups.items()).encode(), re.DOTALL)
