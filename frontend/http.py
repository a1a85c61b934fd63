"""What the views share."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django_htmx.http import HTMX_STOP_POLLING
from django_htmx.middleware import HtmxDetails

from importer.errors import ImporterError
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.permissions import access, roles
from lightning_web.jobs.permissions.roles import Role

ROWS_PER_PAGE = 50
MAX_SUGGESTIONS = 100
MAX_PAGE = 10**9

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row", bound=Model)


class PageRequest(HttpRequest):
    """A request that has passed the middleware, which lets only signed-in users through."""

    user: User
    htmx: HtmxDetails
    may_operate: object  # True unless the user is a viewer.


View = Callable[Concatenate[PageRequest, Arguments], HttpResponse]


def administrators_only(view: View[Arguments]) -> View[Arguments]:
    return _taking(Role.ADMINISTRATOR, view)


def operators_only(view: View[Arguments]) -> View[Arguments]:
    return _taking(Role.OPERATOR, view)


def _taking(least: Role, view: View[Arguments]) -> View[Arguments]:
    @wraps(view)
    def guarded(request: PageRequest, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> HttpResponse:
        if not roles.has_role(request.user, least):
            raise PermissionDenied
        return view(request, *args, **kwargs)

    return guarded


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except ImporterError as error:
        messages.error(request, str(error))


def requested_job(request: PageRequest, pk: int) -> ImportJob:
    return get_object_or_404(access.jobs_for(request.user), pk=pk)


def attachment(name: str, media_type: str) -> dict[str, str | None]:
    return {
        "Content-Type": f"{media_type}; charset=utf-8",
        "Content-Disposition": content_disposition_header(as_attachment=True, filename=name),
    }


def posted(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to, if the request submits one."""
    return request.POST if request.method == "POST" else None


def page_of(request: HttpRequest, rows: QuerySet[Row], parameter: str = "page") -> "Page[Row]":
    return Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get(parameter))


def numbers_in(texts: Iterable[str]) -> list[int]:
    """Those that could be ids."""
    return [int(text) for text in texts if re.fullmatch(r"[0-9]{1,18}", text)]


def page_number(request: HttpRequest) -> int:
    """For a list whose rows are not counted."""
    return min(max([1, *numbers_in(request.GET.getlist("page"))]), MAX_PAGE)


def polling_status(*, is_live: bool) -> int:
    return 200 if is_live else HTMX_STOP_POLLING
