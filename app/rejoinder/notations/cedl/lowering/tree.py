"""A composite as a tree of operators, each with its key and the time that bounds it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from rejoinder.expressions.syntax import Syntax
from rejoinder.kernel.order import NEVER
from rejoinder.model.problems import AlreadyReported, Mistake, Problems, nearest
from rejoinder.model.times import format_duration
from rejoinder.model.types import Attribute, EventType
from rejoinder.notations.cedl.lowering.parameters import bind_parameters
from rejoinder.notations.cedl.parser.declarations import Operand, Word


@dataclass(eq=False)
class OperandNode:
    written: Operand
    parts: list[OperandNode]
    inside: range  # the numbers of all within it; its own comes last
    within: int  # NEVER if nothing bounds it
    borrowed: bool  # it has no `within` of its own
    type: EventType | None = None
    bound: list[tuple[Word, Attribute]] = field(default_factory=list)  # an event's parameters
    key: tuple[str, ...] = ()  # of an event: the names that link it to others, and so cannot be null
    conditions: list[Syntax] = field(default_factory=list)

    @property
    def number(self) -> int:
        return self.inside[-1]

    @property
    def operator(self) -> str:
        return self.written.operator

    @property
    def is_window(self) -> bool:
        return self.operator == "TIMES" and self.written.count is None

    def walk(self) -> Iterator[OperandNode]:
        for part in self.parts:
            yield from part.walk()
        yield self

    def events(self) -> list[OperandNode]:
        return [node for node in self.walk() if node.type]

    @cached_property
    def names(self) -> dict[str, Word]:
        """All parameters within it, each as it is first written."""
        found = [word for word, _ in self.bound] + [word for part in self.parts for word in part.names.values()]
        return {word.text: word for word in reversed(found)}

    @cached_property
    def certain(self) -> set[str]:
        """The names that every occurrence binds."""
        if self.operator == "OR":
            return set.intersection(*(part.certain for part in self.parts))
        return set.union(*(part.certain for part in self.parts)) if self.parts else set(self.names)

    @property
    def shared(self) -> set[str]:
        """The names on both sides of AND or SEQ."""
        return self.parts[0].names.keys() & self.parts[1].names.keys() if self.operator in ("AND", "SEQ") else set()


class TreeBuilder:
    def __init__(
        self, problems: Problems, type_of: Callable[[Word], EventType], length_of: Callable[[Syntax], int]
    ) -> None:
        self._problems, self._type_of, self._length_of = problems, type_of, length_of
        self._numbers = count()

    def build(self, body: Operand) -> OperandNode:
        """Raises AlreadyReported."""
        failures = self._problems.failures
        root = self._node(body, NEVER)
        if self._problems.failures == failures:
            self._give_keys(root, set())
        if self._problems.failures > failures:
            raise AlreadyReported
        return root

    def _node(self, written: Operand, around: int) -> OperandNode:
        if written.ends_in_times and not written.within and around == NEVER:
            written = _with_filters_of_last(written)
        own = NEVER
        if written.within:
            own = NEVER - 1  # so that an error in it is not followed by one that misses it
            with self._problems.part():
                own = min(map(self._length, written.within))
        parts = [self._node(operand, min(own, around)) for operand in written.operands]
        number = next(self._numbers)
        node = OperandNode(
            written, parts, range(parts[0].inside[0] if parts else number, number + 1), own, own == NEVER
        )
        node.within = own if node.is_window and own != NEVER else min(own, around)
        with self._problems.part():
            if written.operator == "event":
                node.type = self._type_of(written.word)
                node.bound = bind_parameters(node.type, written.parameters, self._problems)
            else:
                self._check_bound(node, around)
        return node

    def _length(self, syntax: Syntax) -> int:
        if (length := self._length_of(syntax)) <= 0:
            raise Mistake("`within` needs a length of time above zero", syntax.place)
        return length

    def _check_bound(self, node: OperandNode, around: int) -> None:
        place = node.written.word.place
        if node.within == NEVER and (node.is_window or node.operator in ("AND", "SEQ")):
            what = "`TIMES(…, *)` would never close" if node.is_window else f"`{node.operator}` would wait for ever"
            raise Mistake(f"this {what}: it needs a `within`", place, "end it with a time filter: `within 1 day;`")
        if node.within == NEVER and node.operator == "TIMES" and node.written.count != 1:
            self._problems.warn("nothing bounds how long this `TIMES` keeps its events", place, "give it a `within`")
        if node.is_window and node.within > around:
            message = f"this window is longer than the `within` of {format_duration(around)} around it"
            self._problems.warn(f"{message}, so it closes too late to complete anything there", place)
        first = node.parts[0]
        if node.operator == "SEQ" and first.is_window and first.within == node.within:
            message = "this window takes all the time of the `SEQ`, so no event can follow it"
            self._problems.warn(message, first.written.word.place, "give it a shorter `within` of its own")

    def _give_keys(self, node: OperandNode, linked: set[str]) -> None:
        """`linked` are the names by which the operators around it tell occurrences apart."""
        if node.operator == "TIMES":
            words = {name: word for name, word in node.names.items() if name in linked}
            words |= {word.text: word for word in node.written.keys}
            for word in words.values():
                self._check_key(node, word)
            node.key = tuple(sorted(words))
        elif node.operator in ("AND", "SEQ"):
            node.key = tuple(sorted(node.parts[0].certain & node.parts[1].certain))
        elif node.type:
            node.key = tuple(sorted(linked & node.certain))
        for part in node.parts:
            self._give_keys(part, linked | node.shared | set(node.key))

    def _check_key(self, node: OperandNode, word: Word) -> None:
        if word.text not in node.names:
            message = f"the operand of this `TIMES` has no parameter `{word.text}`"
            self._problems.error(message, word.place, nearest(word.text, node.names))
        elif word.text not in node.certain:
            message = f"`{word.text}` is a key of this `TIMES`, and a branch of its `OR` lacks it"
            self._problems.error(message, word.place, "name it in every branch")


def _with_filters_of_last(written: Operand) -> Operand:
    """In `a SEQ TIMES(b, 2) within 1 day` the filters can only be meant for the whole, which has no other."""
    last = written.operands[-1]
    operands = (*written.operands[:-1], replace(last, where=(), within=()))
    return replace(written, operands=operands, where=(*last.where, *written.where), within=last.within)


def spread_key(root: OperandNode) -> tuple[str, ...]:
    """The names by which a composite's events can be dealt to partitions.

    They are in every key. An event that fits two operands must have the same value for them in both.
    """
    events = root.events()
    names = root.certain.intersection(*(node.key for node in root.walk() if node.parts and node.operator != "OR"))
    names.intersection_update(*(event.certain for event in events))
    for one in events:
        for other in events:
            if one.type and other.type and one.type.is_a(other.type):
                names = {name for name in names if attribute_of(one, name) == attribute_of(other, name)}
    return tuple(dict.fromkeys(word.text for word, _ in events[0].bound if word.text in names))


def attribute_of(event: OperandNode, name: str) -> str:
    return next(attribute.name for word, attribute in event.bound if word.text == name)
