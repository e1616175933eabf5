"""Apache Kafka's own image, through testcontainers, whose reaper removes it even if this process is killed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka.jars import kafka_version
from rejoinder.cluster.local_kafka.node import HOST, properties, wait_until_up

if TYPE_CHECKING:
    from testcontainers.core.container import DockerContainer


def engine_answers() -> bool:
    places = Path("/var/run/docker.sock"), Path.home() / ".docker" / "contexts"
    if not os.environ.get("DOCKER_HOST") and not any(place.exists() for place in places):
        return False
    from testcontainers.core.docker_client import DockerClient

    try:
        return bool(DockerClient(timeout=10).client.ping())
    except Exception:  # the client passes on the errors of each of its transports
        return False


@contextmanager
def container(port: int) -> Iterator[str]:
    """Gives the broker's address. The container and its data are removed afterwards."""
    from testcontainers.core.container import DockerContainer

    # The broker is its own client too, so the port is the same inside and outside.
    address, controller = f"{HOST}:{port}", 29093 if port != 29093 else 29094
    settings = properties(1) | {
        "node.id": 0,
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://:{controller}",
        "advertised.listeners": f"PLAINTEXT://{address}",
        "controller.quorum.voters": f"0@localhost:{controller}",
    }
    variables = {f"KAFKA_{name.upper().replace('.', '_')}": str(value) for name, value in settings.items()}
    kafka = DockerContainer(f"apache/kafka:{kafka_version()}", env=variables)
    kafka.ports[f"{port}/tcp"] = cast(Any, (HOST, port))  # `with_bind_ports` would open it on every interface
    try:
        try:
            kafka.start()
        except Exception as error:
            hint = "REJOINDER_LOCAL_KAFKA=java uses the local Java instead"
            raise CannotRun(f"Docker could not start Kafka: {error}; {hint}") from None
        wait_until_up(address, 1, lambda: _failure(kafka))
        yield address
    finally:
        with suppress(OSError):  # the engine has gone first
            kafka.stop()


def _failure(kafka: "DockerContainer") -> str | None:
    kafka.reload()
    if kafka.status not in ("exited", "dead"):
        return None
    return b"".join(kafka.get_logs()).decode(errors="replace").strip().rpartition("\n")[2] or "its container ended"
