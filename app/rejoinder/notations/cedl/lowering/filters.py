"""Conditions: lowered to the expressions of rules, and moved to the innermost operands that they concern."""

from collections.abc import Iterator
from dataclasses import replace

from rejoinder.expressions.syntax import Syntax
from rejoinder.model.problems import Mistake, Problems, nearest
from rejoinder.notations.cedl.lowering.tree import OperandNode
from rejoinder.notations.cedl.operators.occurrences import collection

_AGGREGATES = ("sum", "count", "min", "max", "avg")


def slots_of(node: OperandNode) -> set[str]:
    """What its occurrences can hold: names with one value, and the collections of TIMES."""
    if node.operator == "TIMES":
        return {*node.key, *map(collection, node.names)}
    return set().union(*map(slots_of, node.parts)) if node.parts else set(node.names)


def slots_read(syntax: Syntax) -> set[str]:
    if syntax.kind == "name":
        return {syntax.value}
    read = [slots_read(part) for part in syntax.parts]
    if syntax.kind == "each":
        return read[1] | (read[0] - {syntax.value})
    return set().union(*read)


def place_conditions(root: OperandNode, problems: Problems) -> None:
    for node in root.walk():
        for condition in (part for written in node.written.where for part in _conjuncts(written)):
            with problems.part():
                lowered = _Lowering(node).lower(condition, frozenset())
                read = {slot for slot in slots_read(lowered) if slot.lstrip("`") in node.names}
                if not _place(lowered, read, node):
                    raise _mixed(lowered, read - slots_of(node))


def _conjuncts(syntax: Syntax) -> Iterator[Syntax]:
    """What follows a quantifier's `and` without using its variable is a condition of its own."""
    if syntax.kind == "and":
        for part in syntax.parts:
            yield from _conjuncts(part)
    elif syntax.kind == "call" and syntax.parts and (each := syntax.parts[0]).kind == "each":
        first, *others = _conjuncts(each.parts[0])
        own = [first, *(part for part in others if each.value in slots_read(part))]
        body = Syntax("and", each.place, None, tuple(own)) if own[1:] else first
        yield replace(syntax, parts=(replace(each, parts=(body, each.parts[1])),))
        yield from (part for part in others if each.value not in slots_read(part))
    else:
        yield syntax


def _place(condition: Syntax, read: set[str], node: OperandNode) -> bool:
    collects = node.operator == "TIMES" and any(slot.startswith("`") for slot in read)
    placed = [] if collects else [_place(condition, read, part) for part in node.parts]
    if any(placed):
        return True
    if read <= slots_of(node):
        node.conditions.append(condition)
        return True
    return False


def _mixed(condition: Syntax, missing: set[str]) -> Mistake:
    name = next(part for part in condition.walk() if part.kind == "name" and part.value in missing)
    hint = f"write `{name.value}(1)`, an aggregate such as `max({name.value})`, or `for all v in {name.value}: …`"
    return Mistake(f"`{name.value}` has a value for each occurrence that `TIMES` collects", name.place, hint)


class _Lowering:
    """Of the conditions written at one node."""

    def __init__(self, node: OperandNode) -> None:
        self._node = node
        self._collected = {name for name in node.names if collection(name) in slots_of(node)}

    def lower(self, syntax: Syntax, variables: frozenset[str]) -> Syntax:
        parts = syntax.parts
        if syntax.kind == "each":
            body = self.lower(parts[0], variables | {syntax.value})
            return replace(syntax, parts=(body, self._list(parts[1], variables)))
        if syntax.kind == "call" and len(parts) == 1 and (lowered := self._of_parameter(syntax, parts[0], variables)):
            return lowered
        if syntax.kind == "index" and parts[0].kind == "name" and parts[0].value not in self._node.names:
            return replace(syntax, parts=(parts[0], *(self.lower(part, variables) for part in parts[1:])))  # an object
        if syntax.kind == "name":
            self._known(syntax, variables)
        return replace(syntax, parts=tuple(self.lower(part, variables) for part in parts))

    def _of_parameter(self, call: Syntax, argument: Syntax, variables: frozenset[str]) -> Syntax | None:
        """An aggregate of a parameter's values, or one of them by its number. None for any other call."""
        if call.value in _AGGREGATES and argument.kind == "name":
            return replace(call, parts=(self._list(argument, variables),))
        if call.value in self._node.names and (call.value in self._collected or argument.kind == "literal"):
            return self._indexed(call, argument)
        if close := self._misspelt(call):
            raise Mistake(f"there is no parameter `{call.value}` here", call.place, close)
        return None

    def _misspelt(self, call: Syntax) -> str:
        is_index = call.parts[0].kind == "literal" and type(call.parts[0].value) is int
        hint = nearest(call.value, self._collected) if is_index else ""
        return hint if hint.startswith("did you") else ""

    def _known(self, name: Syntax, variables: frozenset[str]) -> None:
        if name.value not in (known := {*self._node.names, *variables}):
            raise Mistake(f"there is no parameter `{name.value}` here", name.place, nearest(name.value, known))

    def _list(self, name: Syntax, variables: frozenset[str]) -> Syntax:
        self._known(name, variables)
        return replace(name, value=collection(name.value)) if name.value in self._collected - variables else name

    def _indexed(self, call: Syntax, index: Syntax) -> Syntax:
        name = call.value
        if name not in self._collected:
            raise Mistake(f"`{name}` has one value, since no `TIMES` collects it", call.place, f"write `{name}`")
        most = _most_values(self._node, name)
        if index.kind != "literal" or type(index.value) is not int or not 1 <= index.value <= (most or index.value):
            numbers = f"from 1 to {most}" if most else "from 1"
            raise Mistake(f"the occurrences of `{name}` are numbered {numbers}", index.place)
        parts = Syntax("name", call.place, collection(name)), replace(index, value=index.value - 1)
        return Syntax("index", call.place, None, parts)


def _most_values(node: OperandNode, name: str) -> int | None:
    """None where a window leaves it open."""
    counts = [_most_values(part, name) for part in node.parts if name in part.names]
    if node.is_window or None in counts:
        return None
    return max(filter(None, counts), default=1) * (node.written.count or 1)
