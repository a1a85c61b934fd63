"""Rounds of merging, for an engine or a ledger whose runs overlap too much for one merge to read them all.

A planning step adds the merges of a round and, after them, the next planning step.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from importer.physical.engine.merge import MergedRuns
from importer.physical.engine.ranges import KeyRange
from importer.physical.engine.runs import Run
from importer.physical.engine.writer import RunWriter
from importer.record import Record
from importer.steps.step import Context, NotYet, TableStep


class Merged(Record):
    batch: str  # Which merges belong together.
    runs: list[Run]


def merge_range(
    context: Context, keys: KeyRange, writer: RunWriter, batch: str, *, repeats: bool = False
) -> Merged:
    for window in MergedRuns(keys, repeats=repeats).windows():
        writer.add_sorted(window)
        context.check()
    return Merged(batch=batch, runs=writer.finish().runs)


def end_round(
    context: Context, planner: TableStep[Any], batch: str, spent_files: Iterable[str]
) -> list[Run] | None:
    """The runs that a round has made. None if an earlier attempt of the planner has added the next round.

    That round waits for the planner, which therefore must not wait for it.
    """
    for path in spent_files:
        context.discard(Path(path))
    try:
        merges = context.results(Merged, planner.table, planner.engine)
    except NotYet:
        return None
    return [run for merged in merges if merged.batch == batch for run in merged.runs]
