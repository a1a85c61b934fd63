"""Lightning's addresses on the web server. They admit whoever the REST API admits."""

from typing import cast

from django.contrib.auth.models import User
from django.http import HttpResponse
from django.urls import re_path
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from lightning_web.compat.routes import Request, answer
from lightning_web.compat.service import ServiceDesk


class LightningView(APIView):
    schema = None

    def respond(self, request: ApiRequest) -> HttpResponse:
        query = {name: request.query_params[name] for name in request.query_params}
        body = None if "Transfer-Encoding" in request.headers else request.body
        desk = ServiceDesk(cast("User", request.user), query)
        reply = answer(desk, Request(request.method or "", request.path_info, query, body))
        return HttpResponse(reply.body, status=reply.status, headers=reply.headers)

    get = post = put = patch = delete = respond

    def handle_exception(self, exc: Exception) -> Response:
        """Lightning's errors are a plain string."""
        response = super().handle_exception(exc)
        response.data = {"error": response.data["error"]["message"]}
        return response


urlpatterns = [
    re_path(
        r"^(?:tasks|progress|pause|resume|loglevel|metrics)(?:/.*)?$",
        LightningView.as_view(),
        name="lightning",
    )
]
