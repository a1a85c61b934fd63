"""Connections, storages and saved configs."""

from typing import Any, cast

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from importer.conflicts.lightning_records import SOURCES, RecordPage
from importer.preview.browse import Folder
from lightning_web.api.base import BaseViewSet, reply, schema_of
from lightning_web.api.fields import (
    NameOrId,
    SettingsField,
    StrictSerializer,
    Text,
    find,
    find_by_id,
    names_of,
    parameters_field,
)
from lightning_web.jobs.models import Connection, ImportConfig, Storage
from lightning_web.jobs.permissions import access
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.services import accounts, previews, registry, reviews


class RegistrySerializer(StrictSerializer, serializers.ModelSerializer[Any]):
    """Saves through the services, which guard the secrets."""

    def store(self, instance: Any, data: dict[str, Any], by: User) -> None:
        raise NotImplementedError

    def create(self, validated_data: dict[str, Any]) -> Any:
        return self.update(cast("type[Model]", self.Meta.model)(), validated_data)

    @transaction.atomic
    def update(self, instance: Any, validated_data: dict[str, Any]) -> Any:
        for field in instance._meta.fields:
            if field.name in validated_data:
                setattr(instance, field.name, validated_data[field.name])
        by = self.context["request"].user
        self.store(instance, validated_data, by)
        if "users" in validated_data:
            accounts.set_grants(instance, validated_data["users"], by=by)
        return instance


class ConnectionSerializer(RegistrySerializer):
    password = serializers.CharField(write_only=True, required=False, allow_blank=True, trim_whitespace=False)
    users = names_of(User, "username")

    class Meta:
        model = Connection
        fields = (
            *("id", "name", "host", "port", "user", "password", "has_password", "status_port", "pd_addr"),
            *("tls", "ca_path", "cert_path", "key_path", "users"),
        )

    def store(self, instance: Connection, data: dict[str, Any], by: User) -> None:
        registry.save_connection(instance, password=data.get("password"), by=by)


class StorageSerializer(RegistrySerializer):
    uri = serializers.CharField(write_only=True, help_text="An absolute path, or a URI with its credentials.")
    users = names_of(User, "username")

    class Meta:
        model = Storage
        fields = ("id", "name", "uri", "location", "users")

    def store(self, instance: Storage, data: dict[str, Any], by: User) -> None:
        registry.save_storage(instance, uri=data.get("uri"), by=by)


class ConfigSerializer(RegistrySerializer):
    owner = serializers.CharField(read_only=True)
    connection = NameOrId(access.connections_for)
    storage = NameOrId(access.storages_for)
    settings = SettingsField(required=False)
    parameters = parameters_field()
    webhook = NameOrId(access.webhooks_for)

    class Meta:
        model = ImportConfig
        fields = (
            *("id", "name", "owner", "connection", "storage", "path", "settings", "parameters", "webhook"),
            *("schedule", "next_run_at", "last_job", "last_refusal"),
        )
        validators = ()

    def store(self, instance: ImportConfig, data: dict[str, Any], by: User) -> None:
        registry.save_config(by, instance, settings=data.get("settings"))


class BrowseQuery(serializers.Serializer[Any]):
    path = Text()
    after = Text(help_text="The next_after of the page before.")


class LightningQuery(serializers.Serializer[Any]):
    schema = Text(help_text="Lightning's task-info-schema-name, if it was changed.")
    table = Text(help_text="A part of the imported table's name.")
    page = serializers.IntegerField(min_value=1, max_value=10**6, default=1)

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        return super().get_fields() | {"source": serializers.ChoiceField(SOURCES, required=False)}


class NamedViewSet(viewsets.ModelViewSet[Any], BaseViewSet):
    lookup_value_regex = "[^/]+"
    write_role = Role.ADMINISTRATOR

    def perform_destroy(self, instance: Any) -> None:
        registry.delete(instance, by=self.user)

    def get_object(self) -> Any:
        reference = self.kwargs["pk"]
        visible = self.get_queryset()
        # In an address the id comes first, so that no name can shadow it.
        if found := find_by_id(visible, reference) or find(visible, reference):
            return found
        raise Http404


class ConnectionViewSet(NamedViewSet):
    """Targets. The password is write-only, and must be sent again when the host, the port or TLS changes."""

    queryset = Connection.objects.none()
    serializer_class = ConnectionSerializer

    def get_queryset(self) -> QuerySet[Connection]:
        return access.connections_for(self.user).prefetch_related("users")

    @extend_schema(
        request=None, responses=inline_serializer("ServerVersion", {"version": serializers.CharField()})
    )
    @action(detail=True, methods=["post"], write_role=Role.OPERATOR)
    def test(self, request: Request, pk: str) -> Response:
        """Connect, and return the server's version."""
        return Response({"version": registry.check_connection(self.get_object())})

    @extend_schema(responses={200: {"type": "array", "items": {"type": "string"}}})
    @action(detail=True, read_role=Role.OPERATOR, pagination_class=None)
    def databases(self, request: Request, pk: str) -> Response:
        """The databases that the connection's user can see."""
        return Response(previews.list_databases(self.user, self.get_object()))

    @extend_schema(responses=schema_of(RecordPage), parameters=[LightningQuery])
    @action(detail=True, url_path="lightning-conflicts")
    def lightning_conflicts(self, request: Request, pk: str) -> Response:
        """The conflicts that TiDB Lightning itself has recorded on this target."""
        return reply(reviews.lightning_conflicts(self.user, self.get_object(), **self.query(LightningQuery)))


class StorageViewSet(NamedViewSet):
    """Folders and buckets under which jobs may read. The URI is write-only."""

    queryset = Storage.objects.none()
    serializer_class = StorageSerializer

    def get_queryset(self) -> QuerySet[Storage]:
        return access.storages_for(self.user).prefetch_related("users")

    @extend_schema(responses=schema_of(Folder), parameters=[BrowseQuery])
    @action(detail=True, read_role=Role.OPERATOR)
    def browse(self, request: Request, pk: str) -> Response:
        """A page of one folder."""
        return reply(previews.browse_storage(self.user, self.get_object(), **self.query(BrowseQuery)))


class ConfigViewSet(NamedViewSet):
    """Saved settings, which a job can name in place of its own."""

    queryset = ImportConfig.objects.none()
    serializer_class = ConfigSerializer
    write_role = Role.OPERATOR

    def get_queryset(self) -> QuerySet[ImportConfig]:
        return access.configs_for(self.user)
