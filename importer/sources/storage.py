"""Opens a source's location: a path or a URI."""

import re
from pathlib import Path
from urllib.parse import unquote

from importer.config import Settings
from importer.errors import SettingsError, UnsupportedError
from importer.sources.base import Entry, Storage, StoredFile
from importer.sources.local import LocalStorage

__all__ = ["Entry", "Storage", "StoredFile", "is_remote", "open_source", "open_storage"]

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+]*)://(.*)", re.DOTALL)
_LOCAL_SCHEMES = ("file", "local")


def is_remote(settings: Settings) -> bool:
    uri = _URI.fullmatch(settings.mydumper.data_source_dir)
    return bool(uri and uri[1].lower() not in _LOCAL_SCHEMES)


def open_source(settings: Settings) -> Storage:
    """The storage that holds the job's data files."""
    return open_storage(settings.mydumper.data_source_dir, settings.mydumper.confine_to)


def open_storage(location: str | Path, confine_to: str = "") -> Storage:
    """With `confine_to`, local files must lie in that folder, and no ambient cloud identity is used."""
    if not location:
        raise SettingsError(
            "It must be stated.", at="mydumper.data-source-dir", fix="Name a folder, a file or a storage URI."
        )
    uri = _URI.fullmatch(str(location))
    if not uri:
        return LocalStorage(Path(location), confine_to)
    scheme = uri[1].lower()
    if scheme in _LOCAL_SCHEMES:
        return LocalStorage(Path(unquote(uri[2].partition("?")[0])), confine_to)

    from importer.sources import clouds, remote  # They import Arrow.

    if scheme not in clouds.CLOUDS:
        raise UnsupportedError(
            f"{scheme}:// locations are not supported.", fix="Use a local path, s3://, gs:// or azure://."
        )
    return remote.RemoteStorage(clouds.parse_bucket(scheme, uri[2], confine_to))
