"""The forms behind New import and saved configs: a source, a target and settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import QueryDict

from frontend.forms import editors
from frontend.forms.settings import NEVER_GUESSED, SettingsForm
from importer.config import build_settings
from importer.errors import ImporterError
from importer.preview.presets import PRESETS
from importer.preview.records import Proposal
from lightning_web.jobs.documents import Document, flatten, nest
from lightning_web.jobs.models import Connection, ImportConfig, ImportJob, Storage, Upload, Webhook
from lightning_web.jobs.permissions import access, trust
from lightning_web.jobs.services import registry, submissions
from lightning_web.jobs.services.drafts import Draft


class SourceForm(forms.Form):
    """Offers only what the user was granted."""

    storage = forms.ModelChoiceField(
        Storage.objects.none(), label="Read from", required=False, empty_label="Choose…"
    )
    upload = forms.ModelChoiceField(Upload.objects.none(), required=False, widget=forms.HiddenInput)
    path = forms.CharField(required=False, max_length=4096, widget=forms.TextInput({"class": "mono"}))

    def __init__(self, user: User, data: QueryDict | None) -> None:
        super().__init__(data)
        self.user = user
        self.offer("upload", access.uploads_for(user))
        storage = self.offer("storage", access.storages_for(user))
        if user.is_staff:
            storage.empty_label = "A folder on the server"

    def offer(self, name: str, granted: QuerySet[Model]) -> "forms.ModelChoiceField[Model]":
        field = cast("forms.ModelChoiceField[Model]", self.fields[name])
        field.queryset = granted
        return field

    def draft(self) -> Draft:
        return Draft(**{name: self.cleaned_data[name] for name in ("storage", "upload", "path")})


class ImportForm(SourceForm, SettingsForm):
    connection = forms.ModelChoiceField(Connection.objects.none(), empty_label="Choose…", required=False)
    webhook = forms.ModelChoiceField(
        Webhook.objects.none(), label="When it ends, call", required=False, empty_label="No webhook"
    )
    name = forms.CharField(required=False, max_length=100, help_text="Optional, unless you save a config.")
    preset = forms.ChoiceField(
        required=False, choices=[("", "Choose…"), *((preset.name, preset.title) for preset in PRESETS)]
    )
    # What the page showed, which tells the user's own changes from it.
    shown = editors.ShownField(required=False, widget=forms.HiddenInput)

    def __init__(self, user: User, data: QueryDict | None) -> None:
        super().__init__(user, data)
        self.notices: list[str] = []
        self.stated: Document = {}
        self.offer("connection", access.connections_for(user))
        self.offer("webhook", webhooks := access.webhooks_for(user))
        self.has_webhooks = webhooks.exists()

    def fill(self, draft: Draft, stated: Document) -> None:
        for name in "connection", "storage", "upload", "webhook", "path", "name":
            self.initial[name] = getattr(draft, name)
        self.show(stated)

    def explain(self, proposals: Mapping[str, Proposal]) -> None:
        """Say below each field why it holds what it does."""
        for field in self.setting_fields().values():
            if proposal := proposals.get(field.key):
                field.help_text = (
                    f"{'Please check' if proposal.is_question else 'Proposed'}: {proposal.reason}"
                )
                if proposal.is_question:
                    field.widget.attrs["data-question"] = True
                if proposal.is_question and proposal.key in NEVER_GUESSED:
                    field.help_text += f" The rows are shown as for “{field.shown_as(proposal.value)}”."

    def editor_values(self) -> list[tuple[str, str]]:
        """A form that comes back with errors has no preview, and must still carry its ticks and columns."""
        return [(name, value) for name, value in self.data.items() if name.startswith(("table-", "column-"))]

    def clean(self) -> None:
        if self.errors:
            return
        with self.refusals_beside("toml"):
            stated, self.notices = self.read_settings()
            for preset in PRESETS:
                if preset.name == self.cleaned_data["preset"]:
                    stated |= preset.settings
            stated = editors.apply(self.cleaned_data["shown"], self.data, stated)
            settings = build_settings(nest(stated))
            trust.check_settings(settings)
            self.stated = flatten(settings.document())

    def draft(self) -> Draft:
        chosen = {name: self.cleaned_data[name] for name in ("connection", "webhook", "name")}
        return replace(super().draft(), settings=nest(self.stated), **chosen)

    def submit(self, *, check_only: bool) -> ImportJob | None:
        """Queue the job of a valid form, or return None with the reason among its errors."""
        for name, field in self.setting_fields().items():
            if field.key in self.cleaned_data["shown"].questions and field.key not in self.stated:
                self.add_error(name, "The file can be read in more than one way. Choose one.")
        if not self.errors:
            with self.refusals_beside(None):
                return submissions.submit_draft(self.user, self.draft(), check_only=check_only)
        return None

    def save_as(self, config: ImportConfig) -> ImportConfig | None:
        if self.is_valid() and not self.cleaned_data["name"]:
            self.add_error("name", "Give the config a name.")
        if self.is_valid():
            for name in "connection", "storage", "path", "name", "webhook":
                setattr(config, name, self.cleaned_data[name])
            config.schedule = self.cleaned_data.get("schedule", "")
            with self.refusals_beside("toml"):
                return registry.save_config(self.user, config, settings=nest(self.stated))
        return None

    @contextmanager
    def refusals_beside(self, usual_field: str | None) -> Iterator[None]:
        """An error about a setting goes to the field that stated it."""
        try:
            yield
        except ValidationError as error:
            self.add_error(None, error)
        except ImporterError as error:
            filled = {f.key: name for name, f in self.setting_fields().items() if self.data.get(name)}
            if name := (filled | {"connection": "connection"}).get(str(error.at)):
                self.add_error(name, f"{error.problem} {error.fix}")
            else:
                self.add_error(usual_field, str(error))


class ConfigForm(ImportForm):
    schedule = forms.CharField(
        required=False,
        max_length=100,
        help_text="Five cron fields, to run it unattended. The path may hold {date} or {yesterday}.",
        widget=forms.TextInput({"class": "mono", "placeholder": "30 2 * * *"}),
    )


def draft_like(original: ImportJob | ImportConfig) -> tuple[Draft, Document]:
    """What a job or a config asked for, and its flat settings. A check's clone is a real import."""
    names = ["connection", "storage", "webhook", "path", "name"]
    if isinstance(original, ImportJob):
        names.append("upload")
        stated = trust.permitted_part(flatten(original.masked_settings))
        stated.pop("lightning.check-only", None)
        if original.storage and (schemas := stated.get(key := "mydumper.schema-source-dir")):
            stated[key] = trust.path_in_bucket(original.storage.location, schemas)
    else:
        stated = trust.permitted_part(flatten(original.settings))
    return Draft(settings=nest(stated), **{name: getattr(original, name) for name in names}), stated
