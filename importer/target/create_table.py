"""A table's structure, from a CREATE TABLE statement that a server printed or a person wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, count

from importer.errors import SourceError
from importer.target.column_types import Collation, option, read_type
from importer.target.table import AutoRandom, Column, ColumnType, Family, KeyPart, Table, TableName, UniqueKey
from importer.target.tokens import Token, dotted_name, find, nest, split_list, split_statements, token_at

_KEY_WORDS = ("PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK")
# Their first words are not reserved, so a column may have such a name.
_KEY_PHRASES = (("VECTOR", "INDEX"), ("VECTOR", "KEY"), ("COLUMNAR", "INDEX"), ("PERIOD", "FOR"))
DEFAULT_COLLATION = "utf8mb4_bin"  # TiDB's. What a server shows of a table always states its own.

_DEFAULT_SHARD_BITS = 5


@dataclass(frozen=True)
class ForeignKey:
    name: str
    columns: tuple[str, ...]
    parent: TableName
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class _Key:
    kind: str
    name: str
    parts: list[list[Token]]
    rest: Sequence[Token] = ()


def read_create_table(
    sql: str, name: TableName, default_collation: str = DEFAULT_COLLATION, *, is_tidb: bool = True
) -> Table:
    """`default_collation` is the database's. `is_tidb` decides which collation a bare charset implies."""
    try:
        return _read_table(sql, name, Collation("", is_tidb).named(default_collation))
    except ValueError as error:
        problem = f"The table's definition cannot be read: {error}."
        raise SourceError(problem, at=str(name), fix="Correct its CREATE TABLE statement.") from None


def names_checked_as_json(sql: str, name: TableName) -> set[str]:
    """Columns that are JSON to MariaDB, and LONGTEXT to any other server."""
    columns = (item for item in _split_table(sql, name)[0] if not _is_key(item))
    return {item[0].value for item in columns if _is_checked_as_json(item[0].value, item[1:])}


def read_engine(sql: str, name: TableName) -> str:
    return option(_split_table(sql, name)[1], "ENGINE")


def has_separate_row_ids(sql: str, name: TableName, *, clusters_by_default: bool) -> bool:
    """Whether TiDB gives it hidden row ids from an allocator that AUTO_INCREMENT does not share."""
    items, options = _split_table(sql, name)
    if option(options, "AUTO_ID_CACHE") != "1":
        return False
    for item in items:
        if any(key.kind == "PRIMARY" for key in _keys_in(item)):
            is_stated_clustered = find(item[1:], "CLUSTERED")
            return not (is_stated_clustered or (clusters_by_default and not find(item[1:], "NONCLUSTERED")))
    return True


def read_foreign_keys(sql: str, name: TableName) -> list[ForeignKey]:
    if "REFERENCES" not in sql.upper():
        return []
    foreign_keys = []
    for key in (_read_key(item) for item in _split_table(sql, name)[0] if _is_key(item)):
        if key.kind == "FOREIGN":
            parent = [name.database, *(part.value for part in dotted_name(key.rest, 1))]
            referenced = next(split_list(token.inside) for token in key.rest if token.key == "(")
            columns, parent_columns = (tuple(p[0].value for p in parts) for parts in (key.parts, referenced))
            foreign_keys.append(ForeignKey(key.name, columns, TableName(*parent[-2:]), parent_columns))
    return foreign_keys


def read_indexes(sql: str, table: Table) -> list[tuple[KeyPart, ...]]:
    """The parts of each index but the primary key."""
    positions = {column.name.lower(): position for position, column in enumerate(table.columns)}
    keys = (_read_key(item) for item in _split_table(sql, table.name)[0] if _is_key(item))
    plain = (key.parts for key in keys if key.kind in ("KEY", "INDEX"))
    return [key.parts for key in table.unique_keys if key.name != "PRIMARY"] + [
        tuple(_part(part, positions, table.columns) for part in parts) for parts in plain
    ]


@lru_cache(1)  # A definition is often asked several questions in a row.
def _split_table(sql: str, name: TableName) -> tuple[list[list[Token]], list[Token]]:
    """The definitions of columns and keys, and the table's options."""
    tokens = nest([token for statement in split_statements(sql, str(name)) for token in statement.tokens])
    if (after := find(tokens, "(")) is None:
        raise ValueError("it lists no columns")
    return split_list(tokens[after - 1].inside), tokens[after:]


def _read_table(sql: str, name: TableName, inherited: Collation) -> Table:
    items, options = _split_table(sql, name)
    collation = inherited.under(options)
    keys = [key for item in items for key in _keys_in(item)]
    primary = {part[0].value.lower() for key in keys if key.kind == "PRIMARY" for part in key.parts}
    visible = [item for item in items if not _is_key(item) and not find(item[1:], "INVISIBLE")]
    columns = tuple(_read_column(item, collation, item[0].value.lower() in primary) for item in visible)
    if not columns:
        raise ValueError("it lists no columns")
    return Table(name, columns, _unique_keys(keys, columns), _auto_random(visible))


def _is_key(item: list[Token]) -> bool:
    return item[0].key in (*_KEY_WORDS, "CONSTRAINT") or (item[0].key, token_at(item, 1).key) in _KEY_PHRASES


def _keys_in(item: list[Token]) -> list[_Key]:
    return [_read_key(item)] if _is_key(item) else _inline_keys(item)


def _attributes(item: list[Token]) -> list[Token]:
    """What follows a column's name, less the actions of a reference, which read like attributes."""
    return [t for at, t in enumerate(item) if at and (item[at - 1].key, t.key) != ("SET", "DEFAULT")]


def _read_column(item: list[Token], collation: Collation, in_primary_key: bool) -> Column:
    name, tokens = item[0].value, _attributes(item)
    if not tokens:
        raise ValueError(f"column {name} has no type")
    column_type = read_type(tokens, collation)
    if column_type.family is Family.TEXT and _is_checked_as_json(name, tokens):
        column_type = ColumnType(Family.JSON)
    automatic = bool(find(tokens, "AUTO_INCREMENT") or find(tokens, "SERIAL"))
    default = token_at(tokens, find(tokens, "DEFAULT") or -1)
    return Column(
        name,
        column_type,
        nullable=not (in_primary_key or automatic or find(tokens, "NOT", "NULL")),
        auto_increment=automatic,
        has_default=bool(default.text) and default.key != "NULL" and not automatic,
        generated=bool(find(tokens, "AS")),
    )


def _is_checked_as_json(name: str, tokens: list[Token]) -> bool:
    """MariaDB prints a JSON column as LONGTEXT CHECK (json_valid(name))."""
    check = token_at(tokens, find(tokens, "CHECK") or -1).inside
    is_call = [token.key for token in check] == ["JSON_VALID", "("]
    return tokens[0].key == "LONGTEXT" and is_call and [token.value for token in check[1].inside] == [name]


def _inline_keys(item: list[Token]) -> list[_Key]:
    words = [token.key for token in item[1:]]
    kinds = ["UNIQUE"] if "UNIQUE" in words or "SERIAL" in words else []
    if any(word == "KEY" and words[at - 1] != "UNIQUE" for at, word in enumerate(words)):
        kinds.append("PRIMARY")
    return [_Key(kind, "", [item[:1]]) for kind in kinds]


def _read_key(item: list[Token]) -> _Key:
    constraint = ""
    if item[0].key == "CONSTRAINT":
        is_named = token_at(item, 1).key not in _KEY_WORDS
        constraint, item = (token_at(item, 1).value, item[2:]) if is_named else ("", item[1:])
    if (after := find(item, "(")) is None:
        raise ValueError("a key lists no columns")
    heading = item[1 : (find(item[:after], "USING") or after) - 1]
    names = [token.value for token in heading if token.key not in ("KEY", "INDEX")]
    return _Key(
        item[0].key, names[0] if names else constraint, split_list(item[after - 1].inside), item[after:]
    )


def _unique_keys(keys: list[_Key], columns: tuple[Column, ...]) -> tuple[UniqueKey, ...]:
    positions = {column.name.lower(): position for position, column in enumerate(columns)}
    indexes = [key for key in keys if key.kind in ("PRIMARY", "UNIQUE", "KEY", "INDEX") and key.parts]
    taken = {"primary", *(key.name.lower() for key in indexes)}
    unique_keys = []
    for key in sorted(indexes, key=lambda key: key.kind != "PRIMARY"):
        if key.kind == "PRIMARY":
            key = replace(key, name="PRIMARY")
        elif not key.name:
            stem = "expression_index" if key.parts[0][0].key == "(" else key.parts[0][0].value
            names = chain([stem], (f"{stem}_{number}" for number in count(2)))
            key = replace(key, name=next(name for name in names if name.lower() not in taken))
            taken.add(key.name.lower())
        if key.kind in ("PRIMARY", "UNIQUE"):
            unique_keys.append(UniqueKey(key.name, tuple(_part(p, positions, columns) for p in key.parts)))
    return tuple(unique_keys)


def _part(tokens: list[Token], positions: dict[str, int], columns: tuple[Column, ...]) -> KeyPart:
    position = positions.get(tokens[0].value.lower())
    length = token_at(tokens, 1).inside
    if position is None or not length:
        return KeyPart(position)
    prefix, column_type = int(length[0].text), columns[position].type
    is_whole = column_type.family is not Family.TEXT and prefix == column_type.size
    return KeyPart(position, None if is_whole else prefix)


def _auto_random(items: list[list[Token]]) -> AutoRandom | None:
    for position, item in enumerate(items):
        if after := find(item[1:], "AUTO_RANDOM"):
            bits = [int(argument[0].text) for argument in split_list(token_at(item, after + 1).inside)]
            return AutoRandom(position, *(bits[:2] or [_DEFAULT_SHARD_BITS]))
    return None
