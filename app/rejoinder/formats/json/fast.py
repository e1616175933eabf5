"""The fast path for JSON: one native pass decodes a record, checks it against its type and reads its time."""

from collections.abc import Sequence
from dataclasses import replace

from rejoinder.formats.connect.generated import FastChanges
from rejoinder.formats.generation import FastReader, NoFastPath, read_stamped, reads_outside_the_value, refuse
from rejoinder.formats.json.layouts import layout_of
from rejoinder.formats.messages import Message, PlainMessage
from rejoinder.model.channels import Source
from rejoinder.model.types import Event
from rejoinder.native import JsonEvents

_NO_MESSAGE = PlainMessage(None)


class FastJson:
    """`read` is a FastReader for a source's JSON records."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._events = None if reads_outside_the_value(source) else JsonEvents(layout_of(source))
        self._changes = FastChanges(source)
        self._for_data: dict[str, FastReader] = {}

    def read(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        event = self._events.read(data, time, prefix, offset) if self._events else None
        if event is None:
            raise NoFastPath
        return event

    def read_all(
        self, values: Sequence[bytes], prefix: str, offsets: Sequence[int], messages: Sequence[Message] | None = None
    ) -> list[Event | None]:
        """Each record that it refuses is None. The `messages` have the timestamps to fall back on."""
        if values and self._changes.suit(values[0]):
            stamped = messages or [_NO_MESSAGE] * len(values)
            return read_stamped({b"": self._changes.read}, 0, stamped, values, prefix, offsets)
        return self._events.read_all(values, prefix, offsets, messages) if self._events else [None] * len(values)

    def data_reader(self, label: str) -> FastReader:
        """For the attributes alone, as a CloudEvent in binary mode holds them."""
        if label not in self._for_data:
            self._for_data[label] = FastJson(replace(self._source, type=self._source.types[label])).read
        return refuse if self._source.fields else self._for_data[label]
