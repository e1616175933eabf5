"""The operands of a composite, and its operators OR, AND and SEQ.

Operators are numbered from the inside out, so that all inside one are a range of numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from rejoinder.kernel.failures import check_misses
from rejoinder.kernel.indexes import Search
from rejoinder.notations.cedl.operators.occurrences import (
    FIRST,
    IDS,
    LAST,
    MARKS,
    MOST_IDS,
    OWN_START,
    SIDE,
    START,
    VALUES,
    KeyOf,
    Occurrence,
    Test,
    Values,
    clashes,
    own_start,
    roles_in,
)
from rejoinder.notations.cedl.operators.open_detections import OpenDetections
from rejoinder.notations.cedl.operators.waiting import Memory

Arrivals: TypeAlias = dict[int, Occurrence]  # what one step brings, by operand
LEFT, RIGHT = 0, 1


@dataclass(frozen=True)
class Settings:
    inside: range  # its own number comes last
    test: Test | None
    within: int
    key_of: KeyOf


class SubDetector:
    """As it stands, the operand that an event type fills."""

    def __init__(self, number: int) -> None:
        self.number = number

    def offer(self, arrivals: Arrivals, now: int) -> Sequence[Occurrence]:
        """Handles a step, and gives the occurrences that it completes here."""
        return (arrivals[self.number],) if self.number in arrivals else ()


class Either(SubDetector):
    """OR. It has no `memory` in a composite where nothing waits."""

    def __init__(self, memory: Memory | None, settings: Settings, branches: Sequence[SubDetector]) -> None:
        super().__init__(settings.inside[-1])
        self._memory, self._settings, self._branches = memory, settings, branches

    def offer(self, arrivals: Arrivals, now: int) -> Sequence[Occurrence]:
        test = self._settings.test
        for branch in self._branches:
            found = branch.offer(arrivals, now)
            if found and test:
                found = [occurrence for occurrence in found if test(occurrence[VALUES], now)]
            if found:
                if self._memory:
                    self._memory.consume(found, self._settings.inside)
                return found
        return ()


class Pair(SubDetector):
    """AND, or if `ordered` SEQ. `loose` are the names on both sides that some branch of an OR lacks."""

    def __init__(
        self,
        memory: Memory,
        settings: Settings,
        sides: Sequence[SubDetector],
        ordered: bool,
        continuous: bool,
        loose: Sequence[str],
        searches: Sequence[Search],
    ) -> None:
        super().__init__(settings.inside[-1])
        self._memory, self._settings, (self._left, self._right) = memory, settings, sides
        self._ordered, self._continuous, self._loose = ordered, continuous, loose
        self._open = OpenDetections(memory, self.number, settings.within, searches)

    def offer(self, arrivals: Arrivals, now: int) -> Sequence[Occurrence]:
        lefts, rights = self._left.offer(arrivals, now), self._right.offer(arrivals, now)
        if not lefts and not rights:
            return ()
        key_of, oldest = self._settings.key_of, now - self._settings.within
        new: list[tuple[Any, Occurrence]] = [
            (key_of(found[VALUES]), (*found, side))
            for side, occurrences in ((LEFT, lefts), (RIGHT, rights))
            for found in occurrences
            if found[START] >= oldest
        ]
        detections: list[Occurrence] = []
        if closing := [entry for entry in new if entry[1][SIDE] == RIGHT] if self._ordered else new:
            detections, spent = self._complete(closing, now)
            if detections:
                self._memory.consume(detections, self._settings.inside)
                roles = roles_in(detections)
                new = [entry for entry in new if id(entry[1]) not in spent and not clashes(entry[1], roles)]
        self._keep(new)
        return detections

    def _keep(self, new: list[tuple[Any, Occurrence]]) -> None:
        opening = [entry for entry in new if entry[1][SIDE] == LEFT] if self._ordered else new
        for key, _ in () if self._continuous else opening:
            self._open.take(key)
        for key, occurrence in opening:
            self._open.add(key, occurrence)

    def _complete(self, closing: list[tuple[Any, Occurrence]], now: int) -> tuple[list[Occurrence], set[int]]:
        """The detections, oldest first, and the identities of the occurrences in them."""
        keys = dict.fromkeys(key for key, _ in closing)
        waiting = [(key, opened) for key in keys for opened in self._open.fitting(key, closing, now)]
        if len(keys) > 1:
            waiting.sort(key=lambda entry: (entry[1][LAST], entry[1][SIDE]))
        detections: list[Occurrence] = []
        spent: set[int] = set()
        taken = roles_in(())
        for tried, (key, opened) in enumerate(waiting, 1):
            if opened[MARKS] and clashes(opened, taken):
                continue
            for its_key, closer in closing:
                if its_key == key and (detection := self._joined(opened, closer, now)):
                    detections.append(detection)
                    spent.update((id(opened), id(closer)))
                    taken |= roles_in((opened,))
                    break
            if detections and not self._continuous:
                break
            check_misses(tried - len(detections))
        if detections:
            self._spend([entry for entry in waiting if id(entry[1]) in spent])
        return detections, spent

    def _spend(self, entries: list[tuple[Any, Occurrence]]) -> None:
        for key in dict.fromkeys(key for key, _ in entries):
            self._open.spend(key, [opened for its_key, opened in entries if its_key == key])

    def _can_follow(self, opened: Occurrence, later: Occurrence, side: int, now: int) -> bool:
        in_order = not self._ordered or opened[LAST] < later[FIRST]
        return bool(opened[SIDE] != side and in_order and now - opened[START] <= self._settings.within)

    def _joined(self, opened: Occurrence, closer: Occurrence, now: int) -> Occurrence | None:
        if not self._can_follow(opened, closer, closer[SIDE], now):
            return None
        if opened[MARKS] and clashes(closer, roles_in((opened,))):
            return None
        left, right = (opened[VALUES], closer[VALUES]) if opened[SIDE] == LEFT else (closer[VALUES], opened[VALUES])
        if self._loose and self._differ(left, right):
            return None
        values, test = right | left, self._settings.test
        if OWN_START in values or self._memory.lag:
            times = own_start(opened), own_start(closer), now - self._memory.lag
            if max(times) - min(times) > self._settings.within or (self._ordered and times[1] < times[0]):
                return None
            values[OWN_START] = min(times)
        if test and not test(values, now):
            return None
        start, first = min(opened[START], closer[START]), min(opened[FIRST], closer[FIRST])
        marks, ids = (*opened[MARKS], *closer[MARKS]), (*opened[IDS], *closer[IDS])[:MOST_IDS]
        return start, first, closer[LAST], values, marks, ids

    def _differ(self, left: Values, right: Values) -> bool:
        return any(name in left and name in right and left[name] != right[name] for name in self._loose)

    def deadlines(self, occurrence: Occurrence, side: int, now: int) -> list[int]:
        """When the open detections end that something could complete which begins with this occurrence."""
        waiting = self._open.at(self._settings.key_of(occurrence[VALUES]))
        within = self._settings.within
        return [opened[START] + within for opened in waiting if self._can_follow(opened, occurrence, side, now)]
