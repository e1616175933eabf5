"""Events to the records of sinks, and those back to envelopes."""

from collections.abc import Callable

from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.envelope.writing import cloud_event_headers, envelope
from rejoinder.formats.format import Encoder
from rejoinder.formats.messages import Headers, Message, PlainMessage, headers_of
from rejoinder.formats.records import RecordDecoder
from rejoinder.model.application import Application
from rejoinder.model.channels import Sink, Source
from rejoinder.model.types import TYPE, Event, EventType
from rejoinder.model.values import BadValue


def headers(sink: Sink, application: Application) -> Callable[[Event], Headers | None]:
    """The headers to send with what `encoder` gives."""
    form = FORMATS[sink.format]
    if form.writes_envelopes:
        return lambda event: None
    name = application.name.resolve()
    return lambda event: cloud_event_headers(name, event[TYPE], event, form.content_type)


def types_of(sink: Sink, application: Application) -> list[EventType]:
    """Every type that it may take."""
    return [kind for kind in application.types if sink.types is None or any(map(kind.is_a, sink.types))]


def encoder(sink: Sink, application: Application) -> Encoder:
    """The encoder raises BadValue for an event that the format cannot hold, and Unavailable for a registry."""
    return FORMATS[sink.format].encoder(sink.topic, types_of(sink, application), application)


def reader(sink: Sink, application: Application) -> Callable[[Message], bytes]:
    """Gives a sink's record as an envelope line. It raises BadValue for a record that the sink cannot have written."""
    form = FORMATS[sink.format]
    if form.writes_envelopes:
        return lambda message: bytes(message.value() or b"null")
    kinds = types_of(sink, application)
    labels = {name: kind for kind in kinds for name in (kind.full_name, kind.name)}
    decoder = RecordDecoder(Source(sink.name, sink.topic, sink.format, labels), application)

    def read(message: Message) -> bytes:
        given = headers_of(message)
        if "ce_type" not in given and (kind := form.guess_type(kinds, message.value() or b"")):
            given["ce_type"] = kind.name.encode()
        plain = PlainMessage(message.value(), None, list(given.items()), milliseconds=message.timestamp()[1])
        event = decoder.read_general(plain, f"{sink.name}-{message.offset()}")
        if event is None:
            raise BadValue("the record is a tombstone")
        return envelope(application, event)

    return read
