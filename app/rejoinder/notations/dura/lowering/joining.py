"""Generates the code of a query: what each operand admits, and the loops that join its event to the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from rejoinder.expressions.code import Generated, Unit, tuple_of
from rejoinder.expressions.emitter import Emitter, Reader, event_reader
from rejoinder.expressions.listing import index
from rejoinder.expressions.searches import is_harmless
from rejoinder.expressions.tree import Binder, Expr, conjuncts
from rejoinder.kernel.failures import check_misses
from rejoinder.kernel.indexed_logs import fitting
from rejoinder.kernel.indexes import Search
from rejoinder.kernel.order import NEVER
from rejoinder.model.problems import Place
from rejoinder.model.types import EventType
from rejoinder.notations.dura.lowering.gaps import OF_EVENTS, Gap, Point
from rejoinder.notations.dura.lowering.lookups import by_ties, search_for
from rejoinder.notations.dura.lowering.reading import BEGIN_FIELD, END_FIELD, ORDER_FIELD, TIMES, Outer, QueryScope
from rejoinder.notations.dura.lowering.timing import Limits, Timed, end_of
from rejoinder.notations.dura.operators import matching
from rejoinder.notations.dura.operators.matching import JoinAlternative, JoinOperand, Limit, Matcher, Rivals
from rejoinder.notations.dura.parser.tree import EventTerm
from rejoinder.planner.operators import Wires

_IN_ENTRY: dict[str | int, str] = {
    ORDER_FIELD: index(matching.ORDER, "order"),
    BEGIN_FIELD: index(matching.BEGIN, "begin"),
    END_FIELD: index(matching.END, "end"),
}
_SETTING = "now, scope, times = setting"


def faults_of(wires: Wires) -> list[Exception]:
    faults: list[Exception] = wires.held.setdefault("faults", [])
    return faults


class Functions:
    """The generated functions of one operator, by name. Each task binds its own, since they read business objects."""

    def __init__(self, place: Place) -> None:
        self.unit, self._names = Unit(place), list[str]()
        self.exprs: list[Expr] = []  # all that they work out

    @contextmanager
    def define(self, hint: str, parameters: str) -> Iterator[str]:
        self._names.append(name := self.unit.name(hint))
        with self.unit.block(f"def {name}({parameters})"):
            yield name

    @contextmanager
    def define_test(self, hint: str, parameters: str, otherwise: str = "False") -> Iterator[str]:
        """A condition that cannot be worked out does not hold. The operator makes a dead letter of the fault."""
        with self.define(hint, f"{parameters}setting") as name:
            self.unit.line(_SETTING)
            with self.unit.block("try"):
                yield name
            with self.unit.block("except Exception as why"):
                self.unit.line(f"{self.unit.wire('faults', faults_of)}.append(why)")
                self.unit.line(f"return {otherwise}")

    def of_event(self, hint: str, binder: Binder, source: Callable[[Emitter], str]) -> str:
        assert binder.event_type
        with self.define(hint, "event") as name:
            self.unit.line(f"return {source(Emitter(self.unit, {binder: event_reader('event', binder.event_type)}))}")
        return name

    def result(self, values: Sequence[Expr], readers: Mapping[Binder, Reader], entries: Sequence[str]) -> str:
        self.exprs += values
        with self.define("result", "combination, setting") as name:
            self.unit.line(_SETTING)
            if entries:
                self.unit.line(f"{', '.join(entries)}, = combination")
            self.unit.line(f"return {tuple_of([Emitter(self.unit, readers).value(value) for value in values])}")
        return name

    def finish(self) -> Generated:
        return self.unit.finish("{" + ", ".join(f"{name!r}: {name}" for name in self._names) + "}")


def outer_readers(outer: Outer | None, unit: Unit) -> dict[Binder, Reader]:
    if not outer:
        return {}
    assert outer.binder.event_type
    scope = event_reader("scope", outer.binder.event_type)
    return {outer.binder: scope, TIMES: lambda path: f"times[{unit.constant(path[0], 'point')}]"}


def _entry_reader(variable: str, binder: Binder) -> Reader:
    assert binder.event_type
    of_event = event_reader(f"{variable}[{index(matching.EVENT, 'event')}]", binder.event_type)
    return lambda path: f"{variable}[{_IN_ENTRY[path[0]]}]" if path[0] in _IN_ENTRY else of_event(path)


@dataclass(frozen=True)
class Part:
    """An operand of a query, with the names of its functions."""

    pattern: EventTerm
    reading: QueryScope
    alternative: int
    place: int  # among the operands of its alternative
    group: int  # 0 if it must occur, else the number of its `not`
    keep: int
    admits: str
    join: str
    rivals: Rivals

    @property
    def binder(self) -> Binder:
        return self.reading.binders[self.pattern]

    @property
    def kind(self) -> EventType:
        assert self.binder.event_type
        return self.binder.event_type

    def operand_in(self, matcher: Matcher) -> JoinOperand:
        return matcher.alternatives[self.alternative].operands[self.place]


class QueryCode:
    def __init__(self, functions: Functions, outer: Outer | None = None) -> None:
        self._functions, self._outer = functions, outer
        self._alternatives: list[tuple[Timed, Sequence[str], str, str]] = []
        self.parts: list[Part] = []

    def add(self, timed: Timed, reading: QueryScope, result: Sequence[Expr], start: Sequence[str] = ()) -> None:
        """`start` are time points that the alternative waits for beside those that it names."""
        writer, first = _Writer(self._functions, timed, reading, self._outer), len(self.parts)
        for number, (group, bounds) in enumerate(timed.groups()):
            for place, pattern in enumerate(group.patterns, len(self.parts) - first):
                keep = int(min(timed.keep(pattern, group, bounds), NEVER))
                names = writer.operand(number, pattern, place)
                self.parts.append(Part(pattern, reading, len(self._alternatives), place, number, keep, *names))
        gives = self._functions.result(result, writer.readers, writer.present)
        self._alternatives.append((timed, start, writer.holds(), gives))

    def bind(self, functions: Mapping[str, Any]) -> Matcher:
        alternatives = []
        for number, (timed, start, holds, result) in enumerate(self._alternatives):
            parts = [part for part in self.parts if part.alternative == number]
            operands = [
                JoinOperand(number, 1 + p.place, p.group > 0, p.keep, functions[p.admits], functions[p.join], p.rivals)
                for p in parts
            ]
            alternatives.append(
                JoinAlternative(
                    tuple(operands),
                    tuple({part.group: operands[part.place] for part in parts if part.group}.values()),
                    tuple(dict.fromkeys([*start, *map(str, timed.alternative.anchors)])),
                    tuple(_limits(limits, timed, end_of(p), group.gaps) for p, group, limits in timed.waits()),
                    tuple(_limits(limits, timed, None, ()) for limits in timed.closing()),
                    functions[holds],
                    functions[result],
                )
            )
        return Matcher(alternatives)

    @property
    def shape(self) -> list[Any]:
        """Kept events hold only the attributes that are read, and an open alternative has all its time points."""
        anchors = [sorted({*start, *map(str, timed.alternative.anchors)}) for timed, start, _, _ in self._alternatives]
        fields = {field for expr in self._functions.exprs for field in expr.fields()}
        operands = [
            (
                part.alternative,
                part.group,
                part.kind.name,
                [
                    (name, part.kind.position(name), str(attribute.type))
                    for name, attribute in part.kind.attributes.items()
                    if (part.binder, (name,)) in fields
                ],
            )
            for part in self.parts
        ]
        return [anchors, operands]


def _limits(limits: Limits, timed: Timed, end: Point | None, gaps: Sequence[Gap]) -> tuple[Limit, ...]:
    labels = [pattern.label.text for pattern in timed.alternative.present.patterns]
    strict = {(gap.right, gap.most) for gap in gaps if gap.strict and gap.left == end}
    return tuple(
        Limit(matching.BEGIN if point.kind == "begin" else matching.END, labels.index(point.owner), after, at_once)
        if point.kind in OF_EVENTS and point.owner in labels
        else Limit(str(point), 0, after, at_once)
        for point, after in limits.items()
        for at_once in [(point, after) in strict]
    )


class _Writer:
    """The functions of one alternative."""

    def __init__(self, functions: Functions, timed: Timed, reading: QueryScope, outer: Outer | None) -> None:
        self._functions, self._unit, self._reading = functions, functions.unit, reading
        self._groups = [group for group, _ in timed.groups()]
        self._entries = {binder: self._unit.name("entry", binder.label) for binder in reading.binders.values()}
        self._conditions = [[part for each in listed for part in conjuncts(each)] for listed in reading.conditions]
        self.present = [self._entries[reading.binders[pattern]] for pattern in self._groups[0].patterns]
        self.readers = outer_readers(outer, self._unit) | {
            binder: _entry_reader(entry, binder) for binder, entry in self._entries.items()
        }
        functions.exprs += [condition for listed in self._conditions for condition in listed]

    def _events_in(self, condition: Expr) -> set[Binder]:
        return {binder for binder, _ in condition.fields() if binder in self._entries}

    def _is_own(self, condition: Expr, binders: Sequence[Binder]) -> bool:
        """Whether it is about one of these events alone, and would give the same at any later time."""
        events = self._events_in(condition)
        steady = all(part.op not in ("object", "now") for part in condition.walk())
        return (
            len(events) == 1 and events <= {*binders} and steady and all(b is not TIMES for b, _ in condition.fields())
        )

    def _test(self, conditions: Sequence[Expr], more: Sequence[str] = ()) -> str:
        emitter = Emitter(self._unit, self.readers)
        return " and ".join([*map(emitter.holds, conditions), *more]) or "True"

    def holds(self) -> str:
        with self._functions.define_test("holds", "") as name:
            self._unit.line(f"return {self._test(() if self.present else self._conditions[0])}")
        return name

    def operand(self, number: int, pattern: EventTerm, place: int) -> tuple[str, str, Rivals]:
        unit, group = self._unit, self._groups[number]
        binder = self._reading.binders[pattern]
        entry, first = self._entries[binder], place - group.patterns.index(pattern)
        with self._functions.define_test("admits", f"{entry}, ") as admits:
            unit.line(f"return {self._test([c for c in self._conditions[number] if self._is_own(c, [binder])])}")
        parameters = f"combination, {entry}, logs, " if number else f"{entry}, logs, "
        with self._functions.define_test("rules_out" if number else "join", parameters, "()") as join:
            if not number or self.present:
                unit.line(f"{', '.join(self.present)}, = combination" if number else "found = []")
            with ExitStack() as nest:
                reordered = self._open_loops(nest, number, binder, first)
                unit.line("return True" if number else f"found.append({tuple_of(self.present)})")
            found = f"{unit.use(matching.in_order)}(found)" if reordered else "found"
            unit.line("return False" if number else f"return {found}")
        return admits, join, self._rivals(number, binder) if number else Rivals()

    def _rivals(self, number: int, absent: Binder) -> Rivals:
        present = self._binders_of(0)
        ready = [test for test in self._shared(number) if self._events_in(test) <= {absent, *present}]
        return Rivals(
            search_for(ready, {absent: "item"}, _places("probe", present), _entry_reader),
            search_for(ready, _places("item", present), {absent: "probe"}, _entry_reader),
        )

    def _shared(self, number: int) -> list[Expr]:
        members = self._binders_of(number)
        return [condition for condition in self._conditions[number] if not self._is_own(condition, members)]

    def _binders_of(self, number: int) -> list[Binder]:
        return [self._reading.binders[pattern] for pattern in self._groups[number].patterns]

    def _open_loops(self, nest: ExitStack, number: int, arrived: Binder, first_log: int) -> bool:
        """One over each other operand of the group. A condition is tested as soon as all its events are bound.
        Returns whether the loops are in another order than the operands."""
        unit, members, waiting = self._unit, self._binders_of(number), self._shared(number)
        logs = {other: f"logs[{1 + first_log + at}]" for at, other in enumerate(members) if other is not arrived}
        bound, others = self._binders_of(0) if number else [], list(logs)
        if others:
            unit.line("misses = 0")
        if len(others) > 1 and all(map(is_harmless, waiting)):
            others = by_ties([*bound, arrived], others, waiting)
            nest.enter_context(unit.block("if " + " and ".join(f"{log}.entries" for log in logs.values())))
        for current in (arrived, *others):
            ready = [condition for condition in waiting if self._events_in(condition) <= {*bound, current}]
            waiting = [condition for condition in waiting if not self._events_in(condition) <= {*bound, current}]
            if current is not arrived:
                search = search_for(ready, {current: "item"}, _places("probe", bound), _entry_reader)
                nest.enter_context(unit.block(self._loop(current, logs[current], search, bound)))
            distinct = [self._distinct(current, other) for other in bound if _may_be_one(current, other)]
            bound.append(current)
            test = self._test(ready, distinct)
            if current is not arrived and test != "True":
                nest.callback(self._count_miss)
            nest.enter_context(unit.block(f"if {test}"))
        return others != list(logs)

    def _count_miss(self) -> None:
        with self._unit.block("else"):
            self._unit.line(f"{self._unit.use(check_misses)}(misses := misses + 1)")

    def _loop(self, current: Binder, log: str, search: Search | None, bound: Sequence[Binder]) -> str:
        if search is None:
            return f"for {self._entries[current]} in {log}.entries"
        arguments = log, self._unit.constant(search, "search"), tuple_of([self._entries[other] for other in bound])
        return f"for _, {self._entries[current]} in {self._unit.use(fitting)}({', '.join(arguments)})"

    def _distinct(self, first: Binder, second: Binder) -> str:
        order = _IN_ENTRY[ORDER_FIELD]
        return f"{self._entries[first]}[{order}] != {self._entries[second]}[{order}]"


def _places(combination: str, events: Sequence[Binder]) -> dict[Binder, str]:
    return {event: f"{combination}[{at}]" for at, event in enumerate(events)}


def _may_be_one(first: Binder, second: Binder) -> bool:
    a, b = first.event_type, second.event_type
    return bool(a and b and (a.is_a(b) or b.is_a(a)))
