"""Confluent's framing, by which a key or a value of any format names its schema in the Schema Registry."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar
from uuid import UUID

from rejoinder.formats import registry
from rejoinder.model.values import BadValue

BY_ID = b"\0"
BY_GUID = b"\1"
FRAME_LENGTHS = {BY_ID: 5, BY_GUID: 17}  # by their first byte
VALUE_HEADER = "__value_schema_id"
KEY_HEADER = "__key_schema_id"
_DOUBT = 10  # seconds for which an id that does not exist is not asked for again
_MOST_DOUBTS = 10_000
S = TypeVar("S")


class RegisteredSchemas(Generic[S]):
    """Those of one `Entry.type`, each fetched once. `parse` takes what `Registry.fetch` gives, or raises BadValue."""

    def __init__(self, schema_type: str, parse: Callable[[list[str]], S]) -> None:
        self.registry = registry.from_environment()
        self._type = schema_type
        self._parse = parse
        self._schemas: dict[int | UUID, S] = {}
        self._unusable: dict[int | UUID, tuple[float, str]] = {}

    def framed(self, data: bytes, header: bytes | None) -> tuple[S, int] | None:
        """The schema and where its data starts, or None if there is no frame. Raises BadValue or Unavailable."""
        if header is not None:
            if not self.registry:
                raise BadValue(f"a header names the record's schema, but {registry.VARIABLE} is not set")
            if not (found := self.framed(header, None)):
                raise BadValue("the header that should name the record's schema holds no id")
            return found[0], 0
        length = FRAME_LENGTHS.get(data[:1])
        if not self.registry or not length or len(data) < length:
            return None
        identity = int.from_bytes(data[1:length]) if data[:1] == BY_ID else UUID(bytes=data[1:length])
        if identity not in self._schemas:
            self._schemas[identity] = self._fetch(self.registry, identity)
        return self._schemas[identity], length

    def _fetch(self, client: registry.Registry, identity: int | UUID) -> S:
        until, reason = self._unusable.get(identity, (0.0, ""))
        if time.monotonic() < until:
            raise BadValue(reason)
        try:
            return self._parse(client.fetch(identity, self._type))
        except BadValue as error:
            if len(self._unusable) > _MOST_DOUBTS:
                self._unusable.clear()
            self._unusable[identity] = time.monotonic() + _DOUBT, str(error)
            raise
