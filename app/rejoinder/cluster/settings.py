"""How to reach Kafka. With `security.py`, the only place that configures a connection, for both client libraries."""

import re
from typing import Any

from pydantic import Field, ValidationError, field_validator

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.security import SecuritySettings

_ADDRESS = re.compile(r"(?:PLAINTEXT://|kafka://)?(\[[0-9a-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?", re.IGNORECASE)


class KafkaSettings(SecuritySettings):
    """Each field is read from the environment variable `REJOINDER_<FIELD>`."""

    session_timeout: float = Field(
        default=6.0, ge=1, le=80
    )  # seconds; brokers refuse less than 6 unless told otherwise
    node: str = ""  # the machine that a worker is on, if its host name does not tell
    replication_factor: int | None = Field(default=None, ge=1)  # of our topics; None is the cluster's default

    @field_validator("brokers")
    @classmethod
    def _addresses(cls, written: str) -> str:
        if "@" in written:
            raise ValueError("an address takes no user or password; they go in REJOINDER_SASL_USERNAME and _PASSWORD")
        addresses = []
        for address in written.split(","):
            found = _ADDRESS.fullmatch(address.strip())
            if not found or not 0 < int(found[2] or 9092) < 2**16:
                raise ValueError(f"`{address}` is not an address such as kafka-1:9092")
            addresses.append(f"{found[1]}:{found[2] or 9092}")
        return ",".join(addresses)

    def for_librdkafka(self) -> dict[str, Any]:
        """What confluent-kafka's readers, producers and admin clients share."""
        return {
            "bootstrap.servers": self.brokers,
            "client.id": "rejoinder",
            "log_level": 0,  # it would print a line for each attempt to connect; we report an outage once
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            "socket.keepalive.enable": True,
            "enable.metrics.push": False,
            "allow.auto.create.topics": False,  # a topic that was deleted must not come back empty and unnoticed
            **self.librdkafka_security(),
        }

    def for_faust(self) -> dict[str, Any]:
        return {
            "broker": [f"kafka://{address}" for address in self.brokers.split(",")],
            "broker_client_id": "rejoinder",
            "broker_session_timeout": self.session_timeout,
            "broker_heartbeat_interval": self.session_timeout / 6,
            "broker_credentials": self.faust_credentials(),
        }


def read_settings(brokers: str | None = None) -> KafkaSettings:
    """`brokers` is the command line's, which wins over the environment's."""
    try:
        return KafkaSettings(brokers=brokers) if brokers else KafkaSettings()
    except ValidationError as invalid:
        error = invalid.errors()[0]
        message = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:  # settings that do not go together; the message names them
            raise CannotRun(message) from None
        field = str(error["loc"][0])
        origin = "--brokers" if brokers and field == "brokers" else f"REJOINDER_{field.upper()}"
        raise CannotRun(f"{origin}: {message}") from None
