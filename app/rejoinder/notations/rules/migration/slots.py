"""Moves a rule's state in a session from the slots of one version to those of the next.

A node keeps its state while its name, kind and event type stay. A field that only the new version keeps is null in
what was stored before.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from rejoinder.expressions.aggregates.windows import SlidingWindow
from rejoinder.expressions.tree import Binder, Path
from rejoinder.kernel.logs import Log
from rejoinder.notations.rules.migration.timers import CalendarChange
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.timer import Timer
from rejoinder.notations.rules.operators.patterns import FIRST_GROUP, Slots
from rejoinder.notations.rules.operators.pausing import Stopwatch
from rejoinder.notations.rules.patterns.graph import COUNTED, Aggregate, Node, Pattern, Port
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.carrying import Convert, Unfit, converter, fingerprint, same

_HEAD = 2  # the time and stamp that an activation begins with


class _Resuming(NamedTuple):
    paused: int  # the old slot
    running: int  # the new one
    convert: Convert


class SlotMigration:
    """Making one raises Unfit if state would be lost other than by removing what holds it."""

    def __init__(self, old: RuleWriter, new: RuleWriter, instant: int) -> None:
        self._old, self._new, self._instant = old.layout, new.layout, instant
        self.notes: list[str] = []
        self.moves_timers = False
        self._nodes = self._match_nodes(old, new)  # by new node: the old one
        self._aggregates = self._match_aggregates(old.top, new.top)
        # Object conditions that a session must look at as if it had just opened.
        self.fresh = [
            node
            for node in new.top.all_nodes(ObjectCondition)
            if new.top.correlation and not node.gated and not self._watches_as_before(node)
        ]
        owners = new.layout.owners()
        self._moves = [self._move(*owner) for owner in owners]
        self._unstamped = [
            at
            for at, (owner, purpose) in enumerate(owners)
            if isinstance(owner, Port) and not purpose and new.layout.ordered and not old.layout.ordered
        ]
        self._resuming = [self._resume(was, node) for node, was in self._nodes.items() if _loses_pause(was, node)]
        self.is_needed = bool(self._unstamped) or self._moves != [(at, same) for at in range(len(old.layout.slots))]

    def __call__(self, old: Slots) -> Slots | None:
        """None if nothing is left."""
        slots: Slots = [None if at is None or old[at] is None else convert(old[at]) for at, convert in self._moves]
        for paused, running, convert in self._resuming:
            slots[running] = convert(old[paused]) if old[paused] else slots[running]
        for stamp, (_, at) in enumerate(sorted((slots[at][0], at) for at in self._unstamped if slots[at])):
            slots[at] = [slots[at][0], stamp, *slots[at][_HEAD:]]
        return slots if any(slot is not None for slot in slots) else None

    def predecessor(self, part: Node | Aggregate) -> Node | Aggregate | None:
        """The one of the old version whose state it keeps."""
        return self._nodes.get(part) if isinstance(part, Node) else self._aggregates.get(part)

    def _match_nodes(self, old: RuleWriter, new: RuleWriter) -> dict[Node, Node]:
        before, after = ({node.path: node for node in rule.top.all_nodes()} for rule in (old, new))
        remembered = self._remembered(before.values())
        added = {node.kind: path for path, node in after.items() if path not in before}
        matched = {}
        for path, node in before.items():
            if path in after and _nature(node) == _nature(after[path]):
                matched[after[path]] = node
            elif node not in remembered:
                continue
            elif path in after:
                raise Unfit(f"its node `{path}` changes from {_nature(node)} to {_nature(after[path])}")
            elif node.kind in added:
                raise Unfit(f"its node `{path}` goes and `{added[node.kind]}` comes; state does not follow a new name")
            else:
                self.notes.append(f"the state of `{path}` is deleted")
        return matched

    def _remembered(self, nodes: Iterable[Node]) -> set[Node]:
        """Those that have a slot in the old version, or whose fields are in one."""
        holders = {owner.node if isinstance(owner, Port) else owner for owner, _ in self._old.owners()}
        kept = [self._old.carried[o] for o, purpose in self._old.owners() if isinstance(o, Port) and not purpose]
        bound = {binder for binders in (*kept, *self._old.timed.values()) for binder in binders}
        return {node for node in nodes if node in holders or node.binder in bound}

    def _match_aggregates(self, old: Pattern, new: Pattern) -> dict[Aggregate, Aggregate]:
        """They have no names, so each takes the state of the likest one."""
        before, after = ({a: _traits(a, p) for p in top.family() for a in p.aggregates} for top in (old, new))
        matched = {}
        for length in (3, 2, 1):
            for aggregate, traits in list(after.items()):
                if found := next((a for a, others in before.items() if others[:length] == traits[:length]), None):
                    matched[aggregate] = found
                    del before[found], after[aggregate]
        if before and after:
            raise Unfit(f"its {next(iter(before)).binder.label} is replaced by an aggregate that keeps something else")
        for aggregate, found in matched.items():
            if _changes_type(found, aggregate):
                raise Unfit(f"the values in its {found.binder.label} change their type")
        self.notes += [f"its {aggregate.binder.label} starts empty" for aggregate in after]
        return matched

    def _watches_as_before(self, node: ObjectCondition) -> bool:
        old = self._nodes.get(node)
        if not isinstance(old, ObjectCondition) or old.gated:
            return False
        return [*map(fingerprint, old.instance or ())] == [*map(fingerprint, node.instance or ())]

    def _move(self, owner: object, purpose: str) -> tuple[int | None, Convert]:
        """The old slot that a new one is filled from, and how."""
        if isinstance(owner, Aggregate) and purpose:
            sharing = (self._aggregates.get(a) for a, noting in self._new.noted_with.items() if noting is owner)
            noted = (self._old.noted_with[old] for old in sharing if old in self._old.noted_with)
            return self._old.slot(next(noted, None), purpose), same
        if isinstance(owner, Aggregate):
            return self._old.slot(self._aggregates.get(owner)), same
        node = owner.node if isinstance(owner, Port) else owner
        assert isinstance(node, Node)
        if node in self.fresh or not (old := self._nodes.get(node)):
            return None, same
        old_owner = old.ports.get(owner.name) if isinstance(owner, Port) else old
        if (at := self._old.slot(old_owner, purpose)) is None:
            if isinstance(owner, Port) and not purpose:
                self.notes.append(f"`{node.path}.{owner.name}` was not remembered so far, and starts inactive")
            return None, same
        if isinstance(owner, Port) and isinstance(old_owner, Port) and not purpose:
            groups = self._groups(self._old.carried[old_owner], self._new.carried[owner], old, node)
            return at, _after(_HEAD, groups)
        return at, same if isinstance(owner, Port) else self._own_slot(old, node, purpose)

    def _own_slot(self, old: Node, node: Node, purpose: str) -> Convert:
        if isinstance(old, Timer):
            convert = _after(FIRST_GROUP, self._groups(self._old.timed[old], self._new.timed[node], old, node))
            return self._retimed(old, node, convert) if purpose == "running" else convert
        if purpose == "events":
            return self._join(old, node)
        if purpose == "inputs":
            assert old.inner and node.inner
            paths = list(old.inner.inputs.fields), list(node.inner.inputs.fields)
            return _after(_HEAD, self._fields(old.inner.inputs, paths[0], node.inner.inputs, paths[1], node))
        return same

    def _retimed(self, old: Timer, node: Node, convert: Convert) -> Convert:
        if not old.calendar or not node.calendar or old.calendar == node.calendar:
            return convert
        self.moves_timers = True
        self.notes.append(f"the running timers of `{node.path}` move with the calendar {node.calendar.name}")
        return CalendarChange(old.calendar, node.calendar, old.in_days, self._instant).after(convert)

    def _resume(self, old: Node, node: Node) -> _Resuming:
        self.moves_timers = True
        self.notes.append(f"the paused timers of `{node.path}` resume")
        convert, stopwatch = self._own_slot(old, node, "paused"), Stopwatch(node.calendar)
        paused, running = self._old.slot(old, "paused") or 0, self._new.slot(node, "running") or 0
        return _Resuming(paused, running, lambda timer: stopwatch.resumed(convert(timer), self._instant))

    def _groups(self, before: Sequence[Binder], after: Sequence[Binder], old: Node, new: Node) -> Convert:
        """For the groups that a node of a pattern holds."""
        nodes = {node.binder: node for node in new.pattern.nodes.values()}
        parts: list[tuple[int | None, Convert]] = []
        for binder in after:
            node = nodes.get(binder)
            was = old.pattern.gate if node is None else self._nodes[node].binder if node in self._nodes else None
            if was is None or was not in before:
                blank = [None] * len(self._new.fields[binder]) if node is new else None  # code counts on its own group
                parts.append((None, _constant(blank)))
                self._note_nulls(node, self._new.fields[binder])
            elif node:
                convert = self._fields(was, self._old.fields[was], binder, self._new.fields[binder], node)
                parts.append((before.index(was), convert))
            else:
                assert old.pattern.node and new.pattern.node
                outer = self._old.through[old.pattern], self._new.through[new.pattern]
                parts.append((before.index(was), self._groups(*outer, old.pattern.node, new.pattern.node)))
        return _rearranged(parts, len(before))

    def _fields(self, old: Binder, before: list[Path], new: Binder, after: list[Path], node: Node) -> Convert:
        parts: list[tuple[int | None, Convert]] = []
        for path in after:
            if path not in before or path == (COUNTED,):
                parts.append((before.index(path) if path in before else None, same))
                continue
            try:
                parts.append((before.index(path), converter(old.fields[path], new.fields[path])))
            except Unfit as why:
                raise Unfit(f"it keeps `{node.path}.{path[-1]}`, and {why}") from None
        self._note_nulls(node, [path for path in after if path not in before])
        return _rearranged(parts, len(before))

    def _note_nulls(self, node: Node | None, paths: list[Path]) -> None:
        for path in paths if node else ():
            name = ".".join(map(str, path)) if isinstance(path[-1], str) else ""
            if node and name and (note := f"`{node.path}.{name}` is null where it was bound before") not in self.notes:
                self.notes.append(note)

    def _join(self, old: Node, new: Node) -> Convert:
        operands = [
            (
                1 + list(old.takes).index(name),
                self._fields(old.binder, self._old.joined[old, name], new.binder, self._new.joined[new, name], new),
            )
            for name in new.takes
        ]
        if operands == [(at + 1, same) for at in range(len(operands))]:
            return same
        return lambda state: [
            state[0],
            *(
                Log((*entry[:3], convert(entry[3]), *entry[4:]) for entry in state[at].entries)
                for at, convert in operands
            ),
        ]


def _loses_pause(old: Node, new: Node) -> bool:
    return bool(old.switches) and not new.switches


def _nature(node: Node) -> str:
    return f"{'an' if node.kind[0] in 'eo' else 'a'} {node.kind}" + (f" on {node.subject}" if node.subject else "")


def _changes_type(old: Aggregate, new: Aggregate) -> bool:
    read = (path for binder, path in new.value.fields() if binder is new.counted)
    pairs = [(old.value.type, new.value.type), *((old.counted.fields[path], new.counted.fields[path]) for path in read)]
    return any(converter(*pair) is not same for pair in pairs)


def _traits(aggregate: Aggregate, pattern: Pattern) -> tuple[object, ...]:
    """What must stay the same, and then what had better."""
    windowed = isinstance(aggregate.aggregator, SlidingWindow)
    what = pattern.node and pattern.node.path, aggregate.binder.label, windowed, fingerprint(aggregate.value)
    return what, fingerprint(aggregate.where), aggregate.identity[-1]


def _constant(value: Any) -> Convert:
    return lambda _: value


def _rearranged(parts: list[tuple[int | None, Convert]], length: int) -> Convert:
    if parts == [(at, same) for at in range(length)]:
        return same
    return lambda old: None if old is None else [convert(None if at is None else old[at]) for at, convert in parts]


def _after(head: int, convert: Convert) -> Callable[[Any], Any]:
    return same if convert is same else lambda old: [*old[:head], *convert(old[head:])]
