"""Makes an operator of the query of a `DETECT` or an `ON … DO`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import reduce
from typing import Any

from rejoinder.expressions.conversions import as_key, common_type, convert
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.kernel.order import Handler
from rejoinder.kernel.state import OperatorId
from rejoinder.model.problems import Place
from rejoinder.model.times import format_duration
from rejoinder.model.types import FIRST_ATTRIBUTE, TIME, Event, EventType, Type
from rejoinder.notations.dura.lowering.catalogue import Definitions, Match
from rejoinder.notations.dura.lowering.joining import Functions, Part, QueryCode, faults_of
from rejoinder.notations.dura.lowering.reading import QueryScope, read
from rejoinder.notations.dura.operators.queries import Head, JoinQuery, QueryAnswers
from rejoinder.planner.operators import ALL, ANY, KEY, ONE, Intake, Operator, Output, Route, Traced, Wires
from rejoinder.planner.past import Past
from rejoinder.planner.state import State
from rejoinder.sections.context import Context
from rejoinder.sections.own_subtypes import is_own, own_subtypes


@dataclass(frozen=True)
class Rule:
    name: str  # as `services` lists it
    number: int  # among the rules of that name, from 1
    place: Place
    matches: Sequence[Match]
    makes: EventType
    values: Callable[[QueryScope], Sequence[Expr]]


def begin_reader(kind: EventType) -> Callable[[Event], int]:
    """A derived event may carry the time of its earliest part after its attributes."""
    width = FIRST_ATTRIBUTE + len(kind.attributes)
    return lambda event: event[width if len(event) > width else TIME]


def attributes_read(kind: EventType, exprs: Iterable[Expr], catalogue: Definitions) -> frozenset[str] | None:
    if catalogue.span_of(kind):
        return None  # its begin lies behind the last attribute
    fields = (field for expr in exprs for field in expr.fields())
    return frozenset(p[0] for b, p in fields if isinstance(p[0], str) and b.event_type and kind.is_a(b.event_type))


def query_operator(rule: Rule, catalogue: Definitions) -> Operator:
    """Raises Mistake."""
    context, functions = catalogue.context, Functions(rule.place)
    code = QueryCode(functions)
    for match in rule.matches:
        code.add(match.timed, match.reading, rule.values(match.reading))
    joins = any(len(match.timed.alternative.patterns) > 1 for match in rule.matches)
    key = _key(code.parts) if joins else {}
    keys = {id(part): _key_function(functions, part, key, rule.place) for part in code.parts if joins}
    by_type: dict[EventType, list[Part]] = {}
    for part in code.parts:
        for kind in context.types.family(part.kind):
            by_type.setdefault(kind, []).append(part)
    routes = {kind: _route(kind, parts, key, rule.place) if joins else Route(ANY) for kind, parts in by_type.items()}
    generated, title = functions.finish(), rule.name if rule.number == 1 else f"{rule.name}#{rule.number}"
    owner, carries_begin = OperatorId("query", title), bool(catalogue.span_of(rule.makes))
    own = own_subtypes(context, rule.name, (part.kind for part in code.parts), [rule.makes])

    def bind(wires: Wires) -> Mapping[str, Handler]:
        bound: Mapping[str, Any] = generated.bind(wires)
        matcher = code.bind(bound)
        head = Head(rule.name, rule.number, rule.makes.name, wires.publisher(rule.makes), carries_begin)
        answers = QueryAnswers(wires.task, matcher, head, faults_of(wires))
        query = JoinQuery(wires.task, wires.stage, owner.table(), answers) if joins else None

        def handler(kind: EventType, parts: Sequence[Part]) -> Handler:
            if not query:
                return answers.handler([part.operand_in(matcher) for part in parts], begin_reader(kind))
            keyed = [(bound[keys[id(part)]], part.operand_in(matcher)) for part in parts]
            return query.handler(keyed, begin_reader(kind), wires.owns if routes[kind].how == ALL else None)

        handlers = {kind.name: handler(kind, parts) for kind, parts in by_type.items()}
        for kind in own.kinds - own.unheard:
            for_own = handler(kind, [part for part in by_type[kind] if part.kind is kind])
            handlers[kind.name] = _by_maker(rule.name, for_own, handlers[kind.name])
        return handlers

    intakes = [Intake(kind, route, attributes_read(kind, functions.exprs, catalogue)) for kind, route in routes.items()]
    output = _output(rule, context, own.kinds)
    operator = Operator(owner, bind, context.service_of(rule.name), [rule.name], intakes, [output], unheard=own.unheard)
    operator.traced = Traced.WITH_INTERNAL
    operator.reads_objects_in(functions.exprs)
    operator.stateless, operator.key, operator.place = not joins, ", ".join(key), rule.place
    operator.state, operator.code = State({"alternatives": code.shape, "key": list(key)}), [generated]
    if joins:
        kept = _longest_kept(rule, code.parts)
        operator.bound = f"the events of the last {format_duration(kept)}"
        # An answer can wait as long for the end of a window, as its window reaches back.
        operator.state.past = Past(2 * kept, slides=True, windows=[kept, *(part.keep for part in code.parts)])
        operator.single = "" if key else "no variable is common to all its events"
    return operator


def _by_maker(rule: str, for_own: Handler, for_others: Handler) -> Handler:
    return lambda item, event: (for_own if is_own(item, rule) else for_others)(item, event)


def _takes_every_event(match: Match) -> bool:
    return len(match.timed.alternative.patterns) == 1 and not any(match.reading.conditions)


def _key(parts: Sequence[Part]) -> dict[str, Type]:
    """The variables that every operand binds, each with the type that holds all its values."""
    key = {}
    for name in sorted(set.intersection(*(set(part.reading.paths[part.pattern]) for part in parts))):
        kinds: list[Type | None] = [read(part.binder, part.reading.paths[part.pattern][name]).type for part in parts]
        if (kind := reduce(lambda a, b: a and b and common_type(a, b), kinds)) and kind.is_scalar:
            key[name] = kind
    return key


def _key_parts(part: Part, binder: Binder, key: Mapping[str, Type], place: Place) -> tuple[Expr, ...]:
    paths = part.reading.paths[part.pattern]
    return tuple(as_key(convert(read(binder, paths[name]), kind, place), place) for name, kind in key.items())


def _key_function(functions: Functions, part: Part, key: Mapping[str, Type], place: Place) -> str:
    exprs = _key_parts(part, part.binder, key, place)
    functions.exprs += exprs
    return functions.of_event("key", part.binder, lambda emitter: emitter.key(exprs))


def _route(kind: EventType, parts: Sequence[Part], key: Mapping[str, Type], place: Place) -> Route:
    """A type whose operands have the key in different attributes goes everywhere, and each partition picks its own."""
    if not key:
        return Route(ONE)
    binder = Binder.of_event(kind)
    first, *others = (_key_parts(part, binder, key, place) for part in parts)
    return Route(KEY, first) if all(other == first for other in others) else Route(ALL)


def _output(rule: Rule, context: Context, own: Set[EventType]) -> Output:
    certain = [match.reading for match in rule.matches if _takes_every_event(match)]
    named = frozenset(binder.event_type for each in certain for binder in each.binders.values() if binder.event_type)
    follows = frozenset(kind for parent in named for kind in context.types.family(parent))
    return Output(rule.makes, rule=rule.name, follows=follows, follows_own=follows - (own - named))


def _longest_kept(rule: Rule, parts: Sequence[Part]) -> int:
    spans = (int(match.timed.span) for match in rule.matches if match.timed.span < 2**62)
    return max(0, *(part.keep for part in parts), *spans)
