"""What the scheduler needs from the importer. Tests pass small stand-ins."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings as django_settings

from importer.config import Settings
from importer.steps.step import Context, Step

AnyStep = Step[Any]


@dataclass(frozen=True)
class Core:
    first_step: Callable[[], AnyStep]
    step_kind: Callable[[str], type[AnyStep]]
    can_resume: Callable[[Context], bool]
    set_import_mode: Callable[[Settings, bool], None]
    scratch_folder: Callable[[Settings, Path, str], Path]
    release_holds: Callable[[Settings, str], None] = lambda _settings, _job_key: None

    def scratch(self, settings: Settings, job_key: str) -> Path:
        return self.scratch_folder(settings, django_settings.HOME / "scratch", job_key)


def load_core(announce: Callable[[str], None]) -> Core:
    """Compile the kernels if need be, and import them. Only processes that run steps pay for this."""
    from importer.kernels.cache import ensure_compiled
    from importer.kernels.process import tune_process

    tune_process()
    ensure_compiled(announce)
    from importer.steps.catalog import first_step, step_kind
    from importer.steps.duties import can_resume, release_holds, scratch_folder, set_import_mode

    return Core(first_step, step_kind, can_resume, set_import_mode, scratch_folder, release_holds)
