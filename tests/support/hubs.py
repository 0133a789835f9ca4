"""A mock hub serves one folder as every repository, to the launcher and to real engines."""

import contextlib
import hashlib
import http.server
import json
import os
import re

from support.files import serving_http

COMMIT = "c" * 40


@contextlib.contextmanager
def serving_hub(folder, listing=None, files=None):
    """Yield the hub's URL.

    `listing` and `files` are each a status and headers, with which those requests are denied.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self):
            if denial := (listing if self.path.startswith("/api/") else files):
                return self.answer(denial[0], b"", denial[1])
            if self.path.endswith("/refs"):
                branches = [{"name": "main", "targetCommit": COMMIT}]
                return self.answer(200, json.dumps({"branches": branches}).encode())
            if "/tree/" in self.path:
                return self.answer(200, json.dumps(list(map(_item, folder.iterdir()))).encode())
            path = folder / self.path.rpartition("/")[2]
            if not path.exists():
                return self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})
            bounds = [int(number) for number in re.findall(r"\d+", self.headers["Range"] or "")]
            start, end = bounds if len(bounds) == 2 else (0, path.stat().st_size - 1)
            with path.open("rb") as file:
                body = os.pread(file.fileno(), end - start + 1, start)
            return self.answer(206 if len(bounds) == 2 else 200, body)

        do_HEAD = do_GET

        def answer(self, status, body, headers=None):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    with serving_http(Handler) as url:
        yield url


def _item(path):
    oid = hashlib.sha1(path.name.encode()).hexdigest()
    return {"type": "file", "path": path.name, "size": path.stat().st_size, "oid": oid}
