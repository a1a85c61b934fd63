"""SQL as tokens, with the comments that TiDB executes opened and all others dropped."""

import re
from collections import namedtuple

ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
SHOWN_ESCAPED = str.maketrans({"\0": "\\0", "\n": "\\n", "\r": "\\r"})
PATTERN = r"""
    (?P<open>/\*(?:T!(?:\[[^\]]*\])?|!\d*))
  | (?P<space>\s+|/\*.*?\*/|(?:--(?=\s)|\#)[^\n]*)
  | (?P<bytes>[xX]'[0-9a-fA-F]*'|[bB]'[01]*'|0x[0-9a-fA-F]+\b)
  | (?P<string>'(?:[^'{escape}]++|''{pair})*+'|"(?:[^"{escape}]++|""{pair})*+")
  | (?P<quoted>`(?:[^`]|``)*`)
  | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w$]))
  | (?P<word>@@[\w.]+|@?[\w$]+)
  | (?P<sign>->>|->|<=>|<=|>=|<>|!=|:=|<<|>>|\|\||&&|\*/|.)
"""
SCANNERS = {
    True: re.compile(PATTERN.format(escape=r"\\", pair=r"|\\."), re.VERBOSE | re.DOTALL),
    False: re.compile(PATTERN.format(escape="", pair=""), re.VERBOSE | re.DOTALL),
}


class SqlError(Exception):
    """A MySQL error code and its message."""


def unsupported(what):
    return SqlError(1105, f"the simulator does not support {what}")


class Token(namedtuple("Token", "kind text spaced")):
    @property
    def key(self):
        """What a keyword or a sign is matched by."""
        return self.text.upper() if self.kind in ("word", "sign") else None

    @property
    def value(self):
        mark, inner = self.text[:1], self.text[1:-1]
        if self.kind == "string":
            return re.sub(rf"(?s)\\(.)|{mark}{mark}", lambda m: ESCAPES.get(m[1], m[1] or mark), inner)
        return inner.replace("``", "`") if self.kind == "quoted" else self.text


def scan(sql, backslashes=True):
    spaced = opened = False
    for match in SCANNERS[backslashes].finditer(sql):
        if match.lastgroup == "open" or (opened and match[0] == "*/"):
            spaced, opened = True, not opened
        elif match.lastgroup == "space":
            spaced = True
        else:
            yield Token(match.lastgroup, match[0], spaced)
            spaced = False


def quote(name):
    return "`" + name.replace("`", "``") + "`"


def quote_text(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "''").translate(SHOWN_ESCAPED) + "'"


def literal(value):
    """A spelling that no SQL mode or connection character set changes."""
    if isinstance(value, str):
        return f"_utf8mb4 x'{value.encode(errors='surrogateescape').hex()}'"
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return "NULL" if value is None else str(value)


class Tokens:
    """A cursor over some tokens. It is true while any are left."""

    def __init__(self, source):
        self.all, self.at = list(scan(source) if isinstance(source, str) else source), 0

    def __bool__(self):
        return self.at < len(self.all)

    def __str__(self):
        return "".join(" " * token.spaced + token.text for token in self.all[self.at :]).strip()

    def peek(self, ahead=0):
        return self.all[self.at + ahead] if self.at + ahead < len(self.all) else Token("end", "", False)

    def take(self):
        if not self:
            raise self.syntax_error()
        self.at += 1
        return self.all[self.at - 1]

    def accept(self, *phrases):
        """Pass over the first phrase that comes next, and return it."""
        for phrase in phrases:
            words = phrase.split()
            if all(self.peek(ahead).key == word for ahead, word in enumerate(words)):
                self.at += len(words)
                return phrase
        return None

    def expect(self, *phrases):
        if not (found := self.accept(*phrases)):
            raise self.syntax_error()
        return found

    def syntax_error(self):
        return SqlError(
            1064, f'You have an error in your SQL syntax, or the simulator lacks it, near "{self}"'
        )

    def name(self):
        if self.peek().kind not in ("word", "quoted", "string"):
            raise self.syntax_error()
        return self.take().value

    def number(self):
        self.accept("=")
        if not self.peek().text.isdigit():
            raise self.syntax_error()
        return int(self.take().text)

    def qualified_name(self):
        first = self.name()
        return (first, self.name()) if self.accept(".") else (None, first)

    def group(self):
        """What the next pair of brackets holds."""
        self.expect("(")
        start, depth = self.at, 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.take().key, 0)
        return Tokens(self.all[start : self.at - 1])

    def optional_group(self):
        return self.group() if self.peek().key == "(" else Tokens([])

    def split(self, sign=","):
        """The rest, cut at each `sign` outside brackets."""
        parts, depth = [[]], 0
        while self:
            token = self.take()
            depth += {"(": 1, ")": -1}.get(token.key, 0)
            if token.key == sign and not depth:
                parts.append([])
            else:
                parts[-1].append(token)
        return [Tokens(part) for part in parts if part]
