"""Middleware that refuses a request before it costs anything: too large a form, or too many guesses."""

from collections.abc import Callable
from ipaddress import ip_address

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat

from lightning_web.jobs import roles, sign_ins
from lightning_web.jobs.roles import Role

Handler = Callable[[HttpRequest], HttpResponse]


def limit_forms(get_response: Handler) -> Handler:
    """Django writes a form's files to disk whatever their size, and for anyone."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.content_type == "multipart/form-data":
            may_upload = isinstance(request.user, User) and roles.has_role(request.user, Role.OPERATOR)
            limit = settings.UPLOAD_MAX_BYTES if may_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            if (declared_bytes(request) or 0) > limit:
                return _refusal(413, f"The request is larger than the limit of {filesizeformat(limit)}.")
        return get_response(request)

    return middleware


def throttle_sign_in(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or request.path_info != settings.LOGIN_URL:
            return get_response(request)
        username, address = request.POST.get("username", ""), _client_address(request)
        if sign_ins.is_locked_out(username, address):
            response = _refusal(429, "There have been too many failed attempts. Try again in 15 minutes.")
            response["Retry-After"] = int(sign_ins.WINDOW.total_seconds())
            return response
        response = get_response(request)
        if response.status_code == 302 and isinstance(request.user, User):
            sign_ins.note_success(request.user, address)
        elif response.status_code == 200:  # The form again.
            sign_ins.note_failure(username, address)
        return response

    return middleware


def declared_bytes(request: HttpRequest) -> int | None:
    try:
        return max(0, int(request.META.get("CONTENT_LENGTH", "")))
    except ValueError:
        return None


def _client_address(request: HttpRequest) -> str:
    """Behind a proxy, the last address that it added. Earlier ones are the client's own word."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    try:
        return str(ip_address(forwarded.rpartition(",")[2].strip()))
    except ValueError:
        return str(request.META.get("REMOTE_ADDR", ""))


def _refusal(status: int, text: str) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain; charset=utf-8")
