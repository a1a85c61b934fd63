"""What can be known of a request before its body is read: its size and its sender."""

from collections.abc import Callable
from ipaddress import ip_address

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat

from lightning_web.jobs.permissions import roles
from lightning_web.jobs.permissions.roles import Role

Handler = Callable[[HttpRequest], HttpResponse]


def limit_forms(get_response: Handler) -> Handler:
    """Django writes a form's files to disk whatever their size, and for anyone."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.content_type == "multipart/form-data":
            may_upload = isinstance(request.user, User) and roles.has_role(request.user, Role.OPERATOR)
            limit = settings.UPLOAD_MAX_BYTES if may_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            if (declared_bytes(request) or 0) > limit:
                text = f"The request is larger than the limit of {filesizeformat(limit)}."
                return HttpResponse(text, status=413, content_type="text/plain; charset=utf-8")
        return get_response(request)

    return middleware


def declared_bytes(request: HttpRequest) -> int | None:
    try:
        return max(0, int(request.META.get("CONTENT_LENGTH", "")))
    except ValueError:
        return None


def client_address(request: HttpRequest) -> str:
    """Behind a proxy, the last address that it added. Earlier ones are the client's own word."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    try:
        return str(ip_address(forwarded.rpartition(",")[2].strip()))
    except ValueError:
        return str(request.META.get("REMOTE_ADDR", ""))
