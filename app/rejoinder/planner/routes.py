"""Generates the code that finds the partitions for an event."""

from collections.abc import Callable, Sequence
from zlib import crc32

from rejoinder.expressions.code import Unit
from rejoinder.expressions.emitter import Emitter, event_reader
from rejoinder.expressions.tree import Expr
from rejoinder.kernel.packing import partition_of
from rejoinder.model.types import FIRST_ATTRIBUTE, EventType
from rejoinder.planner.operators import ALL, ANY, EACH, ONE, Route
from rejoinder.planner.plan import Plan, Taker


class RouteWriter:
    """Its code reads the variable `event`."""

    def __init__(self, unit: Unit, plan: Plan, kind: EventType, count: int) -> None:
        self._unit, self._plan, self._kind, self._count = unit, plan, kind, count

    def emitter(self, exprs: Sequence[Expr]) -> Emitter:
        """Each binder in them stands for the event."""
        read = event_reader("event", self._kind)
        return Emitter(self._unit, {binder: read for expr in exprs for binder, _ in expr.fields()})

    def for_each(self, taker: Taker, write: Callable[[str], None]) -> None:
        """`write` is given the source of a partition's number."""
        unit, count, route = self._unit, self._count, taker[1].route
        if count == 1:
            write("0")
        elif route.how == ONE:
            write(str(partition_of(self._plan.home(taker[0]), count)))
        elif route.how == ANY:
            write(f"{unit.use(crc32)}(event[2].encode()) % {count}")
        elif route.how == ALL:
            with unit.block(f"for partition in range({count})"):
                write("partition")
        elif route.null_to_all:
            owner = f"[{unit.use(partition_of)}({self.key(route)}, {count})]"
            with unit.block(f"for partition in range({count}) if event[{FIRST_ATTRIBUTE}] is None else {owner}"):
                write("partition")
        elif route.how == EACH:
            keys = f"[key for key in {self.key(route, bound=True)} or () if key is not None] or [None]"
            with unit.block(f"for partition in {{{unit.use(partition_of)}(key, {count}) for key in {keys}}}"):
                write("partition")
        elif route.attributes and [(part.type.kind, part.type.optional) for part in route.key] == [("string", False)]:
            write(f"{unit.use(crc32)}({self.key(route)}.encode()) % {count}")
        else:
            write(f"{unit.use(partition_of)}({self.key(route)}, {count})")

    def key(self, route: Route, bound: bool = False) -> str:
        unit = self._unit
        source = self.emitter(route.key).key(route.key)
        if route.attributes and not bound:
            return source
        with unit.block("try"):
            unit.line(f"routed = {source}")
        with unit.block("except Exception"):
            unit.line("routed = None")  # the receiver meets the same fault, and reports it
        return "routed"
