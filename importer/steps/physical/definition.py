"""What a table does without during a physical import, and gets back: its TTL, and indexes added by SQL.

Before anything is taken away, the clauses that restore it are committed to a table beside it on the target.
So they outlast the job: whichever physical import of the table comes next restores it too.
"""

import re
from hashlib import blake2b
from typing import ClassVar

from pymysql.constants import ER

from importer.errors import DuplicateKeyError
from importer.physical.cluster.patience import Patience, TransientError
from importer.physical.codec.table_info import PUBLIC, TableInfo
from importer.record import Record
from importer.steps.physical.work import cluster_of, read_table_info
from importer.steps.results import TablePlan
from importer.steps.step import Context, Phase, TableStep
from importer.steps.table_work import TableWork
from importer.target.describe import plain_syntax, show_create
from importer.target.session import Session, SqlError
from importer.target.table import TableName, quote_name

DDL_PATIENCE_S = 60.0

_TTL = ""  # In place of an index's name.
_NEEDED_BY_FOREIGN_KEY = 1553
_INDEX_LINE = re.compile(r"(?m)^  ((?:UNIQUE )?KEY `((?:[^`\n]|``)+)` \(.*?),?$")
_COLUMNS = """(
    name VARBINARY(256) NOT NULL PRIMARY KEY, clause LONGBLOB NOT NULL, job CHAR(32) NOT NULL
) COMMENT='What an unfinished Lightning Web import has to restore with ALTER TABLE'"""


def reduce_table(context: Context, session: Session, name: TableName, info: TableInfo) -> bool:
    """Whether anything was taken away just now."""
    clauses = _removable_indexes(context, session, name, info)
    if info.ttl_info and info.ttl_info.enable:
        clauses[_TTL] = "TTL_ENABLE = 'ON'"
    if not clauses:
        return False
    _save(context, session, name, clauses)
    for index in list(clauses):
        context.check(fresh=True)
        change = f"DROP INDEX {quote_name(index)}" if index != _TTL else "TTL_ENABLE = 'OFF'"
        try:
            session.query_while(context.check, f"ALTER TABLE {name.sql} {change}")
        except SqlError as error:
            if error.code not in (_NEEDED_BY_FOREIGN_KEY, ER.CANT_DROP_FIELD_OR_KEY):
                raise
            if error.code == _NEEDED_BY_FOREIGN_KEY:
                del clauses[index]
    if clauses:
        statements = "; ".join(f"ALTER TABLE {name.sql} {clause}" for clause in clauses.values())
        context.log(
            "info", f"{name} is altered until its import succeeds. To undo that by hand: {statements}"
        )
    return True


def awaits_restoring(session: Session, name: TableName) -> bool:
    try:
        return show_create(session, _record_of(name)) is not None
    except SqlError as error:
        if error.code != ER.TABLEACCESS_DENIED_ERROR:
            raise
        return False


def _removable_indexes(
    context: Context, session: Session, name: TableName, info: TableInfo
) -> dict[str, str]:
    settings, columns = context.settings, info.columns
    if not settings.tikv_importer.add_index_by_sql or any("\n" in column.name for column in columns):
        return {}
    settles_conflicts = settings.conflict.strategy in ("replace", "ignore")
    removable = {
        index.name
        for index in info.indexes
        if not (index.is_unique and settles_conflicts)
        and not any(columns[info.position(part)].describe().auto_increment for part in index.columns)
    }
    lines = _INDEX_LINE.findall(show_create(session, name) or "")
    clauses = {quoted.replace("``", "`"): f"ADD {line}" for line, quoted in lines}
    return {index: clause for index, clause in clauses.items() if index in removable}


def _record_of(name: TableName) -> TableName:
    digest = blake2b(name.table.lower().encode(), digest_size=8).hexdigest()
    return TableName(name.database, f"_lightning_web_restore_{digest}")


def _save(context: Context, session: Session, name: TableName, clauses: dict[str, str]) -> None:
    record = _record_of(name)
    try:
        session.execute(f"CREATE TABLE IF NOT EXISTS {record.sql} {_COLUMNS}")
        for index, clause in clauses.items():
            row = index.encode(), clause.encode(), context.job_key
            session.execute(f"REPLACE INTO {record.sql} VALUES (%s, %s, %s)", *row)
    except SqlError as error:
        if error.code == ER.TABLEACCESS_DENIED_ERROR:
            error.fix = (
                f"The TTL and indexes of {name} are noted there while they are off. "
                f"Grant CREATE, DROP, SELECT, INSERT and DELETE on {record.database}."
            )
        raise


class RestoreDefinition(TableStep[Record]):
    phase: ClassVar[Phase] = Phase.VERIFY

    @property
    def rank(self) -> int:
        return Phase.ANALYZE * 100 - 1

    def run(self, context: Context) -> Record:
        work = TableWork(context, self.table)
        name, record = work.plan.table.name, _record_of(work.plan.table.name)
        with work.connect() as session, plain_syntax(session):
            if not awaits_restoring(session, name):
                return Record()
            clauses = {
                index.decode(): clause.decode()
                for index, clause, job in session.query(f"SELECT * FROM {record.sql} ORDER BY name")
                # If this job created the table, the others' notes are about one that was dropped.
                if job == context.job_key or not work.plan.is_new
            }
            present = {"", *_settled_indexes(context, work.plan)}
            if missing := [clause for index, clause in clauses.items() if index.lower() not in present]:
                _add_indexes(context, session, name, missing)
            if _TTL in clauses:
                session.execute(f"ALTER TABLE {name.sql} {clauses[_TTL]}")
            session.execute(f"DROP TABLE {record.sql}")
        return Record()


def _settled_indexes(context: Context, plan: TablePlan) -> set[str]:
    """DDL outlives its connection, so an earlier attempt may still be adding them, and may yet fail."""

    def look() -> set[str]:
        indexes = read_table_info(cluster_of(context).table_info(plan.server_id).decode()).all_indexes
        if any(index.state != PUBLIC for index in indexes):
            fix = "Resume the job once ADMIN SHOW DDL JOBS shows that it has ended."
            raise TransientError("TiDB is still adding its indexes.", at=str(plan.table.name), fix=fix)
        return {index.name.lower() for index in indexes}

    return Patience(DDL_PATIENCE_S, context.check).retry(look)


def _add_indexes(context: Context, session: Session, name: TableName, clauses: list[str]) -> None:
    try:
        session.query_while(context.check, f"ALTER TABLE {name.sql} {', '.join(clauses)}")
    except SqlError as error:
        if error.code != ER.DUP_ENTRY:
            error.at = error.at or str(name)
            raise
        raise DuplicateKeyError(
            f"The rows are imported, but their indexes cannot be added: {error.problem}",
            at=str(name),
            fix="Delete the duplicates from the table and resume the job. To see where they are in the "
            "source, empty the table and import it with tikv-importer.add-index-by-sql = false.",
        ) from None
