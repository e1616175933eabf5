"""Apicurio, a real Schema Registry, on loopback. Run as a module, this only builds it."""

import fcntl
import hashlib
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from rejoinder.cluster.local_kafka.jars import cache_folder
from rejoinder.cluster.local_kafka.java import find_java
from rejoinder.cluster.local_kafka.node import HOST, Leash, free_ports

PROJECT = Path(__file__).with_name("apicurio")
JAVA_OPTIONS = ("-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
SECONDS_TO_START = 120


def built_jar():
    """Maven builds it into the user's cache, once for each state of the project's files."""
    sources = [PROJECT / "pom.xml", *sorted(path for path in (PROJECT / "src").rglob("*") if path.is_file())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder = cache_folder().with_name("apicurio") / digest
    folder.mkdir(parents=True, exist_ok=True)
    finished = folder / "finished"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
            maven = subprocess.run(["mvn", "--batch-mode", "--quiet", "package"], cwd=folder, capture_output=True)
            assert maven.returncode == 0, f"Maven could not build Apicurio:\n{(maven.stdout + maven.stderr).decode()}"
            finished.touch()
    return folder / "target" / "registry-1-runner.jar"


class RealRegistry:
    """`url` is the address of its Confluent API, as REJOINDER_SCHEMA_REGISTRY takes it."""

    def __init__(self, port):
        self._root = f"http://{HOST}:{port}"
        self.url = f"{self._root}/apis/ccompat/v6"

    def set_compatibility(self, level):
        """For all subjects, such as BACKWARD. It starts with NONE."""
        if level == "NONE":  # the Confluent API answers 404 to this unless another level is set
            self._delete("admin/rules")
        else:
            httpx.put(f"{self.url}/config", json={"compatibility": level}, timeout=30).raise_for_status()

    def add(self, name, language, text):
        """Through Apicurio's own API, as its serializers do it. The answer has `globalId` and `contentId`."""
        kind = "application/x-protobuf" if language == "PROTOBUF" else "application/json"
        headers = {"X-Registry-ArtifactId": name, "X-Registry-ArtifactType": language, "Content-Type": kind}
        address = f"{self._root}/apis/registry/v2/groups/default/artifacts"
        return httpx.post(address, content=text, headers=headers, timeout=30).raise_for_status().json()

    def clear(self):
        """Forgets all subjects and the compatibility. Ids go on counting."""
        for subject in httpx.get(f"{self.url}/subjects", timeout=30).json():
            self._delete(f"groups/default/artifacts/{subject}")
        self.set_compatibility("NONE")

    def _delete(self, path):
        httpx.delete(f"{self._root}/apis/registry/v2/{path}", timeout=30).raise_for_status()

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/subjects").is_success
        return False


@contextmanager
def running_registry():
    jar, (port,) = built_jar(), free_ports(1)
    command = [find_java(), *JAVA_OPTIONS, f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={port}", "-jar", jar]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        leash = Leash("kill", "-9", str(process.pid))
        try:
            registry, deadline = RealRegistry(port), time.monotonic() + SECONDS_TO_START
            while not registry.answers():
                is_starting = process.poll() is None and time.monotonic() < deadline
                assert is_starting, f"Apicurio did not start:\n{Path(log.name).read_text()}"
                time.sleep(0.2)
            yield registry
        finally:
            process.kill()
            leash.release()


@pytest.fixture(scope="session")
def apicurio():
    with running_registry() as registry:
        yield registry


@pytest.fixture
def real_registry(apicurio, monkeypatch):
    """An empty registry, which REJOINDER_SCHEMA_REGISTRY names. Import `apicurio` together with this fixture."""
    apicurio.clear()
    monkeypatch.setenv("REJOINDER_SCHEMA_REGISTRY", apicurio.url)
    return apicurio


if __name__ == "__main__":
    built_jar()
