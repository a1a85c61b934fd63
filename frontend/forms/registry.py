"""The forms of administrators. A stored secret is never sent back: an empty field keeps it."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import QueryDict

from lightning_web.jobs.models import Connection, Storage, Token, Webhook
from lightning_web.jobs.permissions import roles
from lightning_web.jobs.permissions.roles import Role
from lightning_web.jobs.services import accounts, registry

if TYPE_CHECKING:
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm

_NEW_PASSWORD = forms.PasswordInput({"autocomplete": "new-password"})


class RegistryForm(ModelForm):
    def store(self, by: User) -> bool:
        """Save, or return False with the reason among the form's errors."""
        if not self.is_valid():
            return False
        try:
            with transaction.atomic():
                self.save_instance(by)
                if "users" in self.fields:
                    accounts.set_grants(self.instance, self.cleaned_data["users"], by=by)
        except ValidationError as error:
            self.add_error(None, error)
        return not self.errors

    def save_instance(self, by: User) -> None:
        raise NotImplementedError


def _grants() -> "forms.ModelMultipleChoiceField[User]":
    return forms.ModelMultipleChoiceField(
        User.objects.filter(is_staff=False).order_by("username"),
        label="Granted to",
        help_text="Operators may use it, and viewers see its jobs. Administrators always may.",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


class ConnectionForm(RegistryForm):
    password = forms.CharField(required=False, strip=False, widget=_NEW_PASSWORD)
    forget_password = forms.BooleanField(label="Remove the stored password", required=False)
    users = _grants()

    class Meta:
        model = Connection
        fields = (
            *("name", "host", "port", "user", "status_port", "pd_addr"),
            *("tls", "ca_path", "cert_path", "key_path", "users"),
        )
        help_texts = {
            "name": "What people choose it by, such as “staging”.",
            "status_port": "TiDB's HTTP port, for physical mode. Left empty, it is 10080.",
            "pd_addr": "host:port, with commas between several. Left empty, TiDB is asked.",
            "ca_path": "This and the next two are paths on the server.",
        }

    def __init__(self, data: QueryDict | None, instance: Connection) -> None:
        super().__init__(data, instance=instance)
        if instance.has_password:
            self.fields["password"].help_text = "Leave it empty to keep the stored one."
        else:
            del self.fields["forget_password"]

    @property
    def new_password(self) -> str | None:
        return self.cleaned_data["password"] or ("" if self.cleaned_data.get("forget_password") else None)

    def save_instance(self, by: User) -> None:
        registry.save_connection(self.instance, password=self.new_password, by=by)

    def advanced_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("status_port", "pd_addr", "tls", "ca_path", "cert_path", "key_path")]

    def shows_advanced(self) -> bool:
        return any(field.value() for field in self.advanced_fields())


class LocationInput(forms.TextInput):
    """Shows a folder again after an error, but not a URI, which may hold keys."""

    def format_value(self, value: str | None) -> str | None:
        return None if "://" in (value or "") else value


class StorageForm(RegistryForm):
    uri = forms.CharField(
        label="Location",
        help_text="A folder on the server, or a URI such as s3://bucket/prefix?access-key=…"
        "&secret-access-key=…. Jobs can read everything below it, and nothing else.",
        widget=LocationInput({"class": "mono", "autocomplete": "off"}),
    )
    users = _grants()
    field_order = ("name", "uri", "users")

    class Meta:
        model = Storage
        fields = ("name", "users")

    def __init__(self, data: QueryDict | None, instance: Storage) -> None:
        super().__init__(data, instance=instance)
        if instance.pk:
            self.fields["uri"].required = False
            self.fields["uri"].help_text = f"Leave it empty to keep {instance.location} and its credentials."

    def save_instance(self, by: User) -> None:
        registry.save_storage(self.instance, uri=self.cleaned_data["uri"] or None, by=by)


class WebhookForm(RegistryForm):
    url = forms.CharField(
        label="URL",
        help_text="It gets a signed POST whenever a job that names it stops.",
        widget=LocationInput({"class": "mono", "autocomplete": "off"}),
    )
    users = _grants()
    field_order = ("name", "url", "users")
    new_secret: str | None = None

    class Meta:
        model = Webhook
        fields = ("name", "users")

    def __init__(self, data: QueryDict | None, instance: Webhook) -> None:
        super().__init__(data, instance=instance)
        if instance.pk:
            self.fields["url"].required = False
            self.fields["url"].help_text = f"Leave it empty to keep {instance.location}/… and its secret."

    def save_instance(self, by: User) -> None:
        self.new_secret = registry.save_webhook(self.instance, url=self.cleaned_data["url"] or None, by=by)


def _held(model: type[Connection | Storage | Webhook]) -> "forms.ModelMultipleChoiceField[Any]":
    return forms.ModelMultipleChoiceField(
        model.objects.all(), required=False, widget=forms.CheckboxSelectMultiple
    )


class UserForm(RegistryForm):
    HELD = ("connections", "storages", "webhooks")

    password = forms.CharField(strip=False, widget=_NEW_PASSWORD)
    role = forms.ChoiceField(
        choices=Role.choices,
        initial=Role.OPERATOR,
        help_text="A viewer sees the jobs of what is granted below, and an operator also runs them. "
        "An administrator sees everything, reads the server's folders and manages users.",
    )
    connections, storages, webhooks = _held(Connection), _held(Storage), _held(Webhook)
    field_order = ("username", "password", "role")

    class Meta:
        model = User
        fields = ("username", "is_active")
        labels = {"is_active": "May sign in"}
        help_texts = {"username": "", "is_active": "Turning this off also stops the user's API tokens."}

    def __init__(self, data: QueryDict | None, instance: User, *, editor: User) -> None:
        super().__init__(data, instance=instance)
        if instance.pk:
            self.fields["password"].required = False
            self.fields["password"].help_text = "Leave it empty to keep the current one."
            self.initial["role"] = roles.role_of(instance)
            self.initial.update({name: getattr(instance, name).all() for name in self.HELD})
        if instance == editor:
            for name in "role", "is_active":
                self.fields[name].disabled = True
                self.fields[name].help_text = "Only another administrator can change this for you."

    def save_instance(self, by: User) -> None:
        stated = {name: self.cleaned_data[name] for name in ("role", "password", *self.HELD)}
        accounts.save_user(self.instance, by=by, **stated)


class TokenForm(forms.Form):
    name = forms.CharField(required=False, max_length=100, help_text="What will use it.")
    scope = forms.ChoiceField(choices=Token.Scope.choices, initial=Token.Scope.IMPORT)
    days = forms.IntegerField(
        label="Days until it expires",
        initial=accounts.TOKEN_DAYS,
        min_value=1,
        max_value=accounts.MAX_TOKEN_DAYS,
    )
