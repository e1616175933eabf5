"""Schema Registry, through confluent-kafka's client. Only its word that a schema does not exist is a record's fault."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import quote
from uuid import UUID

from rejoinder.formats.messages import Refusal, Unavailable
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType
from rejoinder.model.values import BadValue

VARIABLE = "REJOINDER_SCHEMA_REGISTRY"
AVRO, PROTOBUF, JSON_SCHEMA = "AVRO", "PROTOBUF", "JSON"  # as the registry calls the languages
_TITLES = {AVRO: "Avro", PROTOBUF: "Protobuf", JSON_SCHEMA: "JSON Schema"}
_SERIALIZED = "serialized"  # asks for a Protobuf schema as a descriptor in base64, which needs no compiler
_APICURIO_PATH = "/apis/ccompat"
_APICURIO_NOT_FOUND = re.compile("(Artifact|Content|Version)NotFoundException")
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
    references: tuple[tuple[str, "Entry"], ...] = ()  # each with the name by which the text refers to it

    def referred_to(self) -> dict[str, "Entry"]:
        """All that it needs, by name, each after those that it needs itself."""
        found: dict[str, Entry] = {}
        seen: set[str] = set()

        def visit(entry: Entry) -> None:
            for name, other in entry.references:
                if name not in seen:
                    seen.add(name)
                    visit(other)
                    found[name] = other

        visit(self)
        return found


class ApicurioId(NamedTuple):
    kind: str  # globalId or contentId
    number: int

    def __str__(self) -> str:
        return f"with the {self.kind} {self.number}"


SchemaId: TypeAlias = int | UUID | ApicurioId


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
        self.address = address
        self._configuration = _configuration(address)
        self._shown = ",".join(part.rpartition("@")[2] for part in address.split(","))  # without a password
        parts = (part.strip().partition(_APICURIO_PATH) for part in address.split(","))
        self._apicurio_roots = [root for root, path, _ in parts if path]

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

    def fetch(self, identity: SchemaId, schema_type: str | None, subject: str | None = None) -> Entry:
        """Raises BadValue if the id has no schema of that type.

        In a registry with contexts, ids repeat, and the subject tells which is meant.
        """
        if isinstance(identity, ApicurioId):
            entry = self._from_apicurio(identity)
        else:
            form = _SERIALIZED if schema_type == PROTOBUF else None
            found = (
                self._by_guid(identity, form) if isinstance(identity, UUID) else self._by_id(identity, subject, form)
            )
            entry = None if found is None else self._with_references(found, form, {})
        if entry is None:
            raise BadValue(f"the Schema Registry has no schema {identity}")
        if schema_type and entry.type != schema_type:
            raise BadValue(f"schema {identity} is {entry.type}, not {_TITLES[schema_type]}")
        return entry

    def latest(self, subject: str) -> Entry | None:
        found = self._ask(lambda: self._client.get_latest_version(subject))
        return None if found is None else self.fetch(found.schema_id, None, subject)

    def _by_id(self, number: int, subject: str | None, form: str | None) -> Any:
        if not 0 < number < 2**31:  # the registry's ids are positive Java ints, and it answers others with a bare 404
            return None
        found = self._ask(lambda: self._client.get_schema(number, subject, form))
        if found is None and subject:  # the producer may name its subjects in another way
            return self._by_id(number, None, form)
        return found

    def _by_guid(self, identity: UUID, form: str | None) -> Any:
        """A registry from before GUIDs has no such path. One stray record must not make it look down for ever."""

        def request() -> Any:
            try:
                return self._client.get_schema_by_guid(str(identity), form)
            except Exception as error:
                if getattr(error, "http_status_code", None) != 404 or getattr(error, "error_code", None) in _NOT_FOUND:
                    raise
            self._client.get_schema(2**31 - 1)  # fails in the same way only if the address is wrong
            return None

        return self._ask(request)

    def _with_references(self, found: Any, form: str | None, seen: dict[Any, Entry | None]) -> Entry:
        """A version that was deleted softly still serves the schemas that refer to it."""
        if not isinstance(found.schema_str, str):
            self._client.clear_caches()
            raise Unavailable(f"the Schema Registry at {self._shown} answers without a schema")
        references = []
        for reference in found.references or ():
            key = reference.subject, reference.version
            if key not in seen:
                seen[key] = None  # until it is whole, which ends a circle
                other = self._ask(partial(self._client.get_version, *key, deleted=True, fmt=form))
                if other is None:
                    raise BadValue(f"the Schema Registry has no version {reference.version} of {reference.subject}")
                seen[key] = self._with_references(other.schema, form, seen)
            if entry := seen[key]:
                references.append((str(reference.name), entry))
        return Entry(found.schema_type or AVRO, found.schema_str, tuple(references))

    def _from_apicurio(self, identity: ApicurioId) -> Entry | None:
        if not self._apicurio_roots:
            raise BadValue(
                f"the record names its schema as Apicurio does, but {VARIABLE} does not hold `{_APICURIO_PATH}`"
            )
        if not 0 < identity.number < 2**63:
            return None
        return self._apicurio_entry(f"ids/{identity.kind}s/{identity.number}", {})

    def _apicurio_entry(self, path: str, seen: dict[str, Entry | None]) -> Entry | None:
        if path in seen:
            return seen[path]
        seen[path] = None  # until it is whole, which ends a circle
        text = self._ask(lambda: self._get_from_apicurio(path).text)
        if text is None:
            return None
        references = []
        for name, other in self._ask(lambda: self._apicurio_references(path)) or ():
            if entry := self._apicurio_entry(other, seen):
                references.append((name, entry))
        seen[path] = Entry(_type_of_text(text), text, tuple(references))
        return seen[path]

    def _apicurio_references(self, path: str) -> list[tuple[str, str]]:
        """The name and the path of each."""
        found = []
        for reference in self._get_from_apicurio(f"{path}/references").json():
            steps = reference.get("groupId") or "default", reference["artifactId"], reference["version"]
            group, artifact, version = (quote(str(step), safe="") for step in steps)
            found.append((str(reference["name"]), f"groups/{group}/artifacts/{artifact}/versions/{version}"))
        return found

    def _get_from_apicurio(self, path: str) -> Any:
        """Its Confluent API knows only one of its two kinds of id, so this asks its own, with the client's login."""
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        token = self._configuration.get("bearer.auth.token")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        get = partial(self._client._rest_client.session.get, headers=headers)
        *earlier, last = (f"{root}/apis/registry/v2/{path}" for root in self._apicurio_roots)
        for address in earlier:
            with suppress(Exception):
                return get(address).raise_for_status()
        answer = get(last)
        if answer.is_success:
            return answer
        is_missing = answer.status_code == 404 and _APICURIO_NOT_FOUND.search(answer.text)
        raise SchemaRegistryError(answer.status_code, _NOT_FOUND[-1] if is_missing else -1, answer.text)

    def register(self, subject: str, schema: Entry) -> int:
        """The schema's id. It looks first, so that an account which may only read can use what others registered.

        A schema that it refers to is registered under the reference's name, as Confluent's serializers do it.
        """
        references = {name: self._version_of(name, other) for name, other in schema.references}
        entry = _for_client(schema, references)
        try:
            found = self._ask(lambda: self._client.lookup_schema(subject, entry))
            identity = found.schema_id if found else self._ask(lambda: self._client.register_schema(subject, entry))
        except Refusal as refusal:
            raise Refusal(f"for the subject {subject}, {refusal}") from None
        if identity is None:
            raise Unavailable(f"the Schema Registry at {self._shown} gave no id for {subject}")
        return int(identity)

    def _version_of(self, subject: str, schema: Entry) -> int:
        if (version := self._known_version(subject, schema)) is None:
            self.register(subject, schema)
            self._client.clear_caches()  # it remembers the new schema without its version
            version = self._known_version(subject, schema)
        if version is None:
            raise Unavailable(f"the Schema Registry at {self._shown} gave no version for {subject}")
        return version

    def _as_it_would_be_held(self, schema: Entry) -> Any:
        """None if the registry lacks a schema that it refers to."""
        references = {}
        for name, other in schema.references:
            if (version := self._known_version(name, other)) is None:
                return None
            references[name] = version
        return _for_client(schema, references)

    def _known_version(self, subject: str, schema: Entry) -> int | None:
        entry = self._as_it_would_be_held(schema)
        found = entry and self._ask(lambda: self._client.lookup_schema(subject, entry))
        return found.version if found else None

    def would_take(self, subject: str, schema: Entry) -> bool:
        """Whether it has the schema already, or finds it compatible. Nothing is registered.

        The registry cannot judge a schema before it has those that it refers to. Then only those are judged.
        """
        if (entry := self._as_it_would_be_held(schema)) is None:
            return all(self.would_take(name, other) for name, other in schema.references)
        if self._ask(lambda: self._client.lookup_schema(subject, entry)):
            return True
        if not self._ask(lambda: self._client.get_versions(subject)):
            return True
        return self._ask(lambda: self._client.test_compatibility(subject, entry)) is not False


def _for_client(schema: Entry, versions: dict[str, int]) -> Any:
    from confluent_kafka.schema_registry import Schema, SchemaReference

    return Schema(schema.text, schema.type, [SchemaReference(name, name, number) for name, number in versions.items()])


def _type_of_text(text: str) -> str:
    """Apicurio gives a schema by its id without saying which language it is in."""
    try:
        written = json.loads(text)
    except (ValueError, RecursionError):
        return PROTOBUF
    if not isinstance(written, dict):
        return AVRO
    is_json_schema = written.keys() & {"$schema", "$ref", "properties"} or written.get("type", "object") == "object"
    return JSON_SCHEMA if is_json_schema else AVRO
