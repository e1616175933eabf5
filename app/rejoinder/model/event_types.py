"""Builds the application's event types from .avsc records, .proto messages and the `events` section."""

import re
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from rejoinder.model import types, values
from rejoinder.model.avro_schema import PRIMITIVES
from rejoinder.model.declarations import EventDeclaration, Typed
from rejoinder.model.document import Entries, Items, Node, Scalar, plain
from rejoinder.model.problems import AlreadyReported, Mistake, Place, Problems, nearest
from rejoinder.model.types import Attribute, EventType, EventTypes, Type

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TOKEN = re.compile(r"[\w.]+|\S")
_SIMPLE = {
    "null": types.NULL,
    "uuid": types.UUID,
    **{name: Type(name) for name in (*PRIMITIVES, "timestamp", "duration", "date") if name != "null"},
}
_OTHER_WORDS = {"str": "string", "text": "string", "bool": "boolean", "integer": "long", "number": "double"}
_MOST_DEPTH = 32


def parse_type(text: Scalar, known: EventTypes) -> Type:
    """Reads `optional<list<T>>` and the like. Raises Mistake."""
    tokens = list(_TOKEN.finditer(text))[::-1]

    def take(*expected: str) -> re.Match[str]:
        if not tokens or (expected and tokens[-1][0] not in expected):
            hint = "inside braces, a type with a comma needs quotes" if not tokens else ""
            raise Mistake(f"`{text}` is not a whole type", text.place, hint)
        return tokens.pop()

    def one(depth: int) -> Type:
        word = take()
        if depth > _MOST_DEPTH:
            raise Mistake(f"this type is nested more than {_MOST_DEPTH} deep", text.place)
        if word[0] == "decimal":
            _, precision, _, scale, _ = (take(*expected)[0] for expected in ("(", "", ",", "", ")"))
            are_numbers = precision.isdecimal() and scale.isdecimal()
            if not (are_numbers and int(scale) <= int(precision) and 0 < int(precision) <= 100):
                raise Mistake("a decimal has 1 to 100 digits, and no more places than digits", text.place)
            return Type("decimal", precision=int(precision), scale=int(scale))
        if word[0] not in ("optional", "list", "map"):
            return _named(word[0], text.place_of(*word.span()), known)
        take("<")
        members = [one(depth + 1)]
        if word[0] == "map" and tokens and tokens[-1][0] == ",":
            take()
            members.append(one(depth + 1))
            if not members[0].is_scalar or members[0].optional:
                raise Mistake(f"a map's key cannot be {members[0]}", text.place)
        take(">")
        if word[0] == "map":
            return Type("map", members=(types.STRING, *members)[-2:])
        return members[0].or_null() if word[0] == "optional" else types.list_of(members[0])

    kind = one(0)
    if tokens:
        raise Mistake(f"unexpected `{tokens[-1][0]}` in this type", text.place_of(*tokens[-1].span()))
    return kind


def _named(name: str, place: Place, known: EventTypes) -> Type:
    if name in _SIMPLE:
        return _SIMPLE[name]
    if record := known.get(name):
        return Type("record", record=record)
    if name in known.broken:
        raise AlreadyReported
    choices = [*_SIMPLE, "decimal", "optional", "list", "map", *(kind.name for kind in known)]
    raise Mistake(f"there is no type `{name}`", place, nearest(_OTHER_WORDS.get(name, name), choices))


def read_literal(kind: Type, node: Node) -> Any:
    """A YAML literal as a value of the type. Raises Mistake."""
    try:
        return values.read(kind, as_plain(kind, node))
    except values.BadValue as error:
        raise Mistake(str(error), node.place) from None


def as_plain(kind: Type, node: Node) -> Any:
    """Plain data for a node, with numbers kept as written where the type is text or decimal."""
    if isinstance(node, Items) and kind.kind == "list":
        return [as_plain(kind.item, item) for item in node]
    if isinstance(node, Entries) and kind.kind == "map":
        return {key.text: as_plain(kind.item, value) for key, value in node.items()}
    if isinstance(node, Entries) and kind.record:
        attributes = kind.record.attributes
        for key in node:
            if key not in attributes:
                raise Mistake(f"{kind.record.name} has no attribute `{key}`", key.place, nearest(key, attributes))
        return {key.text: as_plain(attributes[key].type, value) for key, value in node.items()}
    return _plain_scalar(kind, node) if isinstance(node, Scalar) else plain(node)


def _plain_scalar(kind: Type, node: Scalar) -> object:
    if kind.kind == "string" and node.value is not None:
        return node.text
    return Decimal(node.text) if kind.kind == "decimal" and isinstance(node.value, float) else plain(node)


def read_attribute(name: Scalar, typed: Typed, known: EventTypes) -> Attribute:
    kind = parse_type(typed.type, known)
    if typed.default is None:
        return Attribute(name.text, kind)
    text = typed.default.text if isinstance(typed.default, Scalar) else ""
    return Attribute(name.text, kind, read_literal(kind, typed.default), has_default=True, default_text=text)


def build_event_types(
    records: list[EventType], declared: dict[Scalar, EventDeclaration], known: EventTypes, problems: Problems
) -> None:
    """Adds all types to `known`: first their names, so that they can refer to each other, then their attributes."""
    short_names = Counter(record.name for record in records)
    for record in records:
        if short_names[record.name] > 1 or record.name == types.ROOT:
            record.name = record.full_name
        if record.name == types.ROOT:
            problems.error("`Event` is the root of all types, so this one needs a namespace or a package", record.place)
        elif other := known.by_name.get(record.name):
            problems.error(f"`{record.name}` is defined twice", record.place, also=other.place)
        else:
            known.add(record)
    drafts = {record: _draft_of_record(record) for record in records}
    for name, declaration in declared.items():
        with problems.part():
            _declare(name, declaration, drafts, known, problems)
    finished: set[EventType] = set()
    for kind in drafts:
        _finish(kind, drafts, finished, (), known, problems)


def _draft_of_record(record: EventType) -> EventDeclaration:
    written = record.declared or {}
    keys = {
        k: Scalar.at(written[k], record.place) for k in ("extends", "time", "id") if isinstance(written.get(k), str)
    }
    return EventDeclaration.model_construct(None, **keys)


def _declare(
    name: Scalar,
    declaration: EventDeclaration,
    drafts: dict[EventType, EventDeclaration],
    known: EventTypes,
    problems: Problems,
) -> None:
    existing = known.get(name)
    if existing is known.root:
        raise Mistake("`Event` is the root of all types and cannot be declared", name.place)
    defines = declaration.fields is not None or declaration.extends
    if existing and defines:
        problems.error(f"`{name}` is defined twice", name.place, also=existing.place)
    elif existing:
        drafts[existing].time = declaration.time or drafts[existing].time
        drafts[existing].id = declaration.id or drafts[existing].id
    elif not defines and (declaration.time or declaration.id):
        hint = nearest(name, (kind.name for kind in known if kind.declared or kind.proto))
        known.broken.add(name)
        raise Mistake(
            f"`{name}` has neither `fields` nor `extends`, and no .avsc or .proto file defines it", name.place, hint
        )
    elif not _NAME.fullmatch(name) or name in _SIMPLE:
        known.broken.add(name)
        raise Mistake(f"`{name}` cannot name an event type", name.place, "use letters, digits and `_`")
    else:
        drafts[known.add(EventType(name.text, place=name.place))] = declaration


def _finish(
    kind: EventType,
    drafts: dict[EventType, EventDeclaration],
    finished: set[EventType],
    children: tuple[EventType, ...],
    known: EventTypes,
    problems: Problems,
) -> None:
    if kind in finished or kind not in drafts:
        return
    draft = drafts[kind]
    failures = problems.failures

    def finish_first(other: EventType) -> None:
        if other not in (kind, *children):
            _finish(other, drafts, finished, (*children, kind), known, problems)

    own = kind.attributes
    if draft.extends:
        with problems.part():
            parent = known.find(draft.extends, draft.extends.place)
            finish_first(parent)
            if parent not in finished and parent is not known.root:
                raise Mistake(f"`{kind.name}` extends itself", draft.extends.place)
            if parent.name in known.broken:
                raise AlreadyReported
            kind.parent = parent
            kind.time = parent.time
            kind.id = parent.id
            kind.has_json_names = parent.has_json_names
    kind.attributes = dict(kind.parent.attributes if kind.parent else {})
    for attribute in own.values():
        with problems.part():
            _add_attribute(kind, attribute, kind.place)
    for name, typed in (draft.fields or {}).items():
        with problems.part():
            if typed.default is not None:
                _for_records(parse_type(typed.type, known), finish_first)
            _add_attribute(kind, read_attribute(name, typed, known), name.place)
    if problems.failures > failures:
        known.broken.add(kind.name)
    else:
        with problems.part():
            _mark_time_and_id(kind, draft)
    finished.add(kind)


def _for_records(kind: Type, visit: Callable[[EventType], None]) -> None:
    if kind.record:
        visit(kind.record)
    for member in kind.members:
        _for_records(member, visit)


def _add_attribute(kind: EventType, attribute: Attribute, place: Place) -> None:
    inherited = kind.attributes.get(attribute.name)
    if inherited and inherited.type != attribute.type:
        raise Mistake(f"`{attribute.name}` is already {inherited.type} in the type that {kind.name} extends", place)
    kind.attributes[attribute.name] = attribute


def _mark_time_and_id(kind: EventType, draft: EventDeclaration) -> None:
    for role, name, fitting in (
        ("time", draft.time, ("timestamp", "date", "string", "int", "long", "double")),
        ("id", draft.id, ("string", "int", "long")),
    ):
        if not name:
            continue
        if name not in kind.attributes:
            raise Mistake(f"{kind.name} has no attribute `{name}`", name.place, nearest(name, kind.attributes))
        held = kind.attributes[name].type
        if held.kind not in fitting and not (held.kind == "decimal" and held.precision and not held.scale):
            raise Mistake(f"`{name}` is {held}, which cannot be an event's {role}", name.place)
        setattr(kind, role, name.text)
