"""The mailing's HTTP endpoint: a real server on a loopback port."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

PATH = "/mailings"


class Request(NamedTuple):
    method: str
    path: str
    content_type: str
    body: object


@dataclass
class Endpoint:
    url: str = ""
    requests: list[Request] = field(default_factory=list)


@contextmanager
def serving(failing: range = range(0), statuses: Sequence[int] = (503,)) -> Iterator[Endpoint]:
    """The requests whose numbers, from 0, are in `failing` get these statuses in turn."""
    endpoint = Endpoint()

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            body: Any = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with suppress(ValueError):
                body = json.loads(body)
            number = len(endpoint.requests)
            status = statuses[number % len(statuses)] if number in failing else 202
            content_type = self.headers.get_content_type()
            endpoint.requests.append(Request(self.command, self.path, content_type, body))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_POST = do_PUT = do_PATCH = answer

        def log_message(self, *_: object) -> None:
            """Requests are reported by the checks."""

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        endpoint.url = f"http://127.0.0.1:{server.server_address[1]}{PATH}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield endpoint
        finally:
            server.shutdown()
