"""Looks at a source before there is a job. Nothing is written, and the cost is bounded.

The results are the records of `importer.preview`, which is imported on demand as it loads the kernels.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from django.contrib.auth.models import User

from importer.config import build_settings
from importer.errors import SettingsError
from importer.preview.browse import Folder, browse
from lightning_web.jobs.errors import BusyError
from lightning_web.jobs.models import Connection, Storage
from lightning_web.jobs.permissions import access, roles
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.services.drafts import Draft

if TYPE_CHECKING:
    from importer.preview.records import FilePreview, ModeAdvice, SourcePreview

MAX_AT_ONCE = 3  # In one process, so that previews leave threads for other requests.
PATIENCE_S = 10

logger = logging.getLogger(__name__)
_turns = threading.BoundedSemaphore(MAX_AT_ONCE)


def browse_storage(user: User, storage: Storage, path: str = "", *, after: str = "") -> Folder:
    """One page of a folder. `after` is the `next_after` of the page before."""
    source = Draft(storage=storage, path=path).resolve(user).mydumper
    return browse(source.data_source_dir, source.confine_to, after=after)


def preview_source(user: User, draft: Draft) -> "SourcePreview":
    """Which file goes to which table. It needs no connection."""
    settings = draft.resolve(user)
    with _turn():
        from importer.preview.source import preview_source

        return preview_source(settings)


def preview_file(user: User, draft: Draft, file: str = "") -> "FilePreview":
    """One data file, or else the first: proposed settings, parsed rows, its columns and its table."""
    settings = draft.resolve(user)
    with _turn():
        from importer.preview.file import preview_file

        return preview_file(settings, file, has_target=draft.completed().connection is not None)


def recommend_mode(user: User, draft: Draft) -> "ModeAdvice":
    settings = draft.resolve(user)
    if draft.completed().connection is None:
        raise SettingsError("The mode depends on the target.", at="connection", fix="Choose a connection.")
    with _turn():
        from importer.preview.mode import recommend_mode

        return recommend_mode(settings)


def list_databases(user: User, connection: Connection) -> list[str]:
    """Those that the connection's own user can see, without the server's."""
    roles.require(user, Role.OPERATOR)
    access.check_grants(user, connection)
    from importer.preview.target import list_databases

    return list_databases(build_settings(connection.document()))


@contextmanager
def _turn() -> Iterator[None]:
    if not _turns.acquire(timeout=PATIENCE_S):
        raise BusyError("The server is busy with other previews.", fix="Try again in a moment.")
    try:
        from importer.kernels.cache import ensure_compiled

        ensure_compiled(logger.warning)
        yield
    finally:
        _turns.release()
