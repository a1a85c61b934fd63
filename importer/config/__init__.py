"""Every setting of a job, as one typed model. TOML, flags, the API, the form and the docs derive from it."""

from importer.config.build import build_settings
from importer.config.settings import Settings
from importer.config.toml import dump_toml, parse_toml

__all__ = ["Settings", "build_settings", "dump_toml", "parse_toml"]
