"""The fast path for change events and a table's rows in JSON."""

import re
from collections.abc import Sequence
from functools import cached_property, partial

from rejoinder.formats.connect.in_json import schema_of_wrapper
from rejoinder.formats.connect.layouts import layout_of
from rejoinder.formats.fast import NativeReader, NoFastPath
from rejoinder.formats.mapping import is_outside, reads_envelopes
from rejoinder.formats.messages import Message
from rejoinder.model.channels import Source
from rejoinder.model.types import Event

_KEYS = (b'"op"', b'"after"', b'"source"')
_BEFORE_SCHEMA = re.compile(rb'\{ ?"schema" ?: ?')
_AFTER_SCHEMA = re.compile(rb' ?, ?"payload" ?:')


class FastChanges:
    """`read` is a FastReader. A wrapper's schema repeats byte for byte, so all before its payload is a frame."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.is_possible = not reads_envelopes(source) and not any(map(is_outside, source.paths()))

    @cached_property
    def _native(self) -> NativeReader:
        native = NativeReader()
        native.learn(b"", partial(layout_of, self._source, None))
        return native

    def suit(self, data: bytes | None) -> bool:
        """Whether the batch that begins with this record is likely one of change events."""
        return self.is_possible and data is not None and all(key in data for key in _KEYS)

    def read(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        try:
            return self._native.read(data, time, prefix, offset)
        except NoFastPath:
            if not self._learn(data):
                raise
        return self._native.read(data, time, prefix, offset)

    def read_all(
        self, values: Sequence[bytes], prefix: str, offsets: Sequence[int], messages: Sequence[Message] | None
    ) -> list[Event | None]:
        events = self._native.read_all(values, prefix, offsets, messages)
        if None in events and sum(
            self._learn(data) for data, event in zip(values, events, strict=True) if event is None
        ):
            return self._native.read_all(values, prefix, offsets, messages)
        return events

    def _learn(self, data: bytes | None) -> bool:
        """Whether the record has a schema that is new."""
        if not data or not (start := _BEFORE_SCHEMA.match(data)) or not (schema := schema_of_wrapper(data)):
            return False
        end = data.startswith(schema, start.end()) and _AFTER_SCHEMA.match(data, start.end() + len(schema))
        return self._native.learn(data[: end.end()], partial(layout_of, self._source, schema)) if end else False
