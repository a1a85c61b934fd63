"""What jobs are made from: targets and sources that an administrator registered, and saved settings."""

from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from importer.config.masking import mask_uri
from lightning_web.jobs.documents import Document
from lightning_web.jobs.encryption import decrypt, encrypt

_PORT_RANGE = [MinValueValidator(1), MaxValueValidator(65535)]


class Connection(models.Model):
    """A target. Change one through `registry.save_connection`, which guards its password."""

    class Tls(models.TextChoices):
        AUTOMATIC = "", "On if certificates are given"
        OFF = "false", "Off"
        CLUSTER = "cluster", "On, with the certificates"
        SKIP_VERIFY = "skip-verify", "On, without verifying the server"
        PREFERRED = "preferred", "On if the server offers it"

    name = models.CharField(max_length=100, unique=True)
    host = models.CharField(max_length=255)
    port = models.PositiveIntegerField(default=4000, validators=_PORT_RANGE)
    user = models.CharField(max_length=128, default="root")
    encrypted_password = models.TextField(blank=True, editable=False)
    status_port = models.PositiveIntegerField(null=True, blank=True, validators=_PORT_RANGE)
    pd_addr = models.CharField("PD addresses", max_length=1000, blank=True)
    tls = models.CharField("TLS", max_length=16, choices=Tls, blank=True)
    ca_path = models.CharField("CA file", max_length=1000, blank=True)
    cert_path = models.CharField("certificate file", max_length=1000, blank=True)
    key_path = models.CharField("key file", max_length=1000, blank=True)
    users = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="connections")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def has_password(self) -> bool:
        return bool(self.encrypted_password)

    def set_password(self, password: str) -> None:
        self.encrypted_password = password and encrypt(password)

    def document(self) -> Document:
        """The settings that lead a job here, the password included."""
        sections: Document = {
            "tidb": {
                "host": self.host,
                "port": self.port,
                "user": self.user,
                "password": self.encrypted_password and decrypt(self.encrypted_password),
                "status-port": self.status_port,
                "pd-addr": self.pd_addr,
                "tls": self.tls,
            },
            "security": {"ca-path": self.ca_path, "cert-path": self.cert_path, "key-path": self.key_path},
        }
        return {
            name: {key: value for key, value in section.items() if value}
            for name, section in sections.items()
            if any(section.values())
        }


class Storage(models.Model):
    """A folder or a bucket under which jobs may read."""

    name = models.CharField(max_length=100, unique=True)
    location = models.TextField(editable=False, help_text="The URI without its credentials and parameters.")
    encrypted_uri = models.TextField(editable=False)
    users = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="storages")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def uri(self) -> str:
        return decrypt(self.encrypted_uri)

    def set_uri(self, uri: str) -> None:
        if "://" not in uri and not Path(uri).is_absolute():
            raise ValidationError({"uri": "Give an absolute path, or a URI such as s3://bucket/prefix."})
        self.location, self.encrypted_uri = public_location(uri), encrypt(uri)


class ImportConfig(models.Model):
    """Saved settings. They have passed the allow-list for submitted jobs, so they hold no secret."""

    name = models.CharField(max_length=100)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="configs")
    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, blank=True)
    storage = models.ForeignKey(Storage, models.PROTECT, null=True, blank=True)
    path = models.CharField(max_length=4096, blank=True)
    settings = models.JSONField(default=dict, blank=True)
    parameters = models.JSONField(default=dict, blank=True, help_text="Defaults for each {name} in the path.")
    webhook = models.ForeignKey("Webhook", models.SET_NULL, null=True, blank=True)
    schedule = models.CharField(max_length=100, blank=True, help_text="Five cron fields, or empty.")
    next_run_at = models.DateTimeField(null=True, blank=True, editable=False, db_index=True)
    last_job = models.ForeignKey("ImportJob", models.SET_NULL, null=True, editable=False, related_name="+")
    last_refusal = models.TextField(blank=True, editable=False, help_text="Why the last run made no job.")

    class Meta:
        ordering = ["name", "id"]
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="config_name_per_owner")]

    def __str__(self) -> str:
        return self.name


def public_location(uri: str) -> str:
    """A URI without its credentials and parameters, or a path as it is."""
    return mask_uri(uri).partition("?")[0] if "://" in uri else uri
