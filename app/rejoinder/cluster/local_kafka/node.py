"""What a Kafka node needs, wherever it runs: ports, settings, and a wait until it answers."""

import socket
import subprocess
import time
from collections.abc import Callable

from confluent_kafka import KafkaException, Producer

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.settings import KafkaSettings

HOST = "127.0.0.1"
START_TIMEOUT = 120


def free_ports(count: int) -> list[int]:
    """Ports that the system gives nobody else for about a minute, since a server takes seconds to listen."""
    return [_reserved_port() for _ in range(count)]


def _reserved_port() -> int:
    # The end that closes first stays in TIME_WAIT. Only a server that names the port and sets SO_REUSEADDR gets it.
    with socket.create_server((HOST, 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def properties(nodes: int) -> dict[str, object]:
    """For a cluster that is quick to start, and otherwise as strict as one in production."""
    copies, in_sync = min(nodes, 3), 2 if nodes >= 3 else 1
    return {
        "process.roles": "broker,controller",
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "auto.create.topics.enable": "false",
        "default.replication.factor": copies,
        "min.insync.replicas": in_sync,
        "offsets.topic.replication.factor": copies,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": copies,
        "transaction.state.log.min.isr": in_sync,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
    }


def wait_until_up(address: str, nodes: int, failure: Callable[[], str | None]) -> None:
    """`failure` tells why the cluster will never answer, once that is known."""
    client, deadline = Producer(KafkaSettings(brokers=address).for_librdkafka()), time.monotonic() + START_TIMEOUT
    while time.monotonic() < deadline:
        if reason := failure():
            raise CannotRun(f"Kafka did not start: {reason}")
        try:
            if len(client.list_topics(timeout=0.5).brokers) >= nodes:
                return
        except KafkaException:
            pass
        time.sleep(0.1)
    raise CannotRun(f"Kafka did not answer at {address} within {START_TIMEOUT} s")


class Leash:
    """Runs a command if this process dies first, even by `kill -9`, so that no broker is left behind."""

    def __init__(self, *command: str) -> None:
        script = ["sh", "-c", 'read -r _; "$@"', "leash", *command]
        quiet = subprocess.DEVNULL
        self._shell = subprocess.Popen(
            script, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )

    def release(self) -> None:
        self._shell.kill()
        self._shell.communicate()
