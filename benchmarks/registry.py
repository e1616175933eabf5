"""As much of a Schema Registry as a worker asks for when it reads the Protobuf records: a schema by its id."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from benchmarks.encodings import proto_files


class _Schemas(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        text = {f"/schemas/ids/{number}": text for number, text in proto_files().items()}.get(urlsplit(self.path).path)
        answer = {"schemaType": "PROTOBUF", "schema": text} if text else {"error_code": 40403, "message": "Not found"}
        self.send_response(200 if text else 404)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def schema_registry() -> Iterator[str]:
    """Gives its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Schemas) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
