"""The layout of sessions as it is stored with them, and the way from one such layout to another for the same rules."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from rejoinder.kernel.table import Row
from rejoinder.notations.rules.nodes.kind import lay_out
from rejoinder.notations.rules.operators.patterns import Slots
from rejoinder.notations.rules.operators.sessions import RULES
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.patterns.layout import Groups
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.carrying import Convert, Unfit, same


class SlotLayout(msgspec.Struct):
    name: str
    holds: Any
    in_groups: bool = False


class RuleLayout(msgspec.Struct):
    nodes: list[str]  # unlike the slots, these follow from the files alone
    slots: list[SlotLayout]


class SessionLayout(msgspec.Struct):
    rules: dict[str, RuleLayout]
    twins: list[Twins]
    bridged: bool


def layout_of_rule(rule: RuleWriter | None, in_format_1: bool = False) -> RuleLayout:
    """Format 1 kept no ids of the events that aggregates count."""
    if rule is None:
        return RuleLayout([], [SlotLayout("memory", ())])
    layout = lay_out(rule.top, rule.optimising, with_evidence=False) if in_format_1 else rule.layout
    slots = [SlotLayout(slot.name, slot.layout, isinstance(slot.layout, Groups)) for slot in layout.slots]
    return RuleLayout(sorted(node.path for node in rule.top.all_nodes()), slots)


def relayout(stored: Any, own: Any) -> Callable[[Row], Row]:
    """Twins are taken apart, and slots and fields follow their names. What only one side has is never read.

    Raises Unfit.
    """
    before, after = msgspec.convert(stored, SessionLayout), msgspec.convert(own, SessionLayout)
    if _nodes(before) != _nodes(after) or before.bridged != after.bridged:
        raise Unfit("it was written for other rules, nodes or bands than these files have")
    sources = {name: list(_sources(name, before.rules[name], layout)) for name, layout in after.rules.items()}

    def rewrite(session: Row) -> Row:
        for twins in before.twins:
            twins.take_apart(session[RULES])
        moved = {rule: _moved(slots, sources[rule]) for rule, slots in session[RULES].items()}
        session[RULES] = {rule: slots for rule, slots in moved.items() if any(slot is not None for slot in slots)}
        return session

    return rewrite


def _moved(old: Slots, sources: list[tuple[int | None, Convert]]) -> Slots:
    return [None if at is None or old[at] is None else convert(old[at]) for at, convert in sources]


def _nodes(layout: SessionLayout) -> dict[str, list[str]]:
    return {name: rule.nodes for name, rule in layout.rules.items()}


def _sources(rule: str, before: RuleLayout, after: RuleLayout) -> Iterator[tuple[int | None, Convert]]:
    """For each slot: where it was, and how its value changes."""
    places = {name: at for at, name in enumerate(_names(before))}
    for slot, name in zip(after.slots, _names(after), strict=True):
        at = places.get(name)
        if at is None or before.slots[at].holds == slot.holds:
            yield at, same
        elif slot.in_groups:
            yield at, partial(_regrouped, before.slots[at].holds, slot.holds)
        else:
            raise Unfit(f"`{slot.name}` of the rule {rule} was stored with other fields")


def _regrouped(before: list[Any], after: list[Any], value: Sequence[Any]) -> list[Any]:
    head = len(value) - len(before)
    held = {_node_of(described): (described, group) for described, group in zip(before, value[head:], strict=True)}
    return [*value[:head], *(_group(described, held) for described in after)]


def _group(described: list[Any], held: dict[str | None, tuple[list[Any], Any]]) -> list[Any] | None:
    node = _node_of(described)
    was, group = held.get(node, ([node, []] if node else [], []))
    if group is None:
        return None
    if node is None:
        return _regrouped(was, described, group)
    fields = dict(zip(map(tuple, was[1]), group, strict=True))
    return [fields.get(tuple(path)) for path in described[1]]


def _node_of(described: list[Any]) -> str | None:
    """None for a gate."""
    return described[0] if described and isinstance(described[0], str) else None


def _names(layout: RuleLayout) -> Iterator[tuple[str, int]]:
    """Aggregates can share a name, and are then told apart by their order."""
    seen: Counter[str] = Counter()
    for slot in layout.slots:
        seen[slot.name] += 1
        yield slot.name, seen[slot.name]
