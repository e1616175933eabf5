"""An event case: `{event: Placed, cases: {large: total > 100}}`, with a port for each case."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from rejoinder.expressions.emitter import event_reader
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.tree import Expr
from rejoinder.expressions.values import read_condition
from rejoinder.model.problems import Mistake
from rejoinder.model.reading import Text
from rejoinder.model.types import EventType
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.patterns.ports import PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import Checking, looking_at_itself


class EventCaseDeclaration(NodeDeclaration):
    event: Text
    """The event type that it waits for."""
    cases: dict[Text, Text]
    """The condition of each port."""


@dataclass(eq=False, repr=False)
class EventCase(NodeKind[EventCaseDeclaration]):
    kind, key, declaration, needs = "event case", "cases", EventCaseDeclaration, "event"
    waits = takes_events = only_listens = hears_new_events = only_tests = True

    cases: dict[str, Expr] = field(default_factory=dict)

    def name_ports(self) -> tuple[str, ...]:
        return *(case.text for case in self.declared.cases), "default"

    def check(self, checking: Checking, scope: Scope) -> None:
        checking.take_event(self, self.declared.event)
        self.broken = False
        for case, written in self.declared.cases.items():
            with checking.problems.part():
                if case == "default":
                    raise Mistake("`default` is the port for when no case holds", case.place)
                self.cases[case.text] = read_condition(written, looking_at_itself(self, scope))
                checking.add_condition(self, self.cases[case.text], written)

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        return partial(self._hear, ports, trigger) if isinstance(trigger, EventType) and self.hears(trigger) else None

    def _hear(self, ports: PortWriter, kind: EventType) -> None:
        unit, own = ports.unit, event_reader("event", kind)
        with ports.if_heard(kind, self.named[""]), ports.listening(self) as held:
            emitter = ports.emitter(held, {self.binder: own})
            unit.line("unmatched = True")
            for case, condition in self.cases.items():
                unit.line(f"outcome = {emitter.holds(condition)}")
                name = unit.constant(case) if ports.tracing else "None"
                ports.note_condition(self, condition, emitter, "outcome", case=name)
                with unit.block("if outcome"):
                    unit.line("unmatched = False")
                    ports.activate(self.ports[case], own, held)
            with unit.block("if unmatched"):
                ports.activate(self.ports["default"], own, held)
