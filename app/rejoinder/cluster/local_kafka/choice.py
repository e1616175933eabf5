"""Picks the broker for `rejoinder dev` and for tests: a given one, else a container, else the local Java."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka.container import container, engine_answers
from rejoinder.cluster.local_kafka.java import OLDEST_JAVA, find_java, java_cluster
from rejoinder.cluster.local_kafka.node import free_ports, is_free

log = logging.getLogger(__name__)


class NoKafka(CannotRun):
    """This machine has no way to run a broker."""


@contextmanager
def local_kafka(port: int | None = None) -> Iterator[str]:
    """Gives the address of a broker that answers. One that it starts is stopped afterwards, and its data removed."""
    if given := os.environ.get("REJOINDER_TEST_BROKERS"):
        yield given
        return
    way = os.environ.get("REJOINDER_LOCAL_KAFKA") or None
    if way not in (None, "container", "java"):
        raise CannotRun(f"REJOINDER_LOCAL_KAFKA is `{way}`; it takes `container` or `java`")
    if port and not is_free(port):
        raise CannotRun(f"port {port} is in use, so Kafka cannot listen there")
    port = port or free_ports(1)[0]
    if way != "java" and engine_answers():
        log.info("starting Kafka in a container; the first time, its image is fetched")
        with container(port) as address:
            yield address
    elif way != "container" and (java := find_java()):
        log.info("starting Kafka on the local Java")
        with (
            tempfile.TemporaryDirectory(prefix="rejoinder-kafka-") as folder,
            java_cluster(java, Path(folder), [port]) as cluster,
        ):
            yield cluster.address
    else:
        raise NoKafka(
            f"there is no way to run Kafka here: start Docker, install Java {OLDEST_JAVA} or later "
            "(such as the package openjdk-17-jre-headless), or set REJOINDER_TEST_BROKERS to a broker's address"
        )
