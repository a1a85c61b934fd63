"""The form behind New import and saved configs: a target, a source, and settings as fields and as TOML."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import QueryDict

from frontend.forms.settings import SettingFields
from importer.config import build_settings, dump_toml, parse_toml
from importer.errors import ImporterError
from lightning_web.jobs import access, services, trust
from lightning_web.jobs.documents import Document, flatten, is_under, nest, overlay
from lightning_web.jobs.models import Connection, ImportConfig, ImportJob, Storage

BACKEND = "tikv-importer.backend"
SOURCE = "mydumper.data-source-dir"
BACKENDS = {"logical": "tidb", "physical": "local"}
EXAMPLE_TOML = '[mydumper]\nfilter = ["shop.*", "!shop.audit_log"]'


class ImportForm(SettingFields):
    connection = forms.ModelChoiceField(Connection.objects.none(), empty_label="Choose…")
    storage = forms.ModelChoiceField(Storage.objects.none(), label="Read from", empty_label="Choose…")
    path = forms.CharField(required=False, max_length=4096, widget=forms.TextInput({"class": "mono"}))
    mode = forms.ChoiceField(choices=[(mode, mode) for mode in BACKENDS], initial="logical")
    toml = forms.CharField(
        label="Lightning TOML",
        required=False,
        help_text="Any other setting, as in tidb-lightning.toml. Leave out addresses and credentials.",
        widget=forms.Textarea({"rows": 6, "spellcheck": "false", "placeholder": EXAMPLE_TOML}),
    )
    name = forms.CharField(required=False, max_length=100, help_text="Optional, unless you save a config.")

    def __init__(self, user: User, data: QueryDict | None, like: ImportJob | ImportConfig | None) -> None:
        super().__init__(data)
        self.user = user
        self.connections, self.storages = access.connections_for(user), access.storages_for(user)
        self._offer_what_is_granted()
        if like:
            self._start_from(like)

    def _offer_what_is_granted(self) -> None:
        connection = cast("forms.ModelChoiceField[Connection]", self.fields["connection"])
        storage = cast("forms.ModelChoiceField[Storage]", self.fields["storage"])
        connection.queryset, storage.queryset = self.connections, self.storages
        self.fields["path"].help_text = "A folder or a file within the storage. Empty means all of it."
        if self.user.is_staff:
            storage.required, storage.empty_label = False, "A folder on the server"
            self.fields["path"].help_text = "An absolute path on the server, or a path within the storage."
        for name, granted in ("connection", self.connections), ("storage", self.storages):
            if len(granted) == 1:
                self.initial[name] = granted[0].pk

    def _start_from(self, like: ImportJob | ImportConfig) -> None:
        document = like.masked_settings if isinstance(like, ImportJob) else like.settings
        stated = {key: value for key, value in flatten(document).items() if is_under(key, trust.PERMITTED)}
        self.initial.update(
            name=like.name, connection=like.connection_id, storage=like.storage_id, path=like.path
        )
        self.initial["mode"] = "physical" if stated.pop(BACKEND, "") == "local" else "logical"
        for name, field in self.setting_fields().items():
            if field.key in stated and (shown := field.shown_as(stated[field.key])):
                self.initial[name] = shown
                del stated[field.key]
        self.initial["toml"] = dump_toml(nest(stated))

    def clean(self) -> None:
        if not self.errors:
            with self._refusals_beside("toml"):
                self.cleaned_data["settings"] = self._merge_settings()

    def _merge_settings(self) -> Document:
        pasted = parse_toml(self.cleaned_data["toml"])
        self._take_path_from(pasted)
        in_toml = flatten(build_settings(pasted).document())
        in_fields = {}
        for name, field in self.setting_fields().items():
            if (value := self.cleaned_data[name]) is not None:
                in_fields[field.key] = value
                if in_toml.get(field.key, value) != value:
                    self.add_error(name, f"The TOML gives {field.key} another value. State it only once.")
        backend = BACKENDS[self.cleaned_data["mode"]]
        if in_toml.get(BACKEND, backend) != backend:
            self.add_error(
                "mode", f"The TOML asks for the other mode. Choose that here, or remove {BACKEND}."
            )
        elif backend == "local":
            in_fields[BACKEND] = backend
        document = overlay(pasted, nest(in_fields))
        trust.check_settings(build_settings(document))
        return document

    def _take_path_from(self, pasted: Document) -> None:
        section = pasted.get("mydumper")
        if isinstance(section, dict) and (path := str(section.pop("data-source-dir", ""))):
            if self.cleaned_data["path"] not in ("", path):
                self.add_error("path", f"The TOML gives {SOURCE} another value. State it only once.")
            self.cleaned_data["path"] = path

    def submit(self) -> ImportJob | None:
        """Queue the job, or return None with the reason among the form's errors."""
        if self.is_valid():
            names = ("connection", "storage", "path", "settings", "name")
            with self._refusals_beside("path"):
                return services.submit_job(self.user, **{name: self.cleaned_data[name] for name in names})
        return None

    def save_as(self, config: ImportConfig) -> ImportConfig | None:
        self.fields["name"].required = True
        self.fields["name"].error_messages["required"] = "Give the config a name."
        self.fields["connection"].required = self.fields["storage"].required = False
        if self.is_valid():
            for name in "connection", "storage", "path", "name":
                setattr(config, name, self.cleaned_data[name])
            with self._refusals_beside("toml"):
                return services.save_config(self.user, config, settings=self.cleaned_data["settings"])
        return None

    @contextmanager
    def _refusals_beside(self, usual_field: str) -> Iterator[None]:
        """An error about a setting goes to the field that stated it."""
        try:
            yield
        except ValidationError as error:
            self.add_error(None, error)
        except ImporterError as error:
            for name, field in self.setting_fields().items():
                if field.key == error.at and self.cleaned_data.get(name) is not None:
                    self.add_error(name, f"{error.problem} {error.fix}")
                    return
            self.add_error(usual_field, str(error))

    def shows_csv(self) -> bool:
        return any(field.value() for field in self.csv_fields())

    def shows_tables(self) -> bool:
        return any(self[name].value() for name in ("target_table", "create_missing_tables"))
