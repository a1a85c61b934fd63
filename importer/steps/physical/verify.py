"""After the last engine: move the id allocators, and make sure that the table holds what was encoded."""

from contextlib import suppress
from typing import ClassVar

from importer.errors import VerificationError
from importer.physical.allocators import GreatestIds, IdKinds, rebase_ids
from importer.physical.codec.checksum import Checksum
from importer.physical.lookups import look_up_samples
from importer.steps.closing import START_AGAIN, account_for, replaced_error, run_at_level
from importer.steps.physical.results import Encoded, Rebased
from importer.steps.physical.work import PhysicalWork, read_table_info
from importer.steps.step import Context, Phase, Receipt, TableStep
from importer.target.connection import DENIED
from importer.target.contents import server_id
from importer.target.retry import is_transient
from importer.target.session import Session, SqlError
from importer.values.ids import id_column


class RebaseIds(TableStep[Rebased]):
    phase: ClassVar[Phase] = Phase.REBASE
    result_type = Rebased

    def run(self, context: Context) -> Rebased:
        work = PhysicalWork(context, self.table)
        work.release_cluster()
        info, table, chunks = work.info, work.plan.table, context.results(Encoded, self.table)
        column = id_column(table)
        kinds = IdKinds(
            auto_increment=bool(column and not table.auto_random),
            hidden_row_id=info.has_row_id,
            separate_allocators=info.auto_id_cache == 1 and info.version >= 5,
            auto_random_counter_bits=column.counter_bits if column and table.auto_random else 0,
        )
        greatest_id = max((chunk.done.greatest_id for chunk in chunks), default=0)
        row_id = max((chunk.greatest_row_id for chunk in chunks), default=0)
        greatest = GreatestIds(auto_increment=greatest_id, auto_random=greatest_id, row_id=row_id)
        with work.borrow() as session:
            return Rebased(
                next_id=rebase_ids(session, table.name, kinds, greatest, is_new_table=work.plan.is_new)
            )


class VerifyPairs(TableStep[Receipt]):
    phase: ClassVar[Phase] = Phase.VERIFY
    result_type = Receipt

    def run(self, context: Context) -> Receipt:
        work, levels = PhysicalWork(context, self.table), context.settings.post_restore
        chunks = context.results(Encoded, self.table)
        expected = sum((chunk.checksum for chunk in chunks), Checksum())
        with work.borrow() as session:
            _require_same_table(work, session)
            is_equal = run_at_level(
                context, levels.checksum, lambda: _compare_checksum(work, session, expected)
            )
            run_at_level(context, levels.checksum, lambda: _look_up_samples(work, session))
            run_at_level(context, levels.check_table, lambda: _check_table(work, session))
        records = sum(run.count for chunk in chunks for run in chunk.records.runs)
        receipt = account_for(work, [chunk.done for chunk in chunks], records)
        if levels.analyze == "off" and receipt.rows_imported and not work.info.partitions:
            _count_in_statistics(work, receipt.rows_imported)
        [rebased] = context.results(Rebased, self.table)
        return receipt.model_copy(
            update={"checksum": str(expected.crc) * is_equal, "next_id": rebased.next_id}
        )


def _count_in_statistics(work: PhysicalWork, rows: int) -> None:
    """Ingesting changes no row count, so TiDB would plan for an empty table and never analyze it."""
    update = "UPDATE mysql.stats_meta SET count = %s, modify_count = %s, version = @@tidb_current_ts"
    with suppress(SqlError), work.borrow() as session:  # Most users may not write there.
        session.execute("BEGIN PESSIMISTIC")  # Outside a transaction there is no current timestamp.
        try:
            session.execute(f"{update} WHERE table_id = %s", rows, rows, work.info.id)
        except SqlError:
            session.execute("ROLLBACK")
        else:
            session.execute("COMMIT")


def _require_same_table(work: PhysicalWork, session: Session) -> None:
    """TiKV takes pairs for a table that has been truncated or altered just as readily."""
    name = work.plan.table.name
    if server_id(session, name) == work.info.id:
        now = read_table_info(work.cluster.table_info(work.info.id).decode())
        if now.structure == work.info.structure:
            return
    raise replaced_error(work)


def _compare_checksum(work: PhysicalWork, session: Session, expected: Checksum) -> None:
    name = work.plan.table.name
    with work.holding_gc():
        [(_, _, crc, pairs, size)] = work.query_table(session, f"ADMIN CHECKSUM TABLE {name.sql}")
    found = Checksum(crc=int(crc) % 2**64, pairs=pairs, size=size)
    if found != expected:
        problem = f"The table's checksum is {found}, but that of the imported rows is {expected}."
        raise VerificationError(problem, at=str(name), fix=START_AGAIN)


def _look_up_samples(work: PhysicalWork, session: Session) -> None:
    name = work.plan.table.name
    if refusal := look_up_samples(session, name, work.info, START_AGAIN):
        work.context.log("warning", f"No rows of {name} could be looked up through its keys: {refusal}")


def _check_table(work: PhysicalWork, session: Session) -> None:
    name = work.plan.table.name
    try:
        with work.holding_gc():
            work.query_table(session, f"ADMIN CHECK TABLE {name.sql}")
    except SqlError as error:
        if is_transient(error) or error.code in DENIED:
            raise
        raise VerificationError(
            f"ADMIN CHECK TABLE failed: {error.problem}", at=str(name), fix=START_AGAIN
        ) from None
