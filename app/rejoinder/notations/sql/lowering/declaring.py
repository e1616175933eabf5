"""Declares the streams and views of SQL files. Each is compiled after those that it reads, which give it its type."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, count

from rejoinder.model.problems import AlreadyReported, Mistake, nearest
from rejoinder.model.types import ROOT, Attribute, EventType
from rejoinder.notations.sql.lowering.event_times import attributes_with_the_time
from rejoinder.notations.sql.lowering.inserting import as_attributes
from rejoinder.notations.sql.lowering.operators import Continuous
from rejoinder.notations.sql.lowering.parts import RelationPlan, Stream
from rejoinder.notations.sql.lowering.queries import Lowering, is_own_stream
from rejoinder.notations.sql.lowering.rows import ROWTIME, Code, Timing
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.notations.sql.parser.parser import parse_sql
from rejoinder.sections.context import Context


def declare(context: Context, texts: Mapping[str, str]) -> Callable[[], None]:
    catalog = _Catalog(context)
    for path, text in texts.items():
        for definition in parse_sql(path, text, context.problems):
            with context.problems.part():
                catalog.add(definition)
    for name in catalog.definitions:
        catalog.complete(name)
    catalog.name_insertions()
    return catalog.add_operators


class _Catalog:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.definitions: dict[str, sql.Definition] = {}
        self._sound: dict[str, bool | None] = {}  # None while it is being compiled
        self._queries: dict[str, Continuous] = {}  # each after those that it reads
        self._current: list[sql.Definition] = []
        self._insertions: list[sql.Definition] = []
        self._inserting: dict[str, sql.Definition] = {}  # the same, by the names that they have as rules

    def add(self, definition: sql.Definition) -> None:
        if definition.kind == "insert":
            self._insertions.append(definition)
            return
        (name, place), types = definition.name, self.context.types
        if name == ROOT or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise Mistake(f"`{name}` cannot name a stream or a view", place, "use letters, digits and `_`")
        first = self.definitions[name].name if name in self.definitions else types.by_name.get(name)
        if earlier := first.place if first else self.context.rules.get(name):
            self.context.problems.error(f"`{name}` is defined twice", place, also=earlier)
            return
        self.definitions[name] = definition
        self.context.declare_rule(name, place)
        if definition.kind != "view":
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
            if definition.kind != "view" or is_own_stream(query):
                self.stream_of(name, query, definition.settings)
            else:
                Lowering(self, name, query, definition.settings).result(as_stream=False)
            sound = True
        self._sound[name] = sound
        self._current.pop()
        if not sound and definition.kind != "view":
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
            if definition.kind == "view":
                return definition
        elif not (
            types.get(spelling) or spelling in types.broken or any(k.name.endswith(f".{spelling}") for k in types)
        ):
            if spelling in self.context.objects:
                hint = f"write JOIN {spelling} FOR SYSTEM_TIME AS OF ROWTIME ON …"
                raise Mistake(f"`{spelling}` is a business object, and no stream", name.place, hint)
            raise Mistake(f"there is no event type or view `{spelling}`", name.place, nearest(spelling, self._names()))
        return self._events(types.find(spelling, name.place))

    def _events(self, kind: EventType) -> Stream:
        if made := self._queries.get(kind.name):
            return Stream.of(kind, {column.name: column.timing for column in made.columns})
        return Stream.of(kind, dict.fromkeys(attributes_with_the_time(self.context, kind), Timing()))

    def stream_of(self, name: str, query: sql.Query, settings: sql.QuerySettings) -> Stream:
        if name not in self._queries:
            owner = self._current[-1]
            lowering = Lowering(self, name, query, settings)
            result = lowering.result(as_stream=True)
            if isinstance(result, RelationPlan) or result.updating:  # its rows come at other times than their own
                result = replace(result, columns=tuple(replace(column, timing=None) for column in result.columns))
            self._define(
                name, result, lowering.code, lowering.operator, owner.kind != "stream" or name != owner.name.text
            )
        return self._events(self._queries[name].kind)

    def events_of(self, name: str, stream: Stream, code: Code) -> Stream:
        columns = [replace(column, attribute=f"{column.name} {at}") for at, column in enumerate(stream.columns[1:])]
        named = (replace(column, name=column.attribute or "") for column in columns)
        kind = self._define(name, replace(stream, columns=(ROWTIME, *named)), code, "ISTREAM", internal=True)
        return Stream(kind, (), (stream.columns[0], *columns))

    def _define(self, name: str, result: Stream | RelationPlan, code: Code, mode: str, internal: bool) -> EventType:
        owner = self._current[-1].name
        kind = EventType(name, place=owner.place, internal=internal)
        query = self._queries[name] = Continuous(name, kind, owner.text, result, code, mode)
        names = (column.name or f"column {at}" for at, column in enumerate(query.columns, 1))
        kind.attributes = {name: Attribute(name, c.type) for name, c in zip(names, query.columns, strict=True)}
        return self.context.types.add(kind)

    def name_insertions(self) -> None:
        """Each goes by the name of its type, and further ones into that type by a number after it."""
        for definition in self._insertions:
            target = self._spelling(definition.name.text)
            names = chain([target], (f"{target}_{number}" for number in count(2)))
            name = next(n for n in names if n not in self.context.rules and n not in self.context.application.rules)
            self._inserting[name] = definition
            self.context.declare_rule(name, definition.name.place)

    def _insert(self, name: str, definition: sql.Definition) -> None:
        assert definition.query
        target = self._spelling(definition.name.text)
        if target in self.definitions:
            raise Mistake(f"`{target}` is made by its own query", definition.name.place, "add to that with UNION ALL")
        kind = self.context.types.find(target, definition.name.place)
        self._current = [replace(definition, name=sql.Name(name, definition.name.place))]
        lowering = Lowering(self, f"into {name}", definition.query, definition.settings)
        result = as_attributes(lowering.result(as_stream=True, passing=True), kind, definition, lowering.code)
        self._queries[f"into {name}"] = Continuous(f"into {name}", kind, name, result, lowering.code, lowering.operator)

    def add_operators(self) -> None:
        for name, definition in self._inserting.items():  # now, since they may name the types of every notation
            with self.context.problems.part():
                self._insert(name, definition)
        read: set[EventType] = set()
        for number, query in reversed(list(enumerate(self._queries.values()))):
            if not query.kind.internal or query.kind in read:  # a view that nothing reads does not run
                operators = query.operators(self.context, number)
                self.context.operators += operators
                read |= {intake.type for operator in operators for intake in operator.intakes}


def _origins(query: sql.Query | None) -> Iterator[sql.Name]:
    waiting, seen = list(query.tables if query else ()), set[int]()
    for table in waiting:  # it grows meanwhile
        origin = table.origin
        if isinstance(origin, sql.Name):
            yield origin
        elif isinstance(origin, sql.Windowing):
            waiting.append(origin.rows)
        elif isinstance(origin, sql.UnionAll):
            waiting += [table for branch in origin.branches for table in branch.tables]
        elif isinstance(origin, sql.Query) and id(origin) not in seen:  # what WITH names can be read many times
            seen.add(id(origin))
            waiting += origin.tables
