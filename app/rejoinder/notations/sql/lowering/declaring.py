"""Declares the streams and views of SQL files. Each is compiled after those that it reads, which give it its type."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from rejoinder.model.problems import AlreadyReported, Mistake, nearest
from rejoinder.model.types import ROOT, EventType
from rejoinder.notations.sql.lowering.operators import Continuous
from rejoinder.notations.sql.lowering.parts import Stream
from rejoinder.notations.sql.lowering.queries import Lowering, is_own_stream
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.notations.sql.parser.parser import parse_sql
from rejoinder.planner.plan import Plan
from rejoinder.sections.context import Context


def declare(context: Context, texts: Mapping[str, str]) -> Callable[[], None]:
    catalog = _Catalog(context)
    for path, text in texts.items():
        for definition in parse_sql(path, text, context.problems):
            with context.problems.part():
                catalog.add(definition)
    for name in catalog.definitions:
        catalog.complete(name)
    context.plan_checks.append(lambda plan, _: catalog.rank(plan))
    return catalog.add_operators


class _Catalog:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.definitions: dict[str, sql.Definition] = {}
        self._sound: dict[str, bool | None] = {}  # None while it is being compiled
        self._queries: dict[str, Continuous] = {}  # each after those that it reads
        self._current: list[sql.Definition] = []

    def add(self, definition: sql.Definition) -> None:
        (name, place), types = definition.name, self.context.types
        if name == ROOT or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise Mistake(f"`{name}` cannot name a stream or a view", place, "use letters, digits and `_`")
        first = self.definitions[name].name if name in self.definitions else types.by_name.get(name)
        if earlier := first.place if first else self.context.rules.get(name):
            self.context.problems.error(f"`{name}` is defined twice", place, also=earlier)
            return
        self.definitions[name] = definition
        self.context.declare_rule(name, place)
        if not definition.is_view:
            types.promised[name] = partial(self.complete, name)  # another notation may need it first

    def complete(self, name: str) -> None:
        """Without recursion, since a chain of queries can be long."""
        stack = [(name, False)]
        while stack:
            name, is_ready = stack.pop()
            if is_ready:
                self._compile(self.definitions[name])
            elif name not in self._sound:
                self._sound[name] = None
                read = (self._spelling(origin.text) for origin in _origins(self.definitions[name].query))
                stack += [(name, True), *((other, False) for other in read if other in self.definitions)]

    def _compile(self, definition: sql.Definition) -> None:
        name, query, types = definition.name.text, definition.query, self.context.types
        types.promised.pop(name, None)
        self._current.append(definition)
        sound = False
        with self.context.problems.part():
            if query is None:
                raise AlreadyReported
            if not definition.is_view or is_own_stream(query):
                self.stream_of(name, query)
            else:
                Lowering(self, name, query, definition.most_open_matches).result(as_stream=False)
            sound = True
        self._sound[name] = sound
        self._current.pop()
        if not sound and not definition.is_view:
            types.broken.add(name)

    def _spelling(self, name: str) -> str:
        """The name as it is declared, if it differs from just one in nothing but case."""
        types = self.context.types
        if name in self.definitions or name in types.by_name or name in types.promised:
            return name
        alike = {known for known in self._names() if known.casefold() == name.casefold()}
        return alike.pop() if len(alike) == 1 else name

    def _names(self) -> list[str]:
        return [*self.definitions, *self.context.types.promised, *(kind.name for kind in self.context.types)]

    def find(self, name: sql.Name) -> Stream | sql.Definition:
        spelling, types = self._spelling(name.text), self.context.types
        if definition := self.definitions.get(spelling):
            if self._sound[spelling] is None:
                hint = "a rule can lead its events back, as those of a declared type"
                raise Mistake(f"`{spelling}` reads itself, directly or through other queries", name.place, hint)
            if not self._sound[spelling]:
                raise AlreadyReported
            if definition.is_view:
                return definition
        elif not (
            types.get(spelling) or spelling in types.broken or any(k.name.endswith(f".{spelling}") for k in types)
        ):
            raise Mistake(f"there is no event type or view `{spelling}`", name.place, nearest(spelling, self._names()))
        return Stream.of(types.find(spelling, name.place))

    def stream_of(self, name: str, query: sql.Query) -> Stream:
        if name not in self._queries:
            owner = self._current[-1]
            internal = owner.is_view or name != owner.name.text
            kind = EventType(name, place=owner.name.place, internal=internal)
            lowering = Lowering(self, name, query, owner.most_open_matches)
            self._queries[name] = Continuous(kind, owner.name.text, lowering)
            self.context.types.add(kind)
        return Stream.of(self._queries[name].kind)

    def add_operators(self) -> None:
        read: set[EventType] = set()
        for query in reversed(self._queries.values()):
            if not query.kind.internal or query.kind in read:  # a view that nothing reads does not run
                self.context.operators.append(operator := query.operator(self.context))
                read |= {intake.type for intake in operator.intakes}

    def rank(self, plan: Plan) -> None:
        stages = {operator.id: number for operator, (_, number) in plan.stage_of.items()}
        for index, query in enumerate(self._queries.values()):
            query.rank_as(stages.get(query.id, 0), index)


def _origins(query: sql.Query | None) -> Iterator[sql.Name]:
    for table in query.tables if query else ():
        yield from [table.origin] if isinstance(table.origin, sql.Name) else _origins(table.origin)
