"""Lightning's HTTP API. The command's listener and the web server each answer it from a desk of their own."""

import json
import re
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple, Protocol

from importer.config import Settings, parse_toml
from importer.errors import ImporterError
from lightning_web.compat import progress
from lightning_web.jobs.documents import Document
from lightning_web.jobs.errors import NotAllowedError, StateError
from lightning_web.jobs.models import ImportJob
from lightning_web.logs import LEVELS

# These belong to the process, so a posted task cannot change them.
_START_UP_KEYS = {
    "lightning": """status-addr server-mode pprof-port level file max-size max-days max-backups
        enable-diagnose-logs""",
    "security": "redact-info-log",
}


class NotOfferedError(ImporterError):
    """The request has no meaning for this desk."""


class NoSuchTaskError(ImporterError):
    def __init__(self) -> None:
        super().__init__("task ID not found")


_STATUSES: dict[type[ImporterError], HTTPStatus] = {
    NotAllowedError: HTTPStatus.FORBIDDEN,
    NoSuchTaskError: HTTPStatus.NOT_FOUND,
    StateError: HTTPStatus.CONFLICT,
    NotOfferedError: HTTPStatus.NOT_IMPLEMENTED,
}


class Desk(Protocol):
    """Holds tasks. A method that takes an id raises NoSuchTaskError for an unknown one."""

    def tasks(self) -> tuple[int | None, list[int]]:
        """The current task and those that wait."""

    def submit(self, document: Document) -> int: ...

    def settings_of(self, task_id: int) -> Settings: ...

    def delete(self, task_id: int) -> None: ...

    def move(self, task_id: int, *, to_front: bool) -> None: ...

    def standing(self) -> progress.Standing: ...

    def measured_jobs(self) -> tuple[list[ImportJob], bool]:
        """The jobs that /metrics covers, and whether a label must tell them apart."""

    def is_paused(self) -> bool: ...

    def set_paused(self, paused: bool) -> None: ...

    def log_level(self) -> str: ...

    def set_log_level(self, level: str) -> None: ...


class Request(NamedTuple):
    method: str
    path: str
    query: Mapping[str, str]
    body: bytes | None  # None if it came in chunks, with no length.
    is_trusted: bool = True

    @property
    def task_id(self) -> int:
        return int(self.path.split("/")[2])


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    headers: Mapping[str, str]


def answer(desk: Desk, request: Request) -> Reply:
    path = request.path.removesuffix("/")
    handlers = next((each for pattern, each in _ROUTES.items() if re.fullmatch(pattern, path)), None)
    if handlers is None:
        return refusal(HTTPStatus.NOT_FOUND, "There is no such address.")
    if (handler := handlers.get(request.method)) is None:
        allowed = ", ".join(handlers)
        reply = refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"only {allowed} allowed")
        return reply._replace(headers={**reply.headers, "Allow": allowed})
    if not request.is_trusted and handler not in _OPEN_TO_STRANGERS:
        fix = (
            "Send 'Authorization: Bearer TOKEN', with the LIGHTNING_IMPORT_TOKEN that the command was given."
        )
        return refusal(HTTPStatus.FORBIDDEN, f"This caller may only watch the progress. {fix}")
    if request.body is None:
        return refusal(HTTPStatus.LENGTH_REQUIRED, "Send the body with a Content-Length.")
    try:
        result = handler(desk, request._replace(path=path))
    except ImporterError as error:
        return refusal(_STATUSES.get(type(error), HTTPStatus.BAD_REQUEST), str(error))
    return result if isinstance(result, Reply) else _json(HTTPStatus.OK, result or {})


def refusal(status: HTTPStatus, message: str) -> Reply:
    return _json(status, {"error": message})


def _json(status: HTTPStatus, value: object) -> Reply:
    return Reply(
        status, json.dumps(value, separators=(",", ":")).encode(), {"Content-Type": "application/json"}
    )


def _list_tasks(desk: Desk, request: Request) -> Document:
    current, queue = desk.tasks()
    return {"current": current, "queue": queue}


def _post_task(desk: Desk, request: Request) -> Document:
    document = parse_toml(request.body or b"")
    for name, keys in _START_UP_KEYS.items():
        if isinstance(section := document.get(name), dict):
            document[name] = {key: value for key, value in section.items() if key not in keys.split()}
    return {"id": desk.submit(document)}


def _show_task(desk: Desk, request: Request) -> Document:
    document = desk.settings_of(request.task_id).model_dump(mode="json", by_alias=True)
    del document["tidb"]["password"], document["checkpoint"]["dsn"]
    return {"id": request.task_id, **document}


def _task_progress(desk: Desk, request: Request) -> Document:
    standing = desk.standing()
    if standing.error and not request.is_trusted:  # An error may quote a row.
        standing = standing._replace(error="The task has failed. The log says why.")
    return progress.task_progress(standing)


def _table_progress(desk: Desk, request: Request) -> Document | Reply:
    job, name = desk.standing().job, request.query.get("t", "")
    found = progress.table_progress(job, name) if job else None
    return found or _json(HTTPStatus.NOT_FOUND, f"table {name} not found")


def _set_log_level(desk: Desk, request: Request) -> None:
    try:
        level = json.loads(request.body or b"")["level"].lower()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        level = None
    if level not in LEVELS:
        raise ImporterError(
            "invalid log level", fix=f'Send {{"level": L}}, where L is one of {", ".join(LEVELS)}.'
        )
    desk.set_log_level(level)


def _metrics(desk: Desk, request: Request) -> Reply:
    from lightning_web.compat.metrics import CONTENT_TYPE, render_metrics

    jobs, label_tasks = desk.measured_jobs()
    return Reply(HTTPStatus.OK, render_metrics(jobs, label_tasks=label_tasks), {"Content-Type": CONTENT_TYPE})


def _is_paused(desk: Desk, request: Request) -> Document:
    return {"paused": desk.is_paused()}


_TASK = r"/tasks/[0-9]{1,19}"
_ROUTES: dict[str, dict[str, Callable[[Desk, Request], Document | Reply | None]]] = {
    "/tasks": {"GET": _list_tasks, "POST": _post_task},
    _TASK: {"GET": _show_task, "DELETE": lambda desk, request: desk.delete(request.task_id)},
    f"{_TASK}/front": {"PATCH": lambda desk, request: desk.move(request.task_id, to_front=True)},
    f"{_TASK}/back": {"PATCH": lambda desk, request: desk.move(request.task_id, to_front=False)},
    "/progress/task": {"GET": _task_progress},
    "/progress/table": {"GET": _table_progress},
    "/pause": {"GET": _is_paused, "PUT": lambda desk, _: desk.set_paused(True)},
    "/resume": {"PUT": lambda desk, _: desk.set_paused(False)},
    "/loglevel": {
        "GET": lambda desk, _: {"level": desk.log_level()},
        "PUT": _set_log_level,
        "POST": _set_log_level,
    },
    "/metrics": {"GET": _metrics},
}
_OPEN_TO_STRANGERS = (_list_tasks, _task_progress, _is_paused, _metrics)
