"""Checks the steps of `then` and of actions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rejoinder.expressions.conversions import as_key, describe
from rejoinder.expressions.operations import mapping
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.storing import stored
from rejoinder.expressions.tree import NOTHING, NOW, TRUE, Expr, const, local
from rejoinder.expressions.values import read_arguments, read_condition, read_value
from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.declarations import StepDeclaration, Typed
from rejoinder.model.document import Entries, Node, Scalar
from rejoinder.model.event_types import read_attribute
from rejoinder.model.problems import AlreadyReported, Mistake, Place, nearest
from rejoinder.model.types import STRING, Attribute, EventType
from rejoinder.sections.context import Context
from rejoinder.sections.instances import DELETE

MOST_STEPS = 2000


@dataclass
class Effect:
    """An event to make; an update is an internal one."""

    type: EventType
    values: list[Expr]  # their code raises CannotDo if one does not fit
    written: dict[str, Expr]  # by attribute, before that test
    doing: str  # for a dead letter: "emit Alert"


@dataclass
class ThenStep:
    when: Expr = TRUE
    loop: tuple[Expr, Expr] | None = None  # the variable, and the list
    effect: Effect | None = None
    inner: list[ThenStep] = field(default_factory=list)  # an action's

    def walk(self) -> Iterator[ThenStep]:
        yield self
        yield from (step for inner in self.inner for step in inner.walk())

    def effects(self) -> list[Effect]:
        return [step.effect for step in self.walk() if step.effect]

    def expressions(self) -> Iterator[Expr]:
        for step in self.walk():
            yield from (step.when, *(step.loop or ()), *(step.effect.values if step.effect else ()))


def read_inputs(context: Context, declared: Mapping[Scalar, Typed]) -> dict[str, Attribute]:
    found = {}
    for name, typed in declared.items():
        with context.problems.part():
            found[name.text] = read_attribute(name, typed, context.types)
    if len(found) < len(declared):
        raise AlreadyReported
    return found


def read_key(kind: BusinessObject, given: Mapping[Scalar, Node], scope: Scope, place: Place) -> tuple[Expr, ...]:
    for part in kind.key:
        if part not in given and all(name in kind.key for name in given):
            raise Mistake(f"the key of {kind.name} needs `{part}`", place, f"write key: {{{part}: …}}")
    parts = {name: Attribute(name, part) for name, part in kind.key.items()}
    found = read_arguments(parts, given, scope, place, f"the key of {kind.name}", "part")
    return tuple(as_key(part, place) for part in found.values())


class StepReader:
    """Actions are written out in place, with their inputs filled in."""

    def __init__(self, context: Context, rule: str) -> None:
        self._context, self._rule, self._count = context, rule, 0

    def read_all(
        self, declared: Sequence[StepDeclaration], scope: Scope, around: tuple[str, ...] = ()
    ) -> list[ThenStep]:
        steps = []
        for written in declared:
            with self._context.problems.part():
                steps.append(self._read(written, scope, around))
        return steps

    def _read(self, declared: StepDeclaration, scope: Scope, around: tuple[str, ...]) -> ThenStep:
        if sum(key in declared.given for key in ("emit", "update", "do")) != 1:
            raise Mistake("a step has exactly one of `emit`, `update` and `do`", declared.place)
        if "key" in declared.given and not declared.update:
            raise Mistake("`key` belongs to `update`", declared.given["key"])
        step = ThenStep()
        if declared.for_each is not None:
            items = read_value(declared.for_each, scope)
            if items.type.kind != "list":
                raise Mistake(f"`for_each` needs a list, but this is {describe(items.type)}", declared.for_each.place)
            step.loop = local(items.type.item), items
            scope = scope.with_names(item=step.loop[0])
        with self._context.problems.part():
            step.when = read_condition(declared.when, scope)
        if declared.emit:
            kind = self._context.types.find(declared.emit, declared.emit.place)
            if kind is self._context.types.root:
                raise Mistake("`Event` is the root of all types, and cannot be made", declared.emit.place)
            step.effect = _event(kind, declared, scope, declared.emit, "attribute")
        elif declared.update:
            step.effect = self._update(self._context.objects.find(declared.update), declared, scope, declared.update)
        elif declared.do in self._context.requests:
            step.effect = _event(self._context.requests[declared.do], declared, scope, declared.do, "input")
        elif declared.do:
            step.inner = self._action(declared.do, declared, scope, around)
        return step

    def _action(self, name: Scalar, declared: StepDeclaration, scope: Scope, around: tuple[str, ...]) -> list[ThenStep]:
        context = self._context
        if name not in context.application.actions and name not in context.application.actions.broken:
            known = [*context.application.actions, *context.requests]
            raise Mistake(f"there is no action `{name}`", name.place, nearest(name, known))
        action = context.application.actions.find(name)
        context.used.add(("action", name.text))
        self._count += len(action.steps)
        if name in around:
            raise Mistake(f"the action {name} runs itself", name.place)
        if self._count > MOST_STEPS or len(around) > 8:
            raise Mistake("with its actions, this rule has too many steps or levels", name.place)
        wanted = read_inputs(context, action.inputs)
        inputs = read_arguments(wanted, declared.arguments, scope, name.place, name, "input", offered="last")
        inside = Scope(context, scope.at_hand, inputs=inputs, spare=scope.all_bare_names())
        return self.read_all(action.steps, inside, (*around, name.text))

    def _update(self, kind: BusinessObject, declared: StepDeclaration, scope: Scope, name: Scalar) -> Effect:
        operations = [*kind.operations, DELETE]
        for operation in declared.operations:
            if operation not in operations:
                raise Mistake(
                    f"{kind.name} has no operation `{operation}`", operation.place, nearest(operation, operations)
                )
        if len(declared.operations) != 1:
            raise Mistake(f"an update of {kind.name} does exactly one thing", name.place, nearest("", operations))
        [(operation, written)] = declared.operations.items()
        key: tuple[Expr, ...] | None = None
        with self._context.problems.part():
            key = read_key(kind, declared.key or {}, scope, declared.given.get("key", name.place))
        argument = _argument(kind, operation, written, scope)
        if key is None:
            raise AlreadyReported
        parts = [stored(part, t, n, name.place) for part, (n, t) in zip(key, kind.key.items(), strict=True)]
        parts = [as_key(part, name.place) if part.type.kind == "decimal" else part for part in parts]
        values = [*parts, const(operation.text, STRING), argument, const(self._rule, STRING)]
        return Effect(kind.update, values, dict(zip(kind.key_names, key, strict=True)), f"update {kind.name}")


def _argument(kind: BusinessObject, operation: Scalar, written: Node, scope: Scope) -> Expr:
    if operation == DELETE:
        if not isinstance(written, Scalar) or written.value is not True:
            raise Mistake(
                "`delete` takes `true`", written.place, "give the step a `when` to make it depend on something"
            )
        return NOTHING
    if wanted := kind.operations[operation]:
        return stored(read_value(written, scope, wanted, operation), wanted, operation.text, written.place)
    if not isinstance(written, Entries):
        raise Mistake(f"`{operation}` takes a mapping of attributes to values", written.place)
    # An attribute that is left out keeps its value, so each counts as having a default here.
    attributes = {name: Attribute(name, t, has_default=True) for name, t in kind.declared.items()}
    found = read_arguments(attributes, written, scope, written.place, kind.name, "attribute")
    parts = tuple(stored(found[name], kind.declared[name], name.text, name.place) for name in written)
    return mapping(STRING, (name.text for name in written), parts)


def _event(kind: EventType, declared: StepDeclaration, scope: Scope, name: Scalar, noun: str) -> Effect:
    if kind.time and kind.attributes[kind.time].type.kind == "timestamp" and not scope.bare_name(kind.time):
        scope = replace(scope, inputs={kind.time: NOW, **scope.inputs})
    found = read_arguments(kind.attributes, declared.arguments, scope, name.place, name, noun, offered="first")
    values = [stored(found[a.name], a.type, a.name, name.place) for a in kind.attributes.values()]
    return Effect(kind, values, found, f"{'emit' if declared.emit else 'request'} {name}")
