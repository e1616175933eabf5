"""Events, durations and what a node binds."""

from dataclasses import dataclass, field

SECOND = 1_000_000


class Duration(int):
    """Microseconds that print as the YAML wants them."""

    def __str__(self):
        return f"{self // 1000}ms" if self % SECOND else f"{self // SECOND}s"


def seconds(number):
    return Duration(round(number * SECOND))


@dataclass(eq=False)
class Event:
    types: tuple  # its type, then that type's ancestors
    time: int
    id: str | None  # None for a derived event: the reference does not say what such ids look like
    data: dict
    origin: str  # the source or service that it came from
    serial: int = 0  # the step that handled it
    handled: int = 0  # that step's time, which is later than its own if it was late
    lag: int = 0  # how long after its own time it was handled; a derived event lags as its cause did
    maker: str | None = None  # the rule or Python service that emitted it

    @property
    def type(self):
        return self.types[0]

    @property
    def own(self):
        return self.handled - self.lag

    def is_a(self, name):
        return name in self.types

    def is_for(self, rule, name):
        """Whether a rule hears it where it reads that type."""
        return self.is_a(name) and (self.maker != rule or self.type == name)


@dataclass(eq=False)
class Bound:
    """What `node.x` and `time(node)` read."""

    time: int
    data: dict = field(default_factory=dict)
    event: Event | None = None

    @classmethod
    def of(cls, event):
        return cls(event.time, event.data, event)


def lineage(application, name):
    parent = application["events"][name].get("extends")
    return (name, *lineage(application, parent)) if parent else (name, "Event")


def fields_of(application, name):
    """Each attribute's declaration, as `{type: T}` with an optional `default`."""
    found = {}
    for ancestor in reversed(lineage(application, name)[:-1]):
        for attribute, declared in application["events"][ancestor].get("fields", {}).items():
            found[attribute] = declared if isinstance(declared, dict) else {"type": declared}
    return found
