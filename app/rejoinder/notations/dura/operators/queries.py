"""The query of a `DETECT` or an `ON … DO` rule. A row is `[wake, state]`, for one value of the key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rejoinder.kernel.context import TaskContext
from rejoinder.kernel.late_ids import LateId, following
from rejoinder.kernel.order import (
    DAWN,
    NEVER,
    Handler,
    Item,
    Phase,
    Publish,
    consequence,
    derived_id,
    ordinal,
    sortable,
    timer_offset,
)
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.table import WAKE, Row, Table
from rejoinder.model.types import ID, TIME, Event
from rejoinder.notations.dura.operators.matching import (
    BEGIN,
    DEADLINE,
    EVENT,
    FOUND,
    HELD,
    ORDER,
    ROOT,
    Entry,
    HeldName,
    JoinOperand,
    Match,
    Matcher,
    Situation,
    State,
    entry_of,
    name_of,
)
from rejoinder.sections import meters

_STATE = 1
_LEFT_OUT = "the event is left out, since a condition does not hold"
_NO_MATCH = "the event fits the query, but completes no match now"
_HELD = "the event completes a match, which waits until its `not` is certain"
_RULED_OUT = "the event rules out a match that was waiting"


@dataclass(frozen=True)
class Head:
    """What a match becomes."""

    rule: str
    number: int  # among the rules of that name
    type: str
    publish: Publish
    with_begin: bool  # whether the event carries its earliest part's time after its attributes


class QueryAnswers:
    """Makes an event of each match. On its own it runs a query that joins nothing, and so keeps nothing."""

    def __init__(self, task: TaskContext, matcher: Matcher, head: Head, faults: list[Exception]) -> None:
        self.faults = faults  # of conditions that could not be worked out in this step
        self._task, self.matcher, self._head, self.rank = (
            task,
            matcher,
            head,
            sortable(head.rule) + ordinal(head.number),
        )

    def handler(self, operands: Sequence[JoinOperand], begin_of: Callable[[Event], int]) -> Handler:
        def handle(item: Item, event: Event) -> None:
            entry, setting = _entry(item, event, begin_of(event)), Situation(item[0])
            matches = [
                (operand.alternative, combination)
                for operand in operands
                if operand.admits(entry, setting)
                for combination in operand.join(entry, None, setting)
            ]
            if matches:
                self.give(matches, item, None, cause=event[ID])
            elif not self.faults:
                self.note(item, _LEFT_OUT)
            if self.faults:
                self.report(item, event)

        return handle

    def note(self, item: Item, what: str) -> None:
        """For `explain`."""
        if self._task.trace:
            self._task.trace(item, self._head.rule, None, "", what, {})

    def report(self, item: Item, event: Event) -> None:
        self._task.fail(item, self._head.rule, self.faults[0], event[ID])
        self.faults.clear()

    def give(
        self, matches: list[Match], item: Item, key: Any, state: State | None = None, cause: str | None = None
    ) -> None:
        """The same events with the same result are one match, however many alternatives they fit."""
        head, setting, several = self._head, Situation(item[0]), len(self.matcher.alternatives) > 1
        given: dict[bytes, list[tuple[int, Sequence[Any]]]] = {}
        for place, (number, combination) in enumerate(matches):
            ids = [entry[EVENT][ID] for entry in combination]
            try:
                values = self.matcher.alternatives[number].result(combination, setting)
            except Exception as why:
                self._task.fail(item, head.rule, why, ids[-1])
                continue
            if several:
                twins = given.setdefault(_identity(combination), [])
                if any(other != number and earlier == values for other, earlier in twins):
                    continue
                twins.append((number, values))
                if state:
                    state[HELD] = [h for h in state[HELD] if not self._repeats(h, number, combination, values, setting)]
            identity = following(derived_id(head.rule, head.number, number, ids), cause, ids)
            event = [head.type, item[0], identity, *values]
            if head.with_begin:
                event.append(min(entry[BEGIN] for entry in combination))
            path = consequence(item[3], self.rank + sortable(key) + ordinal(place))
            head.publish(item[0], item[1], item[2], path, event, head.rule, (key, *ids))

    def _repeats(self, held: list[Any], number: int, combination: Any, values: Any, setting: Situation) -> bool:
        if held[3] == number or _identity(held[4]) != _identity(combination):
            return False
        try:
            return bool(self.matcher.alternatives[held[3]].result(held[4], setting) == values)
        except Exception:
            return False


def _entry(item: Item, event: Event, begin: int | None) -> Entry:
    end = item[0] - event[ID].lag if type(event[ID]) is LateId else event[TIME]
    return entry_of(item, end, event, begin if begin is None or begin < end else end)


def _identity(combination: Sequence[Any]) -> bytes:
    return sortable(sorted(entry[ORDER] for entry in combination))


class JoinQuery:
    def __init__(self, task: TaskContext, stage: Stage, name: str, answers: QueryAnswers) -> None:
        self._stage, self._answers, self._matcher = stage, answers, answers.matcher
        self._is_traced = task.trace is not None
        self._rows = Table(task.store, name, stage, self._wake)
        task.gauges[meters.TIMERS].append(lambda: sum(len(row[_STATE][HELD]) for _, row in self._rows.scan()))

    def handler(
        self,
        keyed: Sequence[tuple[Callable[[Event], Any], JoinOperand]],
        begin_of: Callable[[Event], int],
        owns: Callable[[Any], bool] | None,
    ) -> Handler:
        """Handles one type. `owns` is for a type whose operands take their keys from different attributes."""

        def handle(item: Item, event: Event) -> None:
            entry, setting = _entry(item, event, begin_of(event)), Situation(item[0])
            by_key: dict[Any, list[JoinOperand]] = {}
            for key_of, operand in keyed:
                try:
                    key = key_of(event)
                except Exception as why:
                    if owns is None or owns(None):
                        self._answers.faults.append(why)
                        self._answers.report(item, event)
                    continue
                if owns is None or owns(key):
                    by_key.setdefault(key, []).append(operand)
            for key, offered in by_key.items():
                if operands := [operand for operand in offered if operand.admits(entry, setting)]:
                    row = self._rows.get(key) or self._rows.create(key, [NEVER, self._matcher.new_state()])
                    held = len(row[_STATE][HELD])
                    if matches := self._matcher.offer(row[_STATE], operands, entry, item, setting):
                        self._answers.give(matches, item, key, row[_STATE], event[ID])
                    elif self._is_traced:
                        more = len(row[_STATE][HELD]) - held
                        self._answers.note(item, _HELD if more > 0 else _RULED_OUT if more else _NO_MATCH)
                    self._settle(item[0], item[1], key, row)
                elif not self._answers.faults:
                    self._answers.note(item, _LEFT_OUT)
                if self._answers.faults:
                    self._answers.report(item, event)

        return handle

    def _wake(self, now: int, key: Any, row: Row) -> None:
        for place, held in enumerate(self._matcher.due(row[_STATE], now)):
            offset = timer_offset(held[FOUND], held[ROOT], self._answers.rank + sortable(key) + ordinal(place))
            self._stage.schedule((now, Phase.TIMERS, offset, b""), self._release, (key, name_of(held)))
        self._settle(now, Phase.TIMERS, key, row)

    def _release(self, item: Item, due: tuple[Any, HeldName]) -> None:
        key, name = due
        row = self._rows.get(key)
        if row and (match := self._matcher.release(row[_STATE], name)):
            self._answers.give([match], item, key, row[_STATE])
            self._settle(item[0], item[1], key, row)

    def _settle(self, now: int, lane: int, key: Any, row: Row) -> None:
        """Files the row's next wake time, or drops it once it holds nothing."""
        state = row[_STATE]
        needed = self._matcher.needed_until(state, now)
        if needed == DAWN and not state[HELD]:
            return self._rows.drop(key)
        deadlines = (held[DEADLINE] for held in state[HELD] if held[DEADLINE] > now or lane < Phase.TIMERS)
        wake = min(next(deadlines, NEVER), NEVER if needed == DAWN else needed + 1)
        return self._rows.set_wake(key, row, min(wake, row[WAKE]))  # to wake too soon costs less than to file anew
