"""JSON as a format."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from rejoinder.formats import json_values
from rejoinder.formats.connect import in_json
from rejoinder.formats.format import Content, Fit, Format, KeyReader, Publisher
from rejoinder.formats.json import files, samples, writing
from rejoinder.formats.json.records import JsonReader
from rejoinder.formats.json_schema import Json, envelope_of
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.types import Event, EventType


class JsonFormat(Format):
    name = "json"
    title = "JSON"
    content_type = "application/json"
    uses = ("source", "sink", "webhook", "followed file")
    reads_back_all = True
    takes_envelopes = True
    read_file = staticmethod(files.read)
    sample = staticmethod(samples.sample)

    def reader(self, source: Source, application: Application) -> JsonReader:
        return JsonReader(source)

    def key_reader(self, source: Source, application: Application) -> KeyReader:
        return in_json.JsonKeys(source).read

    def guess_type(self, kinds: Sequence[EventType], data: bytes) -> EventType:
        """Plain JSON does not say its type, but its names usually do."""
        value = json_values.parse(data)
        names = set(value) if isinstance(value, dict) else set()
        return min(kinds, key=lambda kind: len(names ^ kind.attributes.keys()))

    def split(self, body: bytes) -> list[bytes]:
        """One value, an array of them, or one a line. Each keeps its bytes."""
        body = body.removeprefix(codecs.BOM_UTF8).strip()
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            if body.startswith(b"["):
                return [bytes(item) for item in msgspec.json.decode(body, type=list[msgspec.Raw])]
            lines = [line.strip() for line in body.split(b"\n") if line.strip()]
            msgspec.json.decode(lines[0] if lines else b"", type=msgspec.Raw)
            return lines
        return [body]

    def fit(self, head: bytes, suffixes: set[str]) -> Fit:
        if not head or re.match(rb'\{\s*("|\}|$)|\[\s*(\{|\]\s*$)', head):
            return Fit.CERTAIN
        is_named = suffixes & {".json", ".jsonl", ".ndjson"}
        return Fit.LIKELY if is_named or re.search(rb'(?m)^\s*\{\s*".*\}\s*$', head[:4096]) else Fit.NONE

    def write(self, application: Application, event: Event) -> bytes:
        return writing.encode(writing.attributes(application, event))

    def publisher(self, source: Source, application: Application) -> Publisher:
        return lambda event, parts: writing.write_paths(parts)

    def describe(self, content: Content) -> list[Json]:
        payload = envelope_of(content.labels, content.body()) if content.labels else content.body()
        return [{"contentType": self.content_type, "payload": payload}]


JSON = JsonFormat()
