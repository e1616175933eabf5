"""Makes the operators of a compiled query."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from rejoinder.expressions.tree import Binder
from rejoinder.kernel.order import NEVER, Handler, Publish, ordinal
from rejoinder.kernel.state import OperatorId
from rejoinder.model.types import EventType
from rejoinder.notations.sql.lowering.parts import Key, Matching, RelationPlan, Stream
from rejoinder.notations.sql.lowering.rows import Code
from rejoinder.notations.sql.lowering.standard.chains import Chain
from rejoinder.notations.sql.migration import QueryState, SavedTable, WindowsState
from rejoinder.notations.sql.operators.left_out import telling_what_is_left_out
from rejoinder.notations.sql.operators.queries import QueryPlan, WindowQuery
from rejoinder.notations.sql.operators.recognizer import Recognizer
from rejoinder.notations.sql.operators.results import Results, row_by_row
from rejoinder.notations.sql.operators.windows import WindowPlan
from rejoinder.planner.operators import ANY, Intake, Operator, Output, Route, Traced, Wires
from rejoinder.planner.past import Past
from rejoinder.sections.context import Context
from rejoinder.sections.own_subtypes import own_subtypes


class Continuous:
    """A query that makes events of `kind`. `rule` is the statement whose text holds it, and `mode` says which rows."""

    def __init__(
        self, name: str, kind: EventType, rule: str, result: Stream | RelationPlan, code: Code, mode: str
    ) -> None:
        self.kind, self._rule, self._result, self._code, self._mode = kind, rule, result, code, mode
        self.id = OperatorId("query", name)
        self.columns = result.columns[1:] if isinstance(result, Stream) else result.columns
        self._number = 0

    def operators(self, context: Context, number: int) -> list[Operator]:
        """The last makes the events. `number` is greater than those of the queries that it reads."""
        result, self._number = self._result, number
        operator = Operator(self.id, lambda wires: {}, context.service_of(self._rule), [self._rule])
        operator.place = self._code.place
        operator.traced = Traced.WITH_INTERNAL  # the rows of views
        operators = [operator]
        if isinstance(result, RelationPlan):
            self._over_windows(context, operator, result)
        elif result.producer:
            sign = -1 if self._mode == "DSTREAM" else 1
            operators = Chain(context, operator, self._rank, self._results).ending_in(result, self.kind, sign)
        elif result.matching:
            self._matching(context, operator, result, result.matching)
        else:
            self._row_by_row(context, operator, result)
        unheard = own_subtypes(context, self._rule, _types_read(result), [self.kind]).unheard
        for each in operators:
            each.unheard = unheard
        operators[-1].code = self._code.take_listing()
        return operators

    def _rank(self, wires: Wires) -> bytes:
        """Window ends go by stage, and inside a circle's stage by the order in which queries were compiled.

        It begins as CEDL's do, so the two notations interleave.
        """
        return ordinal(wires.stage_number) + b"q" + self._number.to_bytes(4)

    def _results(self, wires: Wires, publish: Publish | None = None) -> Results:
        publish = publish or wires.publisher(self.kind)
        return Results(wires.task, self._rule, self.id.name, self.kind, publish, self._code.faults)

    def _row_by_row(self, context: Context, operator: Operator, stream: Stream) -> None:
        kinds = context.types.family(stream.kind)

        def bind(wires: Wires) -> Mapping[str, Handler]:
            results = self._results(wires)
            handle = telling_what_is_left_out(row_by_row(stream.reading, results), [stream.reading], results)
            return {kind.name: handle for kind in kinds}

        operator.bind, operator.stateless = bind, True
        operator.intakes = [Intake(kind, Route(ANY)) for kind in kinds]
        copies = {column.name: column.attribute for column in self.columns if column.attribute}
        follows = frozenset(() if any(step.filters for step in stream.steps) else kinds)
        operator.outputs = [Output(self.kind, copies, rule=self._rule, follows=follows)]

    def _matching(self, context: Context, operator: Operator, stream: Stream, matching: Matching) -> None:
        words = ["matches"] * ("/" in self.kind.name)  # a window on the matches has the same path
        plan, key = (
            replace(matching.plan, name=self.id.table(*words), output=stream.steps),
            matching.key,
        )
        kinds = context.types.family(stream.kind)

        def bind(wires: Wires) -> Mapping[str, Handler]:
            results = self._results(wires)
            recognizer = Recognizer(plan, wires.task, wires.stage, self._rank(wires), results)
            handle = telling_what_is_left_out(recognizer.handle, [plan.reading], results)
            return {kind.name: handle for kind in kinds}

        operator.bind, operator.key, operator.bound = bind, ", ".join(key), matching.bound
        operator.single = "" if key else "it has no PARTITION BY, or none that can be a key"
        operator.intakes = [Intake(kind, Route.by(Binder.of_event(kind), key)) for kind in kinds]
        operator.outputs = [
            Output(self.kind, {c.name: key.index(c.attribute) for c in self.columns if c.attribute in key})
        ]
        operator.state = QueryState(matching.shape, [SavedTable(plan.name, plan.layout, first=0)], matching.past)

    def _over_windows(self, context: Context, operator: Operator, relation: RelationPlan) -> None:
        leaves, whole = relation.leaves, self._mode == "RSTREAM"
        identity = self._code.identity([column.type for column in relation.columns])
        windows = tuple(replace(leaf.plan, every_slide=whole) for leaf in leaves)
        readers = _readers(context, relation)
        keys = _usable_keys(relation, readers.values())
        if whole and not all(window.slide for window in windows):
            keys, operator.single = [], "RSTREAM without SLIDE gives the whole relation at each event"
        elif not keys:
            operator.single = "no column is common to its partitions, join equalities, GROUP BY and output"
        key_columns = tuple(min(key.columns) for key in keys)
        spread = tuple(
            replace(window, routed_by=tuple(key.attributes[at] for key in keys)) for at, window in enumerate(windows)
        )

        def bind(wires: Wires) -> Mapping[str, Handler]:
            # A circle may have put it on one partition. A deploy can then change its key, so no row may go by that.
            own = windows if operator.single else spread
            plan = QueryPlan(self._mode, own, relation.build, identity, relation.remembers, key_columns)
            query = WindowQuery(plan, wires.task, wires.stage, self._rank(wires), self._results(wires))
            return {
                kind.name: query.handler(indexes, [kind.position(key.attributes[indexes[0]]) for key in keys])
                for kind, indexes in readers.items()
            }

        operator.bind, operator.key = bind, ", ".join(relation.columns[at].name for at in key_columns)
        operator.bound = "; ".join(f"of {leaf.kind.name}, {leaf.bound}" for leaf in leaves)
        operator.intakes = [
            Intake(kind, Route.by(Binder.of_event(kind), [key.attributes[indexes[0]] for key in keys]))
            for kind, indexes in readers.items()
        ]
        operator.outputs = [Output(self.kind, _copies(relation, keys))]
        operator.state = WindowsState([leaf.shape for leaf in leaves], windows, _past_of(windows))


def _past_of(windows: Collection[WindowPlan]) -> Past:
    span = max(NEVER if window.range is None else window.range + (window.slide or 0) for window in windows)
    return Past(span, slides=True, windows=[length for window in windows for length in (window.range, window.rows)])


def _types_read(result: Stream | RelationPlan) -> list[EventType]:
    if isinstance(result, RelationPlan):
        return [leaf.kind for leaf in result.leaves]
    feeds = result.producer.feeds if result.producer else ()
    return [kind for feed in feeds for kind in _types_read(feed.stream)] or [result.kind]


def _copies(relation: RelationPlan, keys: list[Key]) -> dict[str, int]:
    return {relation.columns[at].name: part for part, key in enumerate(keys) for at in key.columns}


def _readers(context: Context, relation: RelationPlan) -> dict[EventType, list[int]]:
    """By event type: the numbers of the windows that take it."""
    readers: dict[EventType, list[int]] = {}
    for index, leaf in enumerate(relation.leaves):
        for kind in context.types.family(leaf.kind):
            readers.setdefault(kind, []).append(index)
    return readers


def _usable_keys(relation: RelationPlan, readers: Collection[list[int]]) -> list[Key]:
    """An event must reach all its windows in one step, so it can have only one key."""
    return [
        key
        for key in relation.keys_within(len(relation.columns))
        if all(len({key.attributes[index] for index in indexes}) == 1 for indexes in readers)
    ]
