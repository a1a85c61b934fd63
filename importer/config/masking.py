"""Hides the secrets that a storage URI can hold."""

import re
from urllib.parse import unquote

MASK = "********"

# Any other parameter is hidden, so that a misspelt `secret-access-key` stays a secret too.
_PUBLIC_PARAMETERS = frozenset(
    {
        "access-tier",
        "account-name",
        "acl",
        "credentials-file",
        "encryption-scope",
        "endpoint",
        "force-path-style",
        "object-lock-enabled",
        "predefined-acl",
        "provider",
        "region",
        "role-arn",
        "sse",
        "storage-class",
        "use-accelerate-endpoint",
    }
)


def parameter_name(spelling: str) -> str:
    """Lightning reads parameter names in any case, with `_` for `-`."""
    return unquote(spelling).lower().replace("_", "-")


def is_public_parameter(name: str) -> bool:
    return parameter_name(name) in _PUBLIC_PARAMETERS


def mask_uri(location: str) -> str:
    if "://" not in location:
        return location
    base, mark, query = location.partition("?")
    return _mask_user(base) + mark + "&".join(map(_mask_parameter, query.split("&") if query else ()))


def _mask_user(uri: str) -> str:
    return re.sub(r"://(?:[^/@]*|[^/:@]*:[^@]*)@", f"://{MASK}@", uri, count=1)


def _mask_parameter(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    if is_public_parameter(name):
        return name + equals + (_mask_user(unquote(value)) if "@" in unquote(value) else value)
    return f"{name}={MASK}" if equals else MASK
