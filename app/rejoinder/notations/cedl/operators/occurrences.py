"""An occurrence is an event that fills an operand, or a detection that fills the operand around it.

    start   the time at which its first event was handled
    first   the serial of the step that began it; serials give the order of events
    last    the serial of the step that completed it
    values  by parameter; what TIMES collects is under the name after a backtick, which no name can hold
    marks   (serial, operand) for each of its events that fitted several operands
    ids     those of its first events

An open detection of AND or SEQ has one more field, its side. Stored occurrences come back as lists.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

Occurrence: TypeAlias = Sequence[Any]
Values: TypeAlias = dict[str, Any]
Test: TypeAlias = Callable[[Values, int], Any]  # also takes the time
KeyOf: TypeAlias = Callable[[Values], Any]
Roles: TypeAlias = dict[int, set[int]]  # by an event's serial: the operands that it fills
START, FIRST, LAST, VALUES, MARKS, IDS, SIDE = range(7)
MOST_IDS = 100
OWN_START = "`"  # among the values of an occurrence with a late event: the earliest own time


def own_start(occurrence: Occurrence) -> int:
    start: int = occurrence[VALUES].get(OWN_START, occurrence[START])
    return start


def collection(name: str) -> str:
    return "`" + name


def roles_in(occurrences: Iterable[Occurrence]) -> Roles:
    roles: Roles = {}
    for occurrence in occurrences:
        for serial, operand in occurrence[MARKS]:
            roles.setdefault(serial, set()).add(operand)
    return roles


def clashes(occurrence: Occurrence, roles: Roles) -> bool:
    """Whether it needs one of those events for another operand."""
    return any(serial in roles and roles[serial] != {operand} for serial, operand in occurrence[MARKS])
