"""Apache Kafka's own image, through the `docker` command."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rejoinder_agents.errors import CannotRun
from rejoinder_agents.local_kafka.jars import kafka_version
from rejoinder_agents.local_kafka.node import HOST, Leash, properties, wait_until_up


def engine_answers() -> bool:
    configured = os.environ.get("DOCKER_HOST") or any(
        place.exists() for place in (Path("/var/run/docker.sock"), Path.home() / ".docker" / "contexts")
    )
    if not configured or not shutil.which("docker"):
        return False
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=10).returncode == 0
    except subprocess.TimeoutExpired:
        return False


@contextmanager
def container(port: int) -> Iterator[str]:
    """Gives the broker's address. The container and its data are removed afterwards."""
    name, address = f"rejoinder-kafka-{uuid.uuid4().hex[:8]}", f"{HOST}:{port}"
    # The broker is its own client too, so the port is the same inside and outside.
    controller = 29093 if port != 29093 else 29094
    settings = properties(1) | {
        "node.id": 0,
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://:{controller}",
        "advertised.listeners": f"PLAINTEXT://{address}",
        "controller.quorum.voters": f"0@localhost:{controller}",
    }
    variables = [f"--env=KAFKA_{key.upper().replace('.', '_')}={value}" for key, value in settings.items()]
    run = ["docker", "run", "--detach", f"--name={name}", f"--publish={address}:{port}", *variables]
    remove = ["docker", "rm", "--force", "--volumes", name]
    leash = Leash(*remove)
    try:
        # Standard error is the user's: it shows the progress of the first pull, and why a start failed.
        if subprocess.run([*run, f"apache/kafka:{kafka_version()}"], stdout=subprocess.DEVNULL).returncode:
            raise CannotRun("Docker could not start Kafka; REJOINDER_LOCAL_KAFKA=java uses the local Java instead")
        wait_until_up(address, 1, lambda: _failure(name))
        yield address
    finally:
        subprocess.run(remove, capture_output=True)
        leash.release()


def _failure(name: str) -> str | None:
    state = subprocess.run(["docker", "inspect", "--format={{.State.Running}}", name], capture_output=True, text=True)
    if state.stdout.strip() == "true":
        return None
    logs = subprocess.run(["docker", "logs", "--tail=1", name], capture_output=True, text=True)
    return (logs.stdout + logs.stderr).strip() or "its container ended"
