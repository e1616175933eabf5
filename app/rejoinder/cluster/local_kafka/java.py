"""Apache Kafka on the local Java: one node, or a cluster."""

import base64
import os
import re
import shutil
import subprocess
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka import jars
from rejoinder.cluster.local_kafka.node import HOST, Leash, free_ports, properties, wait_until_up

OLDEST_JAVA = 17
_OPTIONS = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")


def find_java() -> str | None:
    """A Java that is new enough: JAVA_HOME's, else the one on the path."""
    home = os.environ.get("JAVA_HOME")
    for java in filter(None, [home and shutil.which("java", path=Path(home) / "bin"), shutil.which("java")]):
        version = re.search(r'version "(\d+)', subprocess.run([java, "-version"], capture_output=True).stderr.decode())
        if version and int(version[1]) >= OLDEST_JAVA:
            return java
    return None


class JavaNode:
    """A broker's process. It can be stopped and started again on the same data."""

    def __init__(self, java: list[str], folder: Path, settings: Mapping[str, object]) -> None:
        self._java, self._config, self.log = java, folder / "server.properties", folder / "kafka.log"
        self._running: tuple[subprocess.Popen[bytes], Leash] | None = None
        folder.mkdir(parents=True)
        settings = {**settings, "log.dirs": (folder / "data").as_posix()}
        self._config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

    def format(self, cluster: str) -> None:
        command = [*self._java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", str(self._config)]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            raise CannotRun(f"Kafka could not prepare its folder: {_cause(done.stdout)}")

    def start(self) -> None:
        # In its own session, so that Ctrl-C stops the worker first and its last checkpoint still has a broker.
        with self.log.open("ab") as log:
            command = [*self._java, "kafka.Kafka", str(self._config)]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self._running = process, Leash("kill", "-9", str(process.pid))

    @property
    def pid(self) -> int | None:
        return self._running[0].pid if self._running else None

    def failure(self) -> str | None:
        ended = self._running and self._running[0].poll() is not None
        return _cause(self.log.read_text(errors="replace")) if ended else None

    def stop(self, patience: float = 15) -> None:
        """Asks it to shut down, and kills it after `patience` seconds."""
        if self._running:
            (process, leash), self._running = self._running, None
            try:
                if patience:
                    process.terminate()
                process.wait(patience)
            except subprocess.TimeoutExpired:
                pass
            finally:
                process.kill()
                process.wait()
                leash.release()


def _cause(output: str) -> str:
    lines = [line for line in output.splitlines() if "Exception" in line or "Error" in line] or output.splitlines()
    return lines[-1].strip() if lines else "it ended with no message"


class JavaCluster:
    def __init__(self, nodes: list[JavaNode], ports: list[int]) -> None:
        self.nodes = nodes  # the index is the broker's id
        self.address = ",".join(f"{HOST}:{port}" for port in ports)

    def wait_until_up(self) -> None:
        running = [node for node in self.nodes if node.pid]
        wait_until_up(self.address, len(running), lambda: next(filter(None, map(JavaNode.failure, running)), None))


@contextmanager
def java_cluster(
    java: str, folder: Path, ports: list[int], overrides: Mapping[str, object] | None = None
) -> Iterator[JavaCluster]:
    """Runs one node on each port, with its data in `folder`."""
    command = [java, *_OPTIONS, "-cp", os.pathsep.join(map(str, jars.fetch(jars.pinned(), jars.cache_folder())))]
    controllers = [port for port in free_ports(2 * len(ports)) if port not in ports][: len(ports)]
    shared = properties(len(ports)) | dict(overrides or {})
    shared["controller.quorum.voters"] = ",".join(f"{n}@{HOST}:{port}" for n, port in enumerate(controllers))
    nodes = []
    for number, (port, controller) in enumerate(zip(ports, controllers, strict=True)):
        own = {"node.id": number, "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller}"}
        if "listeners" in shared:  # further ones, such as for TLS
            own["listeners"] = f"{own['listeners']},{shared['listeners']}"
        nodes.append(JavaNode(command, folder / f"node-{number}", shared | own))
    cluster, identity = JavaCluster(nodes, ports), base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    try:
        for node in nodes:
            node.format(identity)
            node.start()
        cluster.wait_until_up()
        yield cluster
    finally:
        for node in nodes:
            node.stop(patience=15 if len(nodes) == 1 else 0)  # the last of a cluster would wait for a quorum
