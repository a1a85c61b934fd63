"""What differs between the modes. Each is imported on demand, as physical mode brings gRPC with it."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol

from importer.formats.batch import Chunk
from importer.steps.results import ChunkDone, Mode, TablePlan
from importer.steps.step import Context, Step


class Recipe(Protocol):
    def chunk_step(self, table: int, engine: int, part: int, chunk: Chunk) -> Step[Any]: ...

    def closing_steps(self, plan: TablePlan, table: int) -> Sequence[Step[Any]]:
        """Those that follow the table's chunks."""

    def chunks_done(self, context: Context, table: int) -> Sequence[ChunkDone]: ...


def recipe_for(mode: Mode) -> Recipe:
    recipe: Recipe = import_module(f"importer.steps.{mode}.recipe")
    return recipe
