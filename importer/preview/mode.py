"""Which mode suits a source and a target. A job's own checks have the last word."""

from importer.config import Settings
from importer.preview.records import ModeAdvice
from importer.preview.source import survey_source
from importer.sources.files import USUAL_COMPRESSION
from importer.target.contents import has_rows
from importer.target.describe import show_create
from importer.target.session import connect

PHYSICAL_FROM_BYTES = 2**30
MAX_TABLES_ASKED = 50

SIDE_EFFECTS = {
    "logical": [
        "The tables stay usable, and rows appear as they are loaded.",
        "The load competes with other queries, and change feeds and backups see it like any other write.",
    ],
    "physical": [
        "The tables must not be read or written until the job has finished them.",
        "TiKV is in import mode meanwhile, which can slow other work on the cluster.",
        "Change feeds and log backups do not see the rows.",
        "The workers need scratch space, and a route to PD and to every TiKV store.",
    ],
}


def recommend_mode(settings: Settings) -> ModeAdvice:
    survey = survey_source(settings)
    plan, skipped = survey.plan, dict(survey.plan.skipped)
    size = sum(
        found.entry.size * (USUAL_COMPRESSION if found.meaning.compression else 1)
        for found in survey.files
        if found.path not in skipped
    )
    with connect(settings) as session:
        if not session.server.is_tidb:
            reason = f"Physical mode needs TiDB, and the target is {session.server}."
            return _logical(reason, is_physical_possible=False)
        names = [table.name for table in plan.tables if table.files][:MAX_TABLES_ASKED]
        filled = next(
            (name for name in names if show_create(session, name) and has_rows(session, name)), None
        )
    if filled:
        reason = f"{filled} holds rows already, and physical mode is for empty tables."
        return _logical(reason, is_physical_possible=settings.tikv_importer.parallel_import)
    if size < PHYSICAL_FROM_BYTES and survey.is_complete:
        reason = (
            "The source is under 1 GiB, so physical mode would save too little to be worth its side effects."
        )
        return _logical(reason, is_physical_possible=True)
    reasons = [
        "The source is large, and writing straight into TiKV is much faster than SQL.",
        f"The target is TiDB, and none of the {len(names):,} tables that were looked at holds rows.",
    ]
    return ModeAdvice("physical", "local", reasons, SIDE_EFFECTS["physical"], is_physical_possible=True)


def _logical(reason: str, *, is_physical_possible: bool) -> ModeAdvice:
    return ModeAdvice("logical", "tidb", [reason], SIDE_EFFECTS["logical"], is_physical_possible)
