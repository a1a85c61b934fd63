"""Secrets at rest, encrypted under the installation's secret key. Older keys still decrypt."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.db import transaction

from importer.errors import SettingsError

_PREFIX = "encrypted_"  # Of every field that holds a secret.


def encrypt(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def decrypt(ciphertext: str, *, at: str | None = None) -> str:
    try:
        return _cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        raise SettingsError(
            "A stored secret was encrypted under another secret key.",
            at=at,
            fix="Restore the file secret-key or LIGHTNING_WEB_SECRET_KEY, or enter the secret again.",
        ) from None


@transaction.atomic
def reencrypt_all(key: str) -> int:
    """Put every stored secret under `key`, or none. Returns how many there are."""
    cipher, count = _fernet(key), 0
    for model in apps.get_app_config("jobs").get_models():
        rows = model._default_manager.all()
        for name in (field.name for field in model._meta.fields if field.name.startswith(_PREFIX)):
            for pk, ciphertext in rows.exclude(**{name: ""}).values_list("pk", name):
                renewed = cipher.encrypt(
                    decrypt(ciphertext, at=f"{model._meta.verbose_name} {pk}").encode()
                ).decode()
                count += rows.filter(pk=pk, **{name: ciphertext}).update(**{name: renewed})
    return count


def _cipher() -> MultiFernet:
    return MultiFernet([_fernet(str(key)) for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)])


def _fernet(secret_key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"stored secrets:{secret_key}".encode()).digest()))
