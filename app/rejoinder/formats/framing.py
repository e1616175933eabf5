"""Confluent's and Apicurio's framings, by which a key or a value of any format names its schema in the registry."""

import time
from collections.abc import Callable, Mapping
from typing import Generic, Literal, TypeAlias, TypeVar
from uuid import UUID

from rejoinder.formats import registry
from rejoinder.formats.registry import ApicurioId, Entry, SchemaId
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType
from rejoinder.model.values import BadValue

Part: TypeAlias = Literal["key", "value"]
BY_ID = b"\0"
BY_GUID = b"\1"
_BY_LONG_ID = bytes(5)  # Apicurio's id has eight bytes. No registry has a schema 0, so the two cannot be confused
_LONG_PREFIX = 9
_PREFIX_LENGTHS = {BY_ID: 5, BY_GUID: 17}  # by their first byte
_APICURIO_IDS = {b"G": "globalId", b"C": "contentId"}  # by the mark that `schema_header` puts before each
# The headers that may name a schema, each with its mark.
_HEADERS = {
    part: {f"__{part}_schema_id": b""} | {f"apicurio.{part}.{name}": mark for mark, name in _APICURIO_IDS.items()}
    for part in ("key", "value")
}
VALUE_HEADERS = frozenset(_HEADERS["value"])
_DOUBT = 10  # seconds for which an id that does not exist is not asked for again
_MOST_DOUBTS = 10_000
S = TypeVar("S")


def schema_header(headers: Mapping[str, bytes], part: Part = "value") -> bytes | None:
    """What the headers say of the schema, as `RegisteredSchemas.framed` takes it. Confluent's header is as it came."""
    if headers:
        for name, mark in _HEADERS[part].items():
            if name in headers:
                return mark + headers[name]
    return None


def prefix_length(data: bytes) -> int:
    """How many bytes name the schema, if the data begins as a frame does."""
    if data[:5] == _BY_LONG_ID and len(data) >= _LONG_PREFIX:
        return _LONG_PREFIX
    return _PREFIX_LENGTHS.get(data[:1], 0)


def is_apicurios(data: bytes, header: bytes | None) -> bool:
    """Whether a framed record is in one of Apicurio's own framings."""
    return prefix_length(data) == _LONG_PREFIX if header is None else header[:1] in _APICURIO_IDS


def _id_in_prefix(data: bytes) -> SchemaId | None:
    length = prefix_length(data)
    if not length or len(data) < length:
        return None
    if data[:1] == BY_GUID:
        return UUID(bytes=data[1:length])
    number = int.from_bytes(data[1:length])
    return ApicurioId("globalId", number) if length == _LONG_PREFIX else number


def _id_in_header(header: bytes) -> SchemaId:
    if header[:1] in _APICURIO_IDS and len(header) == _LONG_PREFIX:
        return ApicurioId(_APICURIO_IDS[header[:1]], int.from_bytes(header[1:]))
    if (identity := _id_in_prefix(header)) is None:
        raise BadValue("the header that should name the record's schema holds no id")
    return identity


class RegisteredSchemas(Generic[S]):
    """Those of one `Entry.type`, or of any, for a topic's keys or values. Each is fetched and parsed once.

    `parse` raises BadValue for a schema that cannot be used.
    """

    def __init__(
        self, schema_type: str | None, parse: Callable[[Entry], S], topic: Setting | None = None, part: Part = "value"
    ) -> None:
        self.registry = registry.from_environment()
        self._type = schema_type
        self._parse = parse
        self._subject = Setting(f"{topic}-{part}", topic.place) if topic else None
        self._schemas: dict[SchemaId, S] = {}
        self._unusable: dict[SchemaId, tuple[float, str]] = {}

    def framed(self, data: bytes, header: bytes | None) -> tuple[S, int] | None:
        """The schema and where its data starts, or None if there is no frame. Raises BadValue or Unavailable."""
        if not self.registry:
            if header is not None:
                raise BadValue(f"a header names the record's schema, but {registry.VARIABLE} is not set")
            return None
        identity = _id_in_prefix(data) if header is None else _id_in_header(header)
        if identity is None:
            return None
        if identity not in self._schemas:
            self._schemas[identity] = self._fetch(self.registry, identity)
        return self._schemas[identity], prefix_length(data) if header is None else 0

    def _fetch(self, client: registry.Registry, identity: SchemaId) -> S:
        until, reason = self._unusable.get(identity, (0.0, ""))
        if time.monotonic() < until:
            raise BadValue(reason)
        try:
            subject = self._subject.resolve() if self._subject else None
            return self._parse(client.fetch(identity, self._type, subject))
        except BadValue as error:
            if len(self._unusable) > _MOST_DOUBTS:
                self._unusable.clear()
            self._unusable[identity] = time.monotonic() + _DOUBT, str(error)
            raise


class Prefixes:
    """What the values begin with on a topic that may hold `kinds`. Each schema is registered when it is first used."""

    def __init__(self, topic: Setting, kinds: list[EventType], entry_of: Callable[[EventType], Entry]) -> None:
        self._registry = registry.from_environment()
        self._topic = topic
        self._kinds = kinds
        self._entry_of = entry_of
        self._known: dict[EventType, bytes] = {}

    def of(self, kind: EventType) -> bytes:
        """Empty if no registry is set. Raises Unavailable."""
        if not self._registry:
            return b""
        if kind not in self._known:
            subject = registry.subject_of(self._topic, kind, self._kinds).resolve()
            self._known[kind] = BY_ID + self._registry.register(subject, self._entry_of(kind)).to_bytes(4)
        return self._known[kind]
