"""Sources and sinks with their names resolved: what formats and the Kafka runtime work from."""

from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import cached_property

from rejoinder.model.deliveries import Delivery
from rejoinder.model.problems import NOWHERE, Place
from rejoinder.model.settings import Setting
from rejoinder.model.times import HOUR, SECOND
from rejoinder.model.types import FIRST_ATTRIBUTE, TYPE, Event, EventType


@dataclass(frozen=True)
class HttpIntake:
    """Where a source takes POSTs."""

    path: Setting
    token: Setting | None = None


@dataclass(frozen=True)
class TimeRule:
    """Where a source's records hold their time or one attribute, and how it is written."""

    field: str
    unit: str | None = None
    format: str | None = None
    zone: tzinfo = UTC


@dataclass(frozen=True)
class TableTypes:
    """What a `table` source's records become. Their attributes are the entity's key, then for `put` its attributes.

    A `put` may end with a list of the attributes that keep their values. A `delete` with a null key deletes all.
    """

    entity: str
    put: EventType
    delete: EventType

    def deletes_all(self, event: Event) -> bool:
        return event[TYPE] == self.delete.name and bool(self.delete.attributes) and event[FIRST_ATTRIBUTE] is None


_TIME_SETTINGS = ("lateness", "max_lateness", "idle", "patience", "late", "max_ahead")


@dataclass(frozen=True)
class Source:
    name: str
    topic: Setting
    format: str  # a name in the catalogue of formats
    types: dict[str, EventType]  # by the label in the record: `type_from`'s value, an envelope's type, an Avro name
    listed: bool = False  # `types` was written, so a record with another label is skipped; else it is a dead letter
    type: EventType | None = None  # the one type of all its records
    type_from: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    rules: dict[str, TimeRule] = field(default_factory=dict)  # of attributes with their own unit, format or zone
    columns: tuple[str, ...] | None = None
    time: TimeRule | None = None
    start: str | int = "earliest"  # or "latest", or a duration back
    dedupe: int | None = None
    table: TableTypes | None = None
    lateness: int = SECOND  # the least, if it is learned
    max_lateness: int = 0  # the most that is learned; 0 if `lateness` is a number
    idle: int = SECOND
    patience: int = 0  # how long time waits for a stall; 0 if `idle` is a number
    late: str = "process"
    max_ahead: int = HOUR
    place: Place = NOWHERE
    http: HttpIntake | None = None
    file: Setting | None = None  # a log to follow

    def event_types(self) -> list[EventType]:
        """Every type that it can give."""
        if self.table:
            return [self.table.put, self.table.delete]
        return [self.type] if self.type else list(dict.fromkeys(self.types.values()))

    def path_of(self, attribute: str) -> str:
        return self.fields.get(attribute, attribute)

    def paths(self) -> list[str]:
        """All that `fields`, `type_from` and `time` name."""
        return list(filter(None, (*self.fields.values(), self.type_from, self.time.field if self.time else None)))

    @cached_property
    def has_local_times(self) -> bool:
        """Whether the order of its records may be needed to tell their times."""
        return any(rule and rule.zone is not UTC for rule in (self.time, *self.rules.values()))

    def timed_as(self, other: "Source") -> "Source":
        """With the other's settings under `time`."""
        return replace(self, **{key: getattr(other, key) for key in _TIME_SETTINGS})


@dataclass(frozen=True)
class Sink:
    name: str
    topic: Setting
    format: str  # a name in the catalogue of formats
    types: tuple[EventType, ...] | None  # with their subtypes; None takes every event that the application makes
    origins: frozenset[str] | None = None  # the sources and services that it listens to; None is all
    place: Place = NOWHERE
    delivery: Delivery | None = None  # a webhook, mail or command; `topic` is then its outbox of envelopes
