"""SQL text as tokens that remember where they stand, so that names can be replaced in the original.

Version comments (`/*!50001 ... */`, `/*T![feature] ... */`) are opened: what they hold counts as SQL.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from importer.errors import Place, SourceError

_TOKEN = re.compile(
    r"""
      (?P<blank>   [ \t\r\n\f\v]+ | /\*M?!999999\\-[ a-z]+\*/ | (?:\#|--(?=[\x00-\x20]|\Z))[^\n]* )
    | (?P<opener>  /\*(?:M?!(?:\d{5,6})?|T!(?:\[[\w,]*\])?) )
    | (?P<comment> /\*.*?\*/ )
    | (?P<name>    `(?>(?:[^`]++|``)*)` )
    | (?P<string>  '(?>(?:[^'\\]++|\\.|'')*)' | "(?>(?:[^"\\]++|\\.|"")*)" )
    | (?P<word>    (?:\d+\.\d*|(?<![\w`])\.\d+)(?:e[-+]?\d+)? | \d+e[-+]?\d+ | \\N | [\w$\x80-\U0010ffff]+ )
    | (?P<unclosed> ['"`] | /\* )
    | (?P<symbol>  . )
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE | re.ASCII,
)
_DELIMITER = re.compile(r"DELIMITER[ \t]+(\S+)", re.IGNORECASE)
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}


@dataclass(slots=True)
class Token:
    kind: str  # word, name, string or symbol
    text: str
    start: int
    opener: str = ""  # Of the version comment that it stands in.
    inside: list["Token"] = field(default_factory=list)  # What a "(" encloses, after `nest`.

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def key(self) -> str:
        """A bare word in capitals, or a symbol. Quoted text is never a keyword."""
        return self.text.upper() if self.kind in ("word", "symbol") else ""

    @property
    def value(self) -> str:
        if self.kind in ("word", "symbol"):
            return self.text
        quote, body = self.text[0], self.text[1:-1]
        if self.kind == "name":
            return body.replace(quote * 2, quote)
        return re.sub(
            rf"(?s)\\(.)|{quote}{quote}", lambda m: _ESCAPES.get(m[1], m[1]) if m[1] else quote, body
        )


END = Token("symbol", "", 0)


@dataclass
class Statement:
    tokens: list[Token] = field(default_factory=list)
    end: int = 0  # Past its last token, or the `*/` that follows it.
    # A server that skips one of its version comments would end that comment elsewhere than we do.
    ambiguous: bool = False


def split_statements(text: str, origin: str) -> Iterator[Statement]:
    statement, opener, delimiter, at = Statement(), "", ";", 0
    while at < len(text):
        if not statement.tokens and (command := _DELIMITER.match(text, at)):
            delimiter, at = command[1], command.end()
        elif text.startswith(delimiter, at):
            if statement.tokens:
                yield statement
            statement, at = Statement(), at + len(delimiter)
        elif opener and text.startswith("*/", at):
            opener, at = "", at + 2
            statement.end = at
        else:
            match = _TOKEN.match(text, at)
            assert match and match.lastgroup
            kind, piece = match.lastgroup, match[0]
            if kind == "unclosed":
                raise SourceError(f"The {piece} here is never closed.", at=place_of(text, at, origin))
            if kind == "word":
                piece = piece.partition(delimiter)[0]  # END$$
            statement.ambiguous |= bool(opener) and (kind == "opener" or "*/" in piece or "/*" in piece)
            if kind == "opener":
                opener = piece
            elif kind not in ("blank", "comment"):
                statement.tokens.append(Token(kind, piece, at, opener))
                statement.end = at + len(piece)
            at += len(piece)
    if statement.tokens:
        yield statement


def place_of(text: str, offset: int, origin: str) -> Place:
    return Place(origin, text.count("\n", 0, offset) + 1)


def token_at(tokens: Sequence[Token], position: int) -> Token:
    return tokens[position] if 0 <= position < len(tokens) else END


def find(tokens: Sequence[Token], *keys: str) -> int | None:
    """The position that follows the first run of these keywords."""
    for start, token in enumerate(tokens):
        if token.key == keys[0] and tuple(t.key for t in tokens[start : start + len(keys)]) == keys:
            return start + len(keys)
    return None


def dotted_name(tokens: Sequence[Token], start: int) -> list[Token]:
    """The parts of `a`, `a.b` or `a.b.c`, which take up 2n - 1 tokens."""
    parts = [token_at(tokens, start)]
    while token_at(tokens, start + 1).key == ".":
        start += 2
        parts.append(token_at(tokens, start))
    return parts


def nest(tokens: Sequence[Token]) -> list[Token]:
    """The outermost tokens. Each "(" among them holds its contents, nested likewise."""
    levels: list[list[Token]] = [[]]
    for token in tokens:
        if token.key == ")" and len(levels) > 1:
            levels.pop()
            continue
        levels[-1].append(token)
        if token.key == "(":
            token.inside = []
            levels.append(token.inside)
    return levels[0]


def split_list(tokens: Sequence[Token]) -> list[list[Token]]:
    items: list[list[Token]] = [[]]
    for token in tokens:
        if token.key == ",":
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]
