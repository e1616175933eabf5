"""Business objects: their declarations, and the operator that owns each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from importlib.metadata import entry_points
from typing import Any

from pydantic import Field

from rejoinder.expressions.conversions import as_key
from rejoinder.expressions.emitter import function_of_event
from rejoinder.expressions.fitting import fit
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.expressions.values import read_duration, read_setting
from rejoinder.kernel.failures import CannotDo, check_size
from rejoinder.kernel.order import Handler, Item
from rejoinder.kernel.packing import pack, unpack
from rejoinder.model import values
from rejoinder.model.application import SECTIONS
from rejoinder.model.business_objects import Behaviour, BusinessObject, ObjectSettings
from rejoinder.model.document import Entries, Node, Scalar, plain
from rejoinder.model.event_types import parse_type
from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.reading import Declaration, Flag, Text, Value, read_declaration
from rejoinder.model.times import format_duration
from rejoinder.model.types import DOUBLE, FIRST_ATTRIBUTE, ID, STRING, Attribute, Event, Type
from rejoinder.planner.operators import KEY, Intake, Operator, Output, Route, Wires
from rejoinder.plugins import ObjectDefinition
from rejoinder.sections.context import Context
from rejoinder.sections.instances import DELETE, Entity, Measure, Owner, WindowedMeasure
from rejoinder.sections.object_state import INSTANCES, ObjectState, owner_id


class ObjectDeclaration(Declaration):
    key: dict[Text, Text] = Field(default_factory=dict)
    """The name and type of each field that tells its instances apart."""
    expire: Text | None = None
    """An instance is forgotten this long after its last update."""
    history: Flag = False
    """`true` keeps its updates for 30 days."""
    description: Text | None = None
    """What it is for, in your own words."""


class MeasureDeclaration(ObjectDeclaration):
    type: Text | None = None
    """A type of number, or `duration`. The default is `double`."""
    initial: Value | None = None
    """The value before the first update. The default is 0."""
    window: Text | None = None
    """Its value is the mean of the samples of this length of time."""


class AttributeDeclaration(Declaration):
    shorthand = "type"
    type: Text
    """The type."""
    initial: Value | None = None
    """The value before the first update."""
    description: Text | None = None
    """What it is for, in your own words."""


class EntityDeclaration(ObjectDeclaration):
    attributes: dict[Text, AttributeDeclaration] = Field(default_factory=dict)
    """The attributes, by name."""


def declare_objects(context: Context) -> None:
    for section, entries in context.application.other_sections.items():
        with context.problems.part():
            read = _reader_of(section)
            for name, node in entries.items():
                if name in context.objects:
                    context.problems.error(f"`{name}` is defined twice", name.place, also=context.objects[name].place)
                    continue
                context.objects.broken.add(name)
                with context.problems.part():
                    context.objects[name.text] = read(context, name, node)
                    context.objects.broken.remove(name)


def _reader_of(section: Scalar) -> Callable[[Context, Scalar, Node], BusinessObject]:
    if section in ("measures", "entities"):
        return _measure if section == "measures" else _entity
    plugged = entry_points(group="rejoinder.objects")
    if section not in plugged.names:
        known = [*SECTIONS, "name", "include", "measures", "entities", *plugged.names]
        raise Mistake(f"unknown section `{section}`", section.place, nearest(section, known))
    define = plugged[section].load()
    return lambda context, name, node: _plugged(context, name, node, section, define)


def _assemble(
    context: Context,
    name: Scalar,
    section: str,
    declared: ObjectDeclaration,
    attributes: Iterable[Attribute],
    operations: dict[str, Type | None],
    behaviour: Behaviour,
) -> BusinessObject:
    by_name, key = {attribute.name: attribute for attribute in attributes}, {}
    for part, written in declared.key.items():
        key[part.text] = kind = parse_type(written, context.types)
        if not kind.is_scalar or kind.optional:
            raise Mistake(f"{kind} cannot be part of a key", written.place)
        if part in by_name:
            raise Mistake(f"`{part}` is both a part of the key and an attribute", part.place)
    expire = read_duration(declared.expire, Scope(context), "expire") if declared.expire else None
    settings = ObjectSettings(name.text, len(key), behaviour, expire, declared.history)
    return BusinessObject(name.text, section, key, by_name, operations, settings, name.place)


def _measure(context: Context, name: Scalar, node: Node) -> BusinessObject:
    declared = read_declaration(MeasureDeclaration, node, context.problems)
    kind = parse_type(declared.type, context.types) if declared.type else DOUBLE
    if declared.type and (kind.optional or not (kind.is_number or kind.kind == "duration")):
        raise Mistake(f"a measure is a number or a duration, not {kind}", declared.type.place)
    read_as = kind if declared.type else replace(kind, may_count=True)
    if declared.window is not None:
        read_as = DOUBLE if kind.is_whole else Type(kind.kind)
    zero = Decimal(0) if kind.kind == "decimal" else 0.0 if read_as.kind in ("float", "double") else 0
    initial = zero if declared.initial is None else read_setting(declared.initial, Scope(context), read_as, "initial")
    value = Attribute("value", read_as, initial, has_default=True)
    if declared.window is not None:
        mean = WindowedMeasure(kind, read_duration(declared.window, Scope(context), "window"))
        return _assemble(context, name, "measures", declared, [value], {"sample": kind}, mean)
    return _assemble(context, name, "measures", declared, [value], {"add": kind, "set": kind}, Measure(kind, initial))


def _entity(context: Context, name: Scalar, node: Node) -> BusinessObject:
    declared = read_declaration(EntityDeclaration, node, context.problems)
    attributes, kinds = [], {}
    for attribute, written in declared.attributes.items():
        kinds[attribute.text] = kind = parse_type(written.type, context.types)
        given = written.initial
        initial = None if given is None else read_setting(given, Scope(context), kind.or_null(), "initial")
        attributes.append(Attribute(attribute.text, kind.or_null(initial is None), initial, has_default=True))
    behaviour = Entity({attribute.name: attribute.default for attribute in attributes})
    entity = _assemble(context, name, "entities", declared, attributes, {"set": None}, behaviour)
    entity.declared = kinds
    return entity


@dataclass(frozen=True)
class _Plugged:
    definition: ObjectDefinition
    attributes: list[Attribute]

    def apply(self, state: Any, operation: str, argument: Any, time: int) -> tuple[Any, Sequence[Any]]:
        """It works on a copy, so an update that fails, or whose result cannot be stored, changes nothing."""
        try:
            state, results = self.definition.apply(unpack(pack(state)), operation, argument, time)
        except (Exception, SystemExit) as error:  # whatever the plug-in raises
            raise CannotDo(str(error)) from None
        results = [fit(v, a.type, a.name) for v, a in zip(results, self.attributes, strict=True)]
        check_size([state, results])
        state, results = unpack(pack((state, results)))
        return state, results


def _plugged(
    context: Context, name: Scalar, node: Node, section: str, define: Callable[[dict[str, Any]], ObjectDefinition]
) -> BusinessObject:
    if not isinstance(node, Entries):
        raise Mistake("expected a mapping of keys to values here", node.place)
    common = Entries({key: value for key, value in node.items() if key in ObjectDeclaration.model_fields})
    common.place = node.place
    declared = read_declaration(ObjectDeclaration, common, context.problems)

    def named(text: str) -> Type:
        return parse_type(Scalar.at(text, name.place), context.types)

    try:
        definition = define({key.text: plain(value) for key, value in node.items() if key not in common})
        attributes = [
            Attribute(attribute, named(kind), values.read(named(kind), initial), has_default=True)
            for attribute, (kind, initial) in definition.attributes.items()
        ]
    except ValueError as error:
        raise Mistake(str(error), name.place) from None
    operations: dict[str, Type | None] = {operation: named(kind) for operation, kind in definition.operations.items()}
    return _assemble(context, name, section[:], declared, attributes, operations, _Plugged(definition, attributes))


def owner_of(kind: BusinessObject) -> Operator:
    state, settings, width = ObjectState(kind), kind.settings, len(kind.key)
    intakes = [Intake(kind.update, Route.by(Binder.of_event(kind.update), kind.key_names))]
    keys_of = {}
    for row in (kind.table.put, kind.table.delete) if kind.table else ():
        binder = Binder.of_event(row)
        key = tuple(as_key(binder.read(part), kind.place) for part in kind.key)
        intakes.append(Intake(row, Route(KEY, key, null_to_all=bool(key and kind.table and row is kind.table.delete))))
        keys_of[row.name] = function_of_event(Expr("tuple", STRING, key), binder)

    def bind(wires: Wires) -> Mapping[str, Handler]:
        owner = Owner(wires.task, wires.stage, state.tables[INSTANCES], settings, wires.publisher(kind.changed))
        if not (table := kind.table):
            return {kind.update.name: owner.update}
        end = FIRST_ATTRIBUTE + len(table.put.attributes)

        def put(item: Item, row: Event) -> None:
            argument = dict(zip(kind.attributes, row[FIRST_ATTRIBUTE + width : end], strict=False))
            for kept in row[end] if row[end:] else ():
                argument.pop(kept, None)
            owner.update(item, (*row[:FIRST_ATTRIBUTE], *keys_of[table.put.name](row), "set", argument, kind.name))

        def delete(item: Item, row: Event) -> None:
            if table.deletes_all(row):
                owner.delete_all(item, row[ID])
            else:
                owner.update(item, (*row[:FIRST_ATTRIBUTE], *keys_of[table.delete.name](row), DELETE, {}, kind.name))

        return {kind.update.name: owner.update, table.put.name: put, table.delete.name: delete}

    copies = {part: index for index, part in enumerate(kind.key_names)}
    bound = f"until {format_duration(settings.expire)} after its last update" if settings.expire else "until deleted"
    return Operator(
        owner_id(kind),
        bind,
        None,
        [],
        intakes,
        [Output(kind.changed, copies, follows=frozenset([kind.update]))],
        key=", ".join(kind.key),
        bound=f"each instance is kept {bound}" + ("; its history for ever" if settings.history else ""),
        state=state,
        place=kind.place,
    )
