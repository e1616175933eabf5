"""The sections of an application's YAML, as pydantic models. Their text keeps its place for later errors.

The sentence under a key is what `rejoinder keys` and editors say of it.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field

from rejoinder.model.document import Entries
from rejoinder.model.reading import Choice, Count, Declaration, Duration, Text, Texts, Value


class TimeSettings(Declaration):
    lateness: Text | None = None
    """How far an event may lag: a duration, or `auto` (the default), which learns it."""
    max_lateness: Text | None = None
    """The most lateness that `auto` learns. The default is `5m`."""
    idle: Text | None = None
    """How long a partition with nothing left to read holds time back: a duration, or `auto` (the default)."""
    late: Annotated[Literal["process", "dead-letter"], Choice] | None = None
    """What happens to a late event. The default is `process`."""
    max_ahead: Text | None = None
    """An event further ahead of the wall clock than this is a dead letter. The default is `1h`."""


class Typed(Declaration):
    """A field, input, parameter or entity attribute: `T`, or `{type: T, default: v}`."""

    shorthand = "type"
    type: Text
    """The type, such as `long`, `string` or `optional<timestamp>`."""
    default: Value | None = None
    """The value that is used if none is given."""
    description: Text | None = None
    """What it is for, in your own words."""


class EventDeclaration(Declaration):
    fields: dict[Text, Typed] | None = None
    """The attributes, by name."""
    extends: Text | None = None
    """The parent type. Whatever reads a type also reads its subtypes."""
    time: Text | None = None
    """The attribute that holds the event's time."""
    id: Text | None = None
    """The attribute that holds the event's id."""
    description: Text | None = None
    """What it is for, in your own words."""


class SourceField(Declaration):
    """Where an attribute stands, and how it is written if it is a time, date or duration."""

    shorthand = "field"
    field: Text | None = None
    """The place in the record: a path, a column, `header:NAME`, `key` or `key:PATH`."""
    unit: Annotated[Literal["s", "ms", "us", "ns"], Choice] | None = None
    """What a number counts."""
    format: Text | None = None
    """How a time is written, as for Python's `strptime`."""
    zone: Text | None = None
    """The zone of times that name none. The default is UTC."""


class TimeField(SourceField):
    field: Text


class HttpDeclaration(Declaration):
    shorthand = "path"
    path: Text
    """The path that takes POSTs."""
    token: Text | None = None
    """The token that a sender must give."""


class SourceDeclaration(TimeSettings):
    topic: Text
    """The topic that it reads."""
    format: Text | None = None
    """`avro` (the default), `json`, `xml`, `protobuf` or `json-schema`."""
    type: Text | None = None
    """The one type of all its records."""
    type_from: Text | None = None
    """The place of a label that names each record's type."""
    types: Value | None = None
    """The types to take: a list, or a map from labels. Other records are skipped."""
    fields: dict[Text, SourceField] = Field(default_factory=dict)
    """The place of each attribute that does not go by its own name, or how its time is written."""
    columns: Texts | None = None
    """The names of the columns of a CSV file that has no header."""
    time: TimeField | None = None
    """The place of the event's time, and how it is written."""
    start: Text | None = None
    """Where it first begins to read: `earliest` (the default), `latest`, or a duration back from then."""
    dedupe: Text | None = None
    """An event is dropped if one of the same type and declared id came at most this long before."""
    table: Text | None = None
    """The entity that its records keep up to date."""
    http: HttpDeclaration | None = None
    """It also takes POSTs, and writes them to its topic."""
    file: Text | None = None
    """A log file that a worker follows, and writes to the topic."""


class WebhookDeclaration(Declaration):
    shorthand = "url"
    url: Text
    """The address. It is a literal, so that no event chooses the host."""
    method: Annotated[Literal["POST", "PUT", "PATCH", "DELETE"], Choice] = "POST"
    """The HTTP method. The default is `POST`."""
    path: Texts | None = None
    """Steps to add to the address's path."""
    query: dict[Text, Text] = Field(default_factory=dict)
    """Parameters to add to the address."""
    headers: dict[Text, Text] = Field(default_factory=dict)
    """Headers to send."""
    body: Value | None = None
    """An expression, or a mapping or list with expressions in it."""
    secret: Text | None = None
    """The secret with which each request is signed."""
    ca_file: Text | None = None
    """The PEM certificates to trust, in place of the system's."""


class MailDeclaration(Declaration):
    host: Text
    """The mail server."""
    port: Text | None = None
    """Its port. The default is 587, 465 or 25, by `tls`."""
    tls: Text | None = None
    """`starttls`, `implicit` or `none`."""
    username: Text | None = None
    """The name to log in with."""
    password: Text | None = None
    """The password to log in with."""
    ca_file: Text | None = None
    """The PEM certificates to trust, in place of the system's."""
    sender: Text | None = Field(None, alias="from")
    """The sender's address."""
    to: Texts
    """The addresses of the receivers."""
    cc: Texts | None = None
    """The addresses that get a copy."""
    subject: Text | None = None
    """The subject. The default is the event's type."""
    body: Text | None = None
    """The text. The default is the event's envelope."""


class SinkDeclaration(Declaration):
    types: Texts
    """The event types that it takes, with their subtypes."""
    origins: Texts | None = Field(None, alias="from")
    """The only sources and services whose events it takes."""
    topic: Text | None = None
    """The topic that it writes."""
    format: Text | None = None
    """`envelope` (the default), `json`, `avro`, `xml`, `protobuf` or `json-schema`."""
    key: Value | None = None
    """Responses with the same key share a partition."""
    webhook: WebhookDeclaration | None = None
    """It calls an address for each response."""
    email: MailDeclaration | None = None
    """It sends a mail for each response."""
    command: Value | None = None
    """It runs a program for each response: a list of the program and its arguments."""
    timeout: Duration | None = None
    """How long one attempt to deliver may take. The default is `30s`."""
    retry: Duration | None = None
    """How long it tries again before the response becomes a dead letter. The default is `10m`."""
    in_flight: Count = 1
    """How many deliveries run at once on each partition. Only 1, the default, keeps their order."""


class ServiceDeclaration(Declaration):
    rules: Texts | None = None
    """The rules that it runs."""
    origins: Texts | None = Field(None, alias="from")
    """The only sources and services whose events it reads."""
    python: Text | None = None
    """A Python function that it calls for each event, as `module:function`."""
    takes: Texts | None = None
    """The event types that the function gets."""
    emits: Texts | None = None
    """The event types that the function may return."""
    correlation: Text | None = None
    """The set with whose sessions the function keeps a dictionary."""


class BandDeclaration(Declaration):
    match: dict[Text, Value] | None = None
    """The key of each event type. Events with equal keys are linked."""
    references: dict[Text, Value] | None = None
    """For each event type, the id of the event that it refers to."""
    set: Text | None = None
    """Another set, whose bands link events here too."""
    knowledge: Text | None = None
    """The knowledge that says which keys of `match` mean the same."""


class CorrelationDeclaration(Declaration):
    match: dict[Text, Value] | None = None
    """The key of each event type, for a set with one band."""
    knowledge: Text | None = None
    """The knowledge that says which keys of `match` mean the same."""
    bands: list[BandDeclaration] | None = None
    """The ways in which events are linked, if there are several."""
    expire: Text
    """How long a session lasts after its last event, or `never`."""
    complete: dict[Text, Text] = Field(default_factory=dict)
    """The session closes once it has this many events of each of these types."""
    linger: Text | None = None
    """How much longer a complete session stays open."""
    partition_by: Text | None = None
    """An attribute that linked events share, so that a set with several bands can spread over partitions."""


class KnowledgeDeclaration(Declaration):
    synonyms: list[Texts] | None = None
    """Groups of keys that mean the same."""
    file: Text | None = None
    """A CSV file with one such group in each row."""
    python: Text | None = None
    """A Python function that gives the canonical key, as `module:function`."""


class PatternDeclaration(Declaration):
    description: Text | None = None
    """What it is for, in your own words."""
    inputs: dict[Text, Typed] = Field(default_factory=dict)
    """The values that a rule gives it, which it reads as `$name`."""
    correlation: Text | None = None
    """The set in whose sessions it runs."""
    nodes: dict[Text, Value]  # each kind of node declares its own keys
    """The nodes, by name."""

    @property
    def signals(self) -> list[str]:
        return [name.text for name, node in self.nodes.items() if isinstance(node, Entries) and "signal" in node]


class StepDeclaration(Declaration):
    emit: Text | None = None
    """The type of the event that it makes."""
    update: Text | None = None
    """The business object that it changes. `add`, `set`, `sample` or `delete` beside it says how."""
    do: Text | None = None
    """The action that it runs."""
    when: Text | None = None
    """The step is done only if this holds."""
    for_each: Value | None = None
    """A list. The step is repeated with `item` set to each element."""
    arguments: dict[Text, Value] = Field(default_factory=dict, alias="with")
    """The attributes of the event, or the inputs of the action."""
    key: dict[Text, Value] | None = None
    """The key of the instance that it changes."""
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
    """What it is for, in your own words."""
    inputs: dict[Text, Typed] = Field(default_factory=dict)
    """The values that a step gives it, which it reads as `$name`."""
    steps: list[StepDeclaration]
    """What it does."""


class FunctionDeclaration(Declaration):
    description: Text | None = None
    """What it is for, in your own words."""
    inputs: dict[Text, Typed] = Field(default_factory=dict)
    """Its arguments, in order."""
    type: Text | None = None
    """The type of its result."""
    value: Text
    """The expression that gives its result."""


class RuleDeclaration(Declaration):
    description: Text | None = None
    """What it is for, in your own words."""
    enabled: Text | None = None
    """`false` switches the rule off."""
    pattern: Value | None = None
    """The name of a pattern, or a pattern written in place."""
    arguments: dict[Text, Value] = Field(default_factory=dict, alias="with")
    """Values for the pattern's inputs."""
    event: Text | None = None
    """In place of a pattern: the event type that the rule responds to."""
    when: Text | None = None
    """With `event`: the condition that the event must meet."""
    calendar: Text | None = None
    """With `event`: the calendar whose working time counts."""
    correlation: Text | None = None
    """With `event`: the set whose sessions its aggregates cover."""
    reset: Value | None = None
    """With `event`: as for a signal."""
    limit: Value | None = None
    """With `event`: as for a signal."""
    silence: Value | None = None
    """With `event`: as for a signal."""
    silence_per: Value | None = None
    """With `event`: as for a signal."""
    then: Value
    """The steps for each signal, by name, or a plain list if there is only one."""
