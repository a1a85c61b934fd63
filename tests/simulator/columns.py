"""A column's definition, turned into its part of a TableInfo."""

import re
from base64 import b64encode
from decimal import Decimal

from .tokens import SqlError, Tokens, quote, quote_text, unsupported

NOT_NULL, PRIMARY, UNIQUE, MULTIPLE, UNSIGNED, ZEROFILL, BINARY = (1 << bit for bit in (0, 1, 2, 3, 5, 6, 7))
AUTO_INCREMENT, NO_DEFAULT, ON_UPDATE = 1 << 9, 1 << 12, 1 << 13
PUBLIC = 5

# name: (Tp, the default Flen)
TYPES = {
    "tinyint": (1, 4), "smallint": (2, 6), "int": (3, 11), "float": (4, 12), "double": (5, 22),
    "timestamp": (7, 19), "bigint": (8, 20), "mediumint": (9, 9), "date": (10, 10), "time": (11, 10),
    "datetime": (12, 19), "year": (13, 4), "varchar": (15, None), "bit": (16, 1), "vector": (225, -1),
    "json": (245, 2**32 - 1), "decimal": (246, 10), "enum": (247, None), "set": (248, None),
    "tinytext": (249, 255), "mediumtext": (250, 2**24 - 1), "longtext": (251, 2**32 - 1),
    "text": (252, 65535), "char": (254, 1),
}  # fmt: skip
TYPE_NAMES = {number: name for name, (number, _) in TYPES.items()} | {253: "varchar"}
BYTE_TYPES = {
    "binary": "char", "varbinary": "varchar", "tinyblob": "tinytext", "blob": "text",
    "mediumblob": "mediumtext", "longblob": "longtext",
}  # fmt: skip
ALIASES = {"integer": "int", "bool": "tinyint", "boolean": "tinyint", "numeric": "decimal", "real": "double"}
INTEGERS = ("tinyint", "smallint", "mediumint", "int", "bigint")
TIMES = ("timestamp", "datetime", "time")
STRINGS = tuple(BYTE_TYPES.values())
COLLATIONS = {
    "utf8mb4": ("bin", "general_ci", "unicode_ci", "0900_ai_ci", "0900_bin"),
    "utf8": ("bin", "general_ci", "unicode_ci"),
    "gbk": ("chinese_ci", "bin"),
    "latin1": ("bin",),
    "ascii": ("bin",),
}
NOW = ("CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP")
OPERATORS = ("+", "-", "*", "/", "%", "=", "<", ">", "<=", ">=", "!=", "<=>", "&", "|", "^", "<<", ">>")
SPACED_WORDS = ("AND", "OR", "NOT", "IN", "WHEN", "THEN", "ELSE", "BETWEEN", "DIV")


def named(name):
    return {"O": name, "L": name.lower()}


def kind_of(column):
    return TYPE_NAMES[column["type"]["Tp"]]


def has_flag(column, flag):
    return bool(column["type"]["Flag"] & flag)


def is_virtual(column):
    return bool(column["generated_expr_string"]) and not column["generated_stored"]


def choose_collation(charset, collation, inherited):
    """The character set and collation that follow from whichever of the two was stated."""
    charset, collation = (name and name.lower().replace("utf8mb3", "utf8") for name in (charset, collation))
    if "binary" in (charset, collation):
        return "binary", "binary"
    if collation:
        charset, _, rule = collation.partition("_")
        if rule not in COLLATIONS.get(charset, ()):
            raise SqlError(1273, f"Unsupported collation when new collation is enabled: '{collation}'")
        return charset, collation
    if charset and charset not in COLLATIONS:
        raise SqlError(1115, f"Unknown character set: '{charset}'")
    return (charset, f"{charset}_{COLLATIONS[charset][0]}") if charset else inherited


def restore(tokens, names=()):
    """An expression in the spelling that TiDB stores. `names` are the table's columns, in lower case."""
    out, after_operand = "", False
    while tokens:
        token = tokens.take()
        is_call = token.kind == "word" and tokens.peek().key == "(" and token.key not in SPACED_WORDS
        if token.kind == "quoted" or (token.kind == "word" and not is_call and token.text.lower() in names):
            text = quote(token.value)
            if arrow := tokens.accept("->>", "->"):
                text = f"json_extract({text}, _utf8mb4{quote_text(tokens.take().value)})"
                text = f"json_unquote({text})" if arrow == "->>" else text
        elif token.kind == "string":
            text = "_utf8mb4" + quote_text(token.value)
        elif token.text.startswith("_") and tokens.peek().kind == "string":
            text = token.text.lower() + quote_text(tokens.take().value)
        else:
            text = token.text.lower().replace("<>", "!=")
        is_unary = token.key in ("-", "+") and not after_operand
        out = (
            (out.rstrip() if text in (")", ",") else out)
            + text
            + ("" if is_call or is_unary or text == "(" else " ")
        )
        after_operand = token.key not in (*OPERATORS, *SPACED_WORDS, "(", ",")
    return out.rstrip()


def new_column(name, field_type):
    return {
        "id": 0, "name": named(name), "offset": 0, "origin_default": None, "origin_default_bit": None,
        "default": None, "default_bit": None, "default_is_expr": False, "generated_expr_string": "",
        "generated_stored": False, "dependences": None, "type": field_type, "state": PUBLIC, "comment": "",
        "hidden": False, "change_state_info": None, "version": 2,
    }  # fmt: skip


def generate(column, expression, names):
    column["generated_expr_string"] = text = restore(expression, names)
    column["dependences"] = {token.value.lower(): {} for token in Tokens(text).all if token.kind == "quoted"}


def parse_type(tokens):
    """A string type's charset is left None until the table's is known."""
    written = tokens.name().lower()
    tokens.accept("PRECISION")
    kind = BYTE_TYPES.get(written) or ALIASES.get(written, written)
    if kind not in TYPES:
        raise SqlError(
            1064, f'You have an error in your SQL syntax, or the simulator lacks it, near "{written}"'
        )
    arguments = [part.take().value for part in tokens.optional_group().split()]
    (number, length), decimal, members, flag = TYPES[kind], 0, None, 0
    if kind in ("enum", "set"):
        members = [member.rstrip(" ") for member in arguments]
        sizes = [len(member.encode(errors="surrogateescape")) for member in members]
        length = max(sizes) if kind == "enum" else sum(sizes) + len(sizes) - 1
    elif kind in TIMES:
        decimal = int(arguments[0]) if arguments else 0
        length += decimal and decimal + 1
    elif kind in ("float", "double") and len(arguments) < 2:
        (number, length), decimal = TYPES["double" if arguments and int(arguments[0]) > 24 else kind], -1
    elif arguments and "text" not in kind:
        length, decimal = map(int, [*arguments, 0][:2])
    elif written.startswith("bool"):
        length = 1
    if length is None:
        raise tokens.syntax_error()
    while modifier := tokens.accept("UNSIGNED", "SIGNED", "ZEROFILL"):
        flag |= {"UNSIGNED": UNSIGNED, "SIGNED": 0, "ZEROFILL": UNSIGNED | ZEROFILL}[modifier]
    if flag and kind in INTEGERS[:-1] and not arguments:
        length -= 1
    flag |= {"year": UNSIGNED | ZEROFILL, "bit": UNSIGNED}.get(kind, 0)
    flag |= BINARY * (written in BYTE_TYPES or kind in (*TIMES, "date", "json", "vector"))
    charset = None if written in (*STRINGS, "enum", "set") else "binary"
    return {
        "Tp": number, "Flag": flag, "Flen": length, "Decimal": decimal, "Charset": charset,
        "Collate": charset, "Elems": members, "ElemsIsBinaryLit": None, "Array": False,
    }  # fmt: skip


def set_default(column, tokens):
    if tokens.peek().key == "(":
        tokens = tokens.group()
        if tokens.peek().key not in (*NOW, "CURRENT_DATE") and len(tokens.all) > 2:
            column["default"], column["default_is_expr"] = restore(tokens), True
            return
    if clock := tokens.accept(*NOW, "CURRENT_DATE"):
        tokens.optional_group()
        column["default"] = "CURRENT_TIMESTAMP" if clock in NOW else clock
    elif not tokens.accept("NULL"):
        _set_constant(column, _constant(tokens))


def _constant(tokens):
    if tokens.peek().text.startswith("_"):
        tokens.take()
    sign, token = tokens.accept("-", "+") or "", tokens.take()
    if token.kind == "bytes" and token.text[0] in "bB":
        return int(token.text[2:-1] or "0", 2)
    if token.kind == "bytes":
        return bytes.fromhex(token.text[2:].rstrip("'"))
    if token.kind == "number":
        return int(sign + token.text) if token.text.isdigit() else f"{Decimal(sign + token.text):f}"
    if token.kind == "string":
        return token.value
    if token.key in ("TRUE", "FALSE"):
        return int(token.key == "TRUE")
    raise unsupported(f"the default {token.text}")


def _set_constant(column, value):
    kind, field_type = kind_of(column), column["type"]
    if kind == "bit":
        value = (
            value.to_bytes(max(1, (value.bit_length() + 7) // 8), "big") if isinstance(value, int) else value
        )
        value = value.encode() if isinstance(value, str) else value
        column["default_bit"] = b64encode(value).decode()
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if kind == "char" and has_flag(column, BINARY):
        text = text.ljust(field_type["Flen"], "\0")
    elif kind == "set":
        text = ",".join(member for member in field_type["Elems"] if member in text.split(","))
    elif kind in TIMES:
        text = _time_text(kind, text, field_type["Decimal"])
    column["default"] = text


def _time_text(kind, text, digits):
    date = "" if kind == "time" else r"\d{4}-\d\d-\d\d "
    text += " 00:00:00" * bool(date and len(text) == 10)
    whole, _, fraction = text.partition(".")
    if not re.fullmatch(rf"-?{date}\d{{2,3}}:\d\d:\d\d", whole) or len(fraction) > digits:
        raise unsupported(f"the default '{text}', which TiDB would respell")
    return f"{whole}.{fraction.ljust(digits, '0')}" if digits else whole


def shift_timestamp_defaults(info, convert):
    """TIMESTAMP defaults are held in UTC, and written and shown in the session's zone."""
    for column in info["cols"]:
        if kind_of(column) == "timestamp" and re.match("[1-9]", column["default"] or ""):
            column["default"] = convert(column["default"])
    return info
