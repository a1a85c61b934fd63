"""Loading one chunk, a transaction for each batch: claim its marker, send its INSERTs, commit.

Whatever happens to a transaction, sending it again is safe, since only one copy can claim the marker.
A batch always gives the same statements. A transaction holds whole ones, however few the server's pace
allows, so one sender can go on where another's transaction ended.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from pymysql.constants import ER

from importer.errors import ImporterError, Place, VerificationError
from importer.logical.diagnosis import Refusal, insert_by_halves, may_be_a_rows_fault, read_warnings
from importer.logical.inserts import Dialect, Inserts, Statement
from importer.logical.markers import ChunkMarkers, Markers
from importer.logical.pace import Pace
from importer.target.retry import retry
from importer.target.session import Session, SqlError
from importer.values.adjustments import Adjustment
from importer.values.rows import Rows

T = TypeVar("T")
# Given an open transaction, its first row and the rows that the server refuses, it raises or lets them go.
Referee = Callable[[Session, int, Iterator[Refusal]], None]

MAX_SHARING_BATCHES = 32  # Each holds a buffer.

_EMPTY_AND_RESTART = "Empty the table and start a new import."


def load_chunk(
    session_factory: Callable[[], Session],
    markers: Markers,
    table_number: int,
    chunk_key: str,
    batches: Iterator[Rows],
    on_commit: Callable[[int], None],
    check: Callable[[], None],
    on_warning: Callable[[Adjustment], None],
    *,
    replaces: bool = False,
    referee: Referee | None = None,
    least_bytes: int = 0,
    pace: Pace | None = None,
) -> int:
    """Load whatever of the chunk is not on the target yet, and return the chunk's number of rows.

    `on_commit` is told how many of them are on the target so far, those of earlier attempts included.
    `batches` is read one ahead of that, unless there is a `referee`, who needs the batch in hand.
    `on_warning` gets the server's warnings about committed rows.
    Batches of less than `least_bytes` of SQL share a transaction.
    """
    chain = ChunkMarkers(markers, table_number, chunk_key)
    with closing(_Link(session_factory, check)) as link:
        dialect, loaded = link.run(lambda session: (Dialect.of(session), chain.rows_loaded(session)))
        if loaded:
            on_commit(loaded)
        write = partial(Inserts, dialect, replaces=replaces)
        upcoming = _Lookahead(_transactions(batches, write, loaded, 0 if referee else least_bytes, check))
        sender = _Sender(chain, pace or Pace(), check, None if referee else upcoming.prepare, referee)
        while pending := upcoming.take():
            while pending:
                try:
                    done, warnings = link.run(partial(sender.commit, pending))
                except SqlError as error:
                    raise _with_context(error, pending[0]) from None
                for warning in warnings:
                    on_warning(warning)
                loaded, pending = pending[done - 1].end_row, pending[done:]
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


class _Insert(NamedTuple):
    first_row: int  # Counted within the chunk.
    inserts: Inserts
    statement: Statement

    @property
    def end_row(self) -> int:
        return self.first_row + len(self.statement.rows)

    @property
    def packet(self) -> memoryview:
        return self.inserts.packet(self.statement)

    @property
    def place(self) -> Place:
        return self.inserts.place(self.statement.rows[0])


_Transaction = list[_Insert]


def _transactions(
    batches: Iterator[Rows],
    write: Callable[[Rows, int], Inserts],
    loaded: int,
    least_bytes: int,
    check: Callable[[], None],
) -> Iterator[_Transaction]:
    transaction, seen = _Transaction(), 0
    for rows in batches:
        skipped = max(loaded - seen, 0)
        if skipped < rows.count:
            inserts = write(rows, skipped)
            transaction += (_Insert(seen + each.rows.start, inserts, each) for each in inserts.statements)
            if _size_bytes(transaction) >= least_bytes or len(transaction) >= MAX_SHARING_BATCHES:
                yield transaction
                transaction = []
        else:
            check()
        seen += rows.count
    if transaction:
        yield transaction
    if seen < loaded:
        problem = f"{loaded:,} rows were loaded from a part of the source that now has {seen:,}."
        raise VerificationError(problem, fix=_EMPTY_AND_RESTART)


def _size_bytes(transaction: _Transaction) -> int:
    return sum(len(insert.packet) for insert in transaction)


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
    """A session that is replaced after a failure, which also rolls its transaction back."""

    def __init__(self, session_factory: Callable[[], Session], check: Callable[[], None]) -> None:
        self._session_factory = session_factory
        self._check = check
        self._session: Session | None = None

    def run(self, work: Callable[[Session], T]) -> T:
        def attempt() -> T:
            self._session = self._session or self._session_factory()
            try:
                return work(self._session)
            except SqlError:
                self.close()
                raise

        return retry(attempt, self._check)

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None


@dataclass
class _Sender:
    chain: ChunkMarkers
    pace: Pace
    check: Callable[[], None]
    meanwhile: Callable[[], None] | None
    referee: Referee | None

    def commit(self, pending: _Transaction, session: Session) -> tuple[int, list[Adjustment]]:
        """Returns how many of the statements are on the target now, which is at least one."""
        transaction = pending[:1] if self.pace.is_struggling else pending
        try:
            with self.pace.turn(_size_bytes(transaction), self.check):
                return len(transaction), self._send(session, transaction)
        except SqlError as error:
            if not may_be_a_rows_fault(error):
                raise
        session.execute("ROLLBACK")
        if (warnings := self._send_with_care(session, transaction)) is not None:
            return len(transaction), warnings
        first_row, ends = pending[0].first_row, [insert.end_row for insert in pending]
        if (end_row := first_row + self.chain.rows_claimed_from(session, first_row)) not in ends:
            problem = "Another worker is loading these rows in different batches."
            raise VerificationError(problem, at=pending[0].place, fix="Resume the import.")
        return ends.index(end_row) + 1, []

    def _send(self, session: Session, transaction: _Transaction) -> list[Adjustment]:
        first_row, warnings = transaction[0].first_row, list[Adjustment]()
        self.chain.begin(session, first_row, transaction[-1].end_row - first_row)
        for insert in transaction:
            session.send(insert.packet)
            if self.meanwhile:
                self.meanwhile()
            stored, sent = session.receive(), len(insert.statement.rows)
            # REPLACE counts deletions too.
            if stored < sent or (stored > sent and not insert.inserts.replaces):
                problem = f"The server stored {stored:,} of the {sent:,} rows from here on."
                fix = "Look for a trigger or a proxy that changes INSERT statements."
                raise VerificationError(problem, at=insert.place, fix=fix)
            if session.warning_count:
                warnings += read_warnings(session, insert.inserts.table)
        session.execute("COMMIT")
        return warnings

    def _send_with_care(self, session: Session, transaction: _Transaction) -> list[Adjustment] | None:
        """Send a refused transaction again. None if another copy of it has been committed."""
        first_row, warnings = transaction[0].first_row, list[Adjustment]()
        refusals = (
            refusal
            for _, inserts, statement in transaction
            for refusal in insert_by_halves(session, inserts, statement, warnings)
        )
        with _claiming(session, self.chain, first_row, transaction[-1].end_row - first_row) as is_ours:
            if is_ours:
                (self.referee or _tolerate_nothing)(session, first_row, refusals)
        return warnings if is_ours else None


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


def _with_context(error: SqlError, first: _Insert) -> SqlError:
    error.problem = f"The rows from {first.place} on could not be loaded: {error.problem}"
    error.fix = error.fix or "Once the cause is mended, resume the import."
    return error
