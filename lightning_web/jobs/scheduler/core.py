"""What the scheduler needs from the importer: see `importer.steps.duties`. Tests pass small stand-ins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings as django_settings

from importer.config import Settings
from importer.record import Record
from importer.steps.step import Context, Step
from importer.target.table import TableName

if TYPE_CHECKING:
    from importer.steps.duties import ScratchNeed
    from importer.steps.resume import Resumption, Standing

AnyStep = Step[Any]


@dataclass(frozen=True)
class Core:
    first_step: Callable[[], AnyStep]
    step_kind: Callable[[str], type[AnyStep]]
    inspect: Callable[[Context, Sequence["Standing"], Sequence[str]], "Resumption"]
    replan: Callable[[Sequence[TableName], "Resumption"], AnyStep]
    scratch_folder: Callable[[Settings, Path, str], Path]
    scratch_need: Callable[[Settings, Record], "ScratchNeed | None"]
    set_import_mode: Callable[[Settings, bool], None]
    release_holds: Callable[[Settings, str], None]
    take_locks: Callable[[Settings, str, int, Sequence[TableName], str], list[str]]
    renew_locks: Callable[[Settings, str, int, Sequence[str]], bool]
    release_locks: Callable[[Settings, str, Sequence[str]], None]
    rows_marked: Callable[[Settings, str, Sequence[str]], dict[int, int]]
    drop_markers: Callable[[Settings, str, Sequence[str]], list[str]]

    def scratch(self, settings: Settings, job_key: str) -> Path:
        return self.scratch_folder(settings, django_settings.SCRATCH, job_key)


def load_core(announce: Callable[[str], None]) -> Core:
    """Compile the kernels if need be, and import them. Only processes that run steps pay for this."""
    from importer.kernels.cache import ensure_compiled
    from importer.kernels.process import import_numba_alone, tune_process

    tune_process()
    ensure_compiled(announce)
    import_numba_alone()
    from importer.steps import catalog, duties

    return Core(
        catalog.first_step,
        catalog.step_kind,
        duties.inspect,
        duties.replan,
        duties.scratch_folder,
        duties.scratch_need,
        duties.set_import_mode,
        duties.release_holds,
        duties.take_locks,
        duties.renew_locks,
        duties.release_locks,
        duties.rows_marked,
        duties.drop_markers,
    )
