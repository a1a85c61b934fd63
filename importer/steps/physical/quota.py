"""Fits the scratch files into `disk-quota`."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from importer.config import Settings
from importer.errors import ScratchError
from importer.phrases import show_size
from importer.scratch import remove_spent
from importer.steps.results import Estimate
from importer.steps.step import Context
from importer.target.table import TableName

MAX_DATA_ENGINES = 1000
QUOTA_SHARE = 0.8  # The rest allows for the estimate's error.
INDEX_SHARE = 0.6  # The most that may be left to the index engine, so that data engines have some room.


def beyond_quota(settings: Settings, estimates: Mapping[TableName, Estimate]) -> list[ScratchError]:
    quota = settings.tikv_importer.disk_quota or 0
    return [
        _too_large(name, each, quota)
        for name, each in estimates.items()
        if each.whole_bytes > QUOTA_SHARE * quota and each.lasting_bytes > INDEX_SHARE * quota
    ]


def _too_large(name: TableName, estimate: Estimate, quota: int) -> ScratchError:
    if estimate.lasting_bytes == estimate.unpacked_bytes:
        what, way_out = "Its compressed source is unpacked into scratch", ", or unpack or split the file."
    else:
        what = "Its keys and index entries stay in scratch to the end"
        way_out = ", or set tikv-importer.add-index-by-sql = true." if estimate.entry_bytes else "."
    needed = show_size(int(estimate.lasting_bytes / INDEX_SHARE) + 1)
    return ScratchError(
        f"{what}, which takes about {show_size(estimate.lasting_bytes)} of the quota of {show_size(quota)}.",
        at=str(name),
        fix=f"Raise tikv-importer.disk-quota to {needed}{way_out}",
    )


def choose_engine_bytes(settings: Settings, estimate: Estimate) -> int:
    """The source bytes of one data engine."""
    engine_bytes, quota = settings.mydumper.batch_size, settings.tikv_importer.disk_quota
    if quota and estimate.whole_bytes > QUOTA_SHARE * quota:
        lasting_bytes = min(estimate.lasting_bytes, INDEX_SHARE * quota)
        room = (QUOTA_SHARE * quota - lasting_bytes) / 2  # A round of merging copies the engine.
        engine_bytes = min(engine_bytes, int(estimate.source_bytes * room / max(1, estimate.record_bytes)))
    return max(1, engine_bytes, estimate.source_bytes // MAX_DATA_ENGINES)


def require_room(context: Context) -> None:
    quota = context.settings.tikv_importer.disk_quota
    if not quota or _folder_bytes(context.scratch) < quota:
        return
    remove_spent(context.scratch)
    if (used := _folder_bytes(context.scratch)) >= quota:
        raise ScratchError(
            f"The scratch files take {show_size(used)}, which reaches the quota of {show_size(quota)}.",
            at="tikv-importer.disk-quota",
            fix="Raise the quota and resume the job, which keeps what it has done.",
        )


def _folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # Another step has discarded it.
                total += Path(parent, name).stat().st_size
    return total
