"""Loopback listeners: plain TCP, HTTP, gRPC, one port that takes both, and their certificates."""

import contextlib
import json
import socket
import ssl
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import grpc

from . import wire

HOST = "127.0.0.1"
GRPC_THREADS = 64
GRPC_OPTIONS = (("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0))


class StatusError(Exception):
    """A gRPC status, by name, and its details."""


def rpc(path, request, reply, kind="unary_unary"):
    """Mark a method as serving `path`. With `request` None it gets bytes, and parses them itself."""

    def mark(method):
        method.rpc = (path, request, reply, kind)
        return method

    return mark


class Network:
    """Owns every listener and connection. A crash in a handler is reported to `on_crash`."""

    def __init__(self, certificates, on_crash):
        self.certificates, self.on_crash = certificates, on_crash
        self._sockets, self._grpc_servers = set(), []
        self._threads = ThreadPoolExecutor(GRPC_THREADS)
        self._tls = None
        if certificates:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.ca)
            self._tls.load_cert_chain(certificates.cert, certificates.key)
            self._tls.verify_mode = ssl.CERT_REQUIRED

    def close(self):
        for stopped in [server.stop(None) for server in self._grpc_servers]:
            stopped.wait()
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._threads.shutdown(wait=False)

    def serve_tcp(self, handle):
        """Call `handle(connection)` on a thread for each client. Returns the address."""
        listener = socket.create_server((HOST, 0), backlog=128)

        def accept(_):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._spawn(handle, connection)

        self._spawn(accept, listener)
        return f"{HOST}:{listener.getsockname()[1]}"

    def _spawn(self, handle, connection):
        def run():
            try:
                with connection, contextlib.suppress(OSError):
                    handle(connection)
            except Exception:
                self.on_crash(f"the simulator crashed:\n{traceback.format_exc()}")
            self._sockets.discard(connection)

        self._sockets.add(connection)
        threading.Thread(target=run, daemon=True).start()

    def serve_http(self, answer):
        """`answer(method, path, query, body)` gives a status and a body, which is JSON unless it is bytes."""
        return self.serve_tcp(lambda connection: self._speak_http(connection, answer))

    def _speak_http(self, connection, answer):
        with self._tls.wrap_socket(connection, server_side=True) if self._tls else connection as stream:
            _HttpHandler(stream, (HOST, 0), answer)

    def serve_grpc(self, *services):
        server = grpc.server(self._threads, [_Router(services, self.on_crash)], options=GRPC_OPTIONS)
        if files := self.certificates:
            chain = [(files.key.read_bytes(), files.cert.read_bytes())]
            credentials = grpc.ssl_server_credentials(chain, files.ca.read_bytes(), require_client_auth=True)
            port = server.add_secure_port(f"{HOST}:0", credentials)
        else:
            port = server.add_insecure_port(f"{HOST}:0")
        server.start()
        self._grpc_servers.append(server)
        return f"{HOST}:{port}"

    def serve_both(self, answer, *services):
        """HTTP and gRPC on one port, told apart by the HTTP/2 preface or by what a TLS hello offers."""
        grpc_port = port_of(self.serve_grpc(*services))

        def handle(connection):
            hello = connection.recv(1 << 14, socket.MSG_PEEK)
            offers_only_h2 = hello.startswith(b"\x16") and b"\x02h2" in hello and b"http/1.1" not in hello
            if not (hello.startswith(b"PRI") or offers_only_h2):
                return self._speak_http(connection, answer)
            with dial(grpc_port) as backend:
                self._spawn(lambda source: _pump(source, connection), backend.dup())
                return _pump(connection, backend)

        return self.serve_tcp(handle)


def port_of(address):
    return int(address.rpartition(":")[2])


def dial(port):
    connection = socket.create_connection((HOST, port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _pump(source, sink):
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
    finally:
        sink.shutdown(socket.SHUT_RDWR)


class _HttpHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server(
            self.command, url.path, dict(parse_qsl(url.query)), json.loads(sent or "{}")
        )
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if isinstance(body, bytes) else "application/json")
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass


class _Router(grpc.GenericRpcHandler):
    def __init__(self, services, on_crash):
        self.on_crash = on_crash
        methods = [getattr(service, name) for service in services for name in dir(type(service))]
        self.handlers = {m.rpc[0]: self._handler(m, *m.rpc[1:]) for m in methods if hasattr(m, "rpc")}

    def service(self, details):
        return self.handlers.get(details.method)

    def _handler(self, method, request, reply, kind):
        def unary(argument, context):
            with self._statuses(context):
                return method(argument)

        def stream(argument, context):
            with self._statuses(context):
                yield from method(argument)

        return getattr(grpc, f"{kind}_rpc_method_handler")(
            stream if kind.endswith("stream") else unary,
            request and (lambda data: wire.decode(request, data)),
            lambda result: wire.encode(reply, result),
        )

    @contextlib.contextmanager
    def _statuses(self, context):
        try:
            yield
        except StatusError as error:
            context.abort(grpc.StatusCode[error.args[0]], error.args[1])
        except grpc.RpcError:  # The client cancelled.
            raise
        except Exception:
            self.on_crash(f"the simulator crashed:\n{traceback.format_exc()}")
            raise
