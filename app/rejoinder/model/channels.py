"""Sources and sinks with their names resolved: what formats and the Kafka runtime work from."""

import os
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING

from rejoinder.model.problems import NOWHERE, Mistake, Place
from rejoinder.model.times import HOUR, SECOND
from rejoinder.model.types import EventType

if TYPE_CHECKING:
    from rejoinder.model.deliveries import Delivery

VARIABLE = re.compile(r"\$\{env:([A-Za-z_]\w*)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class Setting:
    """A literal that may hold `${env:NAME}`. It shows as written; only `resolve` reads the environment."""

    written: str
    place: Place = NOWHERE

    def __str__(self) -> str:
        return self.written

    @property
    def is_fixed(self) -> bool:
        return not VARIABLE.search(self.written)

    def resolve(self) -> str:
        """Raises Mistake if a variable with no default is not set."""

        def look_up(found: re.Match[str]) -> str:
            name, default = found.groups()
            value = os.environ.get(name) if default is None else os.environ.get(name) or default
            if value is None and name == "WITHHELD":
                hint = "these files are from a stored version, which holds no secrets; write the value here again"
                raise Mistake("this value was withheld", self.place, hint)
            if value is None:
                raise Mistake(f"the environment variable {name} is not set", self.place)
            return value

        return VARIABLE.sub(look_up, self.written)

    def from_environment(self) -> list[str]:
        """The values that `resolve` puts in, which no message may show. Raises Mistake as that does."""
        self.resolve()
        return [os.environ.get(name, "") for name, _ in VARIABLE.findall(self.written)]


@dataclass(frozen=True)
class HttpIntake:
    """Where a source takes POSTs."""

    path: Setting
    token: Setting | None = None


@dataclass(frozen=True)
class TimeRule:
    """Where a source's records hold their time, and how it is written."""

    field: str
    unit: str | None = None
    format: str | None = None
    zone: tzinfo = UTC


@dataclass(frozen=True)
class TableTypes:
    """What a `table` source's records become. Their attributes are the entity's key, then for `put` its attributes."""

    entity: str
    put: EventType
    delete: EventType


_TIME_SETTINGS = ("lateness", "max_lateness", "idle", "patience", "late", "max_ahead")


@dataclass(frozen=True)
class Source:
    name: str
    topic: Setting
    format: str  # avro, json or xml; or "any", the default source's: JSON envelopes and Avro
    types: dict[str, EventType]  # by the label in the record: `type_from`'s value, an envelope's type, an Avro name
    listed: bool = False  # `types` was written, so a record with another label is skipped; else it is a dead letter
    type: EventType | None = None  # the one type of all its records
    type_from: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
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

    def timed_as(self, other: "Source") -> "Source":
        """With the other's settings under `time`."""
        return replace(self, **{key: getattr(other, key) for key in _TIME_SETTINGS})


@dataclass(frozen=True)
class Sink:
    name: str
    topic: Setting
    format: str  # avro, json, envelope or xml
    types: tuple[EventType, ...] | None  # with their subtypes; None takes every event that the application makes
    origins: frozenset[str] | None = None  # the sources and services that it listens to; None is all
    place: Place = NOWHERE
    delivery: "Delivery | None" = None  # a webhook, mail or command; `topic` is then its outbox of envelopes
