"""Kafka records to events. Each is offered to a fast path first; what that refuses goes to the general path."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.connect.fast import FastChanges
from rejoinder.formats.event_time import PLAIN, time_function
from rejoinder.formats.fast import FastReader, NoFastPath, reads_outside_the_value, refuse
from rejoinder.formats.fields import BytesField, Field, JsonField, steps_of
from rejoinder.formats.framing import VALUE_HEADERS
from rejoinder.formats.json.format import JSON
from rejoinder.formats.json.records import fill as fill_from_json
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.mapping import NOTHING, Record, make_deletion, make_event, reads_envelopes
from rejoinder.formats.messages import ENVELOPE_HEADER, ONLY_FOR_HEADER, Message, Unavailable, headers_of
from rejoinder.formats.time_context import NO_TRAIL, Context, Trail
from rejoinder.formats.unseen import Unseen
from rejoinder.kernel.sense.source_partition import Load
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.times import EARLIEST, LATEST
from rejoinder.model.types import TIME, Event
from rejoinder.model.values import BadValue

_LATEST_MILLISECONDS = LATEST // 1000 - 1
_read_header_time = time_function(PLAIN)
_MEANINGFUL_HEADERS = VALUE_HEADERS | {"ce_type", ENVELOPE_HEADER, ONLY_FOR_HEADER}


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
        self.source = source
        self._application_name = application.name
        self._reader = FORMATS[source.format].reader(source, application)
        self._key_readers = [form.key_reader(source, application) for form in FORMATS.values()]
        self._is_batchable = not reads_outside_the_value(source)
        self._is_typed = not reads_envelopes(source)
        # The headers of a CloudEvent that the source's paths may mean, and which no fast path looks at.
        self._named_in_context = {f"ce_{'.'.join(steps_of(path))}" for path in source.paths()}
        # JSON with no frame, that names its type and its time: a second try would know no more than the batch did.
        self._has_one_fast_path = source.format == JSON.name and self._is_typed and bool(source.time)
        self._rows = FastChanges(source) if source.table and source.format == JSON.name else None
        self.unseen = Unseen(source)
        self.trails = defaultdict[int, Trail](Trail)  # by partition; who does not read on in order must set them

    def decode(self, partition: int, messages: Sequence[Message], load: Load | None = None) -> Decoded:
        """Raises only Unavailable: then give it the same messages again later."""
        decoded = self._decode(partition, messages, load)
        if self.unseen.is_watching:
            for index in self.unseen.due(len(messages)):
                self._look_at(messages[index])
            self.unseen.note(decoded.events)
        return decoded

    def _look_at(self, message: Message) -> None:
        data, headers = message.value(), headers_of(message)
        if data and len(data) <= MOST_BYTES and ENVELOPE_HEADER not in headers and ONLY_FOR_HEADER not in headers:
            with suppress(BadValue, Unavailable):
                record = self._around_the_value(message, headers, "", None, NO_TRAIL)
                self._fill(record, data)
                self.unseen.look(record)

    def _decode(self, partition: int, messages: Sequence[Message], load: Load | None) -> Decoded:
        prefix = f"{self.source.name}-{partition}-"
        values = [message.value() for message in messages]
        offsets = _offsets(messages)
        sizes = list(map(len, filter(None, values)))
        size = sum(sizes)
        events: Sequence[Event | None] = [None] * len(messages)
        is_final, is_general = False, not self._is_batchable
        if sizes and self._is_batchable and (size <= MOST_BYTES or max(sizes) <= MOST_BYTES) and _are_plain(messages):
            events = self._reader.read_batch(messages, values, prefix, offsets)
            is_final = self._has_one_fast_path
            if all(events):
                if self.source.has_local_times:
                    self.trails[partition] = self.trails[partition].then_all(events)  # type: ignore[arg-type]
                return Decoded(offsets, events, [], 0, size)  # type: ignore[arg-type]
        elif self._rows and self._rows.is_possible and _are_plain(messages):
            events = [_read_row(self._rows, message, prefix, load) for message in messages]
        decoded = Decoded(size=size)
        trail = self.trails[partition]
        for message, offset, event in zip(messages, offsets, events, strict=True):
            try:
                if event is None and load and offset < load.end:
                    event = self.read_general(message, f"{prefix}{offset}", load.time, trail)
                elif event is None and (is_general or (is_final and (message.value() or b"").startswith(b"{"))):
                    event = self.read_general(message, f"{prefix}{offset}", None, trail)
                elif event is None:
                    event = self._read_one(message, prefix, offset, trail)
            except BadValue as error:
                decoded.rejected.append((message, str(error)))
                continue
            if event:
                decoded.offsets.append(offset)
                decoded.events.append(event)
                if self.source.has_local_times:
                    trail = trail.then(event[TIME])
            else:
                decoded.skipped += 1
        self.trails[partition] = trail
        return decoded

    def _read_one(self, message: Message, prefix: str, offset: int, trail: Trail) -> Event | None:
        data = message.value()
        headers = headers_of(message)
        if data and self._is_batchable and len(data) <= MOST_BYTES:
            try:
                read = self._reader.fast_reader(data, headers)
                if read is not refuse and ENVELOPE_HEADER not in headers and ONLY_FOR_HEADER not in headers:
                    return self._read_fast(read, message, headers, prefix, offset)
            except Exception:
                pass
        return self.read_general(message, f"{prefix}{offset}", None, trail)

    def _read_fast(
        self, read: FastReader, message: Message, headers: Mapping[str, bytes], prefix: str, offset: int
    ) -> Event:
        data = message.value()
        stamp = message.timestamp()[1]
        time = stamp * 1000 if 0 <= stamp <= _LATEST_MILLISECONDS else None
        if "ce_type" not in headers:
            return read(data, time, prefix, offset)
        if _is_structured(headers) or not self._named_in_context.isdisjoint(headers):
            raise NoFastPath
        if "ce_time" in headers:
            time = _read_header_time(headers["ce_time"].decode())
        event = read(data, time, *((headers["ce_id"].decode(), "") if headers.get("ce_id") else (prefix, offset)))
        named = None if self._is_typed else self.source.types.get(headers["ce_type"].decode())
        if named and named.name != event[0]:
            raise NoFastPath
        return event

    def read_general(
        self, message: Message, position: str, time: int | None = None, trail: Trail = NO_TRAIL
    ) -> Event | None:
        """One record by the general path alone. None if the source skips it. Raises BadValue or Unavailable.

        `time` stands in for Kafka's timestamp.
        """
        source = self.source
        data = message.value()
        headers = headers_of(message)
        if (meant := headers.get(ONLY_FOR_HEADER)) and meant != self._own_name():
            return None
        if data and len(data) > MOST_BYTES:
            raise too_large()
        record = self._around_the_value(message, headers, position, time, trail)
        if data is None or (not data and source.table):
            if source.table:
                return make_deletion(source, record)
            if "ce_type" not in headers:
                return None
        elif ENVELOPE_HEADER in headers:
            return _read_envelope(source, Record(position), data)
        else:
            self._fill(record, data)
        return make_event(source, record)

    def _fill(self, record: Record, data: bytes) -> None:
        if record.headers and _is_structured(record.headers):
            fill_from_json(record, self.source, data)
        else:
            self._reader.fill(record, data)

    def _around_the_value(
        self, message: Message, headers: dict[str, bytes], position: str, time: int | None, trail: Trail
    ) -> Record:
        stamp = message.timestamp()[1]
        context = Context(trail, stamp * 1000 if stamp >= 0 else None)
        record = Record(position, NOTHING, NOTHING, None, headers, context.written if time is None else time, context)
        if (key := message.key()) is not None:
            record.key = cache(partial(self._read_key, key, headers))
        if "ce_type" in headers and not _is_structured(headers):
            parts = {name[3:]: value for name, value in headers.items() if name.startswith("ce_")}
            record.envelope = JsonField({n: value.decode("utf-8", "surrogateescape") for n, value in parts.items()})
        return record

    def _own_name(self) -> bytes:
        return f"{self._application_name.resolve()}/{self.source.name}".encode()

    def _read_key(self, data: bytes, headers: Mapping[str, bytes]) -> Field:
        if len(data) > MOST_BYTES:
            raise too_large()
        for read in self._key_readers:
            with suppress(BadValue):
                if key := read(data, headers):
                    return key
        return BytesField(data)


def _is_structured(headers: Mapping[str, bytes]) -> bool:
    """Whether the value is a whole CloudEvent. Its content type decides that, whatever other headers there are."""
    content_type = headers.get("content-type") or headers.get("Content-Type") or b""
    return content_type.lstrip().lower().startswith(b"application/cloudevents+json")


def _read_row(rows: FastChanges, message: Message, prefix: str, load: Load | None) -> Event | None:
    """None leaves a table's record to the general path."""
    data, offset, stamp = message.value(), message.offset(), message.timestamp()[1]
    time = load.time if load and offset < load.end else stamp * 1000
    if not data or len(data) > MOST_BYTES or stamp < 0 or not EARLIEST <= time < LATEST:
        return None
    try:
        return rows.read(data, time, prefix, offset)
    except Exception:
        return None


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
                    if name in _MEANINGFUL_HEADERS:
                        return False
    except (ValueError, SystemError):
        return False
    return True


def _read_envelope(source: Source, record: Record, data: bytes) -> Event | None:
    """What `publish` sends where it cannot build the source's own form: the event as it is, time included."""
    types = {kind.name: replace(kind, time=None) for kind in source.event_types()}
    plain = Source(source.name, source.topic, source.format, types)
    return make_event(plain, fill_from_json(record, plain, data))
