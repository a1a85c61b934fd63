from typing import Any

from drf_spectacular.openapi import AutoSchema

from lightning_web.api.errors import ErrorSerializer


class Schema(AutoSchema):
    """Adds the error shape to every operation."""

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            content = {
                "application/json": {"schema": self.resolve_serializer(ErrorSerializer, "response").ref}
            }
            operation["responses"]["4XX"] = {"description": "The request was refused.", "content": content}
        return operation
