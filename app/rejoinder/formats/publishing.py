"""Events to the records of a source: what `publish` and the client send."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.envelope.writing import cloud_event_headers, envelope
from rejoinder.formats.event_time import attribute_for_time, time_of_attribute, write_by_own_rule, write_time
from rejoinder.formats.format import ValuesByPath
from rejoinder.formats.json.writing import write_paths
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.mapping import is_outside, reads_envelopes
from rejoinder.formats.messages import ENVELOPE_HEADER, Headers, PlainMessage
from rejoinder.formats.records import RecordDecoder
from rejoinder.model import values
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.types import FIRST_ATTRIBUTE, STRING, TIME, TYPE, Event, EventType, Type

_AS_IT_IS = Type("plain")  # `values.write` leaves such a value alone


class Outgoing(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers


def writer(source: Source, application: Application) -> Callable[[Event], Outgoing]:
    """Gives a record that the source reads back as that event. It raises BadValue or Unavailable.

    The record is in the source's own form. Where that cannot be built, as for an XPath with a function in it, the
    record is an envelope with a header that says so.
    """
    return _Writer(source, application).write


class _Writer:
    def __init__(self, source: Source, application: Application) -> None:
        self._source = source
        self._application = application
        self._name = application.name.resolve()
        self._kinds = {kind.name: kind for kind in source.event_types()}
        self._labels = {kind.name: label for label, kind in reversed(source.types.items())}
        self._labels |= {label: label for label, kind in source.types.items() if label == kind.name}
        self._is_mapped = bool(source.fields or source.rules or source.time or source.type_from or source.table)
        self._decoder = RecordDecoder(source, application)
        self._format = FORMATS[source.format]
        self._publish = self._format.publisher(source, application)

    def write(self, event: Event) -> Outgoing:
        if event[TYPE] not in self._kinds:
            raise values.BadValue(f"the source `{self._source.name}` does not take {event[TYPE]}")
        kind = self._kinds[event[TYPE]]
        if not self._source.time:
            event = _with_own_time(kind, event)
        record = self._natural(kind, event)
        if record is None:
            value = envelope(self._application, event, kind=kind)
            record = Outgoing(self._table_key(kind, event), value, [(ENVELOPE_HEADER, b"1")])
        if len(record.value or b"") > MOST_BYTES:
            raise too_large()
        return record

    def _natural(self, kind: EventType, event: Event) -> Outgoing | None:
        if not self._is_mapped and self._format.reads_back_all:
            return self._build(kind, event)
        with suppress(ValueError, TypeError):  # a path that cannot be built, or two that clash
            record = self._build(kind, event)
            back = self._decoder.read_general(PlainMessage(record.value, record.key, record.headers), "")
            if back and _alike(self._source, kind, back, event):
                return record
        return None

    def _build(self, kind: EventType, event: Event) -> Outgoing:
        label = self._labels.get(kind.name, kind.name)
        if not self._is_mapped and self._format.takes_envelopes and reads_envelopes(self._source):
            return Outgoing(None, envelope(self._application, event, label), [])
        return self._mapped(kind, event, label)

    def _mapped(self, kind: EventType, event: Event, label: str) -> Outgoing:
        source = self._source
        parts = self._parts(kind, event, label)
        headers = cloud_event_headers(self._name, label, event, self._format.content_type)
        outside = {where: parts.pop(where) for where in list(parts) if is_outside(where)}
        texts = {where: values.write_key(*part).encode() for where, part in outside.items() if part[1] is not None}
        headers += [(where[7:], text) for where, text in texts.items() if where.startswith("header:")]
        in_key = {where[4:]: part for where, part in outside.items() if where.startswith("key:")}
        key = write_paths(in_key) if in_key else texts.get("key") or self._table_key(kind, event)
        if source.table and kind is source.table.delete:
            return Outgoing(key, None, headers)
        return Outgoing(key, self._publish(event, parts), headers)

    def _parts(self, kind: EventType, event: Event, label: str) -> ValuesByPath:
        """Each value by the place where the source looks for it."""
        source = self._source
        pairs = zip(kind.attributes.values(), event[FIRST_ATTRIBUTE:], strict=True)
        parts = {source.path_of(attribute.name): (attribute.type, value) for attribute, value in pairs}
        for name, rule in source.rules.items():
            if name in kind.attributes and (value := event[kind.position(name)]) is not None:
                parts[rule.field] = _AS_IT_IS, write_by_own_rule(rule, kind.attributes[name].type, value)
        if source.type_from:
            parts.setdefault(source.type_from, (STRING, label))
        if source.time:
            written = write_time(source.time, event[TIME])
            held = parts.get(source.time.field, (_AS_IT_IS,))[0]
            parts[source.time.field] = _AS_IT_IS, str(written) if held.kind == "string" else written
        return parts

    def _table_key(self, kind: EventType, event: Event) -> bytes | None:
        """A compacted topic needs the entity's key."""
        if not self._source.table:
            return None
        parts = {n: (a.type, event[kind.position(n)]) for n, a in self._source.table.delete.attributes.items()}
        return write_paths(parts) if len(parts) != 1 else values.write_key(*parts.popitem()[1]).encode()


def _with_own_time(kind: EventType, event: Event) -> Event:
    """An event that was moved in time needs its time attribute moved too."""
    if not kind.time:
        return event
    position = kind.position(kind.time)
    held = kind.attributes[kind.time].type
    with suppress(values.BadValue):
        if event[position] is None or time_of_attribute(held, event[position]) == event[TIME]:
            return event
    return (*event[:position], attribute_for_time(held, event[TIME]), *event[position + 1 :])


def _alike(source: Source, kind: EventType, back: Event, event: Event) -> bool:
    """An attribute that shares its field with the event's time follows that time."""
    shared = [n for n in kind.attributes if source.time and source.path_of(n) == source.time.field]
    free = [kind.position(name) for name in shared]
    return all(n in free or ours == theirs for n, (ours, theirs) in enumerate(zip(event, back, strict=True)))
