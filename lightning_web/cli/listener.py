"""The command's HTTP listener, `status-addr`.

A task runs with the rights of whoever started the command, so only a trusted caller may post or steer one.
"""

import hmac
import logging
import os
import socket
import ssl
import threading
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import IPv6Address, ip_address
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit

from django import db

from importer.config import Settings
from importer.config.sections import Security
from importer.config.toml import MAX_TOML_CHARACTERS
from importer.errors import SettingsError
from lightning_web.cli.sockets import listen, url_of
from lightning_web.compat.routes import Desk, Reply, Request, answer, refusal
from lightning_web.logs import fields

TOKEN_VARIABLE = "LIGHTNING_IMPORT_TOKEN"
REQUEST_PATIENCE_S = 10
MAX_CONNECTIONS = 32
# A browser adds the first to what a foreign page sends. A proxy adds the others, and is itself local.
_RELAYED = ("Origin", "Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")

logger = logging.getLogger(__name__)


def start_listener(settings: Settings, desk: Desk) -> str:
    """Answer until the process ends. Returns the address as a URL."""
    address, tls = settings.lightning.status_addr, _tls_context(settings.security)
    try:
        listener = listen(address, default_host="")
    except (OSError, ValueError) as error:
        fix = "Choose another address, or remove the setting."
        raise SettingsError(
            f"Cannot listen on {address}: {error}.", at="lightning.status-addr", fix=fix
        ) from None
    url = url_of(listener, "https" if tls else "http")
    if tls:  # Each handshake is left to its own thread.
        listener = tls.wrap_socket(listener, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=_Server(listener, desk).serve_forever, name="listener", daemon=True).start()
    logger.info("starting HTTP server", extra=fields(address=url))
    return url


def is_trusted(peer: str, headers: Message, token: str) -> bool:
    """With a token, whoever holds it. Without one, a program on this machine that speaks for itself."""
    if token:
        given = headers.get("Authorization", "").encode(errors="replace")
        return hmac.compare_digest(given, os.fsencode(f"Bearer {token}"))
    # A foreign page can give its own name our address, but the browser still sends that name.
    host = headers.get("Host", "")
    host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    is_named_locally = host in ("localhost", "0.0.0.0") or _is_loopback(host)
    return _is_loopback(peer) and is_named_locally and not any(name in headers for name in _RELAYED)


def _is_loopback(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    return (
        (address.ipv4_mapped or address).is_loopback
        if isinstance(address, IPv6Address)
        else address.is_loopback
    )


def _tls_context(security: Security) -> ssl.SSLContext | None:
    if not security.cert_path:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(security.cert_path, security.key_path or None, password="")
    except OSError as error:
        fix = "Point security.cert-path and key-path at readable, unencrypted PEM files."
        raise SettingsError(f"The listener's TLS files cannot be loaded: {error}.", fix=fix) from None
    return context


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, desk: Desk) -> None:
        super().__init__(("", 0), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.desk = desk
        self.token = os.environ.get(TOKEN_VARIABLE, "")
        self.slots = threading.Semaphore(MAX_CONNECTIONS)

    def handle_error(self, request: object, client_address: object) -> None:
        logger.debug("a connection to the listener broke", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"  # For "Expect: 100-continue", which curl sends with an upload.
    timeout = REQUEST_PATIENCE_S

    def handle(self) -> None:
        if self.server.slots.acquire(blocking=False):
            try:
                self.handle_one_request()
            finally:
                self.server.slots.release()
                db.connection.close()

    def respond(self) -> None:
        reply = self._reply()
        self.send_response_only(reply.status)
        for name, value in {
            **reply.headers,
            "Content-Length": len(reply.body),
            "Connection": "close",
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        """A scrape every few seconds is not worth a line."""

    def _reply(self) -> Reply:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_TOML_CHARACTERS:
            return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The body may be up to 1 MiB long.")
        body = None if "Transfer-Encoding" in self.headers else self.rfile.read(int(length))
        if body is not None and len(body) < int(length):
            return refusal(HTTPStatus.BAD_REQUEST, "The body was cut off.")
        url = urlsplit(self.path)
        trusted = is_trusted(self.client_address[0], self.headers, self.server.token)
        try:
            return answer(
                self.server.desk, Request(self.command, url.path, dict(parse_qsl(url.query)), body, trusted)
            )
        except Exception:
            logger.exception("internal error")
            return refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "An internal error. The log has the details.")
