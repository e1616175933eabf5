"""Makes the operators of a query in standard SQL: one for each producer, and one where each event type enters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from rejoinder.expressions.tree import Binder
from rejoinder.kernel.order import Handler, Publish, ordinal, sortable
from rejoinder.kernel.state import OperatorId
from rejoinder.model.business_objects import internal_type
from rejoinder.model.types import LONG, STRING, Attribute, EventType, list_of
from rejoinder.notations.sql.lowering.parts import Feed, Producer, Stream
from rejoinder.notations.sql.operators.left_out import telling_what_is_left_out
from rejoinder.notations.sql.operators.results import Results
from rejoinder.notations.sql.operators.standard.flow import Link, Outlet, Outward, receiving
from rejoinder.notations.sql.operators.standard.keyed import Post
from rejoinder.planner.operators import ANY, KEY, ONE, Intake, Operator, Output, Route, Traced, Wires
from rejoinder.planner.state import State
from rejoinder.sections.context import Context

_ANYTHING = list_of(STRING)
_CARRIED = [*(Attribute(name, _ANYTHING) for name in ("key", "row", "causes")), Attribute("times", LONG)]
MakeOutlet = Callable[[Wires, Results, Publish], Outlet]
MakeHandler = Callable[[Wires, Results, Publish], Handler]


class Chain:
    """`model` is an operator with what all of the query's have in common."""

    def __init__(
        self,
        context: Context,
        model: Operator,
        rank: Callable[[Wires], bytes],
        results: Callable[[Wires, Publish], Results],
    ) -> None:
        self._context, self._model, self._rank, self._results = context, model, rank, results
        self._operators: list[Operator] = []

    def ending_in(self, stream: Stream, kind: EventType, sign: int) -> list[Operator]:
        """Each comes after those that feed it."""
        assert stream.producer
        self._produce(stream.producer, kind, lambda wires, results, _: Outward(stream.steps, results, sign).send)
        return self._operators

    def _produce(self, producer: Producer, output: EventType, make_outlet: MakeOutlet) -> None:
        intakes = [self._feed(producer, number, feed) for number, feed in enumerate(producer.feeds, 1)]
        place = ordinal(len(self._operators))

        def bind(wires: Wires) -> Mapping[str, Handler]:
            publish = wires.publisher(output)
            results = self._results(wires, publish)
            rank = self._rank(wires) + place if producer.state else b""
            post = Post(producer.id, wires, rank, make_outlet(wires, results, publish), results, producer.shown)
            takers = producer.build(post)
            return {intake.type.name: receiving(take, results) for intake, take in zip(intakes, takers, strict=True)}

        operator = self._add(producer.id, bind, list(intakes), output)
        operator.objects, operator.key, operator.bound = dict(producer.objects), producer.key, producer.bound
        operator.stateless, operator.state = producer.state is None, producer.state or State()
        if any(feed.route == ONE for feed in producer.feeds):
            operator.single = "nothing but time tells its groups or partners apart"

    def _feed(self, producer: Producer, number: int, feed: Feed) -> Intake:
        owner = producer.id._replace(part=f"{producer.id.part} input {number}")
        kind = internal_type(f"{owner.name}${owner.part}", _CARRIED)

        def make_sender(wires: Wires, results: Results, publish: Publish) -> Any:
            return feed.sender.bind(Link(kind.name, sortable(kind.name), publish, results, wires.optimising))

        if feed.stream.producer:
            self._produce(feed.stream.producer, kind, make_sender)
        else:
            self._enter(owner, feed.stream, kind, make_sender)
        return Intake(kind, Route.by(Binder.of_event(kind), ["key"]) if feed.route == KEY else Route(feed.route))

    def _enter(self, owner: OperatorId, stream: Stream, output: EventType, make_handler: MakeHandler) -> None:
        kinds = self._context.types.family(stream.kind)

        def bind(wires: Wires) -> Mapping[str, Handler]:
            publish = wires.publisher(output)
            results = self._results(wires, publish)
            handle = telling_what_is_left_out(make_handler(wires, results, publish), [stream.reading], results)
            return {kind.name: handle for kind in kinds}

        operator = self._add(owner, bind, [Intake(kind, Route(ANY)) for kind in kinds], output)
        operator.stateless, operator.traced = True, Traced.WITH_INTERNAL

    def _add(
        self,
        owner: OperatorId,
        bind: Callable[[Wires], Mapping[str, Handler]],
        intakes: list[Intake],
        output: EventType,
    ) -> Operator:
        operator = replace(self._model, id=owner, bind=bind, intakes=intakes, outputs=[Output(output)], objects={})
        operator.traced = Traced.BY_ITSELF
        self._operators.append(operator)
        return operator
