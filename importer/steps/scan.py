"""Cuts files into chunks, and starts each as soon as it is found."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from importer.config import Settings
from importer.formats.batch import Chunk, Reading
from importer.formats.readers import open_reader
from importer.steps.catalog import step_kind
from importer.steps.modes import recipe_for
from importer.steps.results import Scanned, TablePlan
from importer.steps.step import Context, Phase, Step, TableStep
from importer.steps.table_work import TableWork

if TYPE_CHECKING:
    from importer.steps.logical.backlog import Backlog

TINY_FILE_BYTES = 2**19
MAX_TINY_FILES, MAX_TINY_BYTES = 1024, 8 * 2**20  # In one scan.


class ScanFiles(TableStep[Scanned]):
    """One file, or several tiny ones. It belongs to the whole table, whose row ordinals depend on it."""

    phase: ClassVar[Phase] = Phase.SCAN
    result_type = Scanned

    first_part: int
    parts: int
    first_engine: int
    engines: int  # A file that is too large for one data engine feeds several.

    @property
    def label(self) -> str:
        return str(self.first_part)

    def is_heavy(self, settings: Settings) -> bool:
        return self.parts > 1  # A large file is scanned by kernels alone.

    def run(self, context: Context) -> Scanned:
        work = TableWork(context, self.table)
        chunk_step, backlog, rows = _first_reading(work.plan), _backlog_of(work), [0] * self.parts
        tiny: list[tuple[int, Chunk]] = []
        later: dict[int, list[Chunk]] = defaultdict(list)
        has_row_ids = False
        parts = work.plan.parts[self.first_part : self.first_part + self.parts]
        with work.tiny_turn([part.size for part in parts]), work.reading_ahead(parts) as reading:
            for part, engine, chunk in self._chunks(work, reading):
                rows[part - self.first_part] += chunk.rows
                has_row_ids |= chunk.has_row_ids
                if engine > self.first_engine and not work.plan.sifting:
                    later[engine].append(chunk)
                elif self.parts > 1:
                    tiny.append((part, chunk))
                elif backlog and work.plan.parts[part].chunks is None:
                    backlog.add(part, chunk)
                else:
                    context.add(chunk_step(self.table, engine, part, chunk))
        if bundles := list(_bundle(tiny, work.reading.chunk_bytes)):
            context.add(*(chunk_step(self.table, self.first_engine, *bundle) for bundle in bundles))
        return Scanned(
            first_part=self.first_part, rows=tuple(rows), later_chunks=later, has_row_ids=has_row_ids
        )

    def _chunks(self, work: TableWork, shared: Reading) -> Iterator[tuple[int, int, Chunk]]:
        reading = replace(shared, pieces=shared.pieces / "scan")  # Apart from those of any second reading.
        for number in range(self.first_part, self.first_part + self.parts):
            part, position = work.plan.parts[number], 0
            for chunk in part.chunks or open_reader(reading, part.file).scan(part.file):
                further = min(self.engines - 1, position * self.engines // max(1, part.size))
                yield number, self.first_engine + further, chunk
                position += chunk.source_bytes


def _bundle(chunks: list[tuple[int, Chunk]], most_bytes: int) -> Iterator[tuple[int, Chunk]]:
    """Make the chunks of consecutive files follow the first, as long as they are read alike."""
    while chunks:
        (first_part, first), followers, size = chunks[0], list[Chunk](), chunks[0][1].source_bytes
        for expected, (part, chunk) in enumerate(chunks[1:], first_part + 1):
            size += chunk.source_bytes
            is_alike = (chunk.file.format, chunk.state) == (first.file.format, first.state)
            if part != expected or not is_alike or size > most_bytes:
                break
            followers.append(chunk)
        yield first_part, first.model_copy(update={"followers": tuple(followers)})
        chunks = chunks[1 + len(followers) :]


def _backlog_of(work: TableWork) -> "Backlog | None":
    if work.plan.mode != "logical" or work.plan.sifting or work.plan.is_small:
        return None
    from importer.steps.logical.backlog import Backlog

    return Backlog(work)


def _first_reading(plan: TablePlan) -> Callable[[int, int, int, Chunk], Step[Any]]:
    if plan.sifting:
        from importer.steps.conflicts.sift import sift_step

        return sift_step
    return recipe_for(plan.mode).chunk_step


class _Share(NamedTuple):
    first_engine: int
    engines: int


def share_engines(plan: TablePlan, engine_bytes: int) -> Iterator[_Share]:
    """The data engines of each file. Consecutive files share one up to its size."""
    engine = filled = 0
    for part in plan.parts:
        if filled and filled + part.size > engine_bytes:
            engine, filled = engine + 1, 0
        engines = max(1, -(-part.size // engine_bytes))
        yield _Share(engine, engines)
        engine, filled = engine + engines - 1, filled + part.size


def scan_steps(plan: TablePlan, table: int) -> list[ScanFiles]:
    engine_bytes = plan.physical.engine_bytes if plan.physical else plan.source_bytes + 1
    starts = list(accumulate((part.size for part in plan.parts), initial=0))

    def bundle_of(numbered: tuple[int, _Share]) -> tuple[_Share, int, int]:
        """Tiny files that follow one another share a step. Any other file has its own."""
        number, share = numbered
        is_tiny = plan.parts[number].size <= TINY_FILE_BYTES and share.engines == 1
        if is_tiny:
            return share, number // MAX_TINY_FILES, starts[number] // MAX_TINY_BYTES
        return share, number, -1

    steps = []
    for (share, *_), members in groupby(enumerate(share_engines(plan, engine_bytes)), bundle_of):
        numbers = [number for number, _ in members]
        steps.append(ScanFiles(table=table, first_part=numbers[0], parts=len(numbers), **share._asdict()))
    return steps


def table_steps(plan: TablePlan, table: int) -> list[Step[Any]]:
    """Those that a table begins with. Each data engine opens the next."""
    steps: list[Step[Any]] = [
        scan for scan in scan_steps(plan, table) if plan.sifting or not scan.first_engine
    ]
    if plan.sifting:
        from importer.steps.conflicts.settling import settling_steps

        steps += settling_steps(table)
    steps += recipe_for(plan.mode).closing_steps(plan, table)
    return [*steps, step_kind("RestoreDefinition")(table=table)] if plan.is_reduced else steps
