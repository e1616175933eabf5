"""Schema Registry, through confluent-kafka's client. Only its word that a schema does not exist is a record's fault."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from rejoinder.formats.messages import Refusal, Unavailable
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType
from rejoinder.model.values import BadValue

VARIABLE = "REJOINDER_SCHEMA_REGISTRY"
_SETTINGS = {
    "CA_FILE": "ssl.ca.location",
    "CERT_FILE": "ssl.certificate.location",
    "KEY_FILE": "ssl.key.location",
    "KEY_PASSWORD": "ssl.key.password",
    "TOKEN": "bearer.auth.token",
    "LOGICAL_CLUSTER": "bearer.auth.logical.cluster",
    "IDENTITY_POOL": "bearer.auth.identity.pool.id",
}
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema; a bare 404 more likely means a wrong address
_PASSING = (408, 425, 429)  # of the statuses below 500
_TIMEOUT = 5
T = TypeVar("T")


class Entry(NamedTuple):
    """A schema as the registry holds it."""

    type: str  # AVRO, PROTOBUF or JSON
    text: str


def subject_of(topic: Setting, kind: EventType, kinds: Sequence[EventType]) -> Setting:
    """Confluent's default for a topic of one type, else its strategy for several."""
    return Setting(f"{topic}-value" if len(kinds) == 1 else f"{topic}-{kind.full_name}", topic.place)


def from_environment() -> "Registry | None":
    address = os.environ.get(VARIABLE, "").strip()
    return Registry(address) if address else None


def _configuration(address: str) -> dict[str, Any]:
    def setting(name: str) -> str:
        return os.environ.get(f"{VARIABLE}_{name}", "")

    config: dict[str, Any] = {"url": address, "timeout": _TIMEOUT, "max.retries": 0}
    config |= {key: setting(name) for name, key in _SETTINGS.items() if setting(name)}
    if setting("USERNAME"):
        config["basic.auth.user.info"] = f"{setting('USERNAME')}:{setting('PASSWORD')}"
    if setting("TOKEN"):
        config["bearer.auth.credentials.source"] = "STATIC_TOKEN"
        config.setdefault("bearer.auth.logical.cluster", "")
        config.setdefault("bearer.auth.identity.pool.id", "")
    return config


class Registry:
    """Every method blocks for the request, and raises Unavailable if it gets no usable answer."""

    def __init__(self, address: str) -> None:
        self._configuration = _configuration(address)
        self._shown = ",".join(part.rpartition("@")[2] for part in address.split(","))  # without a password

    @cached_property
    def _client(self) -> Any:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        return SchemaRegistryClient(self._configuration)

    def _ask(self, request: Callable[[], T]) -> T | None:
        """None if the registry has no such thing."""
        try:
            return request()
        except Exception as error:
            status = getattr(error, "http_status_code", None)
            if getattr(error, "error_code", None) in _NOT_FOUND:
                return None
            if status in (401, 403):
                cause = f"refuses access ({status}); check {VARIABLE}_USERNAME and _PASSWORD, or _TOKEN"
            elif status:
                cause = f"answers {status}: {getattr(error, 'error_message', '')!s:.200}"
            else:
                cause = f"cannot be reached: {str(error).rpartition('@')[2] or type(error).__name__:.200}"
            is_final = status and 400 <= status < 500 and status not in _PASSING
            raise (Refusal if is_final else Unavailable)(f"the Schema Registry at {self._shown} {cause}") from None

    def fetch(self, identity: int | UUID, schema_type: str) -> list[str]:
        """The schema's text, after those that it refers to. Raises BadValue if the id has no schema of that type."""
        if isinstance(identity, UUID):
            found = self._ask(lambda: self._by_guid(identity))
        else:  # the registry's ids are positive Java ints, and it answers others with a bare 404
            found = self._ask(lambda: self._client.get_schema(identity)) if 0 < identity < 2**31 else None
        if found is None:
            raise BadValue(f"the Schema Registry has no schema {identity}")
        if not isinstance(found.schema_str, str):
            self._client.clear_caches()
            raise Unavailable(f"the Schema Registry at {self._shown} answers without a schema")
        if (actual := found.schema_type or "AVRO") != schema_type:
            raise BadValue(f"schema {identity} is {actual}, not {schema_type.capitalize()}")
        return self._with_references(found, set())

    def _by_guid(self, identity: UUID) -> Any:
        """A registry from before GUIDs has no such path. One stray record must not make it look down for ever."""
        try:
            return self._client.get_schema_by_guid(str(identity))
        except Exception as error:
            if getattr(error, "http_status_code", None) != 404 or getattr(error, "error_code", None) in _NOT_FOUND:
                raise
        self._client.get_schema(2**31 - 1)  # fails in the same way only if the address is wrong
        return None

    def _with_references(self, found: Any, seen: set[tuple[str, int]]) -> list[str]:
        schemas = []
        for subject, version in ((reference.subject, reference.version) for reference in found.references or ()):
            if (subject, version) not in seen:
                seen.add((subject, version))
                other = self._ask(lambda: self._client.get_version(subject, version))  # noqa: B023
                if other is None:
                    raise BadValue(f"the Schema Registry has no version {version} of {subject}")
                schemas += self._with_references(other.schema, seen)
        return [*schemas, found.schema_str]

    def register(self, subject: str, schema: Entry) -> int:
        """The schema's id. It looks first, so that an account which may only read can use what others registered."""
        entry = _for_client(schema)
        try:
            found = self._ask(lambda: self._client.lookup_schema(subject, entry))
            identity = found.schema_id if found else self._ask(lambda: self._client.register_schema(subject, entry))
        except Refusal as refusal:
            raise Refusal(f"for the subject {subject}, {refusal}") from None
        if identity is None:
            raise Unavailable(f"the Schema Registry at {self._shown} gave no id for {subject}")
        return int(identity)

    def would_take(self, subject: str, schema: Entry) -> bool:
        """Whether it has the schema already, or finds it compatible. Nothing is registered."""
        entry = _for_client(schema)
        if self._ask(lambda: self._client.lookup_schema(subject, entry)):
            return True
        if not self._ask(lambda: self._client.get_versions(subject)):
            return True
        return self._ask(lambda: self._client.test_compatibility(subject, entry)) is not False


def _for_client(schema: Entry) -> Any:
    from confluent_kafka.schema_registry import Schema

    return Schema(schema.text, schema.type)
