"""The core of the importer: files in, verified tables out. It knows nothing of Django or Celery."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importer.config import Settings, build_settings, parse_toml
    from importer.errors import ImporterError
    from importer.library import Report, run_import

__all__ = ["ImporterError", "Report", "Settings", "build_settings", "parse_toml", "run_import"]

_HOMES = {"ImporterError": "errors", "Report": "library", "run_import": "library"}


def __getattr__(name: str) -> object:
    """Each name is loaded on first use, so that importing one module does not import the kernels."""
    if name not in __all__:
        raise AttributeError(f"module 'importer' has no attribute {name!r}")
    return getattr(import_module(f"importer.{_HOMES.get(name, 'config')}"), name)
