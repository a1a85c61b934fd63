"""Users, tokens, webhooks, workers and the audit trail."""

from typing import Any

import django_filters
from django.contrib.auth.models import User
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from lightning_web.api.base import BaseViewSet
from lightning_web.api.fields import NameField, StrictSerializer, Text, names_of
from lightning_web.api.registry import NamedViewSet, RegistrySerializer
from lightning_web.jobs.models import AuditEntry, Connection, Delivery, Storage, Token, Webhook, Worker
from lightning_web.jobs.permissions import access, roles
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.services import accounts, registry


class RoleField(serializers.ChoiceField):
    def get_attribute(self, instance: User) -> Role:
        return roles.role_of(instance)


class UserSerializer(StrictSerializer, serializers.ModelSerializer[Any]):
    role = RoleField(Role.choices, required=False, help_text="A new user without one is a viewer.")
    password = serializers.CharField(write_only=True, required=False, trim_whitespace=False, max_length=1000)
    connections = names_of(Connection)
    storages = names_of(Storage)
    webhooks = names_of(Webhook)

    class Meta:
        model = User
        fields = ("id", "username", "role", "is_active", "password", "connections", "storages", "webhooks")

    def create(self, validated_data: dict[str, Any]) -> User:
        return self.update(User(), validated_data)

    def update(self, instance: User, validated_data: dict[str, Any]) -> User:
        instance.username = validated_data.pop("username", instance.username)
        instance.is_active = validated_data.pop("is_active", instance.is_active)
        return accounts.save_user(instance, by=self.context["request"].user, **validated_data)


class UserViewSet(
    mixins.ListModelMixin,
    mixins.RetrieveModelMixin,
    mixins.CreateModelMixin,
    mixins.UpdateModelMixin,
    BaseViewSet,
):
    """People and their grants. To shut one out, set `is_active` to false."""

    queryset = User.objects.prefetch_related("groups", "connections", "storages", "webhooks").order_by(
        "username"
    )
    serializer_class = UserSerializer
    read_role = write_role = Role.ADMINISTRATOR

    @action(detail=False, read_role=Role.VIEWER)
    def me(self, request: Request) -> Response:
        """You."""
        return Response(UserSerializer(self.user).data)


class TokenSerializer(serializers.ModelSerializer[Token]):
    user = serializers.CharField()

    class Meta:
        model = Token
        fields: tuple[str, ...] = ("id", "user", "name", "scope", "created_at", "expires_at")


class IssuedTokenSerializer(TokenSerializer):
    secret = serializers.SerializerMethodField(help_text="It is shown only this once.")

    class Meta(TokenSerializer.Meta):
        fields = (*TokenSerializer.Meta.fields, "secret")

    def get_secret(self, token: Token) -> str:
        return str(self.context["secret"])


class NewTokenSerializer(StrictSerializer):
    name = Text(max_length=100)
    scope = serializers.ChoiceField(Token.Scope.choices, default=Token.Scope.IMPORT)
    days = serializers.IntegerField(
        min_value=1, max_value=accounts.MAX_TOKEN_DAYS, default=accounts.TOKEN_DAYS
    )
    user = NameField(
        slug_field="username", queryset=User.objects.all(), required=False, help_text="For an administrator."
    )

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and "user" in data:  # Before the refusal could tell which names exist.
            roles.require(self.context["request"].user, Role.ADMINISTRATOR)
        return super().to_internal_value(data)


class TokenViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, BaseViewSet):
    """Your tokens. An administrator sees everyone's."""

    queryset = Token.objects.none()
    serializer_class = TokenSerializer
    write_role = Role.VIEWER
    takes_full_scope = True

    def get_queryset(self) -> QuerySet[Token]:
        return access.tokens_for(self.user)

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    def create(self, request: Request) -> Response:
        fields = self.body(NewTokenSerializer)
        token, secret = accounts.issue_token(fields.pop("user", self.user), by=self.user, **fields)
        return Response(IssuedTokenSerializer(token, context={"secret": secret}).data, 201)

    def perform_destroy(self, instance: Token) -> None:
        accounts.revoke_token(instance, by=self.user)


class WebhookSerializer(RegistrySerializer):
    url = serializers.CharField(write_only=True, max_length=2000)
    secret = serializers.SerializerMethodField(
        help_text="Shown only in the reply to a request that sets `url`."
    )
    users = names_of(User, "username")
    _secret: str | None = None

    class Meta:
        model = Webhook
        fields = ("id", "name", "url", "location", "secret", "users")

    def store(self, instance: Webhook, data: dict[str, Any], by: User) -> None:
        self._secret = registry.save_webhook(instance, url=data.get("url"), by=by)

    def get_secret(self, webhook: Webhook) -> str | None:
        return self._secret


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    class Meta:
        model = Delivery
        fields = ("key", "job", "created_at", "attempts", "outcome", "next_attempt_at", "delivered_at")


class WebhookViewSet(NamedViewSet):
    """Addresses that a job may name, to be told when it stops."""

    queryset = Webhook.objects.none()
    serializer_class = WebhookSerializer

    def get_queryset(self) -> QuerySet[Webhook]:
        return access.webhooks_for(self.user).prefetch_related("users")

    @extend_schema(responses=DeliverySerializer(many=True))
    @action(detail=True)
    def deliveries(self, request: Request, pk: str) -> Response:
        """What was sent, or is still to be sent, about the jobs that you can see."""
        return self.paged(
            DeliverySerializer, self.get_object().deliveries.filter(job__in=access.jobs_for(self.user))
        )


class WorkerSerializer(serializers.ModelSerializer[Worker]):
    class Meta:
        model = Worker
        fields = (
            "name",
            "host",
            "version",
            "is_alive",
            "threads",
            "busy_threads",
            "started_at",
            "heartbeat_at",
        )


class WorkerViewSet(mixins.ListModelMixin, BaseViewSet):
    """The processes that run jobs. One that is not alive has died or stalled."""

    queryset = Worker.objects.all()
    serializer_class = WorkerSerializer
    read_role = Role.ADMINISTRATOR


class AuditSerializer(serializers.ModelSerializer[AuditEntry]):
    class Meta:
        model = AuditEntry
        fields = ("id", "created_at", "actor", "action", "object_kind", "object_id", "object_name", "detail")


class AuditFilter(django_filters.FilterSet):  # type: ignore[misc]
    since = django_filters.IsoDateTimeFilter("created_at", "gte")

    class Meta:
        model = AuditEntry
        fields = ("actor", "action", "object_kind", "object_name")


class AuditViewSet(mixins.ListModelMixin, BaseViewSet):
    """Who did what to which object, newest first."""

    queryset = AuditEntry.objects.all()
    serializer_class = AuditSerializer
    filterset_class = AuditFilter
    read_role = Role.ADMINISTRATOR
