"""Loading one chunk, a transaction for each batch: claim its marker, send its INSERTs, commit.

Whatever happens to a transaction, sending it again is safe, since only one copy can claim the marker.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle
from typing import NamedTuple, TypeVar

from pymysql.constants import ER

from importer.errors import ImporterError, VerificationError
from importer.logical.diagnosis import Refusal, insert_by_halves, may_be_a_rows_fault, read_warnings
from importer.logical.inserts import Dialect, Inserts
from importer.logical.markers import ChunkMarkers, Markers
from importer.target.retry import attempts, is_transient
from importer.target.session import Session, SqlError
from importer.values.adjustments import Adjustment
from importer.values.rows import Rows

T = TypeVar("T")
# Given an open transaction, its first row and the rows that the server refuses, it raises or lets them go.
Referee = Callable[[Session, int, Iterator[Refusal]], None]

logger = logging.getLogger(__name__)

_EMPTY_AND_RESTART = "Empty the table and start a new import."


def _log_warning(warning: Adjustment) -> None:
    logger.warning("%d values were %s: %s", warning.count, warning.reason, warning.column)


def load_chunk(
    session_factory: Callable[[], Session],
    markers: Markers,
    table_number: int,
    chunk_key: str,
    batches: Iterator[Rows],
    on_commit: Callable[[int], None],
    check: Callable[[], None],
    on_warning: Callable[[Adjustment], None] = _log_warning,
    *,
    replaces: bool = False,
    referee: Referee | None = None,
) -> int:
    """Load whatever of the chunk is not on the target yet, and return the chunk's number of rows.

    `on_commit` is told how many of them are on the target so far, those of earlier attempts included.
    `batches` is read one ahead of that, unless there is a `referee`, who needs the batch in hand.
    `on_warning` gets the server's warnings about committed rows.
    """
    chain = ChunkMarkers(markers, table_number, chunk_key)
    with closing(_Link(session_factory, check)) as link:
        dialect, loaded = link.run(lambda session: (Dialect.of(session), chain.rows_loaded(session)))
        if loaded:
            on_commit(loaded)
        # One is written while the other is sent.
        buffers = cycle([Inserts(dialect, replaces=replaces) for _ in range(2)])
        upcoming = _Lookahead(_transactions(batches, buffers, loaded, check))
        meanwhile = (lambda: None) if referee else upcoming.prepare
        while transaction := upcoming.take():
            try:
                warnings = link.run(
                    partial(_commit, chain, transaction, meanwhile, referee or _tolerate_nothing)
                )
            except SqlError as error:
                raise _with_context(error, transaction.inserts) from None
            for warning in warnings:
                on_warning(warning)
            loaded += len(transaction.inserts.rows)
            on_commit(loaded)
    return loaded


def commit_once(
    session_factory: Callable[[], Session],
    chain: ChunkMarkers,
    number: int,
    change: Callable[[Session], None],
    check: Callable[[], None],
) -> None:
    """Make a change that loads no rows, unless the chain shows that it has been made."""

    def attempt(session: Session) -> None:
        with _claiming(session, chain, number, 0) as is_ours:
            if is_ours:
                change(session)

    with closing(_Link(session_factory, check)) as link:
        link.run(attempt)


class _Transaction(NamedTuple):
    first_row: int  # Counted within the chunk.
    inserts: Inserts


def _transactions(
    batches: Iterator[Rows], buffers: Iterator[Inserts], loaded: int, check: Callable[[], None]
) -> Iterator[_Transaction]:
    seen = 0
    for rows in batches:
        skipped = max(loaded - seen, 0)
        if skipped < rows.count:
            inserts = next(buffers)
            inserts.write(rows, skipped)
            yield _Transaction(seen + skipped, inserts)
        else:
            check()
        seen += rows.count
    if seen < loaded:
        problem = f"{loaded:,} rows were loaded from a part of the source that now has {seen:,}."
        raise VerificationError(problem, fix=_EMPTY_AND_RESTART)


class _Lookahead:
    """Prepares the next transaction while the server works. Its errors wait their turn."""

    def __init__(self, transactions: Iterator[_Transaction]) -> None:
        self._transactions = transactions
        self._ready: list[_Transaction | ImporterError | None] = []

    def prepare(self) -> None:
        if not self._ready:
            try:
                self._ready.append(next(self._transactions, None))
            except ImporterError as error:
                self._ready.append(error)

    def take(self) -> _Transaction | None:
        self.prepare()
        if isinstance(outcome := self._ready.pop(), ImporterError):
            raise outcome
        return outcome


class _Link:
    """A session that is replaced after a transient failure, which also rolls its transaction back."""

    def __init__(self, session_factory: Callable[[], Session], check: Callable[[], None]) -> None:
        self._session_factory = session_factory
        self._check = check
        self._session: Session | None = None

    def run(self, work: Callable[[Session], T]) -> T:
        for is_last in attempts(self._check):
            try:
                self._session = self._session or self._session_factory()
                return work(self._session)
            except SqlError as error:
                if is_last or not is_transient(error):
                    raise
                logger.info("Trying again after error %d.", error.code)
                self.close()
        raise AssertionError("The last attempt returns or raises.")

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None


def _commit(
    chain: ChunkMarkers,
    transaction: _Transaction,
    meanwhile: Callable[[], None],
    referee: Referee,
    session: Session,
) -> list[Adjustment]:
    inserts, warnings = transaction.inserts, list[Adjustment]()
    try:
        chain.begin(session, transaction.first_row, len(inserts.rows))
        for statement in inserts.statements:
            session.send(inserts.packet(statement))
            meanwhile()
            stored = session.receive()  # REPLACE adds the rows that it deletes.
            if stored < len(statement.rows) or (stored > len(statement.rows) and not inserts.replaces):
                problem = f"The server stored {stored:,} of the {len(statement.rows):,} rows from here on."
                fix = "Look for a trigger or a proxy that changes INSERT statements."
                raise VerificationError(problem, at=inserts.place(statement.rows[0]), fix=fix)
            if session.warning_count:
                warnings += read_warnings(session, inserts.table)
        session.execute("COMMIT")
    except SqlError as error:
        if not may_be_a_rows_fault(error):
            raise
        session.execute("ROLLBACK")
        return _commit_with_care(session, chain, transaction, referee)
    return warnings


def _commit_with_care(
    session: Session, chain: ChunkMarkers, transaction: _Transaction, referee: Referee
) -> list[Adjustment]:
    """Send a refused transaction again, unless another copy of it has been committed."""
    (first_row, inserts), warnings = transaction, list[Adjustment]()
    with _claiming(session, chain, first_row, len(inserts.rows)) as is_ours:
        if is_ours:
            referee(session, first_row, insert_by_halves(session, inserts, warnings))
    if not is_ours and chain.rows_claimed_from(session, first_row) != len(inserts.rows):
        problem = "Another worker is loading these rows in different batches."
        raise VerificationError(problem, at=inserts.place(inserts.rows[0]), fix="Resume the import.")
    return warnings


@contextmanager
def _claiming(session: Session, chain: ChunkMarkers, first_row: int, row_count: int) -> Iterator[bool]:
    """A transaction that checks keys at once, and whether it got its marker. An error leaves it open."""
    if session.server.is_tidb:  # Too slow to leave on, but without it only COMMIT would see a duplicate.
        session.execute("SET tidb_constraint_check_in_place = 1")
    is_ours = True
    try:
        chain.begin(session, first_row, row_count)
    except SqlError as error:
        if error.code != ER.DUP_ENTRY:
            raise
        is_ours = False
    yield is_ours
    session.execute("COMMIT" if is_ours else "ROLLBACK")
    if session.server.is_tidb:
        session.execute("SET tidb_constraint_check_in_place = 0")


def _tolerate_nothing(session: Session, first_row: int, refusals: Iterator[Refusal]) -> None:
    for refusal in refusals:
        raise refusal.error


def _with_context(error: SqlError, inserts: Inserts) -> SqlError:
    first = inserts.place(inserts.rows[0])
    error.problem = f"The rows from {first} on could not be loaded: {error.problem}"
    error.fix = error.fix or "Once the cause is mended, resume the import."
    return error
