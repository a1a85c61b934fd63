"""Cuts a file into chunks, and starts each as soon as it is found."""

from typing import ClassVar

from importer.formats.readers import open_reader
from importer.steps.modes import recipe_for
from importer.steps.records import Scanned
from importer.steps.step import Context, Phase, TableStep
from importer.steps.table_work import TableWork


class ScanFile(TableStep[Scanned]):
    """A file that is too large for one engine feeds several, so its scan belongs to the whole table."""

    phase: ClassVar[Phase] = Phase.SCAN
    result_type = Scanned

    part: int
    first_engine: int = 0
    engines: int = 1

    @property
    def label(self) -> str:
        return str(self.part)

    def run(self, context: Context) -> Scanned:
        work = TableWork(context, self.table)
        part, recipe = work.plan.parts[self.part], recipe_for(work.plan.mode)
        rows = position = 0
        for chunk in part.chunks or open_reader(work.reading, part.file).scan(part.file):
            engine = self.first_engine + min(self.engines - 1, position * self.engines // max(1, part.size))
            context.add(recipe.chunk_step(self.table, engine, self.part, chunk))
            rows, position = rows + chunk.rows, position + chunk.source_bytes
        return Scanned(part=self.part, rows=rows)


def scan_steps(table: int, sizes: list[int], engine_bytes: int) -> list[ScanFile]:
    """A step for each file, with consecutive files sharing an engine up to its size."""
    steps, engine, filled = [], 0, 0
    for part, size in enumerate(sizes):
        if filled and filled + size > engine_bytes:
            engine, filled = engine + 1, 0
        engines = max(1, -(-size // engine_bytes))
        scope = engine if engines == 1 else None
        steps.append(ScanFile(table=table, engine=scope, part=part, first_engine=engine, engines=engines))
        engine, filled = engine + engines - 1, filled + size
    return steps
