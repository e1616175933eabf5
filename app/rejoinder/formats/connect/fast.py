"""The fast path for change events and a table's rows in JSON."""

import re
from collections.abc import Sequence
from functools import partial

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
        self._native = NativeReader()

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
        refused = (data for data, event in zip(values, events, strict=True) if event is None)
        if None in events and sum(map(self._learn, refused)):
            return self._native.read_all(values, prefix, offsets, messages)
        return events

    def _learn(self, data: bytes | None) -> bool:
        """Whether the record's frame is new."""
        frame, schema = _frame_of(data or b"")
        return self._native.learn(frame, partial(layout_of, self._source, schema))


def _frame_of(data: bytes) -> tuple[bytes, bytes | None]:
    """With the schema in it. A record without a wrapper, or with one in an unusual spelling, has neither."""
    start = _BEFORE_SCHEMA.match(data)
    schema = schema_of_wrapper(data) if start else None
    if not start or not schema or not data.startswith(schema, start.end()):
        return b"", None
    end = _AFTER_SCHEMA.match(data, start.end() + len(schema))
    return (data[: end.end()], schema) if end else (b"", None)
