"""The `events` join: finds each combination of a session's events once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, product, takewhile
from typing import Any, NamedTuple

from rejoinder.kernel.failures import MOST_MISSES, check_misses
from rejoinder.kernel.indexes import FEW
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import DAWN
from rejoinder.model.calendars.lengths import Span
from rejoinder.notations.rules.operators.join_logs import Entry, Lookup, Partners, partners_in

# The state is [serial up to which combinations were taken, a log for each operand].
# An entry is (time, serial, origin, fields). A late one has its own time as a fifth field. Combinations go by that, and
# forgetting by the first.
# A merge appends the smaller session's entries. Their origin is (the state's serial at that moment, side). Entries of
# one side were combined with each other before, and side 0 is that of entries that were not.
_ALL_MERGED = -1  # the serial of a state of format 1 after a merge; an origin is then just the side
_OWN_TIME = 4
_Combination = tuple[Entry, ...]


class Way(NamedTuple):
    """How to complete a combination from one operand's entry."""

    lookups: Sequence[Lookup]  # of the other operands, in the order in which to take them
    direct: Sequence[Lookup]  # of the later of those, from this entry alone: each must find something
    # Groups of those that the condition ties together: by operand, the lookups of the group's others.
    groups: Sequence[Mapping[int, Sequence[Lookup]]]


class _Asked(NamedTuple):
    holds: Callable[[tuple[Any, ...]], Any]  # the whole condition, of the operands' fields
    every: bool


class EventJoin:
    def __init__(self, ways: Sequence[Way], span: Span | None, mergeable: bool) -> None:
        self._ways, self._span, self._mergeable = ways, span, mergeable
        self._forgets = span is not None and not mergeable  # another session may bring partners for old events

    def add(self, state: list[Any] | None, operand: int, time: int, serial: int, fields: Any, own: int) -> list[Any]:
        state = state or [0, *(Log() for _ in self._ways)]
        state[1 + operand].entries.append((time, serial, 0, fields) if own == time else (time, serial, 0, fields, own))
        return state

    def take(
        self, state: list[Any] | None, time: int, serial: int, holds: Callable[[Any], Any], every: bool = False
    ) -> list[tuple[Any, ...]]:
        """The operands' fields for each combination not taken before, oldest first. Unless `every` is asked for, those
        may be left out that cannot meet the condition. Raises CannotDo if too many fail it."""
        if state is None:
            return []
        taken, *logs = state
        state[0], asked = serial, _Asked(holds, every)
        try:
            if self._mergeable and (taken == _ALL_MERGED or any(_has_merged(log, taken) for log in logs)):
                found = self._after_merge(logs, taken, asked)
            else:
                found = self._combinations(logs, taken, asked)
        finally:
            if self._forgets:
                _forget(logs, time - (self._span or 0))
        if found and self._span is not None:
            found = [c for c in found if max(map(len, c)) == _OWN_TIME or _is_within(c, self._span)]
        found.sort(key=_age)
        return [tuple(entry[3] for entry in combination) for combination in found]

    def _combinations(self, logs: list[Log], taken: int, asked: _Asked) -> list[_Combination]:
        """Those whose newest entry came after `taken`."""
        found: list[_Combination] = []
        is_small = max([len(log.entries) for log in logs]) <= FEW
        for operand, log in enumerate(logs):
            for newest in takewhile(lambda entry: entry[1] > taken, reversed(log.entries)):
                if is_small:
                    choices = [[newest] if other is log else self._earlier(other, newest) for other in logs]
                    found += [c for c in product(*choices) if len({entry[1] for entry in c}) == len(c)]
                else:
                    found += self._within_cap(logs, operand, Partners(newest, self._span, None), asked)
        return found

    def _earlier(self, log: Log, newest: Entry) -> list[Entry]:
        oldest = DAWN if self._span is None else newest[0] - self._span
        return [entry for entry in log.entries if entry[1] < newest[1] and entry[0] >= oldest]

    def _after_merge(self, logs: list[Log], taken: int, asked: _Asked) -> list[_Combination]:
        """Each is found from the newest of its entries that this state has not taken."""
        fresh = [list(_untaken(log, taken)) for log in logs]
        sides = {entry[1]: _side(entry) for entries in fresh for entry in entries}
        found: list[_Combination] = []
        for operand, entries in enumerate(fresh):
            for entry in entries:
                around = self._within_cap(logs, operand, Partners(entry, self._span, sides), asked)
                side = sides[entry[1]]
                found += [c for c in around if not side or any(sides.get(other[1]) != side for other in c)]
        span = self._span
        return [c for c in found if span is None or max(e[0] for e in c) <= min(e[0] for e in c) + span]

    def _within_cap(self, logs: list[Log], operand: int, partners: Partners, asked: _Asked) -> list[_Combination]:
        """What is refused does not depend on `every`, so `explain` shows what happened."""
        if asked.every:
            found = list(islice(self._around(logs, operand, partners._replace(every=True)), MOST_MISSES + 1))
            if len(found) <= MOST_MISSES:
                return found
        candidates = iter(self._around(logs, operand, partners))
        found = list(islice(candidates, MOST_MISSES + 1))
        return found if len(found) <= MOST_MISSES else _sifted(chain(found, candidates), asked.holds)

    def _around(self, logs: list[Log], operand: int, partners: Partners) -> Iterable[_Combination]:
        way = self._ways[operand]
        if not all(log.entries for log in logs):
            return ()
        chosen = _alone(len(logs), operand, partners.entry)
        if not all(any(partners.among(logs[lookup.operand], lookup, chosen)) for lookup in way.direct):
            return ()
        if not partners.every and any(self._is_barren(logs, group) for group in way.groups):
            return ()
        return _completed(logs, chosen, way.lookups, partners)

    def _is_barren(self, logs: list[Log], group: Mapping[int, Sequence[Lookup]]) -> bool:
        """Whether no entries of these operands fit each other. Each entry is asked that only until it is ruled out."""
        for operand, lookups in group.items():
            log, ruled_out = logs[operand], partners_in(logs[operand]).ruled_out
            for position in range(max(log.head, ruled_out.get(id(group), 0)), log.head + len(log.entries)):
                entry = partners_in(log).entries[position]
                partners = Partners(entry, self._span, {})
                if any(_completed(logs, _alone(len(logs), operand, entry), lookups, partners)):
                    return False
                ruled_out[id(group)] = position + 1
        return True

    def merge(self, older: list[Any], newer: list[Any]) -> list[Any]:
        host, (taken, *logs) = sorted((older, newer), key=lambda state: -sum(len(log.entries) for log in state[1:]))
        untaken = {entry[1]: _side(entry) for log in logs for entry in _untaken(log, taken)}
        own = next((e[1] for log in logs for e in log.entries if e[1] not in untaken), 0)  # no other session has it
        for into, log in zip(host[1:], logs, strict=True):
            into.entries += [(*e[:2], (host[0], untaken.get(e[1], own)), *e[3:]) for e in log.entries]
        return host


def _sifted(candidates: Iterable[_Combination], holds: Callable[[Any], Any]) -> list[_Combination]:
    kept: list[_Combination] = []
    for tried, combination in enumerate(candidates, 1):
        try:
            fits = holds(tuple(entry[3] for entry in combination))
        except Exception:
            fits = True  # it fails again in its turn
        if fits:
            kept.append(combination)
        check_misses(tried - len(kept))
    return kept


def _alone(operands: int, operand: int, entry: Entry) -> list[Any]:
    return [entry if at == operand else None for at in range(operands)]


def _completed(logs: list[Log], chosen: list[Any], lookups: Sequence[Lookup], partners: Partners) -> Iterator[Any]:
    if not lookups:
        yield tuple(chosen)
        return
    lookup, serials = lookups[0], [entry[1] for entry in chosen if entry]
    for entry in partners.among(logs[lookup.operand], lookup, chosen):
        if entry[1] not in serials:
            longer = chosen.copy()
            longer[lookup.operand] = entry
            yield from _completed(logs, longer, lookups[1:], partners)


def _untaken(log: Log, taken: int) -> Iterator[Entry]:
    return takewhile(lambda entry: entry[1] > taken or _came_since(entry, taken), reversed(log.entries))


def _came_since(entry: Entry, taken: int) -> bool:
    return type(entry[2]) is not int and bool(entry[2][0] == taken)


def _has_merged(log: Log, taken: int) -> bool:
    return any(_came_since(entry, taken) for entry in _untaken(log, taken))


def _side(entry: Entry) -> int:
    side: int = entry[2] if type(entry[2]) is int else entry[2][1]
    return side


def _forget(logs: list[Log], before: int) -> None:
    for log in logs:
        while log.entries and log.entries[0][0] < before:
            log.pop()


def _is_within(combination: _Combination, span: Span) -> bool:
    times: list[int] = [entry[_OWN_TIME if len(entry) > _OWN_TIME else 0] for entry in combination]
    return max(times) <= min(times) + span


def _age(combination: _Combination) -> tuple[Any, ...]:
    serials = [entry[1] for entry in combination]
    return max(serials), sorted(serials), serials
