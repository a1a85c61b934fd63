"""What whoever runs a job does for it outside its steps."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from importer.config import Settings
from importer.errors import ImporterError
from importer.logical.markers import Markers, find_markers
from importer.record import Record
from importer.sources.storage import is_remote
from importer.steps.step import Context, Step
from importer.target.connection import DENIED, ignoring
from importer.target.locks import TableLocks
from importer.target.session import Session, connect
from importer.target.table import TableName

if TYPE_CHECKING:
    from importer.steps.resume import Resumption, Standing

# The files that the job's plan has left, files of the table's own, or most likely none.
ScratchNeed = Literal["plan", "own", "unlikely"]

logger = logging.getLogger(__name__)


def scratch_folder(settings: Settings, default_root: Path, job_key: str) -> Path:
    return Path(settings.tikv_importer.sorted_kv_dir or default_root).absolute() / f"job-{job_key}"


def set_import_mode(settings: Settings, importing: bool) -> None:
    from importer.physical.cluster.client import open_cluster  # Only physical jobs pay for gRPC.

    open_cluster(settings, is_advisory=True).switch_mode(importing)


def release_holds(settings: Settings, job_key: str) -> None:
    """End what a job asked PD to hold back. If PD cannot be reached, it lapses by itself."""
    if settings.tikv_importer.backend == "local" and not settings.lightning.check_only:
        from importer.physical.cluster.client import open_cluster

        try:
            open_cluster(settings, is_advisory=True).release_job(job_key)
        except ImporterError as error:
            logger.warning("PD was not told that the job has stopped. %s", error.headline)


def take_locks(
    settings: Settings, job_key: str, duration_s: int, tables: Sequence[TableName], holder: str
) -> list[str]:
    with connect(settings) as session:
        return TableLocks(session, job_key).take(tables, holder, duration_s)


def renew_locks(settings: Settings, job_key: str, duration_s: int, databases: Sequence[str]) -> bool:
    with connect(settings) as session:
        return TableLocks(session, job_key).renew(databases, duration_s)


def release_locks(settings: Settings, job_key: str, databases: Sequence[str]) -> None:
    with connect(settings) as session:
        TableLocks(session, job_key).release(databases)


def rows_marked(settings: Settings, job_key: str, databases: Sequence[str]) -> dict[int, int]:
    """The rows that a job has committed, by table number. A killed worker has not reported its last."""
    counts: dict[int, int] = {}
    with connect(settings) as session:
        for markers in _markers_of(session, job_key, databases):
            counts |= markers.rows_by_table(session)
    return counts


def drop_markers(settings: Settings, job_key: str, databases: Sequence[str]) -> list[str]:
    """Returns remarks."""
    remarks = []
    with connect(settings) as session:
        for markers in _markers_of(session, job_key, databases):
            with ignoring(*DENIED):
                remarks += markers.drop(session)
    return remarks


def _markers_of(session: Session, job_key: str, databases: Sequence[str]) -> list[Markers]:
    """Wherever they may be: the step that made them may have died before it said so."""
    return [markers for markers in find_markers(session, databases) if markers.job_key == job_key]


def scratch_need(settings: Settings, result: Record) -> ScratchNeed | None:
    """If a step's result is a table's plan: whether the table's steps hand files to one another."""
    from importer.steps.results import TablePlan  # The web server never needs the kernels behind these.

    if not isinstance(result, TablePlan):
        return None
    if result.is_from_dump:
        return "plan"
    is_unpacked = any(part.file.compression or part.file.format == "xlsx" for part in result.parts)
    is_converted = settings.mydumper.data_character_set not in ("binary", "utf8mb4")
    has_pieces = is_remote(settings) or is_unpacked or is_converted
    return "own" if result.physical or result.sifting or has_pieces else "unlikely"


def inspect(context: Context, tables: Sequence["Standing"], changed_settings: Sequence[str]) -> "Resumption":
    from importer.steps.resume import inspect_job

    return inspect_job(context, tables, changed_settings)


def replan(names: Sequence[TableName], resumption: "Resumption") -> Step[Any]:
    from importer.steps.replan import ReplanJob

    return ReplanJob(names=tuple(names), afresh=frozenset(resumption.afresh), repeats=resumption.repeats)
