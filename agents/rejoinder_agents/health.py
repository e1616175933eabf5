"""Serves /livez, /readyz and /metrics from a thread, so that they answer while the rules keep the event loop busy."""

import socket
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from rejoinder_agents.metrics import REGISTRY

Check = Callable[[], list[str]]  # gives what is wrong


def serve(host: str, port: int, live: Check, ready: Check) -> int:
    """Returns the port, which matters if 0 was asked for. Raises OSError if it cannot listen."""
    checks = {"/livez": live, "/readyz": ready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self.answer(HTTPStatus.OK, generate_latest(REGISTRY), CONTENT_TYPE_LATEST)
            elif path not in checks:
                self.answer(HTTPStatus.NOT_FOUND, b"this worker serves /livez, /readyz and /metrics\n")
            elif wrong := checks[path]():
                self.answer(HTTPStatus.SERVICE_UNAVAILABLE, "".join(f"{line}\n" for line in wrong).encode())
            else:
                self.answer(HTTPStatus.OK, b"ok\n")

        def answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any, **__: Any) -> None:
            """Probes would drown the log."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    server = Server((host, port), Handler)
    Thread(target=server.serve_forever, args=(60,), name="health", daemon=True).start()
    return server.server_port
