"""The general path: makes an event of any record, as its source says, or tells why not. Fast paths must agree."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

from rejoinder.formats import json_values
from rejoinder.formats.event_time import ALONE, PLAIN, read_by_own_rule, read_other_time, read_time, time_of_attribute
from rejoinder.formats.fields import BytesField, Field, JsonField, steps_of
from rejoinder.formats.json_keys import in_another_case, path_of, with_dotted_members
from rejoinder.formats.json_readings import takes_members, with_field_names
from rejoinder.formats.text import Blank
from rejoinder.formats.time_context import Context, Near, NeedsContext
from rejoinder.model import values
from rejoinder.model.channels import Source, TimeRule
from rejoinder.model.problems import nearest
from rejoinder.model.time_spellings import lacks_year
from rejoinder.model.types import FIRST_ATTRIBUTE, STRING, Attribute, Event, EventType, Type
from rejoinder.model.values import BadValue

TimeReader: TypeAlias = Callable[[Any, Context | None], Any]
NOTHING = JsonField({})
_PLAIN = frozenset(("string", "int", "long", "float", "double", "decimal", "boolean"))
TIME_KINDS = ("timestamp", "date", "duration")
_UNCHANGED = (
    "Debezium left out this large value because it did not change; "
    "make the attribute optional, or give the table REPLICA IDENTITY FULL"
)


@dataclass(slots=True)
class Record:
    """What came in, parsed. Only a Kafka record has a key, headers and a timestamp."""

    position: str  # the id, if nothing else gives one
    body: Field = field(default_factory=lambda: NOTHING)
    envelope: Field = field(default_factory=lambda: NOTHING)  # holds `type`, `time` and `id`, if it is known
    key: Callable[[], Field] | None = None
    headers: dict[str, bytes] = field(default_factory=dict)
    timestamp: int | None = None
    context: Context = field(default_factory=lambda: ALONE)
    json: dict[str, Any] | None = None  # the body as it came, if it is JSON, whose keys may be in any letter case
    repeats: bool = False  # the format writes a list by repeating a field, so none is an empty list
    deletes: bool = False  # it is a change event for a row that is gone
    truncates: bool = False  # it is a change event for all rows, which are gone
    lacks_row: bool = False  # it is a truncation or a logical message, for which the source has no type
    unchanged: frozenset[str] = frozenset()  # the columns that a change event leaves out, in lower case
    vet: Callable[[Field, Type], Field] | None = None  # refuses a value that has two readings, unless it has a unit


def reads_envelopes(source: Source) -> bool:
    return not (source.type or source.type_from or source.table)


def is_outside(where: str) -> bool:
    """Whether it names the key or a header."""
    return where == "key" or where.startswith(("key:", "header:"))


def as_label(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def make_event(source: Source, record: Record) -> Event | None:
    """None for a record of a type that the source leaves out. Raises BadValue."""
    if record.lacks_row:
        return _truncation(source, record) if record.truncates else None
    if source.table:
        return _event(source, source.table.delete, record) if record.deletes else _put(source, source.table.put, record)
    kind = kind_of(source, record)
    return _event(source, kind, record) if kind else None


def kind_of(source: Source, record: Record) -> EventType | None:
    """Of a record that deletes nothing. Raises BadValue."""
    return source.table.put if source.table else source.type or _type_of(source, record)


def make_deletion(source: Source, record: Record) -> Event:
    """The event for a tombstone in a `table` source."""
    assert source.table
    if not record.key:
        raise BadValue("the tombstone has no key")
    return _event(source, source.table.delete, record)


def _truncation(source: Source, record: Record) -> Event | None:
    if not source.table:
        return None
    kind = source.table.delete
    return (kind.name, _time(source, kind, record, []), _id(record), *[None] * len(kind.attributes))


def _put(source: Source, kind: EventType, record: Record) -> Event:
    event = _event(source, kind, record)
    kept = record.unchanged and [name for name in kind.attributes if _is_unchanged(source, name, record)]
    return (*event, kept) if kept else event


def _is_unchanged(source: Source, attribute: str, record: Record) -> bool:
    steps = steps_of(source.path_of(attribute).lower())
    return steps[0] != "before" and not record.unchanged.isdisjoint(steps)


def _event(source: Source, kind: EventType, record: Record) -> Event:
    if kind.has_json_names and record.json and isinstance(record.body, JsonField):
        record.json = with_field_names(kind, record.json)
        record.body = JsonField(record.json)
    attributes = []
    member, vet = record.body.member, record.vet
    for name, attribute in kind.attributes.items():
        held = attribute.type
        try:
            if held.kind in _PLAIN and name not in source.fields and (found := member(attribute)):  # as most are
                attributes.append((vet(found, held) if vet else found).read(held))
                continue
        except BadValue:
            pass  # `_attribute` words the error, or finds a default
        attributes.append(_attribute(source, kind, attribute, record))
    own_id = attributes[kind.position(kind.id) - FIRST_ATTRIBUTE] if kind.id else None
    identity = _id(record) if own_id is None else str(own_id)
    return (kind.name, _time(source, kind, record, attributes), identity, *attributes)


def paths_of_attributes(source: Source, kind: EventType) -> frozenset[str]:
    """A key that is exactly one of these fills no other attribute of the type."""
    return frozenset(".".join(steps_of(source.path_of(name))) for name in kind.attributes)


@dataclass(slots=True)
class _Taken:
    """`paths_of_attributes`, worked out only for a record that needs it."""

    source: Source
    kind: EventType

    def __contains__(self, path: object) -> bool:
        return path in paths_of_attributes(self.source, self.kind)


def _in_another_case(record: Record, where: str, taken: Container[str]) -> Field | None:
    """Only a path of several steps can lead from around a change event's row into it."""
    if record.json is None:
        return None
    steps, row = steps_of(where), record.body.scalar()
    around = (record.json.get("payload"), record.json) if steps[1:] and row is not record.json else ()
    for holder in (row, *around):
        if found := in_another_case(holder, steps, taken):
            return JsonField(found.value) if holder is record.json is row else record.body.find(path_of(found.keys))
    return None


def _in_key(key: Field, where: str) -> Field | None:
    if found := key.find(where):
        return found
    whole = key.scalar()
    is_json = isinstance(whole, str) and whole.startswith("{")
    spelt = in_another_case(json_values.parse(whole) if is_json else whole, steps_of(where))
    return key.find(path_of(spelt.keys)) if spelt else None


def _locate(record: Record, where: str, taken: Container[str] = ()) -> Field | None:
    """A file has neither keys nor headers, so there a field of the same name stands in."""
    if not is_outside(where):
        return record.body.find(where) or _in_another_case(record, where, taken) or record.envelope.find(where)
    prefix, _, rest = where.partition(":")
    if prefix == "key" and record.key:
        return _in_key(record.key(), rest) if rest else record.key()
    if prefix == "header" and rest in record.headers:
        return BytesField(record.headers[rest])
    return record.body.member(Attribute(where, STRING)) or record.body.member(Attribute(rest or where, STRING))


def _type_of(source: Source, record: Record) -> EventType | None:
    where = source.type_from or "type"
    try:
        found = record.envelope.find(where) or (_locate(record, where) if source.type_from else None)
    except BadValue as error:
        raise error.inside(where) from None
    value = found.scalar() if found else None
    if value is None or isinstance(value, dict | list):
        if source.type_from:
            raise BadValue("missing, and it should name the event's type", where)
        raise BadValue("the record has no `type`, so it is not an envelope")
    label = as_label(value)
    if label in source.types or source.listed:
        return source.types.get(label)
    raise BadValue(f"there is no event type {label[:60]!r}; {nearest(label[:60], source.types)}".rstrip("; "))


def find_attribute(source: Source, kind: EventType, attribute: Attribute, record: Record) -> Field | None:
    where = source.fields.get(attribute.name)
    if where:
        found = _locate(record, where, _Taken(source, kind))
    else:
        found = record.body.member(attribute) or _in_another_case(record, attribute.name, _Taken(source, kind))
    if record.json and not attribute.type.is_scalar and takes_members(attribute.type):
        found = _with_dotted_members(found, record.json, where or attribute.name)
    if not found and where and is_outside(where):
        found = record.body.member(attribute)
    if not found and source.table and attribute.name in source.table.delete.attributes:
        last_step = (where or attribute.name).rpartition(".")[2]
        found = record.body.member(Attribute(last_step, attribute.type)) if record.deletes else None
        if found or not record.key:
            return found
        key = record.key()
        found = key.member(attribute) or key.member(Attribute(last_step, attribute.type)) or _in_key(key, last_step)
        return found or (key if len(source.table.delete.attributes) == 1 else None)
    return found


def _with_dotted_members(found: Field | None, body: dict[str, Any], where: str) -> Field | None:
    if found and not isinstance(found, JsonField):
        return found
    own = found.value if isinstance(found, JsonField) else None
    whole = with_dotted_members(own, body, steps_of(where))
    return found if whole is own else JsonField(whole)


def _attribute(source: Source, kind: EventType, attribute: Attribute, record: Record) -> Any:
    where = source.path_of(attribute.name)
    try:
        found = find_attribute(source, kind, attribute, record)
        if found and record.vet and not (attribute.type.kind in TIME_KINDS and has_unit(source, kind, attribute)):
            found = record.vet(found, attribute.type)
        is_time = attribute.type.kind in TIME_KINDS
        if found and is_time and (read := time_reader(source, kind, attribute)) and found.scalar() is not None:
            return _read_in_context(source, kind, attribute, record, partial(read, found.scalar()))
        if found and is_time and attribute.name == kind.time and lacks_year(found.scalar()):
            return read_by_own_rule(PLAIN, attribute.type, found.scalar(), record.context)
        if found:
            return found.read(attribute.type)
        if attribute.required and attribute.type.kind == "list" and record.repeats:
            return []
        if attribute.required and _is_unchanged(source, attribute.name, record):
            raise BadValue(_UNCHANGED)
        if attribute.required:
            raise BadValue(f"missing, and {source.table.entity if source.table else kind.name} requires it")
    except BadValue as error:
        if not (isinstance(error, Blank) and attribute.has_default):
            cause = error.cause if where == attribute.name else f"{error.cause} (read from `{where}`)"
            raise BadValue(cause, attribute.name + error.path) from None
    return attribute.default


def time_reader(source: Source, kind: EventType, attribute: Attribute) -> TimeReader | None:
    """How the source reads a time, date or duration, if it has a say in that."""
    if own := source.rules.get(attribute.name):
        return partial(read_by_own_rule, own, attribute.type)
    if attribute.type.kind != "timestamp" or not source.time:
        return None
    if holds_time(source, kind, attribute):
        return partial(read_time, source.time)
    return partial(read_other_time, source.time, attribute.type)


def holds_time(source: Source, kind: EventType, attribute: Attribute) -> bool:
    if source.time:
        return source.path_of(attribute.name).casefold() == source.time.field.casefold()
    return attribute.name == kind.time


def has_unit(source: Source, kind: EventType, attribute: Attribute) -> bool:
    rule = source.rules.get(attribute.name) or (source.time if holds_time(source, kind, attribute) else None)
    return bool(rule and (rule.unit or rule.format))


def _read_in_context(
    source: Source, kind: EventType, attribute: Attribute, record: Record, read: Callable[[Context | None], Any]
) -> Any:
    if holds_time(source, kind, attribute):
        return read(record.context)
    try:
        return read(None)
    except NeedsContext:
        holder = None if source.time else kind.time
        held = [_attribute(source, kind, a, record) if a.name == holder else None for a in kind.attributes.values()]
        return read(Near(_time(source, kind, record, held)))


def _time(source: Source, kind: EventType, record: Record, attributes: list[Any]) -> int:
    where = source.time.field if source.time else "time"
    try:
        if source.time and (found := _locate(record, where)) and (value := found.scalar()) is not None:
            return read_time(source.time, value, record.context)
        if kind.time and (value := attributes[kind.position(kind.time) - FIRST_ATTRIBUTE]) is not None:
            where = kind.time
            return time_of_attribute(kind.attributes[where].type, value, record.context)
        if (found := record.envelope.find("time")) and (value := found.scalar()) is not None:
            where = "time"
            return read_time(PLAIN, value, record.context)
        if record.timestamp is not None and (source.table or not source.time):
            return read_time(TimeRule("", "us"), record.timestamp)
    except BadValue as error:
        raise error.inside(where) from None
    if source.time or reads_envelopes(source):
        raise BadValue("missing, and it should hold the event's time", where)
    raise BadValue(f"the record has no time; say where it is with `time` in the source or in {kind.name}")


def _id(record: Record) -> str:
    found = record.envelope.find("id")
    value = found.scalar() if found else None
    if value is None:
        return record.position
    try:
        return str(values.read(STRING, value if isinstance(value, bool | dict | list) else str(value)))
    except BadValue as error:
        raise error.inside("id") from None
