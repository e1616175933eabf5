"""The `events` join: finds each combination of a session's events once."""

from heapq import merge
from itertools import product, takewhile
from typing import Any

from rejoinder.kernel.logs import Log
from rejoinder.model.calendars.lengths import Span

# The state is [serial up to which combinations were taken, a log for each operand].
# An entry is (time, serial, side, fields). Entries of one side were combined with each other before a merge.
# A late entry has its own time as a fifth field. Combinations go by that, and forgetting by the first.
_MERGED = -1
_OWN_TIME = 4


class EventJoin:
    def __init__(self, operands: int, span: Span | None, mergeable: bool) -> None:
        self._operands, self._span = operands, span
        self._forgets = span is not None and not mergeable  # another session may bring partners for old events

    def add(self, state: list[Any] | None, operand: int, time: int, serial: int, fields: Any, own: int) -> list[Any]:
        state = state or [0, *(Log() for _ in range(self._operands))]
        state[1 + operand].entries.append((time, serial, 0, fields) if own == time else (time, serial, 0, fields, own))
        return state

    def take(self, state: list[Any] | None, time: int, serial: int) -> list[tuple[Any, ...]]:
        """The operands' fields for each combination not taken before, oldest first."""
        if state is None:
            return []
        taken, *logs = state
        found = self._combinations(logs, taken)
        if taken == _MERGED:
            found = list(filter(_spans_sessions, found))
        if found and self._span is not None:
            found = [c for c in found if max(map(len, c)) == _OWN_TIME or _is_within(c, self._span)]
        state[0] = serial
        if self._forgets:
            _forget(logs, time - (self._span or 0))
        found.sort(key=_age)
        return [tuple(entry[3] for entry in combination) for combination in found]

    def _combinations(self, logs: list[Log], taken: int) -> list[tuple[Any, ...]]:
        """Those whose newest entry came after `taken`."""
        found: list[tuple[Any, ...]] = []
        for operand, log in enumerate(logs):
            for newest in takewhile(lambda entry: entry[1] > taken, reversed(log.entries)):
                choices = [[newest] if i == operand else self._partners(other, newest) for i, other in enumerate(logs)]
                found += [c for c in product(*choices) if len({entry[1] for entry in c}) == len(c)]
        return found

    def _partners(self, log: Log, newest: Any) -> list[Any]:
        oldest = None if self._span is None else newest[0] - self._span
        recent = takewhile(lambda entry: oldest is None or entry[0] >= oldest, reversed(log.entries))
        return [entry for entry in recent if entry[1] < newest[1]]

    def merge(self, older: list[Any], newer: list[Any]) -> list[Any]:
        sides = zip(_by_side(older), _by_side(newer), strict=True)
        return [_MERGED, *(Log(merge(*pair, key=lambda entry: entry[1])) for pair in sides)]


def _spans_sessions(combination: tuple[Any, ...]) -> bool:
    side = combination[0][2]
    return not side or any(entry[2] != side for entry in combination)


def _forget(logs: list[Log], before: int) -> None:
    for log in logs:
        while log.entries and log.entries[0][0] < before:
            log.pop()


def _is_within(combination: tuple[Any, ...], span: Span) -> bool:
    times: list[int] = [entry[_OWN_TIME if len(entry) > _OWN_TIME else 0] for entry in combination]
    return max(times) <= min(times) + span


def _age(combination: tuple[Any, ...]) -> tuple[Any, ...]:
    serials = [entry[1] for entry in combination]
    return max(serials), sorted(serials), serials


def _by_side(state: list[Any]) -> list[list[Any]]:
    taken, *logs = state
    if taken == _MERGED:
        return [list(log.entries) for log in logs]
    side = min(log.entries[0][1] for log in logs if log.entries)  # no other session has this event
    return [[(t, serial, side if serial <= taken else 0, *rest) for t, serial, _, *rest in log.entries] for log in logs]
