"""The types of values, and event types.

How a value of each kind is held, from formats to the engine and back:

    boolean, int, long, float, double, string, bytes    Python's own; an enum or uuid is a string
    timestamp, duration                                 int microseconds (a time of day is a duration)
    date                                                int days since the epoch
    decimal                                             Decimal
    list, map                                           list, dict
    record                                              dict from attribute name to value
    union                                               [index of the branch, value]; null is None

An event is a tuple or list: its type's name, its time, its id (text), then its attributes in the type's order.
Inside the engine, a derived event may end with one more element: the time of its earliest part.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from rejoinder.model.problems import NOWHERE, AlreadyReported, Mistake, Place, nearest

Event: TypeAlias = Sequence[Any]
TYPE, TIME, ID, FIRST_ATTRIBUTE = 0, 1, 2, 3
ROOT = "Event"


@dataclass(frozen=True)
class Type:
    kind: str
    optional: bool = False
    members: tuple[Type, ...] = ()  # a list's item; a map's key and value; a union's branches
    record: EventType | None = None
    precision: int = 0  # of a decimal; 0 is unlimited
    scale: int = 0
    symbols: tuple[str, ...] = ()  # of an enum
    size: int | None = None  # of a fixed
    uuid: bool = False
    may_count: bool = field(default=False, compare=False, repr=False)  # a double that is whole if it counts things
    avro: dict[str, Any] | None = field(default=None, compare=False, repr=False)  # an enum, fixed or logical type
    respell: Callable[[Any], Any] | None = field(default=None, compare=False, repr=False)  # from Protobuf's JSON

    @property
    def item(self) -> Type:
        """What a list or a map holds."""
        return self.members[-1]

    @property
    def is_whole(self) -> bool:
        return self.kind in ("int", "long")

    @property
    def is_number(self) -> bool:
        return self.kind in ("int", "long", "float", "double", "decimal")

    @property
    def is_scalar(self) -> bool:
        return self.kind not in ("list", "map", "record", "union")

    def or_null(self, optional: bool = True) -> Type:
        return replace(self, optional=True) if optional and not self.optional else self

    def required(self) -> Type:
        return replace(self, optional=False) if self.optional else self

    def __str__(self) -> str:
        text = self.kind
        if self.record:
            text = self.record.name
        elif self.members:
            text += f"<{', '.join(map(str, self.members))}>"
        elif self.precision:
            text += f"({self.precision},{self.scale})"
        return f"optional<{text}>" if self.optional and self.kind != "null" else text


NULL = Type("null", optional=True)
BOOLEAN, LONG, DOUBLE = Type("boolean"), Type("long"), Type("double")
STRING, BYTES, DECIMAL = Type("string"), Type("bytes"), Type("decimal")
TIMESTAMP, DURATION, DATE, UUID = Type("timestamp"), Type("duration"), Type("date"), Type("string", uuid=True)


def list_of(item: Type) -> Type:
    return Type("list", members=(item,))


@dataclass(frozen=True)
class Attribute:
    name: str
    type: Type
    default: Any = None
    has_default: bool = False
    aliases: tuple[str, ...] = ()
    json_name: str = field(default="", compare=False, repr=False)  # of a Protobuf field, in Protobuf's JSON
    default_text: str = field(default="", compare=False, repr=False)  # as it was written

    @property
    def required(self) -> bool:
        return not self.has_default and not self.type.optional


class ProtoMessage(NamedTuple):
    descriptor: Any  # as Protobuf's library has it
    texts: Mapping[str, str]  # of all the application's .proto files, by the names that import them


@dataclass(eq=False, repr=False)
class EventType:
    """A record. A subtype's attributes begin with its parent's, so a position holds for both."""

    name: str
    attributes: dict[str, Attribute] = field(default_factory=dict)
    parent: EventType | None = None
    time: str | None = None  # the attribute that holds the event's time
    id: str | None = None
    full_name: str = ""
    declared: dict[str, Any] | None = None  # its record in an .avsc file, as written there
    proto: ProtoMessage | None = None  # its message in a .proto file
    has_json_names: bool = False  # it is such a message, or extends one
    place: Place = NOWHERE
    internal: bool = False  # made by the compiler: no source reads it and no sink takes it

    def __repr__(self) -> str:
        return self.name

    def is_a(self, other: EventType) -> bool:
        return any(ancestor is other for ancestor in self.lineage())

    def lineage(self) -> Iterator[EventType]:
        """Itself, then its ancestors."""
        kind: EventType | None = self
        while kind:
            yield kind
            kind = kind.parent

    def position(self, attribute: str) -> int:
        return FIRST_ATTRIBUTE + list(self.attributes).index(attribute)


class EventTypes:
    """The application's event types, by the names that its files use."""

    def __init__(self) -> None:
        self.root = EventType(ROOT, full_name=ROOT)
        self.by_name: dict[str, EventType] = {ROOT: self.root}
        self.broken: set[str] = set()  # declared, with an error that is already reported
        self.promised: dict[str, Callable[[], None]] = {}  # declares a type that had to wait for other types

    def __iter__(self) -> Iterator[EventType]:
        """The types that an event can have."""
        return (kind for kind in self.by_name.values() if kind is not self.root and not kind.internal)

    def __getitem__(self, name: str) -> EventType:
        return self.by_name[name]

    def add(self, kind: EventType) -> EventType:
        if not kind.parent and not kind.internal:
            kind.parent = self.root
        kind.full_name = kind.full_name or kind.name
        self.by_name[kind.name] = kind
        return kind

    def get(self, name: str) -> EventType | None:
        """By short or full name."""
        if name in self.promised:
            self.promised.pop(name)()
        if (kind := self.by_name.get(name)) and not kind.internal:
            return kind
        return next((kind for kind in self if kind.full_name == name), None) if "." in name else None

    def find(self, name: str, place: Place) -> EventType:
        kind = self.get(name)
        if name in self.broken:
            raise AlreadyReported
        if kind:
            return kind
        if same := sorted(kind.name for kind in self if kind.name.endswith("." + name)):
            raise Mistake(f"`{name}` names more than one event type", place, "write " + " or ".join(same))
        raise Mistake(f"there is no event type `{name}`", place, nearest(name, (kind.name for kind in self)))

    def family(self, parent: EventType) -> list[EventType]:
        """The type and its subtypes."""
        return [parent] if parent.internal else [kind for kind in self if kind.is_a(parent)]
