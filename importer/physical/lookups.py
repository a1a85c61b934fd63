"""Has TiDB find some imported rows through each of their keys.

The checksum shows that the cluster holds the bytes we made. Only a lookup shows that TiDB makes the same.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import NamedTuple

from pymysql.constants import ER

from importer.errors import VerificationError
from importer.physical.codec.readback import selection
from importer.physical.codec.table_info import TableInfo
from importer.target.retry import is_transient, retry
from importer.target.session import Row, Session, SqlError
from importer.target.table import Column, Family, TableName, quote_name

SAMPLED_ROWS = 200
DECODED_ROWS = 8
READ_BACK_ATTEMPTS = 5  # About three seconds in all.
ROWS_PER_KEY = 3
MAX_VALUE_BYTES = 1024
RESCANNED_ROWS = 100_000  # Enough to meet the sample again.

_INCONSISTENT = (8133, 8134, 8223)  # TiDB's own finding that an index and its table disagree.
_HEX_BEYOND_ASCII = re.compile(r"(?:..)*?[89A-F]")
_DATES = (Family.DATE, Family.DATETIME)
# The others may not equal their own text, or mean something else in another zone.
_COMPARABLE = (Family.INTEGER, Family.DECIMAL, Family.CHAR, Family.VARCHAR, Family.TEXT, *_DATES)


class Match(NamedTuple):
    """A condition on one column."""

    sql: str
    arguments: tuple[object, ...] = ()


class Lookup(NamedTuple):
    key: str
    matches: dict[str, Match]  # By the column's name in SQL.

    @property
    def condition(self) -> str:
        return " AND ".join(f"{column} {match.sql}" for column, match in self.matches.items())

    @property
    def arguments(self) -> list[object]:
        return [argument for match in self.matches.values() for argument in match.arguments]


def look_up_samples(session: Session, name: TableName, info: TableInfo, fix: str) -> str | None:
    """Raises if a key does not lead to a row that is there. Returns why it could not be tried, if so."""
    columns = info.describe(name, hidden=True).columns
    try:
        _read_back(session, name, info, columns, fix)
        if key := _find_broken_key(session, name, _choose_lookups(session, name, info, columns)):
            problem = f"TiDB cannot find an imported row through the key {key}."
            raise VerificationError(problem, at=str(name), fix=fix)
    except SqlError as error:
        if is_transient(error):
            raise
        if error.code in _INCONSISTENT:
            raise VerificationError(f"A lookup failed: {error.problem}", at=str(name), fix=fix) from None
        return error.problem
    return None


def _read_back(
    session: Session, name: TableName, info: TableInfo, columns: Sequence[Column], fix: str
) -> None:
    """Has the cluster decode every stored column of some rows, and send only their lengths."""
    stored = zip(columns, info.columns, strict=False)
    names = [
        column.name for column, own in stored if not own.is_virtual and column.type.family != Family.VECTOR
    ]
    terms = _select_list(f"LENGTH({quote_name(each)})" for each in names) or "1"
    select = f"SELECT {terms} FROM {name.sql} USE INDEX() LIMIT {DECODED_ROWS}"
    try:
        retry(lambda: session.query(select), may_pass=_may_be_undecodable, most=READ_BACK_ATTEMPTS)
    except SqlError as error:
        if not _may_be_undecodable(error):
            raise
        problem = f"TiDB cannot read the imported rows: {error.problem}"
        fix = f"If the cluster was unwell, resume. Otherwise: {fix}"
        raise VerificationError(problem, at=str(name), fix=fix) from None


def _may_be_undecodable(error: SqlError) -> bool:
    """A row that cannot be decoded has the same code as some passing faults."""
    return error.code == ER.UNKNOWN_ERROR


def _keys_to_try(info: TableInfo, columns: Sequence[Column]) -> dict[str, list[int]]:
    """Each key's columns, followed by those of the handle that can be compared."""
    virtual = {position for position, column in enumerate(info.columns) if column.is_virtual}
    usable = {at for at, column in enumerate(columns) if column.type.family in _COMPARABLE} - virtual
    handle = [part.column for part in info.unique_key(None).parts if part.column is not None]
    keys = {i.name: list(map(info.position, i.columns)) for i in info.indexes if not i.is_invisible}
    # An integer handle is spelt in one way only, so alone it is not worth a query.
    if info.is_common_handle or (info.pk_is_handle and (keys or info.partitions)):
        keys = {"PRIMARY": handle} | keys
    identity = [position for position in handle if position in usable]
    return {key: [*positions, *identity] for key, positions in keys.items() if usable.issuperset(positions)}


def _choose_lookups(
    session: Session, name: TableName, info: TableInfo, columns: Sequence[Column]
) -> list[Lookup]:
    if not (keys := _keys_to_try(info, columns)):
        return []
    wanted = sorted({position for positions in keys.values() for position in positions})
    terms = _select_list(_term(columns[position]) for position in wanted)
    rows = session.query(f"SELECT {terms} FROM {name.sql} USE INDEX() LIMIT {SAMPLED_ROWS}")
    answers = {position: [row[at] for row in rows] for at, position in enumerate(wanted)}
    lookups: list[Lookup] = []
    for key, positions in keys.items():
        own = [columns[position] for position in positions]
        ranked = sorted(zip(*(answers[at] for at in positions), strict=True), key=partial(_dullness, own))
        tried = partial(_lookup, key, own)
        lookups += islice(filter(None, map(tried, ranked)), ROWS_PER_KEY - 1)
        lookups += islice(filter(None, map(tried, reversed(ranked[ROWS_PER_KEY - 1 :]))), 1)
    return lookups


def _dullness(columns: Sequence[Column], answers: Row) -> tuple[bool, int]:
    """Text beyond ASCII is where versions of TiDB differ, and NULLs test the least."""
    texts = (_text(answer) for column, answer in zip(columns, answers, strict=True) if column.type.is_text)
    return not any(map(_HEX_BEYOND_ASCII.match, texts)), answers.count(None)


def _lookup(key: str, columns: Sequence[Column], answers: Row) -> Lookup | None:
    matches = {}
    for column, answer in zip(columns, answers, strict=True):
        if not (match := _match(column, answer)):
            return None
        matches[quote_name(column.name)] = match
    return Lookup(key, matches)


def _select_list(terms: Iterable[str]) -> str:
    """TiDB would name each after its text, cut at 256 bytes, and half a character cannot be decoded."""
    return ", ".join(f"{term} AS answer" for term in terms)


def _term(column: Column) -> str:
    name = quote_name(column.name)
    term = selection(column.type).format(name)
    return f"IF(LENGTH({name}) > {MAX_VALUE_BYTES}, 'long', {term})" if column.type.is_string else term


def _match(column: Column, answer: object) -> Match | None:
    """None for a value that TiDB might not match even in a sound table."""
    kind = column.type
    if answer is None:
        return Match("IS NULL")
    text = _text(answer)
    with suppress(ValueError):  # It is too long, not UTF-8, or not a real date.
        if kind.family in _DATES:
            datetime.fromisoformat(text)
            return Match("= %s", (text,))
        if not kind.is_string:
            return Match("= %s", (Decimal(text),))
        value = bytes.fromhex(text)
        if not kind.is_text:
            return Match(f"= x'{value.hex()}'")
        text = value.decode()
        # A lax mode can store text that is too long, and a comparison ends at U+FFFD.
        if len(text) <= kind.size and "\ufffd" not in text:
            return Match("= %s", (text,))
    return None


def _text(answer: object) -> str:
    return answer.decode() if isinstance(answer, bytes) else str(answer)


def _find_broken_key(session: Session, name: TableName, lookups: Sequence[Lookup]) -> str | None:
    if not lookups:
        return None
    terms = (
        f"(SELECT 1 FROM {name.sql} FORCE INDEX ({quote_name(each.key)}) WHERE {each.condition} LIMIT 1)"
        for each in lookups
    )
    arguments = (argument for each in lookups for argument in each.arguments)
    [found] = session.query(f"SELECT {_select_list(terms)}", *arguments)
    missed = (each for each, is_found in zip(lookups, found, strict=True) if not is_found)
    return next((each.key for each in missed if _is_found_by_scan(session, name, each)), None)


def _is_found_by_scan(session: Session, name: TableName, lookup: Lookup) -> bool:
    """If not, the condition is at fault and not the key. The inner LIMIT keeps TiDB from using any key."""
    scan = f"SELECT {', '.join(lookup.matches)} FROM {name.sql} USE INDEX() LIMIT {RESCANNED_ROWS}"
    query = f"SELECT 1 FROM ({scan}) AS scanned WHERE {lookup.condition} LIMIT 1"
    return bool(session.query(query, *lookup.arguments))
