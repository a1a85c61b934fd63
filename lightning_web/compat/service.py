"""The web server's desk: a task is a job, and every change goes through the services and their guards."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from django.contrib.auth.models import User

from importer.config import Settings
from importer.errors import SettingsError
from lightning_web.compat.progress import ENDED, RUNNING, Standing
from lightning_web.compat.routes import NoSuchTaskError, NotOfferedError
from lightning_web.jobs.documents import Document, overlay
from lightning_web.jobs.errors import NotAllowedError, StateError
from lightning_web.jobs.models import Connection, ImportJob, JobState, Storage
from lightning_web.jobs.models.job import ACTIVE
from lightning_web.jobs.permissions import access, roles
from lightning_web.jobs.services import steering, submissions
from lightning_web.jobs.services.drafts import Draft, read_settings
from lightning_web.logs import current_level

_UNFINISHED = (*ACTIVE, JobState.PAUSED)
# In a posted task these only pick a connection, which then supplies all of them.
_PICKING_KEYS = ("host", "port", "user")
_SUPPLIED_KEYS = (*_PICKING_KEYS, "password", "status-port", "pd-addr")


class ServiceDesk:
    def __init__(self, user: User, query: Mapping[str, str]) -> None:
        self._user = user
        self._query = query
        self._jobs = access.jobs_for(user).order_by("id")
        self._own = self._jobs.filter(created_by=user)

    def tasks(self) -> tuple[int | None, list[int]]:
        current, *others = list(self._own.filter(state__in=_UNFINISHED).values_list("pk", flat=True)) or [0]
        return current or None, others

    def submit(self, document: Document) -> int:
        roles.require(self._user, roles.Role.OPERATOR)
        document, source = read_settings(document)
        tidb = document.get("tidb", {})
        if not isinstance(tidb, dict):
            raise SettingsError("It must be a table.", at="tidb")
        connection = self._pick_connection(tidb)
        storage, path = self._pick_storage(source)
        document = overlay(document, {"tidb": dict.fromkeys(_SUPPLIED_KEYS)})
        draft = Draft(connection=connection, storage=storage, path=path, settings=document)
        return submissions.submit_draft(self._user, draft).pk

    def settings_of(self, task_id: int) -> Settings:
        return self._find(task_id).settings

    def delete(self, task_id: int) -> None:
        steering.cancel_job(self._find(task_id), by=self._user)

    def move(self, task_id: int, *, to_front: bool) -> None:
        raise NotOfferedError("Jobs run side by side here, so there is no queue to reorder.")

    def standing(self) -> Standing:
        job = self._own.filter(state__in=_UNFINISHED).first() or self._own.last()
        if job is None:
            return Standing()
        if job.state in _UNFINISHED:
            return Standing(job, RUNNING)
        return Standing(job, ENDED, "" if job.has_succeeded else str(job.failure or job.summary))

    def measured_jobs(self) -> tuple[list[ImportJob], bool]:
        return list(self._jobs.filter(state__in=ACTIVE)), True

    def is_paused(self) -> bool:
        return self._own.filter(state=JobState.PAUSED).exists()

    def set_paused(self, paused: bool) -> None:
        roles.require(self._user, roles.Role.OPERATOR)
        act, states = (steering.pause_job, ACTIVE) if paused else (steering.resume_job, (JobState.PAUSED,))
        for job in self._own.filter(state__in=states):
            with suppress(StateError):  # It has moved on by itself.
                act(job, by=self._user)

    def log_level(self) -> str:
        return current_level()

    def set_log_level(self, level: str) -> None:
        raise NotOfferedError(
            "The server is several processes.", fix="Set LIGHTNING_WEB_LOG_LEVEL and restart it."
        )

    def _find(self, task_id: int) -> ImportJob:
        if not (job := self._jobs.filter(pk=task_id).first()):
            raise NoSuchTaskError
        return job

    def _pick_connection(self, tidb: Document) -> Connection:
        wanted = {key: str(tidb[key]) for key in _PICKING_KEYS if key in tidb}
        if "connection" in self._query:
            wanted["name"] = self._query["connection"]
        matching = [
            connection
            for connection in access.connections_for(self._user)
            if all(str(getattr(connection, key)) == value for key, value in wanted.items())
        ]
        if not matching:
            raise NotAllowedError(
                "No connection that was granted to you matches.", at="tidb", fix="Ask an administrator."
            )
        if len(matching) > 1:
            raise SettingsError(
                "Several connections match.", at="tidb", fix="Post to /tasks?connection=NAME."
            )
        return matching[0]

    def _pick_storage(self, source: str) -> tuple[Storage | None, str]:
        """The storage that holds the source, and the path within it. None is the server's own disk."""
        at = "mydumper.data-source-dir"
        if not source:
            raise SettingsError("It must be stated.", at=at)
        if "://" in source and "?" in source:
            raise NotAllowedError(
                "A posted URI cannot have parameters.", at=at, fix="The storage supplies them."
            )
        storages = access.storages_for(self._user)
        if "storage" in self._query:
            storages = storages.filter(name=self._query["storage"])
            if not storages:
                raise NotAllowedError(
                    "No storage of this name was granted to you.", fix="Ask an administrator."
                )
        place = _as_path(source)
        if "://" not in source and not place.is_absolute():
            if len(storages) != 1:
                raise SettingsError(
                    "A relative path needs a storage.", at=at, fix="Post to /tasks?storage=NAME."
                )
            return storages[0], source
        for storage in storages:
            if place.is_relative_to(root := _as_path(storage.location)):
                return storage, str(place.relative_to(root))
        return None, str(place) if place.is_absolute() else source


def _as_path(location: str) -> PurePosixPath:
    return PurePosixPath(location.removeprefix("file://").removeprefix("local://"))
