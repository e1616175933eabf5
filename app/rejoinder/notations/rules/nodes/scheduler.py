"""A scheduler: `{every: 1m}`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rejoinder.expressions.scope import Scope
from rejoinder.expressions.values import (
    read_duration,
)
from rejoinder.model.problems import Mistake
from rejoinder.model.reading import Value
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.patterns.graph import TIMED
from rejoinder.notations.rules.patterns.ports import PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import Checking


class SchedulerDeclaration(NodeDeclaration):
    every: Value


@dataclass(eq=False, repr=False)
class Scheduler(NodeKind[SchedulerDeclaration]):
    kind, key, declaration = "scheduler", "every", SchedulerDeclaration
    port_names = ("tick",)
    waits = only_listens = True

    every: int = 0

    def check(self, checking: Checking, scope: Scope) -> None:
        self.binder.fields |= TIMED
        self.broken = False
        self.every = read_duration(self.declared.every, checking.scope, "every")
        if not self.every:
            raise Mistake("`every` cannot be zero", self.declared.every.place)

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        return partial(self._tick, ports) if trigger is self and self.can_listen else None

    def _tick(self, ports: PortWriter) -> None:
        with ports.listening(self) as held:
            ports.activate(self.ports["tick"], lambda _: "now", held)
