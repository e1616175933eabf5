"""Stopping the console while it is busy."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.console.running import SHOP, Console, write_app


def test_a_request_that_is_cut_short_is_told_why_and_leaves_no_traceback(tmp_path):
    console = Console(write_app(tmp_path, app_yaml=SHOP), [], {})
    connection = HTTPConnection(urlsplit(console.url).netloc, timeout=90)
    headers = {"Content-Type": "application/json", "Content-Length": "2", "Expect": "100-continue"}
    connection.request("POST", "/api/outline", headers=headers)
    assert connection.sock.recv(1000).startswith(b"HTTP/1.1 100")  # it now waits for a body that never comes
    assert "Traceback" not in (log := console.stop()), log
    answer = connection.getresponse()
    assert (answer.status, json.load(answer)) == (503, {"detail": "The console is stopping"})
