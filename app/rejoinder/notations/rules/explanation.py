"""What `explain` needs to know of rules: their sessions, their nodes, and the words for what those do."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rejoinder.model.business_objects import BusinessObject
from rejoinder.model.types import EventType
from rejoinder.notations.rules.correlations import Correlations
from rejoinder.notations.rules.nodes.kinds import KINDS
from rejoinder.notations.rules.nodes.object_condition import ObjectCondition
from rejoinder.notations.rules.nodes.signal import Signal
from rejoinder.notations.rules.operators.sessions import SESSIONS
from rejoinder.notations.rules.patterns.graph import Pattern
from rejoinder.notations.rules.patterns.rule_code import SwitchedOff, WrittenRules
from rejoinder.planner.operators import Operator
from rejoinder.sections.context import Context

_OF_SESSIONS = {
    "opened": "opens the session",
    "complete": "the session is complete, and closes",
    "expired": "the session expires",
    "no key": "has no key, so it joins no session",
}


class RuleSessions(NamedTuple):
    title: str  # as their notes name them
    correlation: str
    can_merge: bool

    def linking_attributes(self, context: Context, kind: EventType) -> list[list[str | int]]:
        """For each band that links such an event by one key, what that key reads."""
        links = context.of(Correlations)[self.correlation].members[kind].links
        return [[path[0] for part in link.parts for _, path in part.fields()] for link in links if not link.each]


def sessions_among(context: Context, operators: Iterable[Operator]) -> RuleSessions | None:
    for owner in (operator.id for operator in operators if operator.id.kind == SESSIONS):
        return RuleSessions(owner.title, owner.name, context.of(Correlations)[owner.name].bridged)
    return None


def node_paths(context: Context, rule: str) -> list[str]:
    written = context.of(WrittenRules).get(rule)
    return [node.path for node in written.top.all_nodes()] if written else []


def takes(context: Context, rule: str, type_name: str) -> bool:
    """Of a rule whose operator takes the type, which may be for the sake of the other rules in it."""
    written = context.of(WrittenRules).get(rule)
    return not written or _names(context, written.top, type_name)


def makes(context: Context, rule: str, kind: EventType) -> bool:
    """Likewise, of a rule whose operator makes the type."""
    written = context.of(WrittenRules).get(rule)
    return not written or any(kind in signal.reaction.types for signal in written.top.own_nodes(Signal))


def reads(context: Context, rule: str, kind: BusinessObject) -> bool:
    """Likewise, of a rule whose operator reads the object."""
    if not (written := context.of(WrittenRules).get(rule)):
        return True
    parts = (part for expr in written.top.expressions() for part in expr.walk() if part.op == "object")
    watched = [node.declared.object.text for node in written.top.all_nodes(ObjectCondition)]
    return kind.name in watched or any(part.value[0] is kind for part in parts)


def switched_off_readers(context: Context, type_name: str) -> list[str]:
    return [rule for rule, top in context.of(SwitchedOff).items() if _names(context, top, type_name)]


def _names(context: Context, top: Pattern, type_name: str) -> bool:
    kind = context.types.get(type_name)
    return kind is not None and any(kind.is_a(named) for named in top.named_types())


def values_text(note: dict[str, Any], show: Callable[[object], str]) -> str:
    shown = ", ".join(f"{name} = {show(value)}" for name, value in note.get("values", {}).items())
    return f" ({shown})" if shown else ""


def saying_of(note: dict[str, Any], show: Callable[[object], str]) -> str | None:
    """None for a note that no rule makes."""
    values = values_text(note, show)
    match note["what"]:
        case "condition":
            subject = f"case {note['case']}" if note.get("case") else "condition"
            return f"{subject} is {show(note['result'])}{values}"
        case "activated":
            return f"activates `{note['port']}`{values}"
        case "precondition does not hold":
            off = ", ".join(port for port, active in note["ports"].items() if not active)
            return "does not listen: " + (f"{off} not active, or too old" if off else "its precondition is lifted")
        case "merged":
            return f"merges with the session {note['with']}"
    for kind in KINDS:
        if saying := kind.sayings.get(note["what"]):
            return saying(note)
    return _OF_SESSIONS.get(note["what"])
