"""All formats. Code outside their folders finds one here, and asks it what it needs to know."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rejoinder.formats.avro.format import AVRO
from rejoinder.formats.csv.format import CSV
from rejoinder.formats.envelope.format import ENVELOPE, ENVELOPES_OR_AVRO
from rejoinder.formats.format import Format, Use
from rejoinder.formats.json.format import JSON
from rejoinder.formats.protobuf.format import PROTOBUF
from rejoinder.formats.registered_json.format import JSON_SCHEMA
from rejoinder.formats.registry import Entry, subject_of
from rejoinder.formats.xml.format import XML
from rejoinder.model.application import Application
from rejoinder.model.channels import Sink, Source
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake
from rejoinder.model.settings import Setting
from rejoinder.model.types import EventType

FORMATS: dict[str, Format] = {
    form.name: form for form in (AVRO, JSON, ENVELOPE, XML, PROTOBUF, JSON_SCHEMA, CSV, ENVELOPES_OR_AVRO)
}
_DEFAULTS: dict[Use, Format] = {"source": AVRO, "sink": ENVELOPE}


def names_for(use: Use) -> list[str]:
    return [name for name, form in FORMATS.items() if use in form.uses]


def either(names: Iterable[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} or {last}" if others else last


def find_format(written: Scalar | None, use: Use) -> Format:
    """What a source's or a sink's `format` names. Raises Mistake."""
    if written is None:
        return _DEFAULTS[use]
    if written not in names_for(use):
        raise Mistake(f"`format` must be {either(names_for(use))}, not `{written}`", written.place)
    return FORMATS[written]


class Registration(NamedTuple):
    subject: Setting
    kind: EventType
    entry: Entry


def registrations(channel: Source | Sink, kinds: Sequence[EventType], app: Application) -> Iterator[Registration]:
    """What the Schema Registry should hold for a topic of those types."""
    for kind in kinds:
        if entry := FORMATS[channel.format].registry_entry(kind, app):
            yield Registration(subject_of(channel.topic, kind, kinds), kind, entry)
