"""What the views share."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django_htmx.http import HTMX_STOP_POLLING
from django_htmx.middleware import HtmxDetails

ROWS_PER_PAGE = 50

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row", bound=Model)


class PageRequest(HttpRequest):
    """A request that has passed the middleware, which lets only signed-in users through."""

    user: User
    htmx: HtmxDetails


View = Callable[Concatenate[PageRequest, Arguments], HttpResponse]


def administrators_only(view: View[Arguments]) -> View[Arguments]:
    @wraps(view)
    def guarded(request: PageRequest, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> HttpResponse:
        if not request.user.is_staff:
            raise PermissionDenied
        return view(request, *args, **kwargs)

    return guarded


def posted(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to, if the request submits one."""
    return request.POST if request.method == "POST" else None


def page_of(request: HttpRequest, rows: QuerySet[Row], parameter: str = "page") -> "Page[Row]":
    return Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get(parameter))


def polling_status(*, is_live: bool) -> int:
    return 200 if is_live else HTMX_STOP_POLLING
