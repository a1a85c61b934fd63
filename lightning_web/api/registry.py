"""Connections, storages and saved configs."""

from typing import Any, cast

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import permissions, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lightning_web.api.fields import MAX_ID_DIGITS, NameOrId, SettingsField, StrictSerializer, find
from lightning_web.jobs import access, services
from lightning_web.jobs.models import Connection, ImportConfig, Storage


class RegistrySerializer(StrictSerializer, serializers.ModelSerializer[Any]):
    """Saves through the services, which guard the secrets."""

    def store(self, instance: Any, data: dict[str, Any]) -> None:
        raise NotImplementedError

    def create(self, validated_data: dict[str, Any]) -> Any:
        return self.update(cast("type[Model]", self.Meta.model)(), validated_data)

    @transaction.atomic
    def update(self, instance: Any, validated_data: dict[str, Any]) -> Any:
        for field in instance._meta.fields:
            if field.name in validated_data:
                setattr(instance, field.name, validated_data[field.name])
        self.store(instance, validated_data)
        if "users" in validated_data:
            instance.users.set(validated_data["users"])
        return instance


def _granted_users() -> Any:
    return serializers.SlugRelatedField(
        slug_field="username",
        queryset=User.objects.all(),
        many=True,
        required=False,
        help_text="Who may use it.",
    )


class ConnectionSerializer(RegistrySerializer):
    password = serializers.CharField(write_only=True, required=False, allow_blank=True, trim_whitespace=False)
    users = _granted_users()

    class Meta:
        model = Connection
        fields = (
            *("id", "name", "host", "port", "user", "password", "has_password", "status_port", "pd_addr"),
            *("tls", "ca_path", "cert_path", "key_path", "users"),
        )

    def store(self, instance: Connection, data: dict[str, Any]) -> None:
        services.save_connection(instance, password=data.get("password"))


class StorageSerializer(RegistrySerializer):
    uri = serializers.CharField(write_only=True, help_text="An absolute path, or a URI with its credentials.")
    users = _granted_users()

    class Meta:
        model = Storage
        fields = ("id", "name", "uri", "location", "users")

    def store(self, instance: Storage, data: dict[str, Any]) -> None:
        services.save_storage(instance, uri=data.get("uri"))


class ConfigSerializer(RegistrySerializer):
    owner = serializers.CharField(read_only=True)
    connection = NameOrId(access.connections_for)
    storage = NameOrId(access.storages_for)
    settings = SettingsField(required=False)

    class Meta:
        model = ImportConfig
        fields = ("id", "name", "owner", "connection", "storage", "path", "settings")
        validators = ()

    def store(self, instance: ImportConfig, data: dict[str, Any]) -> None:
        services.save_config(self.context["request"].user, instance, settings=data.get("settings"))


class StaffMayWrite(permissions.IsAuthenticated):
    message = "Only an administrator may do this."

    def has_permission(self, request: Request, view: APIView) -> bool:
        is_permitted = request.method in permissions.SAFE_METHODS or cast("User", request.user).is_staff
        return super().has_permission(request, view) and is_permitted


class NamedViewSet(viewsets.ModelViewSet[Any]):
    lookup_value_regex = "[^/]+"

    @property
    def user(self) -> User:
        return cast("User", self.request.user)

    def get_object(self) -> Any:
        reference = self.kwargs["pk"]
        visible = self.get_queryset()
        # In an address the id comes first, so that no name can shadow it.
        found = (
            find(visible, int(reference))
            if reference.isdecimal() and len(reference) <= MAX_ID_DIGITS
            else None
        )
        if found := found or find(visible, reference):
            return found
        raise Http404


class ConnectionViewSet(NamedViewSet):
    """Targets. The password is write-only, and must be sent again when the host, the port or TLS changes."""

    queryset = Connection.objects.none()
    serializer_class = ConnectionSerializer
    permission_classes = (StaffMayWrite,)

    def get_queryset(self) -> QuerySet[Connection]:
        return access.connections_for(self.user).prefetch_related("users")

    @extend_schema(
        request=None, responses=inline_serializer("ServerVersion", {"version": serializers.CharField()})
    )
    @action(detail=True, methods=["post"], permission_classes=[permissions.IsAuthenticated])
    def test(self, request: Request, pk: str) -> Response:
        """Connect, and return the server's version."""
        return Response({"version": services.check_connection(self.get_object())})


class StorageViewSet(NamedViewSet):
    """Folders and buckets under which jobs may read. The URI is write-only."""

    queryset = Storage.objects.none()
    serializer_class = StorageSerializer
    permission_classes = (StaffMayWrite,)

    def get_queryset(self) -> QuerySet[Storage]:
        return access.storages_for(self.user).prefetch_related("users")


class ConfigViewSet(NamedViewSet):
    """Saved settings, which a job can name in place of its own."""

    queryset = ImportConfig.objects.none()
    serializer_class = ConfigSerializer

    def get_queryset(self) -> QuerySet[ImportConfig]:
        return access.configs_for(self.user)
