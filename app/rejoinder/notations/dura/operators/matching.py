"""Finds the matches of one query among the events of one key, or of one instance of an action.

An entry is `(order key, begin, end, event)`, and a combination has one for each event that must occur. A query's
state is `[held, *alternatives]`. `held` are the combinations that wait out a `not`, by deadline, each as
`[deadline, time it was found, its root input, alternative, combination]`; an alternative is `[phase, *logs]`.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import itemgetter
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.indexed_logs import fitting
from rejoinder.kernel.indexes import FEW, Index, Search
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import DAWN, NEVER, Item, Phase, root_of
from rejoinder.model.types import Event

Entry: TypeAlias = Sequence[Any]
Combination: TypeAlias = Sequence[Entry]
State: TypeAlias = list[Any]
Times: TypeAlias = Mapping[str, int]  # an instance's time points by name; NEVER once one is known not to come
Match: TypeAlias = tuple[int, Combination]  # with the number of its alternative

ORDER, BEGIN, END, EVENT = range(4)
HELD = 0  # of a state
DEADLINE, FOUND, ROOT, ALTERNATIVE, COMBINATION = range(5)  # of a held combination
_WAITING, _OPEN, _SPENT = range(3)  # for its anchors; for events; for nothing


class HeldName(NamedTuple):
    """Tells a held combination from the others of its key."""

    deadline: int
    found: int
    alternative: int
    orders: list[Item]  # of its events


def name_of(held: list[Any]) -> HeldName:
    return HeldName(held[DEADLINE], held[FOUND], held[ALTERNATIVE], [entry[ORDER] for entry in held[COMBINATION]])


class Situation(NamedTuple):
    """What conditions can read beside the events."""

    now: int
    scope: Event = ()  # the instance, as an event with its inputs
    times: Times = MappingProxyType({})


class Limit(NamedTuple):
    """A time `after` a point: an anchor by its name, or BEGIN or END of the combination's entry at `place`."""

    point: str | int
    place: int
    after: int
    passed_at_once: bool  # nothing that comes later in the same instant can meet it


class Rivals(NamedTuple):
    """For an operand that must be absent."""

    entries: Search | None = None  # finds those that may rule out a combination
    combinations: Search | None = None  # finds those that an entry may rule out


@dataclass(frozen=True)
class JoinOperand:
    alternative: int
    log: int  # its place in the alternative's state
    absent: bool
    keep: int  # how long an entry can be of use once the anchors have come; below 0 if not at all
    admits: Callable[[Entry, Situation], Any]
    # Gives the combinations that an entry completes with those in the logs. If the operand must be absent, it takes
    # a combination first, and tells whether the entry rules that out.
    join: Callable[..., Any]
    rivals: Rivals


@dataclass(frozen=True)
class JoinAlternative:
    operands: tuple[JoinOperand, ...]  # those that must occur come first
    negations: tuple[JoinOperand, ...]  # one operand of each `not`
    anchors: tuple[str, ...]
    waits: tuple[tuple[Limit, ...], ...]  # a combination is held until one limit of each has passed
    closing: tuple[tuple[Limit, ...], ...]  # the same for the end of the time bound
    holds: Callable[[Situation], Any]  # the conditions, where no event must occur
    result: Callable[[Combination, Situation], Sequence[Any]]  # may raise CannotDo


def entry_of(item: Item, end: int, event: Event, begin: int | None) -> Entry:
    return list(item[:4]), end if begin is None else begin, end, event


def in_order(combinations: list[Combination]) -> list[Combination]:
    return sorted(combinations, key=lambda combination: [entry[ORDER] for entry in combination])


class _ManyHeld(list[Any]):
    """Held combinations with indexes, which know them by their identity. It is saved as a plain list."""

    def __init__(self, held: Iterable[Any]) -> None:
        super().__init__(held)
        self._by_identity = {id(each): each for each in self}
        self._indexes: dict[tuple[int, Search], Index] = {}  # by alternative

    def entered(self, held: list[Any]) -> None:
        self._by_identity[id(held)] = held
        for (alternative, _), index in self._indexes.items():
            if alternative == held[ALTERNATIVE]:
                index.add(id(held), held[COMBINATION])

    def left(self, held: list[Any]) -> None:
        del self._by_identity[id(held)]
        for index in self._indexes.values():
            index.remove(id(held))

    def fitting(self, alternative: int, search: Search, entry: Entry) -> list[Any]:
        if (alternative, search) not in self._indexes:
            index = self._indexes[alternative, search] = Index(search)
            for held in self:
                if held[ALTERNATIVE] == alternative:
                    index.add(id(held), held[COMBINATION])
        found = self._indexes[alternative, search].find(entry)
        if found is None or found.most * 2 > len(self):
            return self
        return [self[place] for place in sorted(_place(self, self._by_identity[number]) for number in found.numbers)]


def _place(among: list[Any], held: list[Any]) -> int:
    first = bisect_left(among, held[DEADLINE], key=itemgetter(DEADLINE))
    return next(place for place in range(first, len(among)) if among[place] is held)


def _let_go(state: State, place: int) -> None:
    held = state[HELD].pop(place)
    if type(state[HELD]) is _ManyHeld:
        state[HELD].left(held)


def _rule_out(state: State, operand: JoinOperand, entry: Entry, setting: Situation) -> None:
    candidates, number = state[HELD], operand.alternative
    if len(candidates) > FEW and operand.rivals.combinations:
        state[HELD] = candidates if type(candidates) is _ManyHeld else _ManyHeld(candidates)
        candidates = state[HELD].fitting(number, operand.rivals.combinations, entry)
    ruled_out = [
        place if candidates is state[HELD] else _place(state[HELD], held)
        for place, held in enumerate(candidates)
        if held[ALTERNATIVE] == number and operand.join(held[COMBINATION], entry, state[1 + number], setting)
    ]
    for place in reversed(ruled_out):
        _let_go(state, place)


class Matcher:
    def __init__(self, alternatives: Sequence[JoinAlternative]) -> None:
        self.alternatives = alternatives

    def new_state(self) -> State:
        phases = (_WAITING if each.anchors else _OPEN for each in self.alternatives)
        return [
            [],
            *([phase, *(Log() for _ in a.operands)] for phase, a in zip(phases, self.alternatives, strict=True)),
        ]

    def offer(
        self, state: State, operands: Iterable[JoinOperand], entry: Entry, item: Item, setting: Situation
    ) -> list[Match]:
        """Takes an event for the operands that admit it. Gives the matches that are certain now, oldest first."""
        found: list[Match] = []
        for operand in operands:
            own = state[1 + operand.alternative]
            if own[0] == _OPEN:
                self._forget(own, self.alternatives[operand.alternative], setting.now)
                if operand.absent:
                    _rule_out(state, operand, entry, setting)
                else:
                    found += [(operand.alternative, each) for each in operand.join(entry, own, setting)]
            if own[0] == _WAITING or (own[0] == _OPEN and operand.keep >= 0):
                own[operand.log].entries.append(entry)
        return self._certain(state, found, item, setting) if found else found

    def look_again(self, state: State, item: Item, setting: Situation, backlog: bool = True) -> list[Match]:
        """Opens the alternatives whose anchors have all come. `backlog` says whether kept events can match alone."""
        found: list[Match] = []
        for number, alternative in enumerate(self.alternatives):
            own = state[1 + number]
            if own[0] != _WAITING or not _is_anchored(alternative, setting):
                continue
            in_time = self._closing(alternative, setting.times) >= setting.now
            own[0] = _OPEN if alternative.operands and in_time else _SPENT
            if not alternative.operands or alternative.operands[0].absent:
                found += [(number, ())] if in_time and alternative.holds(setting) else []
            elif backlog and in_time:
                join = alternative.operands[0].join
                found += [(number, each) for entry in own[1].entries for each in join(entry, own, setting)]
        return self._certain(state, found, item, setting) if found else found

    def hold(self, state: State, match: Match, deadline: int, item: Item) -> None:
        held = [deadline, item[0], root_of(*item[:3]), *match]
        insort(state[HELD], held, key=itemgetter(DEADLINE))
        if type(state[HELD]) is _ManyHeld:
            state[HELD].entered(held)

    def due(self, state: State, now: int) -> list[list[Any]]:
        """The held combinations whose wait is over. `release` makes a match of one."""
        return list(takewhile(lambda held: held[DEADLINE] <= now, state[HELD]))

    def release(self, state: State, name: HeldName) -> Match | None:
        for place, held in enumerate(takewhile(lambda held: held[DEADLINE] <= name.deadline, state[HELD])):
            if name_of(held) == name:
                _let_go(state, place)
                return held[ALTERNATIVE], held[COMBINATION]
        return None

    def _certain(self, state: State, found: list[Match], item: Item, setting: Situation) -> list[Match]:
        if len(found) > 1:
            found.sort(key=lambda match: sorted((entry[ORDER] for entry in match[1]), reverse=True))
        certain = []
        for number, combination in found:
            alternative, own = self.alternatives[number], state[1 + number]
            if any(
                operand.join(combination, entry, own, setting)
                for operand in alternative.negations
                for _, entry in fitting(own[operand.log], operand.rivals.entries, combination)
            ):
                continue
            deadline = _deadline(alternative, combination, setting)
            if deadline < setting.now and alternative.negations:
                deadline = _put_off(deadline, combination, setting.now)
            if deadline < setting.now or (deadline == setting.now and item[1] >= Phase.TIMERS):
                certain.append((number, combination))
            else:
                self.hold(state, (number, combination), deadline, item)
        return certain

    def _forget(self, own: list[Any], alternative: JoinAlternative, now: int) -> None:
        for operand in alternative.operands:
            log = own[operand.log]
            while log.entries and log.entries[0][ORDER][0] + operand.keep < now:
                log.pop()

    def needed_until(self, state: State, now: int) -> int:
        """The last time at which a kept event is of use, or DAWN if none is."""
        last = DAWN
        for alternative, own in zip(self.alternatives, state[1:], strict=True):
            self._forget(own, alternative, now)
            for operand in alternative.operands:
                if entries := own[operand.log].entries:
                    last = max(last, entries[-1][ORDER][0] + operand.keep)
        return last

    def closing(self, state: State, setting: Situation) -> int:
        """When the time bound ends, as far as is known. DAWN if it can no longer begin, or has ended."""
        last, times = DAWN, setting.times
        for alternative, own in zip(self.alternatives, state[1:], strict=True):
            if own[0] != _SPENT and all(times.get(name) != NEVER for name in alternative.anchors):
                last = max(last, self._closing(alternative, times))
        return last

    def _closing(self, alternative: JoinAlternative, times: Times) -> int:
        """A bound cannot end before the point that it counts from is known."""
        ends = (
            min((times.get(str(limit.point), NEVER) + max(limit.after, 0) for limit in limits), default=NEVER)
            for limits in alternative.closing
        )
        return min(max(ends, default=NEVER), NEVER)


def _put_off(deadline: int, combination: Combination, now: int) -> int:
    """What rules out a late combination may be just as late, so it gets the wait that it would have had."""
    found = max((entry[END] for entry in combination), default=now)
    is_late = any(entry[END] < entry[ORDER][0] == now for entry in combination)
    return deadline + now - found if is_late and found <= deadline else deadline


def _deadline(alternative: JoinAlternative, combination: Combination, setting: Situation) -> int:
    def time_of(limit: Limit) -> int:
        start = setting.times[limit.point] if isinstance(limit.point, str) else combination[limit.place][limit.point]
        time: int = start + limit.after
        return DAWN if limit.passed_at_once and time == setting.now else time

    return max((min(map(time_of, limits)) for limits in alternative.waits), default=DAWN)


def _is_anchored(alternative: JoinAlternative, setting: Situation) -> bool:
    return all(setting.times.get(name, NEVER) != NEVER for name in alternative.anchors)
