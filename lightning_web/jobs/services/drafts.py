"""What a user asks for, turned into the settings of a job. Jobs and previews pass the same guards."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Self

from django.contrib.auth.models import User
from django.utils import timezone

from importer.config import Settings, build_settings, parse_toml
from importer.errors import SettingsError
from lightning_web.jobs.documents import Document, overlay
from lightning_web.jobs.errors import NotAllowedError
from lightning_web.jobs.models import Connection, ImportConfig, Storage, Upload, Webhook
from lightning_web.jobs.permissions import access, roles, trust
from lightning_web.jobs.permissions.roles import Role

_PARAMETER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, kw_only=True)
class Draft:
    """`settings` is a document or TOML text. What is stated here overrides what `config` says."""

    connection: Connection | None = None
    storage: Storage | None = None
    upload: Upload | None = None
    path: str = ""
    settings: Document | str = ""
    config: ImportConfig | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    webhook: Webhook | None = None
    name: str = ""

    def completed(self) -> Self:
        """With the config and its parameters worked in."""
        document, stated_path = read_settings(self.settings)
        path, config = self.path or stated_path, self.config
        template = config.path if config and not path and not self.upload else ""
        if idle := self.parameters.keys() - set(_PARAMETER.findall(template)):
            raise SettingsError(f"No config's path takes the parameter {min(idle)!a}.", at="parameters")
        if not config:
            return replace(self, settings=document, path=path)
        if template and not (self.storage or config.storage or config.owner.is_staff):
            # Or an administrator who ran it would read a folder of its owner's choosing.
            problem = f"The config of {config.owner} names a folder on the server."
            raise NotAllowedError(problem, fix="Choose a storage.")
        return replace(
            self,
            connection=self.connection or config.connection,
            storage=self.storage or (None if self.upload else config.storage),
            path=path or fill_parameters(template, {**config.parameters, **self.parameters}),
            settings=overlay(config.settings, document),
            webhook=self.webhook or config.webhook,
            name=self.name or config.name,
            config=None,
            parameters={},
        )

    def stated(self) -> Settings:
        return build_settings(read_settings(self.settings)[0])

    def resolve(self, user: User) -> Settings:
        """The settings, secrets included, if the user may ask for them."""
        roles.require(user, Role.OPERATOR)
        draft = self.completed()
        access.check_grants(user, draft.connection, draft.storage, draft.upload, draft.webhook)
        stated = draft.stated()
        trust.check_settings(stated)
        source = draft._locate(user, stated.mydumper.schema_source_dir)
        target = draft.connection.document() if draft.connection else {}
        return build_settings(overlay(stated.document(), target | {"mydumper": source}))

    def _locate(self, user: User, schema_path: str) -> Document:
        if self.storage and self.upload:
            raise SettingsError("A job has one source.", fix="Choose the storage or the upload.")
        if self.upload:
            return trust.source_in_storage(str(self.upload.folder), self.path, schema_path)
        if self.storage:
            return trust.source_in_storage(self.storage.uri, self.path, schema_path)
        if not user.is_staff:
            problem = "Only an administrator may read the server's folders."
            raise NotAllowedError(problem, fix="Choose a storage.")
        return trust.source_on_server(self.path, schema_path)


def read_settings(settings: Document | str) -> tuple[Document, str]:
    """Split off `data-source-dir`, which stands for the path and is checked as one."""
    document = parse_toml(settings) if isinstance(settings, str) else dict(settings)
    section = document.get("mydumper")
    if not isinstance(section, dict):
        return document, ""
    document["mydumper"] = section = dict(section)
    return document, str(section.pop("data-source-dir", ""))


def fill_parameters(template: str, given: Mapping[str, str]) -> str:
    today = timezone.localdate()
    values = {"date": str(today), "yesterday": str(today - timedelta(days=1)), **given}
    if missing := set(_PARAMETER.findall(template)) - values.keys():
        problem = f"The config's path needs the parameter {min(missing)}."
        raise SettingsError(problem, at="parameters", fix="Give it a value.")
    return _PARAMETER.sub(lambda match: values[match[1]], template)
