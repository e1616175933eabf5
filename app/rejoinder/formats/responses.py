"""Events to the records of sinks, and those back to envelopes."""

from collections.abc import Callable
from typing import Any

import msgspec

from rejoinder.formats import json_values
from rejoinder.formats.messages import Headers, Message, PlainMessage, headers_of
from rejoinder.model import times, values
from rejoinder.model.application import Application
from rejoinder.model.channels import Sink, Source
from rejoinder.model.types import ID, TIME, TYPE, Event, EventType
from rejoinder.model.values import BadValue

_encode = msgspec.json.Encoder().encode
_CONTENT_TYPES = {"json": b"application/json", "avro": b"application/avro", "xml": b"application/xml"}


def attributes(application: Application, event: Event) -> dict[str, Any]:
    """An event's attributes as plain data. Raises BadValue."""
    try:
        return values.attributes_writer(application.types[event[TYPE]])(event)
    except (OverflowError, ValueError):
        raise BadValue(f"a time or date in this {event[TYPE]} is outside the years 1 to 9999") from None


def _time(event: Event) -> str:
    try:
        return times.format_time(event[TIME])
    except OverflowError:
        raise BadValue(f"the time of this {event[TYPE]} is outside the years 1 to 9999") from None


def envelope(application: Application, event: Event) -> bytes:
    """One line of JSON, without its line break. Raises BadValue."""
    return _encode({"type": event[TYPE], "time": _time(event), "id": event[ID], "data": attributes(application, event)})


def cloud_event_headers(application_name: str, label: str, event: Event, form: str) -> Headers:
    """CloudEvents' binary mode, which carries the type, time and id beside a value that has no room for them."""
    return [
        ("ce_specversion", b"1.0"),
        ("ce_source", b"/" + application_name.encode()),
        ("ce_type", label.encode()),
        ("ce_id", event[ID].encode()),
        ("ce_time", _time(event).encode()),
        ("content-type", _CONTENT_TYPES[form]),
    ]


def headers(sink: Sink, application: Application) -> Callable[[Event], Headers | None]:
    """The headers to send with what `encoder` gives. An envelope needs none."""
    if sink.format == "envelope":
        return lambda event: None
    name = application.name.resolve()
    return lambda event: cloud_event_headers(name, event[TYPE], event, sink.format)


def types_of(sink: Sink, application: Application) -> list[EventType]:
    """Every type that it may take."""
    return [kind for kind in application.types if sink.types is None or any(map(kind.is_a, sink.types))]


def encoder(sink: Sink, application: Application) -> Callable[[Event], bytes]:
    """The encoder raises BadValue for an event that the format cannot hold, and Unavailable for a registry."""
    if sink.format == "avro":
        from rejoinder.formats.avro.writing import avro_encoder

        return avro_encoder(sink.topic, types_of(sink, application), application)
    if sink.format == "xml":
        from rejoinder.formats.xml_writing import write_event

        return lambda event: write_event(application.types[event[TYPE]], event)
    if sink.format == "json":
        return lambda event: _encode(attributes(application, event))
    return lambda event: envelope(application, event)


def reader(sink: Sink, application: Application) -> Callable[[Message], bytes]:
    """Gives a sink's record as an envelope line. It raises BadValue for a record that the sink cannot have written."""
    from rejoinder.formats.records import RecordDecoder

    if sink.format == "envelope":
        return lambda message: bytes(message.value() or b"null")
    kinds = types_of(sink, application)
    labels = {name: kind for kind in kinds for name in (kind.full_name, kind.name)}
    decoder = RecordDecoder(Source(sink.name, sink.topic, sink.format, labels), application)

    def read(message: Message) -> bytes:
        given = headers_of(message)
        if sink.format == "json" and "ce_type" not in given:
            given["ce_type"] = _likeliest(kinds, message.value()).name.encode()
        plain = PlainMessage(message.value(), None, list(given.items()), milliseconds=message.timestamp()[1])
        event = decoder.read_general(plain, f"{sink.name}-{message.offset()}")
        if event is None:
            raise BadValue("the record is a tombstone")
        return envelope(application, event)

    return read


def _likeliest(kinds: list[EventType], data: bytes | None) -> EventType:
    """Plain JSON does not say its type, but its names usually do."""
    value = json_values.parse(data or b"")
    names = set(value) if isinstance(value, dict) else set()
    return min(kinds, key=lambda kind: len(names ^ kind.attributes.keys()))
