"""The sections of an application's YAML, as pydantic models. Their text keeps its place for later errors."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field

from rejoinder.model.document import Entries
from rejoinder.model.reading import Choice, Count, Declaration, Duration, Text, Texts, Value


class TimeSettings(Declaration):
    lateness: Text | None = None
    max_lateness: Text | None = None
    idle: Text | None = None
    late: Annotated[Literal["process", "dead-letter"], Choice] | None = None
    max_ahead: Text | None = None


class Typed(Declaration):
    """A field, input, parameter or entity attribute: `T`, or `{type: T, default: v}`."""

    shorthand = "type"
    type: Text
    default: Value | None = None
    description: Text | None = None


class EventDeclaration(Declaration):
    fields: dict[Text, Typed] | None = None
    extends: Text | None = None
    time: Text | None = None
    id: Text | None = None
    description: Text | None = None


class SourceField(Declaration):
    """Where an attribute stands, and how it is written if it is a time, date or duration."""

    shorthand = "field"
    field: Text | None = None
    unit: Annotated[Literal["s", "ms", "us", "ns"], Choice] | None = None
    format: Text | None = None
    zone: Text | None = None


class TimeField(SourceField):
    field: Text


class HttpDeclaration(Declaration):
    shorthand = "path"
    path: Text
    token: Text | None = None


class SourceDeclaration(TimeSettings):
    topic: Text
    format: Text | None = None
    type: Text | None = None
    type_from: Text | None = None
    types: Value | None = None
    fields: dict[Text, SourceField] = Field(default_factory=dict)
    columns: Texts | None = None
    time: TimeField | None = None
    start: Text | None = None
    dedupe: Text | None = None
    table: Text | None = None
    http: HttpDeclaration | None = None
    file: Text | None = None


class WebhookDeclaration(Declaration):
    shorthand = "url"
    url: Text
    method: Annotated[Literal["POST", "PUT", "PATCH", "DELETE"], Choice] = "POST"
    path: Texts | None = None
    query: dict[Text, Text] = Field(default_factory=dict)
    headers: dict[Text, Text] = Field(default_factory=dict)
    body: Value | None = None
    secret: Text | None = None
    ca_file: Text | None = None


class MailDeclaration(Declaration):
    host: Text
    port: Text | None = None
    tls: Text | None = None
    username: Text | None = None
    password: Text | None = None
    ca_file: Text | None = None
    sender: Text | None = Field(None, alias="from")
    to: Texts
    cc: Texts | None = None
    subject: Text | None = None
    body: Text | None = None


class SinkDeclaration(Declaration):
    types: Texts
    origins: Texts | None = Field(None, alias="from")
    topic: Text | None = None
    format: Text | None = None
    key: Value | None = None
    webhook: WebhookDeclaration | None = None
    email: MailDeclaration | None = None
    command: Value | None = None
    timeout: Duration | None = None
    retry: Duration | None = None
    in_flight: Count = 1


class ServiceDeclaration(Declaration):
    rules: Texts | None = None
    origins: Texts | None = Field(None, alias="from")
    python: Text | None = None
    takes: Texts | None = None
    emits: Texts | None = None
    correlation: Text | None = None


class BandDeclaration(Declaration):
    match: dict[Text, Value] | None = None
    references: dict[Text, Value] | None = None
    set: Text | None = None
    knowledge: Text | None = None


class CorrelationDeclaration(Declaration):
    match: dict[Text, Value] | None = None
    knowledge: Text | None = None
    bands: list[BandDeclaration] | None = None
    expire: Text
    complete: dict[Text, Text] = Field(default_factory=dict)
    linger: Text | None = None
    partition_by: Text | None = None


class KnowledgeDeclaration(Declaration):
    synonyms: list[Texts] | None = None
    file: Text | None = None
    python: Text | None = None


class PatternDeclaration(Declaration):
    description: Text | None = None
    inputs: dict[Text, Typed] = Field(default_factory=dict)
    correlation: Text | None = None
    nodes: dict[Text, Value]  # each kind of node declares its own keys

    @property
    def signals(self) -> list[str]:
        return [name.text for name, node in self.nodes.items() if isinstance(node, Entries) and "signal" in node]


class StepDeclaration(Declaration):
    emit: Text | None = None
    update: Text | None = None
    do: Text | None = None
    when: Text | None = None
    for_each: Value | None = None
    arguments: dict[Text, Value] = Field(default_factory=dict, alias="with")
    key: dict[Text, Value] | None = None
    operations: dict[Text, Value] = Field(default_factory=dict)

    @classmethod
    def arrange(cls, entries: Entries) -> dict[Any, Any]:
        """An update's other keys are operations, which only the kind of business object knows."""
        if "update" not in entries:
            return entries
        own = {key: value for key, value in entries.items() if key in ("update", "when", "for_each", "key")}
        return {**own, "operations": {key: value for key, value in entries.items() if key not in own}}


class ActionDeclaration(Declaration):
    description: Text | None = None
    inputs: dict[Text, Typed] = Field(default_factory=dict)
    steps: list[StepDeclaration]


class FunctionDeclaration(Declaration):
    description: Text | None = None
    inputs: dict[Text, Typed] = Field(default_factory=dict)
    type: Text | None = None  # of its result
    value: Text


class RuleDeclaration(Declaration):
    reset: Value | None = None  # these four are those of a signal
    limit: Value | None = None
    silence: Value | None = None
    silence_per: Value | None = None
    description: Text | None = None
    enabled: Text | None = None
    pattern: Value | None = None
    arguments: dict[Text, Value] = Field(default_factory=dict, alias="with")
    event: Text | None = None
    when: Text | None = None
    calendar: Text | None = None
    correlation: Text | None = None
    then: Value
