"""Secrets at rest, encrypted under the installation's secret key."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from importer.errors import SettingsError


def encrypt(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def decrypt(ciphertext: str) -> str:
    try:
        return _cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        raise SettingsError(
            "A stored secret was encrypted under another secret key.",
            fix="Restore the file secret-key or LIGHTNING_WEB_SECRET_KEY, or enter the secret again.",
        ) from None


def _cipher() -> Fernet:
    key = hashlib.sha256(f"stored secrets:{settings.SECRET_KEY}".encode()).digest()
    return Fernet(base64.urlsafe_b64encode(key))
