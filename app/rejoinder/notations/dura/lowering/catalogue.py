"""All Dura rules of an application, and the event types that they declare.

A `DETECT` has the attributes that its head gives, and a `FOR` the inputs that its use implies, so one declaration
can need another, in any order and in any file. Each is worked out when it is first asked for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, TypeVar

from rejoinder.expressions.checker import check
from rejoinder.expressions.conversions import common_type, describe
from rejoinder.expressions.emitter import evaluate
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.syntax import Syntax
from rejoinder.model.document import Scalar
from rejoinder.model.problems import AlreadyReported, Mistake, Place, nearest
from rejoinder.model.times import LONGEST
from rejoinder.model.types import Attribute, EventType, Type
from rejoinder.notations.dura.lowering import names
from rejoinder.notations.dura.lowering.reading import QueryScope
from rejoinder.notations.dura.lowering.terms import types_of
from rejoinder.notations.dura.lowering.timing import Timed, check_lets_go, time_query
from rejoinder.notations.dura.lowering.workflows import check_points
from rejoinder.notations.dura.parser import tree
from rejoinder.sections.context import Context

T = TypeVar("T")
_MOST_DEPTH = 40
_FAILED, _RUNNING = object(), object()
_FIXED = ("duration", "input", "literal", "binary", "negative")


class Circular(Mistake):
    """A declaration needs itself. Whoever asked may have another way to the answer."""


class NotDeclaredYet(Exception):
    """A type that is not known may still be declared by a notation that comes later."""


@dataclass(frozen=True)
class Match:
    """One alternative of a rule's query, with its types."""

    timed: Timed
    reading: QueryScope


class Definitions:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.detections: dict[str, list[tree.Detection]] = {}  # by the name of the type that they make
        self.reactions: list[tree.ReactiveRule] = []
        self.actions: dict[str, tree.Atomic | tree.Complex] = {}  # by name, in PascalCase
        self.broken: set[str] = set()  # the actions of a file that does not parse
        self.makers: dict[str, Callable[[], object]] = {}  # by the name of a type that is not declared yet
        self.patient = False  # whether an unknown type raises NotYet
        self._known: dict[Any, Any] = {}
        self._depth = 0

    def once(self, key: Any, place: Place, circle: str, work: Callable[[], T]) -> T:
        """Raises AlreadyReported, Circular or NotYet."""
        known: Any = self._known.get(key)
        if known is _RUNNING:
            raise Circular(circle, place)
        if known is None:
            self._known[key], self._depth = _RUNNING, self._depth + 1
            try:
                if self._depth > _MOST_DEPTH:
                    raise Mistake(f"declarations depend on each other more than {_MOST_DEPTH} deep here", place)
                known = work()
            except Circular:
                raise
            except (Mistake, AlreadyReported) as error:
                known = _FAILED
                if isinstance(error, Mistake):
                    self.context.problems.add(error.problem)
            finally:
                self._known[key], self._depth = known, self._depth - 1
        if known is _FAILED:
            raise AlreadyReported
        result: T = known
        return result

    def add(self, rule: tree.Rule) -> None:
        """Raises Mistake."""
        if isinstance(rule, tree.Detection) and rule.head.name.endswith("$request"):
            action = tree.Term(Scalar.at(rule.head.name.partition("$")[0], rule.head.name.place), rule.head.fields)
            rule = tree.ReactiveRule(
                action.name.place, rule.query, tree.Body((tree.SubActionClause(action.name, action),))
            )
        if isinstance(rule, tree.ReactiveRule):
            self.reactions.append(rule)
        elif isinstance(rule, tree.Detection):
            names.check_declarable(rule.head.name)
            name = names.pascal_case(rule.head.name)
            self.detections.setdefault(name, []).append(rule)
            if name not in self.context.types.by_name and name not in self.context.types.broken:
                self.makers[name] = lambda: self._detected(name)
        else:
            written = name_of(rule)
            names.check_declarable(written)
            if (first := self.actions.setdefault(names.pascal_case(written), rule)) is not rule:
                self.context.problems.error(f"`{written}` is defined twice", written.place, also=name_of(first).place)

    def action(self, written: Scalar) -> tree.Atomic | tree.Complex:
        if found := self.actions.get(names.pascal_case(written)):
            return found
        if names.pascal_case(written) in self.broken:
            raise AlreadyReported
        hint = nearest(written, map(name_of, self.actions.values())) or "declare it with `ACTION` or `FOR`"
        raise Mistake(f"there is no action `{written}`", written.place, hint)

    def event_type(self, written: Scalar) -> EventType:
        types, name = self.context.types, names.type_name(written)
        if name in self.makers and name not in types.by_name:
            self.makers[name]()
        if self.patient and not types.get(name) and name not in types.broken:
            raise NotDeclaredYet
        return types.get(name) or types.get(written) or types.find(name, name.place)

    def kinds(self, pattern: tree.EventTerm) -> EventType:
        return self.event_type(pattern.term.name)

    def durations(self, syntax: Syntax) -> int | None:
        if syntax.kind == "literal" and syntax.value == 0 and syntax.value is not False:
            return 0
        parts = list(syntax.walk())
        if any(part.kind not in _FIXED for part in parts):
            return None
        expr = check(syntax, Scope(self.context))
        if expr.type.kind != "duration":
            return None
        duration: int | None = evaluate(expr, syntax.place)
        if duration is None or abs(duration) > LONGEST:
            raise Mistake("this duration is null, or longer than 10,000 years", syntax.place)
        return duration

    def spans(self, pattern: tree.EventTerm) -> float:
        return max(map(self.span_of, self.context.types.family(self.kinds(pattern))), default=0)

    def span_of(self, kind: EventType) -> float:
        """How long after its earliest part such an event can be made."""

        def work() -> float:
            rules = self.detections.get(kind.name, ())
            return max((timed.span for rule in rules for timed in self._timed(rule.query)), default=0)

        try:
            return max(self.once(("span", kind), kind.place, "", work), self.context.spans.get(kind, 0))
        except (Circular, AlreadyReported):
            return inf

    def _timed(self, query: tree.Query) -> list[Timed]:
        check_points(query, (), None)
        return time_query(query, (), self.durations, self.spans)

    def matches(self, query: tree.Query) -> list[Match]:
        """For the query of a `DETECT` or an `ON`. Raises Mistake."""
        found = []
        for timed in self._timed(query):
            check_lets_go(timed, query)
            found.append(Match(timed, QueryScope(self.context, timed.alternative, self.kinds, self.durations, None)))
        return found

    def readings(self, query: tree.Query) -> list[QueryScope]:
        """The types of such a query alone. They can be asked for before the spans of the events are known."""
        check_points(query, (), None)
        alternatives = (timed.alternative for timed in time_query(query, (), self.durations, lambda _: 0))
        return [QueryScope(self.context, each, self.kinds, self.durations, None) for each in alternatives]

    def _detected(self, name: str) -> EventType:
        rules = self.detections[name]

        def work() -> EventType:
            given: list[dict[str, Type]] = []
            for rule in rules:
                try:
                    given += [types_of(rule.head, reading.scope, name) for reading in self.readings(rule.query)]
                except Circular:
                    if rule is rules[-1] and not given:
                        raise
            return self.declare(name, _merged(given, name, place), place)

        place = rules[0].head.name.place
        return self.once(("type", name), place, f"`{name}` is made only from itself; declare it in `events`", work)

    def declare(self, name: str, attributes: Iterable[Attribute], place: Place) -> EventType:
        if other := self.context.types.by_name.get(name):
            self.context.problems.error(f"`{name}` is defined twice", place, also=other.place)
            raise AlreadyReported
        return self.context.types.add(EventType(name, {each.name: each for each in attributes}, place=place))


def name_of(action: tree.Atomic | tree.Complex) -> Scalar:
    return action.name if isinstance(action, tree.Atomic) else action.head.name


def _merged(given: Sequence[dict[str, Type]], owner: str, place: Place) -> list[Attribute]:
    """An attribute that not every rule gives is optional."""
    attributes = []
    for name in dict.fromkeys(name for types in given for name in types):
        kind, *others = (types[name] for types in given if name in types)
        for other in others:
            if kind.record and other.record and kind.record.name == other.record.name:
                continue
            if not (wider := common_type(kind, other)):
                raise Mistake(f"`{name}` of {owner} is both {describe(kind)} and {describe(other)}", place)
            kind = wider
        attributes.append(Attribute(name, kind.or_null(len(others) + 1 < len(given))))
    return attributes
