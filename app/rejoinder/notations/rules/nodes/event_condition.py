"""An event condition: `{event: Placed, when: total > 100}`."""

from collections.abc import Callable
from functools import partial

from rejoinder.expressions.emitter import event_reader
from rejoinder.expressions.scope import Scope
from rejoinder.model.reading import Text
from rejoinder.model.types import EventType
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.patterns.ports import PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import Checking, looking_at_itself


class EventConditionDeclaration(NodeDeclaration):
    event: Text
    """The event type that it waits for."""
    when: Text | None = None
    """The condition that chooses between the ports `true` and `false`."""


class EventCondition(NodeKind[EventConditionDeclaration]):
    kind, key, declaration = "event condition", "event", EventConditionDeclaration
    port_names = ("true", "false")
    waits = takes_events = only_listens = hears_new_events = only_tests = True

    def check(self, checking: Checking, scope: Scope) -> None:
        checking.take_event(self, self.declared.event)
        checking.when(self, self.declared.when, looking_at_itself(self, scope))

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        return partial(self._hear, ports, trigger) if isinstance(trigger, EventType) and self.hears(trigger) else None

    def _hear(self, ports: PortWriter, kind: EventType) -> None:
        own = event_reader("event", kind)
        with ports.if_heard(kind, self.named[""]), ports.listening(self) as held:
            ports.decide(self, ports.emitter(held, {self.binder: own}), own, held)
