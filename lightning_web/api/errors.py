"""Every refusal has one shape: {"error": {"code", "message", "place", "problem", "fix", "fields"}}."""

import logging
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import RequestDataTooBig
from django.core.exceptions import ValidationError as DjangoValidationError
from django.db.models import ProtectedError
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, serializers
from rest_framework.response import Response

from importer.conflicts.reversal import TargetChangedError
from importer.errors import ImporterError, TargetError, UnsupportedError
from lightning_web.jobs.errors import BusyError, NotAllowedError, StateError, TooLargeError

_STATUS_AND_CODE: dict[type[Exception], tuple[int, str]] = {
    NotAllowedError: (403, "not_allowed"),
    StateError: (409, "wrong_state"),
    TargetChangedError: (409, "target_changed"),
    TooLargeError: (413, "too_large"),
    BusyError: (429, "throttled"),
    UnsupportedError: (400, "unsupported"),
    TargetError: (400, "target_error"),
}
_FIXES = {
    401: "Send 'Authorization: Bearer TOKEN'. `lightning-web token USER` prints a token.",
    404: "/api/v1/schema/ lists the addresses.",
    415: "Send JSON, with 'Content-Type: application/json'.",
}

logger = logging.getLogger(__name__)


class RefusalSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField(help_text="Place, problem and fix in one line.")
    place = serializers.CharField()
    problem = serializers.CharField()
    fix = serializers.CharField()

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        by_field = serializers.DictField(
            child=serializers.CharField(), help_text="Problems by request field."
        )
        return super().get_fields() | {"fields": by_field}


class ErrorSerializer(serializers.Serializer[Any]):
    error = RefusalSerializer()


def handle_exception(error: Exception, context: object) -> Response:
    if isinstance(error, ImporterError):
        known = (answer for kind, answer in _STATUS_AND_CODE.items() if isinstance(error, kind))
        status, code = next(known, (400, "invalid"))
        return Response(_body(code, error), status)
    if isinstance(error, DjangoValidationError | exceptions.ValidationError):
        fields = {name: _sentences(detail) for name, detail in serializers.as_serializer_error(error).items()}
        problem = " ".join(
            text if name == "non_field_errors" else f"{name}: {text}" for name, text in fields.items()
        )
        return Response(_body("invalid", ImporterError(problem), fields), 400)
    if isinstance(error, ProtectedError):
        return Response(
            _body("in_use", ImporterError("A saved config uses it.", fix="Change that first.")), 409
        )
    if isinstance(error, RequestDataTooBig):
        return Response(_body("too_large", ImporterError("The request is larger than 2.5 MiB.")), 413)
    if isinstance(error, Http404):
        error = exceptions.NotFound("There is no such thing, or it was not granted to you.")
    if isinstance(error, exceptions.APIException):
        refusal = ImporterError(str(error.detail), fix=_FIXES.get(error.status_code, ""))
        headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else {}
        if isinstance(error, exceptions.Throttled):
            headers["Retry-After"] = str(getattr(error, "wait", None) or 1)
        return Response(_body(error.default_code, refusal), error.status_code, headers=headers)
    logger.error("internal error", exc_info=error)
    return Response(
        _body("crash", ImporterError("Lightning Web hit an internal error.", fix="Its log has the details.")),
        500,
    )


@login_not_required
@csrf_exempt
def not_found(request: HttpRequest) -> JsonResponse:
    fix = _FIXES[404] if request.path.endswith("/") else "Addresses end with a slash."
    return JsonResponse(_body("not_found", ImporterError("There is no such address.", fix=fix)), status=404)


def _body(code: str, error: ImporterError, fields: Mapping[str, str] | None = None) -> dict[str, object]:
    parts = {"place": str(error.at or ""), "problem": error.problem, "fix": error.fix}
    return {"error": {"code": code, "message": str(error), **parts, "fields": fields or {}}}


def _sentences(detail: object) -> str:
    if isinstance(detail, dict):
        detail = list(detail.values())
    return " ".join(map(_sentences, detail)) if isinstance(detail, list) else str(detail)
