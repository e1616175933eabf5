"""The other side of webhook and mail sinks, on loopback."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from rejoinder.cluster.local_kafka.node import HOST, free_ports


class Endpoint:
    """`answer` takes a request and gives a status, or a status, headers and a body. It may block until `closing`."""

    def __init__(self, answer=lambda request: 200, tls=None):
        self.answer, self.requests, self.closing, endpoint = answer, [], threading.Event(), self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, wbufsize = "HTTP/1.1", -1

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
                endpoint.requests.append(request)
                answer = endpoint.answer(request)
                status, headers, body = answer if isinstance(answer, tuple) else (answer, {}, b"")
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_PUT = do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self._server.handle_error = lambda *_: None  # a client that has given up
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://{HOST}:{self._server.server_port}"

    def values(self, attribute):
        return [json.loads(request.body)["data"][attribute] for request in list(self.requests)]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class MailServer:
    """`refusals` gives an answer by recipient. The options are aiosmtpd's."""

    def __init__(self, refusals=None, **options):
        self.mails, self.refusals, (self.port,) = [], refusals or {}, free_ports(1)
        self._controller = Controller(self, hostname=HOST, port=self.port, server_hostname="test", **options)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        secure = server.transport.get_extra_info("ssl_object") is not None
        self.mails.append(SimpleNamespace(message=message, to=envelope.rcpt_tos, sender=envelope.mail_from, tls=secure))
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
