"""A check: `{after: placed, when: total > 100}`. It tests a condition when it is triggered, and passes its cause on."""

from dataclasses import replace

from rejoinder.expressions.scope import Scope
from rejoinder.model.reading import Text
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.patterns.ports import Held, PortWriter
from rejoinder.notations.rules.patterns.scopes import Checking


class CheckDeclaration(NodeDeclaration):
    when: Text
    """The condition, over what earlier nodes have bound."""


class Check(NodeKind[CheckDeclaration]):
    kind, key, declaration, needs = "check", "when", CheckDeclaration, "after"
    port_names = ("true", "false")
    passes_cause_on = acts_at_once = only_tests = True

    def check(self, checking: Checking, scope: Scope) -> None:
        assert self.after
        self.binder = replace(self.after.cause)
        checking.when(self, self.declared.when, scope)

    def act(self, ports: PortWriter, held: Held) -> None:
        assert self.after
        ports.decide(self, ports.emitter(held), held.cause.get(self.after.cause, str), held)
