"""The fast path for JSON: one native pass decodes a record, checks it against its type and reads its time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rejoinder.formats.connect.fast import FastChanges
from rejoinder.formats.fast import FastReader, NativeReader, refuse
from rejoinder.formats.json.layouts import layout_of
from rejoinder.formats.messages import Message
from rejoinder.model.channels import Source
from rejoinder.model.types import Event


class FastJson:
    """`read` is a FastReader for a source's JSON records."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._plain = NativeReader()
        self._plain.learn(b"", partial(layout_of, source))
        self._changes = FastChanges(source)
        self._for_data: dict[str, FastReader] = {}
        self.read: FastReader = self._plain.read

    def read_all(
        self, values: Sequence[bytes], prefix: str, offsets: Sequence[int], messages: Sequence[Message] | None = None
    ) -> list[Event | None]:
        """Each record that it refuses is None. The `messages` have the timestamps to fall back on."""
        reader = self._changes if self._changes.suit(next(filter(None, values), None)) else self._plain
        return reader.read_all(values, prefix, offsets, messages)

    def data_reader(self, label: str) -> FastReader:
        """For the attributes alone, as a CloudEvent in binary mode holds them."""
        if label not in self._for_data:
            self._for_data[label] = FastJson(replace(self._source, type=self._source.types[label])).read
        return refuse if self._source.fields else self._for_data[label]
