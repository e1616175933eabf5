"""Finds the writer's schema of a Kafka record's key or value."""

import json
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from pathlib import Path

from rejoinder.formats.avro.encoding import parse
from rejoinder.formats.avro.export import SCHEMA_TYPE, fingerprint, schema_of
from rejoinder.formats.avro.resolution import connect_meaning
from rejoinder.formats.framing import Part, RegisteredSchemas, prefix_length
from rejoinder.formats.registry import Entry
from rejoinder.model.application import Application
from rejoinder.model.avro_schema import Schema, Written
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType
from rejoinder.model.values import BadValue

SINGLE_OBJECT = b"\xc3\x01"
FOLDER_VARIABLE = "REJOINDER_WRITER_SCHEMAS"
_MOST_GAINED = 6  # how many of a type's last optional attributes an older writer may lack in any combination


class Writers:
    """The schemas that records may have been written with."""

    def __init__(self, application: Application, topic: Setting | None = None, part: Part = "value") -> None:
        self.registered = RegisteredSchemas(SCHEMA_TYPE, parse_entry, topic, part)
        self._application = application
        self._foreign = dict(_from_folder(os.environ.get(FOLDER_VARIABLE)))
        self._parsed: dict[bytes | EventType, Schema] = {}

    def own(self, kind: EventType) -> Schema:
        """What a bare record of the type is read with."""
        if kind not in self._parsed:
            self._parsed[kind] = parse(schema_of(kind, self._application.schemas))
        return self._parsed[kind]

    def framed(self, data: bytes, header: bytes | None = None) -> tuple[Schema, int] | None:
        """The schema and where its data starts, or None if there is no frame. Raises BadValue or Unavailable."""
        if header is None and data[:2] == SINGLE_OBJECT and len(data) >= 10:
            return self._by_fingerprint(data[2:10]), 10
        return self.registered.framed(data, header)

    def _by_fingerprint(self, mark: bytes) -> Schema:
        if mark not in self._parsed:
            # A fingerprint leaves out logical types, so a schema that the user supplies must win over our own.
            written = self._foreign.get(mark) or self._current.get(mark) or self._earlier.get(mark)
            if written is None:
                raise BadValue(
                    f"no known schema has the fingerprint {mark.hex()}; "
                    f"put the writer's .avsc file in a folder named by {FOLDER_VARIABLE}"
                )
            self._parsed[mark] = parse(written)
        return self._parsed[mark]

    @cached_property
    def _current(self) -> dict[bytes, Written]:
        types = self._application.types
        schemas = self._application.schemas
        written = [schema_of(kind, schemas, inherited) for inherited in (False, True) for kind in types]
        return {fingerprint(schema): schema for schema in written}

    @cached_property
    def _earlier(self) -> dict[bytes, Written]:
        """The application's own schemas as they were before they gained optional or defaulted attributes."""
        earlier = {}
        for schema in self._current.values():
            fields = schema["fields"]
            gained = [n for n, field in enumerate(fields) if "default" in field]
            choices = [c for size in range(1, _MOST_GAINED + 1) for c in combinations(gained[-_MOST_GAINED:], size)]
            for lacking in (*choices, *(gained[n:] for n in range(len(gained) - _MOST_GAINED))):
                older = schema | {"fields": [field for n, field in enumerate(fields) if n not in lacking]}
                earlier[fingerprint(older)] = older
        return earlier


def frame_length(data: bytes) -> int:
    return 10 if data[:2] == SINGLE_OBJECT else prefix_length(data)


def parse_entry(entry: Entry) -> Schema:
    texts = [other.text for other in (*entry.referred_to().values(), entry)]
    try:
        *references, written = map(json.loads, texts)
    except (ValueError, TypeError, RecursionError):
        raise BadValue("the writer's schema is not JSON") from None
    return parse(written, references)


def _from_folder(folder: str | None) -> Iterator[tuple[bytes, Written]]:
    if folder and not Path(folder).is_dir():
        raise Mistake(f"{FOLDER_VARIABLE} does not name a folder", Place(folder))
    seen: dict[bytes, tuple[Path, list[object]]] = {}
    for path in sorted(Path(folder).rglob("*.avsc")) if folder else ():
        try:
            written = json.loads(path.read_bytes())
            meanings = _meanings(parse(written), set())
        except (OSError, ValueError) as error:
            raise Mistake(f"this is not an Avro schema that stands alone: {error}", Place(str(path))) from None
        mark = fingerprint(written)
        other, of_other = seen.setdefault(mark, (path, meanings))
        if of_other != meanings:
            cause = f"{other.name} has the same fingerprint and other logical types, so records could be of either"
            raise Mistake(cause, Place(str(path)), "keep only the one that the records were written with")
        yield mark, written


def _meanings(schema: Schema, seen: set[Schema]) -> list[object]:
    """What a fingerprint leaves out, and still decides a value."""
    if schema in seen:
        return []
    seen.add(schema)
    parts = [_meanings(part, seen) for part in (*schema.fields.values(), *schema.members)]
    return [schema.logical, schema.scale, connect_meaning(schema), *parts]
