"""A Hugging Face hub on loopback with one repository, which can misbehave in the ways that networks do."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

REPOSITORY = "maker/model"
PAGE = 3


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.downloads = []
        """The name and first byte of each download asked for."""
        self.list_status = self.download_status = 200
        self.honours_ranges = True
        self.corrupts = False
        self.cuts = []
        """How many bytes each coming download sends before its connection drops."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def entry(self, name):
        data = self.files[name]
        large = {} if name.endswith(".json") else {"lfs": {"oid": hashlib.sha256(data).hexdigest()}}
        return {"type": "file", "path": name, "size": len(data)} | large

    def handle_error(self, request, client_address):
        """Clients that cancel hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == f"/api/models/{REPOSITORY}/tree/main":
            self._list(int(parse_qs(url.query).get("cursor", [0])[0]))
        elif url.path.startswith(f"/{REPOSITORY}/resolve/main/"):
            self._answer(302, b"", Location=url.path.replace(f"/{REPOSITORY}/resolve/main/", "/cdn/"))
        elif url.path.startswith("/cdn/"):
            self._download(url.path.removeprefix("/cdn/"))
        else:
            self._answer(404, b"")

    def _list(self, cursor):
        hub = self.server
        page = [hub.entry(name) for name in list(hub.files)[cursor : cursor + PAGE]]
        following = f"{hub.url}/api/models/{REPOSITORY}/tree/main?cursor={cursor + PAGE}"
        link = {"Link": f'<{following}>; rel="next"'} if cursor + PAGE < len(hub.files) else {}
        self._answer(hub.list_status, json.dumps(page).encode(), **link)

    def _download(self, name):
        hub = self.server
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        hub.downloads.append((name, start))
        if hub.download_status != 200:
            self._answer(hub.download_status, b"")
            return
        data = hub.files[name][::-1] if hub.corrupts else hub.files[name]
        status, body = (206, data[start:]) if hub.honours_ranges else (200, data)
        self._answer(status, body, hub.cuts.pop(0) if hub.cuts else None)

    def _answer(self, status, body, cut=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass
