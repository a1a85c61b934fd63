"""gRPC and HTTP to the cluster's servers: TLS, deadlines, and the words for one that does not answer."""

import json
import ssl
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import NamedTuple

import grpc

from importer.errors import SettingsError, TargetError
from importer.physical.cluster.patience import FIRST_CONTACT_S, NeverReachedError, TransientError

CALL_TIMEOUT_S = 10.0
QUOTED_CHARACTERS = 300
NO_ANSWER = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.enable_retries", 0),  # Retries are ours, and gRPC's would keep each message for a replay.
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 60_000),
)


class Tls(NamedTuple):
    """PEM files. TLS is on if there is a CA."""

    ca_path: Path | None = None
    cert_path: Path | None = None
    key_path: Path | None = None


@dataclass(frozen=True)
class Server:
    role: str
    address: str  # host:port
    fix: str  # What to do if it cannot be reached.

    def __str__(self) -> str:
        return f"{self.role} at {self.address}"


class CallError(TransientError):
    """A server ended a call with a gRPC status other than OK."""

    def __init__(self, server: Server, method: str, code: grpc.StatusCode, details: str) -> None:
        problem = f"{method.rpartition('/')[2]} failed with {code.name}: {quote(details)}"
        super().__init__(problem, at=str(server), fix=server.fix)
        self.code = code
        self.details = details


def quote(reply: str) -> str:
    """A server's words as the end of a sentence."""
    words = "".join(filter(str.isprintable, " ".join(reply.split())[:QUOTED_CHARACTERS]))
    return words.rstrip(".") + "."


def strip_scheme(url: str) -> str:
    return url.strip().rpartition("://")[2].rstrip("/")


class Network:
    """Thread-safe. Keeps its channels open, and ignores the environment's proxies."""

    def __init__(self, tls: Tls) -> None:
        self._ssl = _ssl_context(tls) if tls.ca_path else None
        self._credentials = _grpc_credentials(tls) if tls.ca_path else None
        self._channels: dict[str, grpc.Channel] = {}
        self._spare_channels: dict[str, list[grpc.Channel]] = defaultdict(list)
        self._reached: set[str] = set()
        self._lock = threading.Lock()

    def channel(self, server: Server) -> grpc.Channel:
        with self._lock:
            if server.address not in self._channels:
                self._channels[server.address] = self._open_channel(server)
            return self._channels[server.address]

    @contextmanager
    def own_channel(self, server: Server) -> Iterator[grpc.Channel]:
        """For bulk data. Each end serves a connection by one thread, and clouds limit the rate of each."""
        with self._lock:
            spare = self._spare_channels[server.address]
            channel = spare.pop() if spare else self._open_channel(server)
        try:
            yield channel
        finally:
            spare.append(channel)

    def _open_channel(self, server: Server) -> grpc.Channel:
        target = f"dns:///{server.address}"
        if self._credentials:
            return grpc.secure_channel(target, self._credentials, _CHANNEL_OPTIONS)
        return grpc.insecure_channel(target, _CHANNEL_OPTIONS)

    def has_reached(self, server: Server) -> bool:
        return server.address in self._reached

    def call(self, server: Server, method: str, request: bytes, timeout_s: float = CALL_TIMEOUT_S) -> bytes:
        """Send one message and receive one. Raises only TransientError."""
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self.channel(server).unary_unary(method)
        try:
            reply = send(request, timeout=timeout_s if self.has_reached(server) else FIRST_CONTACT_S)
        except grpc.RpcError as error:
            raise self.explain(server, method, error) from None
        self._reached.add(server.address)
        return reply or b""

    def explain(self, server: Server, method: str, error: grpc.RpcError) -> TransientError:
        code, details = error.code(), error.details() or ""
        if code not in NO_ANSWER:
            self._reached.add(server.address)
        if self.has_reached(server):
            return CallError(server, method, code, details)
        return self._unreachable(server, details)

    def request(self, server: Server, method: str, path: str, body: object = None) -> bytes:
        """The body of a reply with status 200."""
        try:
            status, reply = self._exchange_http(server, method, path, body)
        except (OSError, HTTPException, UnicodeError) as error:
            raise self._unreachable(server, str(error) or type(error).__name__) from None
        self._reached.add(server.address)
        if status == HTTPStatus.OK:
            return reply
        passing = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
        problem = f"{method} {path} failed with status {status}: {quote(reply.decode(errors='replace'))}"
        raise (TransientError if passing else TargetError)(problem, at=str(server), fix=server.fix)

    def _exchange_http(self, server: Server, method: str, path: str, body: object) -> tuple[int, bytes]:
        # A handful of requests do not repay the 0.15 s that importing httpx takes.
        timeout_s = CALL_TIMEOUT_S if self.has_reached(server) else FIRST_CONTACT_S
        connection = (
            HTTPSConnection(server.address, timeout=timeout_s, context=self._ssl)
            if self._ssl
            else HTTPConnection(server.address, timeout=timeout_s)
        )
        with closing(connection):
            content = None if body is None else json.dumps(body).encode()
            connection.request(method, path, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()

    def _unreachable(self, server: Server, reason: str) -> TransientError:
        if self.has_reached(server):
            return TransientError(f"It no longer answers: {quote(reason)}", at=str(server), fix=server.fix)
        tls_fix = (
            "Check the files in [security] too." if self._credentials else "For TLS, set security.ca-path."
        )
        problem = f"It cannot be reached: {quote(reason)}"
        return NeverReachedError(problem, at=str(server), fix=f"{server.fix} {tls_fix}")


def _grpc_credentials(tls: Tls) -> grpc.ChannelCredentials:
    ca, cert, key = (path.read_bytes() if path else None for path in tls)
    return grpc.ssl_channel_credentials(ca, key, cert)


def _ssl_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # It trusts the cluster's CA alone.
    try:
        context.load_verify_locations(tls.ca_path)
        if tls.cert_path:
            context.load_cert_chain(tls.cert_path, tls.key_path, password="")
    except OSError as error:
        fix = "Point security.ca-path, cert-path and key-path at readable, unencrypted PEM files."
        raise SettingsError(f"The cluster's TLS files cannot be loaded: {error}.", fix=fix) from None
    return context
