"""Routes by another number of tasks than the one that an item or a response was made under."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rejoinder.kernel.context import Emitted
from rejoinder.kernel.order import Item, Phase
from rejoinder.kernel.packing import partition_of
from rejoinder.kernel.sense.owners import task_of
from rejoinder.model.types import TYPE, Event
from rejoinder.planner.operators import Operator
from rejoinder.planner.plan import Plan
from rejoinder.planner.routes import partitions_function

_CHANNEL, _EVENT, _MASK = 4, 5, 6
_Partitions = Callable[[Event], Sequence[int]]


class Rerouter:
    """For the items that wait in one task. Of the tasks that got an event for the same operators, the first sends it
    on to all that need it."""

    def __init__(self, plan: Plan, parent: int, parents: int, children: int) -> None:
        self._plan, self._parent, self._parents, self._children = plan, parent, parents, children
        self._channels = {channel.number: channel for channel in plan.channels.values()}
        self._routes: dict[int, list[tuple[_Partitions, _Partitions]]] = {}  # by channel and group: old and new

    def __call__(self, item: Item) -> Iterator[tuple[int, Item]]:
        if item[_CHANNEL] not in self._channels:  # a keep-alive, which has its key in place of an event
            yield partition_of(item[_EVENT], self._children), item
            return
        routes, masks = self._routes_of(item[_CHANNEL]), dict[int, int]()
        mask = item[_MASK] if routes[1:] else 1
        for bit, (before, after) in enumerate(routes):
            if mask >> bit & 1 and min(before(item[_EVENT])) == self._parent:
                for child in after(item[_EVENT]):
                    masks[child] = masks.get(child, 0) | 1 << bit
        for child, own in masks.items():
            yield child, (*item[:_MASK], own) if routes[1:] else item

    def _routes_of(self, number: int) -> list[tuple[_Partitions, _Partitions]]:
        if number not in self._routes:
            channel = self._channels[number]
            among = partial(partitions_function, self._plan, kind=channel.type)
            self._routes[number] = [
                (among(first, count=self._parents), among(first, count=self._children)) for first, *_ in channel.groups
            ]
        return self._routes[number]


class FirstTasks:
    """Which of the application's first tasks would have made a response. A response without a key stays with that
    task's partition of its sink, so that a rescale does not part it from the earlier ones of its session."""

    def __init__(self, plan: Plan, partitions: int) -> None:
        self._plan, self._partitions = plan, partitions
        self._sources = sorted(plan.sources)
        self._makers: dict[tuple[str | None, str], Operator] = {}  # by rule and type
        for operator in plan.operators:
            for rule in operator.rules:
                self._makers |= {(rule, output.type.name): operator for output in operator.outputs}

    def of(self, response: Emitted, is_from_sense: bool) -> int | None:
        """None if it has no session, and no place of its own."""
        lane, operator = response.order[1], self._makers.get((response.rule, response.event[TYPE]))
        if is_from_sense and 0 <= lane < Phase.TIMERS:
            source, partition = divmod(lane, 1 << 20)
            return task_of(self._sources[source], partition, self._partitions)
        if operator and operator.single:
            return partition_of(self._plan.home(operator), self._partitions)
        session = response.provenance[0] if response.provenance else None
        if session is None:
            return None
        return partition_of(operator.routing_key(session) if operator else session, self._partitions)
