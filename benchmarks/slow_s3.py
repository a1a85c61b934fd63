"""Serves a folder as the S3 bucket `bench` on loopback, answering each request after 30 ms."""

import re
import threading
import time
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DELAY_S = 0.03


class Bucket(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # Or a short body would wait another 40 ms.

    def do_HEAD(self):
        self.answer(with_body=False)

    def do_GET(self):
        self.answer(with_body=True)

    def answer(self, with_body):
        time.sleep(DELAY_S)
        path = self.server.folder / urlsplit(self.path).path.removeprefix("/bench").strip("/")
        if path.is_dir():
            listing = self.list_objects().encode()
            self.begin(200, len(listing))
            self.wfile.write(listing * with_body)
        elif not path.exists():
            self.begin(404, 0)
        else:
            size = path.stat().st_size
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            start, end = (int(asked[1]), min(int(asked[2]) + 1, size)) if asked else (0, size)
            self.begin(
                206 if asked else 200, end - start, {"Content-Range": f"bytes {start}-{end - 1}/{size}"}
            )
            if with_body:
                with path.open("rb") as file:
                    self.connection.sendfile(file, start, end - start)

    def list_objects(self):
        objects = "".join(
            f"<Contents><Key>{path.name}</Key><Size>{path.stat().st_size}</Size>"
            "<LastModified>1970-01-02T00:00:00.000Z</LastModified></Contents>"
            for path in sorted(self.server.folder.iterdir())
        )
        return f"<ListBucketResult><IsTruncated>false</IsTruncated>{objects}</ListBucketResult>"

    def begin(self, status, size, headers=None):
        self.send_response(status)
        usual = {"Content-Length": size, "Last-Modified": formatdate(86400, usegmt=True)}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def slow_s3(folder):
    """Yields the source's URI."""
    with Server(("127.0.0.1", 0), Bucket) as server:
        server.folder = folder
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        yield f"s3://bench?endpoint={endpoint}&region=us-east-1&access-key=test&secret-access-key=test"
        server.shutdown()
