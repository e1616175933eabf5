"""What the kinds of node have at hand while they are checked."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from rejoinder.expressions.scope import Qualifier, Scope
from rejoinder.expressions.tree import Binder, Expr
from rejoinder.expressions.values import read_condition
from rejoinder.model import document
from rejoinder.model.declarations import PatternDeclaration
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Problems
from rejoinder.model.types import EventType
from rejoinder.notations.rules.patterns.graph import Node, Pattern, Precondition
from rejoinder.notations.rules.patterns.structure import read_precondition
from rejoinder.sections.context import Context

NEEDS_SESSION = "give the pattern a `correlation`; without one, each event is looked at alone"


@dataclass(frozen=True)
class Checking:
    """Of one use of a pattern."""

    context: Context
    pattern: Pattern
    scope: Scope  # with no node in reach
    around: tuple[str, ...]  # the names of this pattern and of those that it is used in
    check_inner: Callable[[Pattern, PatternDeclaration, Mapping[str, Expr], tuple[str, ...]], None]

    @property
    def problems(self) -> Problems:
        return self.context.problems

    def precondition(self, written: document.Node | None) -> Precondition | None:
        return None if written is None else read_precondition(written, self.pattern.nodes)

    def take(self, node: Node, operand: str, written: Scalar) -> EventType:
        """Has the node take the events of a type, with its subtypes."""
        types, correlation = self.context.types, self.pattern.correlation
        kind = types.find(written, written.place)
        node.takes[operand] = correlation.family(kind, written.place) if correlation else types.family(kind)
        node.named[operand] = kind
        return kind

    def take_event(self, node: Node, written: Scalar) -> None:
        node.binder = Binder.of_event(self.take(node, "", written))

    def when(self, node: Node, written: Scalar | None, scope: Scope) -> None:
        """A mistake in a condition does not keep later nodes from being checked."""
        node.broken = False
        with self.problems.part():
            node.when = read_condition(written, scope)
            if written is not None:
                self.add_condition(node, node.when, written)

    def add_condition(self, node: Node, condition: Expr, written: Scalar) -> None:
        node.conditions.append((condition, written.place))
        for name in re.findall(r"\$(\w+)", written):
            if (value := self.scope.input(name)) and value.is_fixed:
                node.settings[f"${name}"] = value

    def scope_after(self, node: Node) -> Scope:
        """What a node sees when its precondition holds; the event at hand is the cause."""
        visible = {n.name: Qualifier(n.binder, optional=True) for n in (node.after.ancestors if node.after else ())}
        why = "it does not come before this node; add it to `after`"
        hidden = {name: why for name in self.pattern.nodes if name not in visible and name != node.name}
        scope = replace(self.scope, nodes=visible, out_of_reach=hidden)
        if not node.after:
            return scope
        cause = Qualifier(node.after.cause, optional=True)
        return replace(scope, at_hand=cause, bare=cause, nodes={**visible, "cause": cause})


def looking_at_itself(node: Node, scope: Scope, optional: bool = False) -> Scope:
    own = Qualifier(node.binder, optional)
    return replace(scope, at_hand=own, bare=own, nodes={**scope.nodes, node.name: own})
