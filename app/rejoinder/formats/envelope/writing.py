"""Writes what an envelope holds beside the attributes: in the envelope, or in the headers of another format."""

from rejoinder.formats.json.writing import attributes, encode
from rejoinder.formats.messages import Headers
from rejoinder.model import times
from rejoinder.model.application import Application
from rejoinder.model.types import ID, TIME, TYPE, Event, EventType
from rejoinder.model.values import BadValue


def envelope(application: Application, event: Event, label: str | None = None, kind: EventType | None = None) -> bytes:
    """One line of JSON, without its line break. Raises BadValue."""
    label = event[TYPE] if label is None else label
    return encode({"type": label, "time": _time(event), "id": event[ID], "data": attributes(application, event, kind)})


def cloud_event_headers(application_name: str, label: str, event: Event, content_type: str) -> Headers:
    """CloudEvents' binary mode, which carries the type, time and id beside a value that has no room for them."""
    return [
        ("ce_specversion", b"1.0"),
        ("ce_source", b"/" + application_name.encode()),
        ("ce_type", label.encode()),
        ("ce_id", event[ID].encode()),
        ("ce_time", _time(event).encode()),
        ("content-type", content_type.encode()),
    ]


def _time(event: Event) -> str:
    try:
        return times.format_time(event[TIME])
    except OverflowError:
        raise BadValue(f"the time of this {event[TYPE]} is outside the years 1 to 9999") from None
