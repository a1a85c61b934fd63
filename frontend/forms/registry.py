"""The forms of administrators. A stored secret is never sent back: an empty field keeps it."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib.auth import password_validation
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import QueryDict

from lightning_web.jobs import services
from lightning_web.jobs.models import Connection, Storage

if TYPE_CHECKING:
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm

_NEW_PASSWORD = forms.PasswordInput({"autocomplete": "new-password"})


class RegistryForm(ModelForm):
    def store(self) -> bool:
        """Save, or return False with the reason among the form's errors."""
        if not self.is_valid():
            return False
        try:
            with transaction.atomic():
                self.save(commit=False)
                self.save_instance()
                self.save_m2m()
        except ValidationError as error:
            self.add_error(None, error)
        return not self.errors

    def save_instance(self) -> None:
        raise NotImplementedError


def _grants() -> "forms.ModelMultipleChoiceField[User]":
    return forms.ModelMultipleChoiceField(
        User.objects.filter(is_staff=False).order_by("username"),
        label="Operators who may use it",
        help_text="Administrators always may.",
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

    def save_instance(self) -> None:
        services.save_connection(self.instance, password=self.new_password)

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

    def save_instance(self) -> None:
        services.save_storage(self.instance, uri=self.cleaned_data["uri"] or None)


class UserForm(RegistryForm):
    new_password = forms.CharField(label="Password", strip=False, widget=_NEW_PASSWORD)
    connections = forms.ModelMultipleChoiceField(
        Connection.objects.all(),
        label="Connections that an operator may use",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    storages = forms.ModelMultipleChoiceField(
        Storage.objects.all(),
        label="Storages that an operator may use",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    field_order = ("username", "new_password")

    class Meta:
        model = User
        fields = ("username", "is_staff", "is_active")
        labels = {"is_staff": "Administrator", "is_active": "May sign in"}
        help_texts = {
            "username": "",
            "is_staff": "Sees every job, reads the server's folders, and manages users and grants.",
            "is_active": "Turning this off also stops the user's API tokens.",
        }

    def __init__(self, data: QueryDict | None, instance: User, *, editor: User) -> None:
        super().__init__(data, instance=instance)
        if instance.pk:
            self.fields["new_password"].required = False
            self.fields["new_password"].help_text = "Leave it empty to keep the current one."
            self.initial.update(connections=instance.connections.all(), storages=instance.storages.all())
        if instance == editor:
            for name in "is_staff", "is_active":
                self.fields[name].disabled = True
                self.fields[name].help_text = "Only another administrator can change this for you."

    def clean_new_password(self) -> str:
        password: str = self.cleaned_data["new_password"]
        if password:
            password_validation.validate_password(password)
        return password

    def save_instance(self) -> None:
        if password := self.cleaned_data["new_password"]:
            self.instance.set_password(password)
        self.instance.save()
        self.instance.connections.set(self.cleaned_data["connections"])
        self.instance.storages.set(self.cleaned_data["storages"])
