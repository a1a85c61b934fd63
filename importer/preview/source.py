"""Which file goes to which table. Unlike a job's plan, it goes on past a problem."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from importer.config import Settings
from importer.errors import ImporterError, Place, SourceError
from importer.preview.records import Dump, DumpedTable, PlacedFile, PlacedTable, Problem, SourcePreview
from importer.sources.file_rules import FileJudge
from importer.sources.files import DataFile
from importer.sources.listing import settle_names
from importer.sources.names import Kind
from importer.sources.plan import SourcePlan, plan_files
from importer.sources.routing import Router
from importer.sources.schema_files import Found
from importer.sources.storage import open_source, open_storage
from importer.target.table import TableName

MAX_FILES = 10_000
MAX_DUMPS_READ = 20
PLAN_PATIENCE_S = 3  # For planning again after each file that cannot be placed.
DUMP_PATIENCE_S = 2


class OutOfTimeError(SourceError):
    """A preview has used up its time."""


def patience(seconds: float) -> Callable[[], None]:
    """A `check` for the readers, which raises once the time is up."""
    deadline = time.monotonic() + seconds

    def check() -> None:
        if time.monotonic() > deadline:
            problem = f"A preview stops reading after {seconds:g} s."
            raise OutOfTimeError(problem, fix="A check-only job reads everything.")

    return check


@dataclass
class Survey:
    files: list[Found]
    is_complete: bool
    plan: SourcePlan = field(default_factory=lambda: SourcePlan((), (), (), (), ()))
    unplaced: dict[str, Problem] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def survey_source(settings: Settings) -> Survey:
    source = settings.mydumper
    files = _list(settings, source.data_source_dir)
    extra = _list(settings, source.schema_source_dir) if source.schema_source_dir else []
    schemas = [found for found in extra if found.meaning.kind in (Kind.DATABASE, Kind.TABLE, Kind.VIEW)]
    survey = Survey(settle_names(schemas + files[:MAX_FILES], source.character_set), len(files) <= MAX_FILES)
    router = Router(settings)
    for found in survey.files:
        meaning = found.meaning
        if meaning.kind is Kind.REFUSED and found.entry.size and (not found.name or router.route(found.name)):
            survey.unplaced[found.path] = Problem(found.path, meaning.reason, meaning.fix)
    try:
        survey.plan = _plan_the_rest(settings, survey, preferred=len(schemas))
    except ImporterError as error:
        survey.problems.append(Problem.of(error))
    return survey


def preview_source(settings: Settings) -> SourcePreview:
    survey = survey_source(settings)
    plan, check = survey.plan, patience(DUMP_PATIENCE_S)
    dumps = [_read_dump(settings, file, check, survey.problems) for file in plan.dumps[:MAX_DUMPS_READ]]
    tables = [
        PlacedTable(str(name), len(files), sum(file.size for file in files), schema is not None)
        for name, schema, files in plan.tables
    ]
    if not (tables or plan.views or dumps or survey.unplaced or survey.problems):
        survey.problems.append(Problem("", "There is nothing to import.", "Check the path and the filter."))
    files = sorted(_fates(survey), key=lambda file: (file.fate != "unplaced", file.path))
    can_start = not (survey.unplaced or survey.problems)
    return SourcePreview(files, tables, dumps, survey.problems, survey.is_complete, can_start)


def _list(settings: Settings, location: str) -> list[Found]:
    storage = open_storage(location, settings.mydumper.confine_to)
    judge = FileJudge(settings.mydumper, storage)
    entries = sorted(islice(storage.list(), MAX_FILES + 1))
    return [Found(storage, entry, judge.judge(entry)) for entry in entries]


def _plan_the_rest(settings: Settings, survey: Survey, preferred: int) -> SourcePlan:
    """Whenever the planner blames a file, set that file aside and plan again."""
    check = patience(PLAN_PATIENCE_S)
    while True:
        schemas, others = (
            [found for found in files if found.path not in survey.unplaced]
            for files in (survey.files[:preferred], survey.files[preferred:])
        )
        try:
            return plan_files(settings, schemas + others, len(schemas))
        except ImporterError as error:
            path = error.at.file if isinstance(error.at, Place) else error.at
            if not path or all(found.path != path for found in schemas + others):
                raise
            survey.unplaced[path] = Problem.of(error)
        check()


def _fates(survey: Survey) -> Iterator[PlacedFile]:
    plan = survey.plan
    data = {file.path: str(name) for name, _, files in plan.tables for file in files}
    defined = [*plan.databases, *plan.views, *((table.name, table.schema) for table in plan.tables)]
    schemas = {schema.path: str(name) for name, schema in defined if schema}
    dumps, skipped = {file.path for file in plan.dumps}, dict(plan.skipped)
    for path, size, _ in (found.entry for found in survey.files):
        if problem := survey.unplaced.get(path):
            yield PlacedFile(path, size, "unplaced", reason=problem.problem, fix=problem.fix)
        elif path in data:
            yield PlacedFile(path, size, "data", data[path])
        elif path in schemas:
            yield PlacedFile(path, size, "schema", schemas[path])
        elif path in dumps:
            yield PlacedFile(path, size, "dump")
        elif path in skipped:
            yield PlacedFile(path, size, "left_out", reason=skipped[path])
        else:
            yield PlacedFile(path, size, "unplaced", reason="Another problem has to be solved first.")


def _read_dump(
    settings: Settings, file: DataFile, check: Callable[[], None], problems: list[Problem]
) -> Dump:
    from importer.formats.sql.dump import split_dump  # Only dumps need the SQL kernels.

    router, tables = Router(settings), []

    def note(name: TableName) -> bool:
        """No table is wanted, so that no rows are copied."""
        routed = router.route(name)
        tables.append(DumpedTable(*name, str(routed.name) if routed else ""))
        return False

    try:
        with TemporaryDirectory(prefix="preview-") as folder:
            split_dump(open_source(settings), file, settings, Path(folder), note, check)
    except ImporterError as error:
        if not isinstance(error, OutOfTimeError):
            problems.append(Problem.of(error))
        return Dump(file.path, tables, is_complete=False)
    return Dump(file.path, tables, is_complete=True)
