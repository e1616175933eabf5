"""The fast path for JSON: msgspec checks a record against a Struct for its type; generated code makes the event."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any, Union

import msgspec

from rejoinder.formats.connect.generated import FastChanges
from rejoinder.formats.generation import SKIPPED, FastReader, NoFastPath, reads_outside_the_value, refuse
from rejoinder.formats.json.events import event_struct, label_struct
from rejoinder.formats.json.habits import KeyHabits
from rejoinder.formats.mapping import reads_envelopes
from rejoinder.model.channels import Source
from rejoinder.model.types import Event

Decode = Callable[[bytes], Any]  # gives a Struct whose method `event` does the rest
_LOOK_EVERY = 16  # of the records that are refused


class FastJson:
    """`read` is a FastReader for a source's JSON records. It learns from those that it refuses."""

    def __init__(self, source: Source) -> None:
        self.read: FastReader = refuse
        self.changes = FastChanges(source)
        self._source = source
        self._decode: Decode | None = None  # for all records, if one will do
        self._by_label: dict[Any, Decode] = {}
        self._envelopes: dict[str, Any] = {}  # Structs, by label
        self._for_data: dict[str, FastReader] = {}
        self._habits = defaultdict[str, KeyHabits](KeyHabits)  # by label
        self._label_habits = KeyHabits()
        self._label: Decode = refuse
        self._refused = 0
        if reads_outside_the_value(source):
            return
        self.read = self._read_one if source.type else self._read_by_label
        if source.type:
            self._generate("")
        else:
            self._generate_label()
        if reads_envelopes(source):
            self._generate(*source.types)

    def read_all(self, data: Sequence[bytes], prefix: str, offsets: Sequence[int]) -> list[Event | None]:
        """Reads records that hold their own time. Each one that it refuses is None."""
        events: list[Event | None] = []
        are_changes = bool(data) and self.changes.suit(data[0])
        decode = None if are_changes else self._decode
        if decode:
            records: list[Any] = []
            with suppress(Exception):  # what was read so far stays, and the last loop goes on from there
                records.extend(map(decode, data))  # in a pass of its own, which is a sixth quicker
            with suppress(Exception):
                for record, offset in zip(records, offsets, strict=False):
                    events.append(record.event(None, prefix, offset))
            data, offsets = data[len(events) :], offsets[len(events) :]
        read = self.changes.read if are_changes else self._read_one if decode else self.read
        for value, offset in zip(data, offsets, strict=True):
            try:
                events.append(read(value, None, prefix, offset))
            except Exception:
                events.append(None)
        return events

    def data_reader(self, label: str) -> FastReader:
        """For the attributes alone, as a CloudEvent in binary mode holds them."""
        if label not in self._for_data:
            self._for_data[label] = FastJson(replace(self._source, type=self._source.types[label])).read
        return refuse if self._source.fields else self._for_data[label]

    def _read_one(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        try:
            event: Event = (self._decode or refuse)(data).event(time, prefix, offset)  # type: ignore[union-attr]
        except Exception:
            if not self._learn(data):
                raise
            return self._read_one(data, time, prefix, offset)
        return event

    def _read_by_label(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        try:
            label = self._label(data).event()
            decode = self._by_label.get(label) or self._decoder_for(label)
            return decode(data).event(time, prefix, offset) if decode else SKIPPED
        except Exception:
            if not self._learn(data):
                raise
            return self._read_by_label(data, time, prefix, offset)

    def _decoder_for(self, label: str | int) -> Decode | None:
        if str(label) in self._source.types:
            if str(label) not in self._by_label:
                self._generate(str(label))
            self._by_label[label] = self._by_label[str(label)]
            return self._by_label[label]
        if not self._source.listed or label == "":
            raise NoFastPath
        return None

    def _generate_label(self) -> None:
        self._label = refuse
        with suppress(NoFastPath):
            self._label = _decoder(label_struct(self._source, self._label_habits))

    def _generate(self, *labels: str) -> None:
        """Makes the decoders for those labels anew. One whose type has no fast path refuses every record."""
        source = self._source
        has_envelopes = reads_envelopes(source)
        self._by_label = {label: decode for label, decode in self._by_label.items() if str(label) not in labels}
        for label in labels:
            kind = source.type or source.types[label]
            self._by_label[label] = refuse
            self._envelopes.pop(label, None)
            with suppress(NoFastPath):
                struct = event_struct(source, kind, self._habits[label], label if has_envelopes else None)
                if has_envelopes:
                    self._envelopes[label] = struct
                else:
                    self._by_label[label] = _decoder(struct)
        if source.type:
            self._decode = self._by_label[""]
        elif self._envelopes:
            self._decode = _decoder(Union[tuple(self._envelopes.values())])  # noqa: UP007
            self._by_label |= dict.fromkeys(self._envelopes, self._decode)

    def _learn(self, data: bytes) -> bool:
        """Whether the record is worth another try. Spellings change ever more seldom, since a topic may mix them."""
        self._refused += 1
        may_respell = self._refused.bit_count() == 1
        if not may_respell and self._refused > _LOOK_EVERY and self._refused % _LOOK_EVERY:
            return False
        source, body, label = self._source, msgspec.json.decode(data), ""
        if not source.type:
            while _adopt(self._label_habits, body, may_respell):
                self._generate_label()
            label = str(self._label(data).event())
            if label not in source.types:
                return False
            self._decoder_for(label)
        has_learned = False
        while _adopt(self._habits[label], body["data"] if reads_envelopes(source) else body, may_respell):
            self._generate(label)
            has_learned = True
        return has_learned


def _adopt(habits: KeyHabits, body: Any, may_respell: bool) -> bool:
    return (may_respell and habits.learn_spellings(body)) or habits.learn_others(body)


def _decoder(annotation: Any) -> Decode:
    return msgspec.json.Decoder(annotation, float_hook=Decimal).decode
