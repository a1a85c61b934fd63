"""Lightning's storage URIs, as Arrow file systems.

Credentials in a URI are the only ones tried. Without any, the machine's own identity is used, unless the
job is confined: then access is anonymous.
"""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, timedelta
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from importer.config.masking import MASK, is_public_parameter, parameter_name
from importer.errors import SettingsError, UnsupportedError

CONNECT_TIMEOUT_S = 10
READ_TIMEOUT_S = 60
GCS_RETRY_S = 5
CLIENT_LIFETIME_S = 1800  # Half the life of a GCS token.
MAX_CLIENTS = 16
MAX_S3_CONNECTIONS = 128
MIN_REDACTED_CHARACTERS = 4


@dataclass(frozen=True)
class Bucket:
    scheme: str
    root: str  # The bucket, then any prefix.
    confine_to: str
    parameters: tuple[tuple[str, str], ...] = field(repr=False)

    @property
    def uri(self) -> str:
        """Without its parameters, so fit to show."""
        return f"{self.scheme}://{self.root}"

    @property
    def advice(self) -> str:
        note = " This job may use only the credentials in its URI." if self.confine_to else ""
        return f"Check the URI's endpoint, region and credentials.{note}"

    def get(self, name: str) -> str | None:
        return dict(self.parameters).get(name)

    def connect(self) -> fs.FileSystem:
        return _connect(self, int(time.time()) // CLIENT_LIFETIME_S)

    def redact(self, message: str) -> str:
        message = re.sub(r"(https?://[^\s?]*)\?\S*", r"\1", message)
        for name, value in self.parameters:
            if not is_public_parameter(name):
                for secret in (value, quote(value, safe=""), *re.findall(r"sig=([^&]+)", value)):
                    message = (
                        message.replace(secret, MASK) if len(secret) >= MIN_REDACTED_CHARACTERS else message
                    )
        return " ".join(message.split())


def parse_bucket(scheme: str, rest: str, confine_to: str) -> Bucket:
    """`rest` is what follows `scheme://`."""
    root, _, query = rest.partition("?")
    if not re.fullmatch(r"[\w.-]+(/.*)?", root):
        raise SettingsError(
            f"The {scheme}:// URI does not start with a bucket's name.",
            fix=f"Write {scheme}://bucket/prefix, with any endpoint and credentials as parameters after a ?.",
        )
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    parameters = {parameter_name(name): unquote(value) for name, _, value in pairs}
    bucket = Bucket(scheme, unquote(root).rstrip("/"), confine_to, tuple(parameters.items()))
    cloud = CLOUDS[scheme]
    # A misspelt or empty credential must not pass for none, which would mean the machine's identity.
    for number, (name, value) in enumerate(parameters.items(), 1):
        if name not in cloud.credentials + cloud.others:
            raise SettingsError(
                f"Parameter {number} of the URI is not known.",
                at=bucket.uri,
                fix=f"Use {', '.join(cloud.credentials + cloud.others)}. Inside a value, write & as %26.",
            )
        if name in cloud.credentials and not value:
            raise SettingsError(f"The URI's {name} is empty.", at=bucket.uri, fix="Fill it in, or remove it.")
    return bucket


@lru_cache(MAX_CLIENTS)
def _connect(bucket: Bucket, _period: int) -> fs.FileSystem:
    return CLOUDS[bucket.scheme].connect(bucket)


class _Endpoint(NamedTuple):
    scheme: str = "https"
    authority: str | None = None
    path: str = ""


def _endpoint(bucket: Bucket) -> _Endpoint:
    if not (stated := bucket.get("endpoint")):
        return _Endpoint()
    if not (match := re.fullmatch(r"(https?)://([^/@?]+)(/[^?]*)?", stated)):
        raise SettingsError("The endpoint is not valid.", at=bucket.uri, fix="Write it as https://host:port.")
    return _Endpoint(match[1], match[2], (match[3] or "").rstrip("/"))


def _connect_s3(bucket: Bucket) -> fs.FileSystem:
    key, secret, token, role = map(
        bucket.get, ("access-key", "secret-access-key", "session-token", "role-arn")
    )
    if (key or secret or token) and not (key and secret):
        raise SettingsError("The URI needs both access-key and secret-access-key.", at=bucket.uri)
    if role and (key or bucket.confine_to):
        raise UnsupportedError(
            "role-arn is assumed with the machine's own identity, which this job may not use.",
            at=bucket.uri,
            fix="Give the role's temporary access-key, secret-access-key and session-token instead.",
        )
    scheme, authority, path = _endpoint(bucket)
    is_accelerated = _flag(bucket, "use-accelerate-endpoint", default=False)
    default_endpoint = "s3-accelerate.amazonaws.com" if is_accelerated else ""
    is_virtual = is_accelerated or bucket.get("provider") in ("alibaba", "netease")
    pa.set_io_thread_count(max(pa.io_thread_count(), MAX_S3_CONNECTIONS))  # It sizes the client's pool.
    return fs.S3FileSystem(
        access_key=key,
        secret_key=secret,
        session_token=token,
        anonymous=bool(bucket.confine_to) and not key,
        role_arn=role,
        external_id=bucket.get("external-id"),
        region=bucket.get("region") or _s3_region(bucket),
        scheme=scheme,
        endpoint_override=authority + path if authority else default_endpoint,
        force_virtual_addressing=is_virtual or not _flag(bucket, "force-path-style", default=True),
        connect_timeout=CONNECT_TIMEOUT_S,
        request_timeout=READ_TIMEOUT_S,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),  # The storage repeats requests.
    )


def _s3_region(bucket: Bucket) -> str:
    if bucket.get("endpoint") or os.environ.get("AWS_ENDPOINT_URL"):
        return os.environ.get("AWS_REGION", "us-east-1")
    return str(fs.resolve_s3_region(bucket.root.partition("/")[0]))


def _flag(bucket: Bucket, name: str, *, default: bool) -> bool:
    value = (bucket.get(name) or str(default)).lower()
    if value not in ("true", "t", "1", "false", "f", "0"):
        raise SettingsError(f"The URI's {name} must be true or false.", at=bucket.uri)
    return value in ("true", "t", "1")


def _connect_gcs(bucket: Bucket) -> fs.FileSystem:
    scheme, authority, _ = _endpoint(bucket)
    key_file = bucket.get("credentials-file")
    identity = _gcs_token(key_file) if key_file else {"anonymous": bool(bucket.confine_to)}
    return fs.GcsFileSystem(
        scheme=scheme,
        endpoint_override=authority,
        retry_time_limit=timedelta(seconds=GCS_RETRY_S),
        **identity,
    )


def _gcs_token(key_file: str) -> dict[str, object]:
    """Arrow reads no key file but the process-wide one, so it gets a token signed with the key."""
    from google.oauth2.service_account import Credentials

    scopes = ["https://www.googleapis.com/auth/devstorage.read_only"]
    try:
        account = Credentials.from_service_account_file(key_file, scopes=scopes, always_use_jwt_access=True)
        account.refresh(None)
    except (OSError, ValueError, AttributeError):
        raise SettingsError(
            "This is not a readable key of a service account.",
            at=key_file,
            fix="For other kinds of credentials, set GOOGLE_APPLICATION_CREDENTIALS instead.",
        ) from None
    return {"access_token": account.token, "credential_token_expiration": account.expiry.replace(tzinfo=UTC)}


def _connect_azure(bucket: Bucket) -> fs.FileSystem:
    environment = {} if bucket.confine_to else os.environ
    account = bucket.get("account-name") or environment.get("AZURE_STORAGE_ACCOUNT")
    token = bucket.get("sas-token")
    key = None if token else bucket.get("account-key") or environment.get("AZURE_STORAGE_KEY")
    if not account:
        raise SettingsError("The URI needs an account-name.", at=bucket.uri)
    if bucket.confine_to and not (key or token):
        raise SettingsError("The URI needs an account-key or a sas-token.", at=bucket.uri, fix=bucket.advice)
    if bucket.get("encryption-key"):
        raise UnsupportedError("Blobs under a customer's encryption-key cannot be read.", at=bucket.uri)
    scheme, authority, path = _endpoint(bucket)
    if authority and not path:  # Arrow puts the account before an authority that starts with a dot.
        authority = authority.removeprefix(account) if authority.startswith(f"{account}.") else authority
    return fs.AzureFileSystem(
        account,
        account_key=key,
        sas_token=token and "?" + token.removeprefix("?"),
        blob_storage_scheme=scheme,
        blob_storage_authority=authority,
        dfs_storage_scheme=scheme,
        dfs_storage_authority=authority and authority.replace(".blob.", ".dfs."),
    )


class _Cloud(NamedTuple):
    connect: Callable[[Bucket], fs.FileSystem]
    credentials: tuple[str, ...]
    others: tuple[str, ...]  # With those that only matter for writing.


_S3 = _Cloud(
    _connect_s3,
    ("access-key", "secret-access-key", "session-token", "role-arn"),
    (
        *("external-id", "endpoint", "region", "provider", "force-path-style", "use-accelerate-endpoint"),
        *("storage-class", "sse", "sse-kms-key-id", "acl", "object-lock-enabled"),
    ),
)
_GCS = _Cloud(_connect_gcs, ("credentials-file",), ("endpoint", "storage-class", "predefined-acl"))
_AZURE = _Cloud(
    _connect_azure,
    ("account-name", "account-key", "sas-token"),
    ("endpoint", "access-tier", "encryption-scope", "encryption-key"),
)
CLOUDS = {"s3": _S3, "gs": _GCS, "gcs": _GCS, "azure": _AZURE, "azblob": _AZURE}
