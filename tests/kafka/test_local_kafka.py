"""Ports for a broker, fetching Kafka's jars, and what is asked of a container engine."""

import hashlib
import json
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka import jars
from rejoinder.cluster.local_kafka.choice import local_kafka
from rejoinder.cluster.local_kafka.node import HOST, free_ports


@contextmanager
def serving(answer):
    """`answer` takes the method, the path and the body, and gives the body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = answer(self.command, self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{HOST}:{server.server_port}"
        server.shutdown()


def test_a_jar_is_fetched_once_and_held_to_its_checksum(tmp_path, monkeypatch):
    jar, asked = jars.Jar("org.example", "log", "1.0", hashlib.sha256(b"right").hexdigest()), []
    with serving(lambda _, path, __: asked.append(path) or b"right") as mirror:
        monkeypatch.setenv("REJOINDER_MAVEN_REPOSITORY", f"http://{mirror}")
        (file,) = jars.fetch([jar], tmp_path)
        jars.fetch([jar], tmp_path)
        assert asked == ["/org/example/log/1.0/log-1.0.jar"]
        file.write_bytes(b"damaged")
        assert jars.fetch([jar], tmp_path)[0].read_bytes() == b"right"
        with pytest.raises(CannotRun, match="pinned checksum"):
            jars.fetch([jar._replace(version="2.0", sha256="0" * 64)], tmp_path)
    assert list(tmp_path.iterdir()) == [file]


def test_a_container_listens_only_on_loopback_and_one_that_ends_is_reported_and_removed(monkeypatch):
    """Against a stand-in for the engine's API, which starts nothing."""
    from testcontainers.core.config import testcontainers_config

    calls = {}

    def engine(method, path, body):
        path = re.sub(r"^/v[\d.]+|\?.*", "", path)
        calls[f"{method} {path}"] = body
        state = {"Id": "c1", "ApiVersion": "1.44", "State": {"Status": "exited"}, "Config": {"Tty": True}}
        return b"OK" if path == "/_ping" else b"no memory\n" if path.endswith("/logs") else json.dumps(state).encode()

    (port,) = free_ports(1)
    with serving(engine) as address:
        monkeypatch.delenv("REJOINDER_TEST_BROKERS", raising=False)
        monkeypatch.setenv("REJOINDER_LOCAL_KAFKA", "container")
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{address}")
        monkeypatch.setattr(testcontainers_config, "tc_properties", {})
        monkeypatch.setattr(testcontainers_config, "ryuk_disabled", True)
        with pytest.raises(CannotRun, match="Kafka did not start: no memory"), local_kafka(port):
            pass
    created = json.loads(calls["POST /containers/create"])
    assert created["Image"] == f"apache/kafka:{jars.kafka_version()}"
    assert created["HostConfig"]["PortBindings"] == {f"{port}/tcp": [{"HostIp": HOST, "HostPort": str(port)}]}
    assert f"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://{HOST}:{port}" in created["Env"]
    assert "DELETE /containers/c1" in calls


def test_a_port_is_given_to_nobody_else_while_its_server_starts():
    """The system draws from some thousand ports, so this many would meet by chance."""
    ports = [port for _ in range(200) for port in free_ports(2)]
    assert len(set(ports)) == 400
    for _ in range(400):
        with socket.create_server((HOST, 0)) as stranger:
            assert stranger.getsockname()[1] not in ports


def test_a_free_port_refuses_callers_until_its_server_listens():
    (port,) = free_ports(1)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((HOST, port))
    with socket.create_server((HOST, port)), socket.create_connection((HOST, port)) as caller:
        assert caller.getpeername() == (HOST, port)
