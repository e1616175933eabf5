"""An AsyncAPI 3.0 document for the topics that other systems write and read."""

import re
from collections.abc import Iterator
from functools import partial

from rejoinder.compiler.build import Compiled
from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.fields import steps_of
from rejoinder.formats.format import Content
from rejoinder.formats.json_schema import TEXT, TIME, Json, JsonSchemas, object_of
from rejoinder.formats.mapping import is_outside, reads_envelopes
from rejoinder.formats.responses import types_of
from rejoinder.model.application import Application
from rejoinder.model.channels import Sink, Source, TimeRule
from rejoinder.model.settings import Setting
from rejoinder.model.types import Attribute, EventType

_DEAD_LETTER = {
    "name": "DeadLetter",
    "description": "A record that could not be used, unchanged. The headers `rejoinder.*` give its origin.",
    "headers": object_of([(("rejoinder.reason",), TEXT, True)]),
}


def describe(compiled: Compiled, version: str) -> Json:
    application = compiled.application
    program = compiled.program
    made = {output.type for operator in compiled.plan.operators for output in operator.outputs}
    messages = _Messages(application)
    document: Json = {
        "asyncapi": "3.0.0",
        "info": {"title": str(application.name), "version": version},
        "channels": {},
        "operations": {},
    }
    for name, source in program.sources.items():
        _add(document, f"source.{name}", source.topic, "receive", list(messages.of_source(source)))
    for name, sink in program.sinks.items():
        if not sink.delivery:
            kinds = [kind for kind in types_of(sink, application) if sink.types or kind in made]
            _add(
                document,
                f"sink.{name}",
                sink.topic,
                "send",
                [one for kind in kinds for one in messages.of_sink(sink, kind)],
            )
    _add(document, "dead-letters", Setting(f"{application.name}.dead-letters"), "send", [_DEAD_LETTER])
    return document | {"components": {"schemas": messages.schemas.records}}


def _key(name: str) -> str:
    """A name that a reference can hold as it is."""
    return re.sub(r"[^\w.-]", lambda found: f"_{ord(found[0]):x}_", name, flags=re.ASCII)


def _add(document: Json, name: str, topic: Setting, action: str, messages: list[Json]) -> None:
    """A topic that depends on the environment has no address: a document is shared, and its values are not."""
    key = _key(name)
    address = {"address": str(topic)} if topic.is_fixed else {"address": None, "description": f"The topic `{topic}`"}
    document["channels"][key] = address | {"messages": {_key(message["name"]): message for message in messages}}
    document["operations"][f"{action}.{key}"] = {"action": action, "channel": {"$ref": f"#/channels/{key}"}}


def _time(rule: TimeRule) -> Json:
    if rule.format:
        return TEXT | {"description": f"The event's time, as {rule.format} in {rule.zone}"}
    if rule.unit:
        return {"type": "number", "description": f"The event's time, in {rule.unit} since 1970"}
    return {"type": ["string", "number"], "description": "The event's time, as RFC 3339 or a count since 1970"}


def _own_spelling(rule: TimeRule, attribute: Attribute) -> Json:
    counted = f"In {rule.unit}" if attribute.type.kind == "duration" else f"In {rule.unit} since 1970"
    held = "string" if rule.format else "number"
    return {
        "type": [held, "null"] if attribute.type.optional else held,
        "description": f"As {rule.format} in {rule.zone}" if rule.format else counted,
    }


class _Messages:
    def __init__(self, application: Application) -> None:
        self.schemas = JsonSchemas("#/components/schemas/")
        self._application = application

    def of_sink(self, sink: Sink, kind: EventType) -> list[Json]:
        form = FORMATS[sink.format]
        message: Json = {"name": kind.name}
        if not form.writes_envelopes:
            context = {"ce_specversion": TEXT, "ce_source": TEXT, "ce_type": TEXT | {"enum": [kind.name]}}
            context |= {"ce_id": TEXT, "ce_time": TIME}
            message["headers"] = object_of(((name,), part, True) for name, part in context.items())
        paths = {name: name for name in kind.attributes}
        content = Content(kind.name, kind, self._application, paths, partial(self.schemas.of_record, kind))
        return [message | described for described in form.describe(content)]

    def of_source(self, source: Source) -> Iterator[Json]:
        for kind in [source.table.put] if source.table else source.event_types():
            name = source.table.entity if source.table else kind.name
            labels = [label for label, other in source.types.items() if other is kind]
            places = self._places(source, kind, labels)
            message: Json = {"name": name}
            if headers := [((w[7:],), TEXT, needed) for w, (_, needed) in places.items() if w.startswith("header:")]:
                message["headers"] = object_of(headers)
            if source.table:
                message["summary"] = f"An instance of {name}. A tombstone deletes the one that its key names."
            paths = {attribute: source.path_of(attribute) for attribute in kind.attributes}
            body = partial(object_of, [(steps_of(w), *place) for w, place in places.items() if not is_outside(w)])
            content = Content(name, kind, self._application, paths, body, labels if reads_envelopes(source) else ())
            yield from (message | described for described in FORMATS[source.format].describe(content))

    def _places(self, source: Source, kind: EventType, labels: list[str]) -> dict[str, tuple[Json, bool]]:
        """What stands at each place that the source reads, and whether it must."""
        places = {source.path_of(n): (self.schemas.of_attribute(a), a.required) for n, a in kind.attributes.items()}
        for name, rule in source.rules.items():
            if name in kind.attributes and (rule.unit or rule.format):
                places[rule.field] = _own_spelling(rule, kind.attributes[name]), kind.attributes[name].required
        if source.type_from:
            numbers = [int(label) for label in labels if label.isascii() and label.isdigit()]
            places[source.type_from] = {"enum": [*labels, *numbers]}, True
        if source.time:
            places[source.time.field] = _time(source.time), True
        return places
