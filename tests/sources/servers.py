"""Small HTTP servers on loopback: a proxy that injects faults, and stand-ins for GCS and Azure."""

import json
import re
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from multiprocessing.managers import BaseManager
from urllib.parse import parse_qsl, unquote, urlsplit

PAGE_SIZE = 2
HTTP_DATE = "Mon, 01 Jan 2024 00:00:00 GMT"


class Server(ThreadingHTTPServer):
    def __init__(self, handler, **state):
        super().__init__(("127.0.0.1", 0), handler)
        vars(self).update(state, requests=[], drops=0)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    def drop(self, count):
        """End the next `count` ranged reads halfway through their bodies."""
        self.drops = count

    def drops_left(self):
        return self.drops

    def forget_requests(self):
        self.requests.clear()

    def authorizations(self):
        return {headers["Authorization"] for _, headers in self.requests}


class OtherProcess(BaseManager):
    pass


OtherProcess.register("Server", Server)


@contextmanager
def serving(handler, **state):
    with Server(handler, **state) as server:
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serving_apart(handler, **state):
    """In a process of its own, for a client that holds the GIL while it waits, as Arrow's for GCS does."""
    with OtherProcess(ctx=get_context("spawn")) as process:
        yield process.Server(handler, **state)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        url = urlsplit(self.path)
        status, headers, body = self.answer(unquote(url.path), dict(parse_qsl(url.query)))
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        if status == 206 and self.server.drops > 0:
            self.server.drops -= 1
            body = body[: len(body) // 2]
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def page(self, prefix, marker):
        names = sorted(name for name in self.server.objects if name.startswith(prefix))
        end = int(marker or 0) + PAGE_SIZE
        return names[end - PAGE_SIZE : end], str(end) if end < len(names) else ""

    def ranged(self, content, headers):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["x-ms-range"] or self.headers["Range"] or "")
        if not wanted:
            return 200, headers, content
        start = int(wanted[1])
        body = content[start : int(wanted[2] or len(content)) + 1]
        return 206, headers | {"Content-Range": f"bytes {start}-{start + len(body) - 1}/{len(content)}"}, body


class Proxy(Handler):
    def answer(self, path, query):
        with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            upstream.request(self.command, self.path, headers=dict(self.headers))
            reply = upstream.getresponse()
            return reply.status, dict(reply.headers), reply.read()


class Gcs(Handler):
    def answer(self, path, query):
        name = path.partition("/o/")[2]
        if path.endswith("/o"):
            names, token = self.page(query.get("prefix", ""), query.get("pageToken"))
            return (
                200,
                {},
                json.dumps({"items": [*map(self.describe, names)], "nextPageToken": token}).encode(),
            )
        if name not in self.server.objects:
            return 404, {}, b"{}"
        if query.get("alt") == "media":
            return self.ranged(self.server.objects[name], {"x-goog-generation": "1"})
        return 200, {}, json.dumps(self.describe(name)).encode()

    def describe(self, name):
        size = str(len(self.server.objects[name]))
        return {
            "bucket": "box",
            "name": name,
            "size": size,
            "generation": "1",
            "updated": "2024-01-01T00:00:00Z",
        }


class Azure(Handler):
    HEADERS = {
        "ETag": '"1"',
        "Last-Modified": HTTP_DATE,
        "x-ms-creation-time": HTTP_DATE,
        "x-ms-blob-type": "BlockBlob",
        "x-ms-server-encrypted": "true",
    }

    def answer(self, path, query):
        name = path.partition("/box/")[2]
        if query.get("comp") == "list":
            return 200, {"Content-Type": "application/xml"}, self.listing(query).encode()
        if query.get("action") == "getAccessControl":  # The account has a flat namespace.
            return 400, {"x-ms-error-code": "HierarchicalNamespaceNotEnabled"}, b""
        if name not in self.server.objects:
            return 404, {"x-ms-error-code": "BlobNotFound"}, b""
        return self.ranged(self.server.objects[name], self.HEADERS)

    def listing(self, query):
        prefix = query.get("prefix", "")
        names, marker = self.page(prefix, query.get("marker"))
        items = "".join(
            f"<BlobPrefix><Name>{name[: name.index('/', len(prefix)) + 1]}</Name></BlobPrefix>"
            if "/" in name[len(prefix) :]
            else f"<Blob><Name>{name}</Name><Properties><Last-Modified>{HTTP_DATE}</Last-Modified>"
            f"<Content-Length>{len(self.server.objects[name])}</Content-Length></Properties></Blob>"
            for name in names
        )
        following = f"<NextMarker>{marker}</NextMarker>" if marker else ""
        return f"<EnumerationResults><Blobs>{items}</Blobs>{following}</EnumerationResults>"
