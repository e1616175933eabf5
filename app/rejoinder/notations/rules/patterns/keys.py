"""Traces values back to the events that they copy, to prove that they equal a key."""

from collections.abc import Sequence

from rejoinder.expressions.tree import Binder, Expr, Path
from rejoinder.model.types import EventType
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.patterns.graph import Node, Pattern

Origin = tuple[EventType | Node, str]  # an event's attribute, or a field of an object condition


class Origins:
    def __init__(self, top: Pattern) -> None:
        self._nodes = {node.binder: node for node in top.all_nodes()}
        self._causes = {node.after.cause: node.after for node in top.all_nodes() if node.after}
        self._known: dict[tuple[Binder, Path], list[Origin] | None] = {}

    def of(self, expr: Expr) -> list[Origin] | None:
        """All that the value can be a copy of, if it is null or a copy."""
        return self._of_field(*expr.value) if expr.op == "field" else None

    def _of_field(self, binder: Binder, path: Path) -> list[Origin] | None:
        if (binder, path) not in self._known:
            self._known[binder, path] = self._trace(binder, path)
        return self._known[binder, path]

    def _trace(self, binder: Binder, path: Path) -> list[Origin] | None:
        node, name = self._nodes.get(binder), path[-1]
        if not isinstance(name, str):
            return None
        if precondition := self._causes.get(binder):
            return self._of_any([port.node.binder for port in precondition.ports], path)
        if node and node.after and node.passes_cause_on:
            return self._of_field(node.after.cause, path)
        if node and node.takes:
            return [(kind, name) for kind in node.takes[str(path[0]) if len(path) > 1 else ""]]
        return [(node, name)] if isinstance(node, ObjectCondition) else None

    def _of_any(self, binders: list[Binder], path: Path) -> list[Origin] | None:
        found = [self._of_field(binder, path) for binder in binders if path in binder.fields]
        return None if None in found else list(dict.fromkeys(origin for origins in found for origin in origins or ()))

    def attribute(self, expr: Expr) -> str | None:
        """The one attribute of events that the value copies."""
        names = {name if isinstance(owner, EventType) else None for owner, name in self.of(expr) or ()}
        return names.pop() if len(names) == 1 else None

    def key_part(self, expr: Expr, keys: dict[EventType | Node, Sequence[str] | None]) -> int | None:
        """Which part of the key the value is, given the names of the key's parts in each origin."""
        found = [(keys.get(owner) or (), name) for owner, name in self.of(expr) or ()]
        parts = {names.index(name) if name in names else None for names, name in found}
        return parts.pop() if len(parts) == 1 else None

    def is_key(self, parts: Sequence[Expr], keys: dict[EventType | Node, Sequence[str] | None]) -> bool:
        widths = {len(keys.get(owner) or ()) for part in parts for owner, _ in self.of(part) or ()}
        return widths == {len(parts)} and all(self.key_part(part, keys) == at for at, part in enumerate(parts))
