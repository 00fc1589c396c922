"""Requests to a willdo server. They go straight to it, never through a proxy."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import quote, urlencode, urlsplit

from willdo.cli.exits import Refused
from willdo.cli.output import Json
from willdo.core.errors import InvalidInput, Unavailable

PATIENCE_SECONDS = 120


class Unreachable(Unavailable):
    """No answer came, or it was cut short."""


class Api:
    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise InvalidInput("WILLDO_TOKEN holds a character that no token has. Copy it again.")
        self.url = url.rstrip("/")
        self.token = token
        self.patience: float | None = PATIENCE_SECONDS
        """None for a request that waits for a model, whose own deadline the server keeps."""

    def get(self, path: str, **query: object) -> Json:
        return self.request("GET", path, **query)

    def post(self, path: str, body: Json = None, **query: object) -> Json:
        return self.request("POST", path, body, **query)

    def request(self, method: str, path: str, body: Json = None, **query: object) -> Json:
        with self.opened(method, path, body, **query) as response:
            content = response.read()
        try:
            return json.loads(content) if content else None
        except ValueError:
            raise Unreachable(f"What answers at {self.url} is not willdo. Check WILLDO_URL.") from None

    def items(self, path: str, most: int | None = None, **query: object) -> list[Json]:
        """A list's newest items, over as many pages as it takes."""
        found: list[Json] = []
        cursor = None
        while True:
            page = self.get(path, **query, cursor=cursor, limit=min(most or 100, 100))
            found += page["items"]
            if not (cursor := page.get("next")) or (most and len(found) >= most):
                return found[:most]

    def events(
        self, method: str, path: str, body: Json = None, **query: object
    ) -> Iterator[tuple[str, Json]]:
        """The name and data of each server-sent event."""
        name = ""
        with self.opened(method, path, body, **query) as response:
            for line in response:
                if line.startswith(b"event:"):
                    name = line[6:].strip().decode()
                elif line.startswith(b"data:") and line.endswith(b"\n"):
                    yield name, json.loads(line[5:])

    @contextmanager
    def opened(self, method: str, path: str, body: Json = None, **query: object) -> Iterator[HTTPResponse]:
        """The response, to be read as it comes. A query value of `None` is left out."""
        address = urlsplit(self.url)
        given = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        target = address.path + quote(path, errors="replace") + (f"?{given}" if given else "")
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        try:
            with closing(kind(address.netloc, timeout=self.patience)) as connection:
                connection.request(method, target, None if body is None else json.dumps(body), headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise self._refusal(response)
                yield response
        except (OSError, HTTPException) as error:
            cause = getattr(error, "strerror", None) or error
            raise Unreachable(f"No answer from willdo at {self.url}: {cause}.") from None

    def _refusal(self, response: HTTPResponse) -> Refused | Unreachable:
        try:
            return Refused(response.status, json.loads(response.read()))
        except (ValueError, KeyError, TypeError):
            return Unreachable(f"No answer from willdo at {self.url}: {response.status} {response.reason}.")
