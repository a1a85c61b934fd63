"""Creating the databases, tables and views that schema files define. Nothing that exists is changed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event

from pymysql.constants import ER

from importer.config import Settings
from importer.errors import ImporterError, SourceError, TargetError
from importer.target.create_table import names_checked_as_json, read_create_table
from importer.target.definition import Definition, Kind
from importer.target.describe import describe_table, is_view, plain_syntax, show_create
from importer.target.retry import is_transient, retry
from importer.target.session import Session, SqlError, connect
from importer.target.table import Column, ColumnType, Family, Table, TableName, quote_name
from importer.target.waits import CHECK_INTERVAL_S

COLUMNS_DIFFER = "Their columns differ:"  # What makes a remark a warning.
MAX_CONNECTIONS = 16
MAX_DIFFERENCES_SHOWN = 5

# We may not name another user; or the view is made, but its definer is unknown or lacks rights.
_DEFINER_ERRORS = (
    ER.SPECIFIC_ACCESS_DENIED_ERROR,
    ER.NO_SUCH_USER,
    ER.ACCESS_DENIED_ERROR,
    ER.VIEW_INVALID,
    ER.TABLEACCESS_DENIED_ERROR,
    ER.COLUMNACCESS_DENIED_ERROR,
)


@dataclass
class _Report:
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self, definition: Definition) -> Iterator[None]:
        """Note a failure and go on, unless the connection is gone."""
        try:
            yield
        except ImporterError as error:
            if isinstance(error, SqlError) and error.connection_lost:
                raise
            subject = f"{definition.origin}: {definition.kind} {definition.name}"
            self.problems.append(f"{subject}: {error.problem} {error.fix}".rstrip())

    def conclude(self) -> list[str]:
        if self.problems:
            lines = "".join(f"\n- {problem}" for problem in sorted(self.problems))
            fix = "\nCorrect the schema files, or create these yourself, and run the import again."
            raise TargetError(f"The target's schema cannot be prepared:{lines}", fix=fix)
        return sorted(self.remarks)


def create_schema(
    settings: Settings, definitions: Sequence[Definition], check: Callable[[], None]
) -> list[str]:
    """Create the databases and tables, and return remarks.

    Pass the views too: their databases are made, their names checked, and their placeholder tables left out.
    """
    report = _Report()
    views = _by_name(definitions, "view")
    tables = [table for name, table in _by_name(definitions, "table").items() if name not in views]
    if not definitions:
        return []
    with connect(settings) as session, plain_syntax(session):
        ready = set()
        for database in _databases(definitions):
            check()
            with report.collecting(database):
                _create_database(session, database)
                ready.add(database.name)
        for view in (view for view in views.values() if view.database in ready):
            with report.collecting(view):
                _view_exists(session, view)
    tables = [table for table in tables if table.database in ready]
    for time_zone in {table.time_zone for table in tables}:
        _create_tables(settings, [table for table in tables if table.time_zone == time_zone], report, check)
    return report.conclude()


def create_views(settings: Settings, definitions: Sequence[Definition]) -> list[str]:
    """Create the views among `definitions`, each after those that it reads, and return remarks."""
    report, pending = _Report(), list(_by_name(definitions, "view").values())
    if not pending:
        return []
    with connect(settings) as session, plain_syntax(session):
        while pending:
            # The server knows best what a view reads, so those that it refuses wait for the next round.
            report.problems, refused = [], []
            for view in pending:
                refused.append(view)
                with report.collecting(view):
                    report.remarks += _create_view(session, view)
                    refused.pop()
            pending = refused if len(refused) < len(pending) else []
    return report.conclude()


def _by_name(definitions: Iterable[Definition], kind: Kind) -> dict[TableName | str, Definition]:
    """Of several shards that merge into one table, the first defines it."""
    named: dict[TableName | str, Definition] = {}
    for definition in definitions:
        if definition.kind == kind:
            named.setdefault(definition.name, definition)
    return named


def _databases(definitions: Sequence[Definition]) -> Iterable[Definition]:
    implied = (
        Definition(
            d.database, "database", f"CREATE DATABASE IF NOT EXISTS {quote_name(d.database)}", d.origin
        )
        for d in definitions
    )
    return _by_name([*definitions, *implied], "database").values()


def _create_database(session: Session, database: Definition) -> None:
    try:  # CREATE ... IF NOT EXISTS would need the right to create it even so.
        session.execute(f"USE {quote_name(database.database)}")
    except SqlError:
        session.execute(database.sql)


def _create_tables(
    settings: Settings, tables: list[Definition], report: _Report, check: Callable[[], None]
) -> None:
    queue: SimpleQueue[Definition] = SimpleQueue()
    for table in tables:
        queue.put(table)
    stopping = Event()
    open_session = partial(connect, settings, time_zone=tables[0].time_zone)

    def check_stopping() -> None:
        if stopping.is_set():
            raise InterruptedError

    def work(session: Session | None = None) -> None:
        try:
            session = session or open_session()
        except SqlError:
            return  # The account may be allowed only a few connections.
        with session, plain_syntax(session), suppress(Empty):
            while table := queue.get_nowait():
                with report.collecting(table):
                    report.remarks.extend(_create_table(session, table, check_stopping))

    with ThreadPoolExecutor(MAX_CONNECTIONS) as pool:
        workers = [pool.submit(work, open_session())]  # Before the others can take the last connection.
        workers += [pool.submit(work) for _ in tables[1:MAX_CONNECTIONS]]
        try:
            while wait(workers, CHECK_INTERVAL_S).not_done:
                check()
        finally:
            stopping.set()
    for worker in workers:
        worker.result()


def _create_table(session: Session, table: Definition, check: Callable[[], None]) -> list[str]:
    assert isinstance(table.name, TableName)
    if existing := describe_table(session, table.name):
        return [_remark_on_existing(existing, table, session.server.is_tidb)]
    # This session cannot be replaced, so its loss is final.
    retry(
        lambda: session.execute(table.sql),
        check,
        may_pass=lambda e: is_transient(e) and not e.connection_lost,
    )
    return []


def _remark_on_existing(existing: Table, table: Definition, is_tidb: bool) -> str:
    remark = f"{table.name} exists already, so {table.origin} was not run."
    try:
        defined = read_create_table(table.sql, existing.name, is_tidb=is_tidb)
    except SourceError:
        return f"{remark} The file cannot be read, so their columns were not compared."
    checked = names_checked_as_json(table.sql, existing.name)
    held = [
        replace(c, type=ColumnType(Family.JSON)) if c.name in checked and str(c.type) == "LONGTEXT" else c
        for c in existing.columns
    ]
    if differences := _differences(held, defined.columns):
        more = "; and more" if len(differences) > MAX_DIFFERENCES_SHOWN else ""
        remark += f" {COLUMNS_DIFFER} {'; '.join(differences[:MAX_DIFFERENCES_SHOWN])}{more}."
    return remark


def _differences(existing: Sequence[Column], defined: Sequence[Column]) -> list[str]:
    in_table, in_file = (
        {c.name.lower(): f"{c.type}{'' if c.nullable else ' NOT NULL'}" for c in columns}
        for columns in (existing, defined)
    )
    differences = [
        f"{name} is {in_table.get(name, 'absent')} in the table and {in_file.get(name, 'absent')} in the file"
        for name in in_table | in_file
        if in_table.get(name) != in_file.get(name)
    ]
    return differences or ([] if list(in_table) == list(in_file) else ["they are in another order"])


def _view_exists(session: Session, view: Definition) -> bool:
    assert isinstance(view.name, TableName)
    shown = show_create(session, view.name)
    if shown and not is_view(shown):
        raise TargetError("A table has this name.", fix="Drop or rename it, or filter the view out.")
    return bool(shown)


def _create_view(session: Session, view: Definition) -> list[str]:
    assert isinstance(view.name, TableName)
    if _view_exists(session, view):
        return [f"{view.name} exists already, so {view.origin} was not run."]
    session.execute(f"USE {quote_name(view.database)}")
    verb = "CREATE"
    try:
        session.execute(view.sql)
        verb = "CREATE OR REPLACE"
        if view.definer:
            session.query(f"SELECT 1 FROM {view.name.sql} LIMIT 0")
    except SqlError as error:
        if not view.definer or error.code not in _DEFINER_ERRORS:
            raise
        session.execute(view.sql.replace(view.definer, "", 1).replace("CREATE", verb, 1))
        return [f"{view.name} has the importing user as its definer: {view.definer}cannot be honoured."]
    return []
