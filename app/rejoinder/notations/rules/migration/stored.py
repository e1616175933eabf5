"""The layout of sessions as it is stored with them, and the way from one such layout to another for the same rules."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from rejoinder.kernel.table import Row
from rejoinder.notations.rules.operators.sessions import RULES
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.notations.rules.patterns.rule_code import RuleWriter
from rejoinder.planner.carrying import Unfit


class SlotLayout(msgspec.Struct):
    name: str
    holds: Any


class RuleLayout(msgspec.Struct):
    nodes: list[str]  # unlike the slots, these follow from the files alone
    slots: list[SlotLayout]


class SessionLayout(msgspec.Struct):
    rules: dict[str, RuleLayout]
    twins: list[Twins]
    bridged: bool


def layout_of_rule(rule: RuleWriter | None) -> RuleLayout:
    if rule is None:
        return RuleLayout([], [SlotLayout("memory", ())])
    slots = [SlotLayout(slot.name, slot.layout) for slot in rule.layout.slots]
    return RuleLayout(sorted(node.path for node in rule.top.all_nodes()), slots)


def relayout(stored: Any, own: Any) -> Callable[[Row], Row]:
    """Twins are taken apart, and slots follow their names. One that only one side has is never read. Raises Unfit."""
    before, after = msgspec.convert(stored, SessionLayout), msgspec.convert(own, SessionLayout)
    if _nodes(before) != _nodes(after) or before.bridged != after.bridged:
        raise Unfit("it was written for other rules, nodes or bands than these files have")
    sources = {name: list(_sources(name, before.rules[name], layout)) for name, layout in after.rules.items()}

    def rewrite(session: Row) -> Row:
        for twins in before.twins:
            twins.take_apart(session[RULES])
        moved = (
            (rule, [None if at is None else old[at] for at in sources[rule]]) for rule, old in session[RULES].items()
        )
        session[RULES] = {rule: slots for rule, slots in moved if any(slot is not None for slot in slots)}
        return session

    return rewrite


def _nodes(layout: SessionLayout) -> dict[str, list[str]]:
    return {name: rule.nodes for name, rule in layout.rules.items()}


def _sources(rule: str, before: RuleLayout, after: RuleLayout) -> Iterator[int | None]:
    """For each slot, where it was."""
    places = {name: at for at, name in enumerate(_names(before))}
    for slot, name in zip(after.slots, _names(after), strict=True):
        at = places.get(name)
        if at is not None and before.slots[at].holds != slot.holds:
            raise Unfit(f"`{slot.name}` of the rule {rule} was stored with other fields")
        yield at


def _names(layout: RuleLayout) -> Iterator[tuple[str, int]]:
    """Aggregates can share a name, and are then told apart by their order."""
    seen: Counter[str] = Counter()
    for slot in layout.slots:
        seen[slot.name] += 1
        yield slot.name, seen[slot.name]
