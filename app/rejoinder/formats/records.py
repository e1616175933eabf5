"""Kafka records to events. Each is offered to a fast path first; what that refuses goes to the general path."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from rejoinder.formats import changes, json_records, json_values
from rejoinder.formats.avro import records as avro_records
from rejoinder.formats.avro.framing import CONFLUENT, KEY_HEADER, SINGLE_OBJECT, VALUE_HEADER, Writers
from rejoinder.formats.avro.registry import VARIABLE as REGISTRY
from rejoinder.formats.avro.resolution import AvroField
from rejoinder.formats.avro.schema import Schema
from rejoinder.formats.event_time import PLAIN
from rejoinder.formats.fast_json import FastJson, time_function
from rejoinder.formats.fields import BytesField, Field, JsonField
from rejoinder.formats.generation import FastReader, NoFastPath, needs_general_path
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.mapping import Record, make_deletion, make_event, reads_envelopes
from rejoinder.formats.messages import ENVELOPE_HEADER, ONLY_FOR_HEADER, Message, Unavailable, headers_of
from rejoinder.kernel.sense.source_partition import Load
from rejoinder.model import times
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.types import Event, EventType
from rejoinder.model.values import BadValue

__all__ = ["Decoded", "Message", "RecordDecoder", "Unavailable"]

_LATEST_MILLISECONDS = times.LATEST // 1000
_read_header_time = time_function(PLAIN)


@dataclass
class Decoded:
    offsets: list[int] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    rejected: list[tuple[Message, str]] = field(default_factory=list)
    skipped: int = 0
    size: int = 0  # bytes of all values


class RecordDecoder:
    """Reads one source's records. It is not thread-safe, and blocks only to fetch a schema that it has not seen."""

    def __init__(self, source: Source, application: Application) -> None:
        self.source, self._application_name = source, application.name
        self._json = FastJson(source)
        self._writers = Writers(application)
        self._avro: dict[bytes, FastReader] = {}  # by the frame that a record begins with
        self._unframed: dict[bytes | None, FastReader] = {}  # by the header that names the schema, if any
        self._is_batchable = source.format != "xml" and not needs_general_path(source)
        self._is_typed = not reads_envelopes(source)
        self._needs_timestamps = not source.time and not all(kind.time for kind in source.event_types())

    def decode(self, partition: int, messages: Sequence[Message], load: Load | None = None) -> Decoded:
        """Raises only Unavailable: then give it the same messages again later."""
        prefix = f"{self.source.name}-{partition}-"
        values = [message.value() for message in messages]
        offsets = _offsets(messages)
        sizes = list(map(len, filter(None, values)))
        size = sum(sizes)
        events: Sequence[Event | None] = [None] * len(messages)
        if sizes and self._is_batchable and (size <= MOST_BYTES or max(sizes) <= MOST_BYTES) and _are_plain(messages):
            events = self._read_batch(messages, values, prefix, offsets)
            if all(events):
                return Decoded(offsets, events, [], 0, size)  # type: ignore[arg-type]
        decoded = Decoded(size=size)
        for message, offset, event in zip(messages, offsets, events, strict=True):
            try:
                if load and offset < load.end:
                    event = self.read_general(message, f"{prefix}{offset}", load.time)
                elif event is None:
                    event = self._read_one(message, prefix, offset)
            except BadValue as error:
                decoded.rejected.append((message, str(error)))
                continue
            if event:
                decoded.offsets.append(offset)
                decoded.events.append(event)
            else:
                decoded.skipped += 1
        return decoded

    def _read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> list[Event | None]:
        """Takes the whole batch to be framed as its first record is. Each one that it refuses is None."""
        first = values[0] or b""
        is_json = self._is_json(first)
        if is_json and not (self._is_typed and self._needs_timestamps):
            return self._json.read_all(values, prefix, offsets)
        cut = 0 if is_json else _frame_length(first)
        readers = self._avro if cut else {b"": self._json.read if is_json else self._read_unframed}
        events: list[Event | None] = []
        append = events.append
        for message, value, offset in zip(messages, values, offsets, strict=True):
            stamp = message.timestamp()[1]
            try:
                time = stamp * 1000 if 0 <= stamp <= _LATEST_MILLISECONDS else None
                append(readers[value[:cut]](value, time, prefix, offset))
            except Exception:
                append(None)
        return events

    def _read_one(self, message: Message, prefix: str, offset: int) -> Event | None:
        data, headers, stamp = message.value(), headers_of(message), message.timestamp()[1]
        time = stamp * 1000 if 0 <= stamp <= _LATEST_MILLISECONDS else None
        if data and self._is_batchable and len(data) <= MOST_BYTES:
            try:
                return self._read_fast(data, headers, time, prefix, offset)
            except Exception:
                pass
        return self.read_general(message, f"{prefix}{offset}")

    def _own_name(self) -> bytes:
        return f"{self._application_name.resolve()}/{self.source.name}".encode()

    def _read_fast(self, data: bytes, headers: dict[str, bytes], time: int | None, prefix: str, offset: int) -> Event:
        if self._is_json(data):
            read = self._json.read
        elif VALUE_HEADER in headers:
            read = self._unframed[headers[VALUE_HEADER]]
        else:
            read = self._avro.get(data[: _frame_length(data)]) or self._read_unframed
        if ENVELOPE_HEADER in headers or ONLY_FOR_HEADER in headers:
            raise NoFastPath
        if "ce_type" not in headers:
            return read(data, time, prefix, offset)
        if not self._is_typed and self._is_json(data):
            read = self._json.data_reader(headers["ce_type"].decode())
        if "ce_time" in headers:
            time = _read_header_time(headers["ce_time"].decode())
        event = read(data, time, *((headers["ce_id"].decode(), "") if headers.get("ce_id") else (prefix, offset)))
        named = None if self._is_typed else self.source.types.get(headers["ce_type"].decode())
        if named and named.name != event[0]:
            raise NoFastPath
        return event

    def _read_unframed(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        if data[:2] == SINGLE_OBJECT or (self._writers.registry and data[0] < 2) or self._is_json(data):
            raise NoFastPath
        return self._unframed[None](data, time, prefix, offset)

    def _is_json(self, data: bytes) -> bool:
        form = self.source.format
        return form == "json" or (form == "any" and data[:1] not in (b"\0", b"\1", b"\xc3"))

    def read_general(self, message: Message, position: str, time: int | None = None) -> Event | None:
        """One record by the general path alone. None if the source skips it. Raises BadValue or Unavailable.

        `time` stands in for Kafka's timestamp.
        """
        source, data, headers, stamp = self.source, message.value(), headers_of(message), message.timestamp()[1]
        if (meant := headers.get(ONLY_FOR_HEADER)) and meant != self._own_name():
            return None
        if data and len(data) > MOST_BYTES:
            raise too_large()
        record = Record(position, headers=headers, timestamp=stamp * 1000 if time is None and stamp >= 0 else time)
        if (key := message.key()) is not None:
            record.key = cache(partial(self._read_key, key, headers.get(KEY_HEADER)))
        if "ce_type" in headers:
            parts = {name[3:]: value for name, value in headers.items() if name.startswith("ce_")}
            record.envelope = JsonField({n: value.decode("utf-8", "surrogateescape") for n, value in parts.items()})
        if data is None or (not data and source.table):
            if source.table:
                return make_deletion(source, record)
            if "ce_type" not in headers:
                return None
        elif ENVELOPE_HEADER in headers:
            return _read_envelope(source, Record(position), data)
        elif headers.get("content-type", b"").startswith(b"application/cloudevents+json"):
            json_records.fill(record, source, data)
        elif source.format == "xml":
            from rejoinder.formats import xml_records

            xml_records.fill(record, source, xml_records.parse(data))
        elif source.format == "json":  # Confluent's JSON Schema serializer puts its frame before plain JSON
            json_records.fill(record, source, data[5:] if data[:1] == CONFLUENT else data)
        elif self._is_json(data) and VALUE_HEADER not in headers:
            json_records.fill(record, source, data)
        else:
            self._fill_avro(record, data)
        return make_event(source, record)

    def _fill_avro(self, record: Record, data: bytes) -> None:
        header, kind = record.headers.get(VALUE_HEADER), self._known_type(record)
        try:
            framed = self._writers.framed(data, header)
        except BadValue as error:
            if kind and header is None:  # a bare record may begin as a frame does
                with suppress(BadValue):
                    avro_records.fill(record, self.source, self._writers.own(kind), data)
                    return
            raise error
        if not framed and not kind:
            raise BadValue(self._why_unframed(data))
        if framed:
            self._prepare(*framed, data, header)
        elif kind and len(self.source.event_types()) == 1:
            self._prepare(self._writers.own(kind), 0, data, None)
        try:
            schema, start = framed or (self._writers.own(kind), 0)  # type: ignore[arg-type]
            avro_records.fill(record, self.source, schema, data, start)
        except BadValue as error:
            raise error if framed else BadValue(f"{self._why_unframed(data)}; read as bare Avro: {error}") from None

    def _known_type(self, record: Record) -> EventType | None:
        """The type that a record without a frame must have."""
        source = self.source
        if source.table:
            return None
        header = (source.type_from or "header:ce_type").partition("header:")[2]
        label = record.headers.get(header, b"").decode("utf-8", "replace")
        only = source.event_types() if source.listed else []
        return source.type or source.types.get(label) or (only[0] if len(only) == 1 else None)

    def _why_unframed(self, data: bytes) -> str:
        if data[:1] == CONFLUENT and not self._writers.registry:
            return f"the record seems to be in Confluent's framing, but {REGISTRY} is not set"
        if data.lstrip()[:1] in (b"{", b"<"):
            return f"the record seems to be {'JSON' if b'{' in data[:20] else 'XML'}, but the source's `format` is avro"
        return "the record is neither in Confluent's framing nor in single-object encoding"

    def _prepare(self, schema: Schema, start: int, data: bytes, header: bytes | None) -> None:
        """Generates the reader for later records of this schema."""
        if start and data[:start] not in self._avro:
            self._avro[data[:start]] = avro_records.fast_reader(self.source, schema, start)
        elif not start and header not in self._unframed:
            self._unframed[header] = avro_records.fast_reader(self.source, schema, 0)

    def _read_key(self, data: bytes, header: bytes | None) -> Field:
        if len(data) > MOST_BYTES:
            raise too_large()
        with suppress(BadValue):
            if framed := self._writers.framed(data, header):
                return AvroField(framed[0], framed[0].read(data, framed[1]))
        with suppress(BadValue):
            if data[:1] == b'"':  # Kafka Connect's JSON converter quotes a plain key
                return JsonField(json_values.parse(data))
            if data[:1] == b"{" and changes.has(wrapper := json_values.parse(data), changes.WRAPPER):
                return changes.Layers([JsonField(wrapper), JsonField(wrapper["payload"])])
        return BytesField(data)


def _offsets(messages: Sequence[Message]) -> list[int]:
    """They rise, and mostly have no gaps."""
    if messages and len(span := range(messages[0].offset(), messages[-1].offset() + 1)) == len(messages):
        return list(span)
    return [message.offset() for message in messages]


def _are_plain(messages: Sequence[Message]) -> bool:
    """Whether no header can change what the records mean."""
    try:
        for message in messages:
            if headers := message.headers():
                for name, _ in headers:
                    if name in ("ce_type", VALUE_HEADER, ENVELOPE_HEADER, ONLY_FOR_HEADER):
                        return False
    except (ValueError, SystemError):
        return False
    return True


def _frame_length(data: bytes) -> int:
    return 10 if data[:2] == SINGLE_OBJECT else {b"\0": 5, b"\1": 17}.get(data[:1], 0)


def _read_envelope(source: Source, record: Record, data: bytes) -> Event | None:
    """What `publish` sends where it cannot build the source's own form: the event as it is, time included."""
    types = {kind.name: replace(kind, time=None) for kind in source.event_types()}
    plain = Source(source.name, source.topic, "json", types)
    return make_event(plain, json_records.fill(record, plain, data))
