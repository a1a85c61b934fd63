"""What the views share."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

from django.contrib.auth.models import User
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from pydantic import BaseModel, RootModel, create_model
from rest_framework import viewsets
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from lightning_web.api.fields import MAX_ID_DIGITS
from lightning_web.jobs.permissions.roles import Role

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

ID = f"[0-9]{{1,{MAX_ID_DIGITS}}}"


class BaseViewSet(viewsets.GenericViewSet[Any]):
    lookup_value_regex = ID
    read_role = Role.VIEWER
    write_role = Role.OPERATOR

    @property
    def user(self) -> User:
        return cast("User", self.request.user)

    def body(self, serializer: type[BaseSerializer[Any]]) -> dict[str, Any]:
        return self._validated(serializer, self.request.data)

    def query(self, serializer: type[BaseSerializer[Any]]) -> dict[str, Any]:
        return self._validated(serializer, self.request.query_params.dict())

    def paged(self, serializer: type[BaseSerializer[Any]], rows: Any) -> Response:
        page = serializer(self.paginate_queryset(rows), many=True, context=self.get_serializer_context())
        return self.get_paginated_response(page.data)

    def _validated(self, serializer: type[BaseSerializer[Any]], data: object) -> dict[str, Any]:
        checked = serializer(data=data, context=self.get_serializer_context())
        checked.is_valid(raise_exception=True)
        return dict(checked.validated_data)


def schema_of(record: type) -> type[BaseModel]:
    """Describes a service's dataclass in the OpenAPI document."""
    return create_model(f"{record.__name__}Reply", __base__=RootModel[record])  # type: ignore[valid-type]


def reply(record: "DataclassInstance") -> Response:
    return Response(asdict(record))


def download(content: Iterable[bytes], name: str, content_type: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}
    return StreamingHttpResponse(content, content_type=content_type, headers=headers)
