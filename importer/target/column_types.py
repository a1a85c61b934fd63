"""The type of a column, from its definition in any of MySQL's spellings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from importer.target.table import ColumnType, Family
from importer.target.tokens import Token, find, split_list, token_at

_INTEGER_BYTES = {
    **dict.fromkeys(("TINYINT", "INT1", "BOOL", "BOOLEAN"), 1),
    **dict.fromkeys(("SMALLINT", "INT2"), 2),
    **dict.fromkeys(("MEDIUMINT", "MIDDLEINT", "INT3"), 3),
    **dict.fromkeys(("INT", "INTEGER", "INT4"), 4),
    **dict.fromkeys(("BIGINT", "INT8", "SERIAL"), 8),
}
_TEXT_BYTES = {"TINY": 2**8 - 1, "": 2**16 - 1, "MEDIUM": 2**24 - 1, "LONG": 2**32 - 1}
_FAMILIES = {
    **{family.upper(): family for family in Family},
    **dict.fromkeys(_INTEGER_BYTES, Family.INTEGER),
    **{size + kind: Family.TEXT for size in _TEXT_BYTES for kind in ("TEXT", "BLOB")},
    **dict.fromkeys(("DEC", "NUMERIC", "FIXED"), Family.DECIMAL),
    **dict.fromkeys(("REAL", "FLOAT8"), Family.DOUBLE),
    **dict.fromkeys(("CHARACTER", "NCHAR", "BINARY"), Family.CHAR),
    **dict.fromkeys(("VARCHARACTER", "NVARCHAR", "VARBINARY"), Family.VARCHAR),
    "FLOAT4": Family.FLOAT,
    "SQL_TSI_YEAR": Family.YEAR,
}
_PHRASES = {
    ("DOUBLE", "PRECISION"): "DOUBLE",
    ("CHAR", "VARYING"): "VARCHAR",
    ("CHARACTER", "VARYING"): "VARCHAR",
    ("NATIONAL", "CHAR"): "NCHAR",
    ("NATIONAL", "CHARACTER"): "NCHAR",
    ("NATIONAL", "VARCHAR"): "NVARCHAR",
    ("NCHAR", "VARCHAR"): "NVARCHAR",
    ("NCHAR", "VARYING"): "NVARCHAR",
    ("LONG", "VARBINARY"): "MEDIUMBLOB",
    ("LONG", "VARCHAR"): "MEDIUMTEXT",
}
_CHARACTER_BYTES = {"utf8mb4": 4, "gb18030": 4, "utf8": 3, "gbk": 2}
_MAX_FLOAT_BITS = 24


@dataclass(frozen=True)
class Collation:
    """The collation in force, which a table inherits from its database and a column from its table."""

    name: str
    is_tidb: bool

    @property
    def charset(self) -> str:
        return self.name.partition("_")[0]

    def named(self, name: str) -> Self:
        return replace(self, name=name.lower().replace("utf8mb3", "utf8"))

    def of_charset(self, charset: str) -> Self:
        if charset == "binary":
            return self.named(charset)
        if charset in ("gbk", "gb18030"):
            return self.named(f"{charset}_chinese_ci")
        if self.is_tidb:
            return self.named(f"{charset}_bin")
        return self.named("latin1_swedish_ci" if charset == "latin1" else f"{charset}_general_ci")

    def under(self, options: Sequence[Token]) -> Self:
        if name := option(options, "COLLATE"):
            return self.named(name)
        charset = option(options, "CHARSET") or option(options, "CHARACTER", "SET")
        charset = charset or option(options, "CHAR", "SET")
        return self.of_charset(charset.lower()) if charset else self


def option(tokens: Sequence[Token], *keys: str) -> str:
    """The value in `KEYS [=] value`, or nothing."""
    if (at := find(tokens, *keys)) is None:
        return ""
    value = token_at(tokens, at + (token_at(tokens, at).key == "="))
    return "" if value.key == "DEFAULT" else value.value


def read_type(tokens: Sequence[Token], inherited: Collation) -> ColumnType:
    """`tokens` is a nested column definition, less its name. Raises ValueError for a malformed size."""
    name, at = token_at(tokens, 0).key, 1
    while (name, token_at(tokens, at).key) in _PHRASES:
        name, at = _PHRASES[name, tokens[at].key], at + 1
    name = "MEDIUMTEXT" if name == "LONG" else name
    family, options = _FAMILIES.get(name, Family.OTHER), tokens[at:]
    arguments = split_list(token_at(tokens, at).inside)
    if family in (Family.ENUM, Family.SET):
        collation = _collation(name, options, inherited)
        padding = "" if collation.name == "binary" else " "
        members = tuple(_member(argument).rstrip(padding) for argument in arguments)
        return ColumnType(family, charset=collation.charset, collation=collation.name, members=members)
    sizes = [] if family is Family.OTHER else [int(argument[0].text) for argument in arguments]
    match family:
        case Family.CHAR | Family.VARCHAR | Family.TEXT:
            return _string_type(name, family, sizes, _collation(name, options, inherited))
        case Family.INTEGER | Family.DECIMAL | Family.FLOAT | Family.DOUBLE:
            unsigned = name == "SERIAL" or any(token.key in ("UNSIGNED", "ZEROFILL") for token in options)
            return replace(_number_type(name, family, sizes), unsigned=unsigned)
        case Family.DATETIME | Family.TIMESTAMP | Family.TIME:
            return ColumnType(family, scale=sum(sizes))
        case Family.BIT:
            return ColumnType(family, sum(sizes) or 1)
        case Family.VECTOR:
            return ColumnType(family, sum(sizes))
    return ColumnType(family)


def _member(tokens: list[Token]) -> str:
    if tokens[0].key == "X" or tokens[0].key.startswith("0X"):
        return bytes.fromhex(tokens[-1].value.removeprefix("0x")).decode(errors="surrogateescape")
    return tokens[-1].value


def _collation(name: str, options: Sequence[Token], inherited: Collation) -> Collation:
    if name.endswith(("BINARY", "BLOB")) or find(options, "BYTE"):
        return inherited.named("binary")
    if name in ("NCHAR", "NVARCHAR") and not inherited.is_tidb:  # TiDB takes no notice of NATIONAL.
        inherited = inherited.of_charset("utf8")
    elif find(options, "ASCII"):
        inherited = inherited.of_charset("latin1")
    collation = inherited.under(options)
    if find(options, "BINARY") and collation.name != "binary" and not find(options, "COLLATE"):
        return collation.named(f"{collation.charset}_bin")
    return collation


def _string_type(name: str, family: Family, sizes: list[int], collation: Collation) -> ColumnType:
    size = sizes[0] if sizes else 1
    if family is Family.TEXT and any(sizes):
        needed = size * _CHARACTER_BYTES.get(collation.charset, 1)
        size = min((limit for limit in _TEXT_BYTES.values() if limit >= needed), default=_TEXT_BYTES["LONG"])
    elif family is Family.TEXT:
        size = _TEXT_BYTES[name[:-4]]
    return ColumnType(family, size, charset=collation.charset, collation=collation.name)


def _number_type(name: str, family: Family, sizes: list[int]) -> ColumnType:
    size, scale = [*sizes, 0, 0][:2]
    if family is Family.INTEGER:
        return ColumnType(family, _INTEGER_BYTES[name])
    if family is Family.DECIMAL:
        return ColumnType(family, size or 10, scale)
    if len(sizes) == 1:
        return ColumnType(Family.DOUBLE if size > _MAX_FLOAT_BITS else family)
    return ColumnType(family, size, scale)
