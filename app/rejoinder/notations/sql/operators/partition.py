"""One partition of MATCH_RECOGNIZE during one step: decides which matches are certain, and where matching resumes.

Its row in the table is `[wake, log, …]`, with the fields named below. The log holds the rows from the oldest open start
on, and those before that PREV can reach. The open matches are not saved: they follow from these, so a checkpoint costs
the new rows and not the number of starts. A match that is certain, but whose measures read a row that has not come, is
saved with the variables of its rows.
"""

from dataclasses import dataclass
from functools import cached_property
from heapq import heapify, heappop, heappush, heapreplace
from typing import Any, NamedTuple

from rejoinder.kernel.late_ids import own_time
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import DAWN, MOST_CAUSES, NEVER
from rejoinder.model.times import format_time
from rejoinder.notations.sql.operators.matcher import RowMatcher, Threads, Trail
from rejoinder.notations.sql.operators.measures import Labels, Measures
from rejoinder.notations.sql.operators.navigation import EVENT_ID, HANDLED, Seen
from rejoinder.notations.sql.operators.open_matches import OpenMatches
from rejoinder.notations.sql.operators.rows import LOG, Columns, Function, Reading, Row, RowStep

FIRST = 2  # the oldest open start, or else the position of the next row
SKIPPED = 3  # for an open start whose match covers later starts: where matching resumes
NUMBER = 4  # of the last match
COVERED = 5  # each row before this position is in a match, or was given as unmatched
REPEATED = 6  # the time up to which DURATION MULTIPLES has been done
CAPPED = 7  # whether reaching the cap has been logged
# Only for a query that looks ahead:
WAITING = 8  # the outputs that wait for a later row, or behind one that does
EXPIRED = 9  # by a row's position: the time by which starts had begun whose time was up before it came


class _Found(NamedTuple):
    start: int
    labels: Labels | None  # None for an unmatched row
    number: int
    last_read: int


@dataclass(frozen=True)
class MatchPlan:
    name: str
    reading: Reading
    layout: Columns
    partition: Function
    routed_by: tuple[int, ...]  # the parts of that by which its events are spread
    matcher: RowMatcher
    measures: Measures
    output: tuple[RowStep, ...]  # from a row of the measures to the event's attributes
    skip: str  # PAST, NEXT, FIRST or LAST
    skip_to: frozenset[int]
    span: int | None  # of WITHIN or DURATION
    absence: bool  # DURATION
    multiples: bool
    all_matches: bool  # whether each match is emitted at its last row
    numbered: bool  # whether MATCH_NUMBER() is read
    numbers_conditions: bool  # whether it is in DEFINE
    history: int  # rows before a match that PREV can reach
    most_open: int

    @cached_property
    def opening(self) -> tuple[Threads, Trail | None]:
        return self.matcher.start(is_first=False)

    @cached_property
    def looks_ahead(self) -> bool:
        return bool(self.matcher.ahead or self.measures.ahead)

    @cached_property
    def anchored(self) -> bool:
        """Whether it must know for good that a partition has had a row."""
        return self.matcher.pattern.has("start")

    @cached_property
    def in_order(self) -> bool:
        """Whether a match has to wait for those that began earlier."""
        independent = self.skip == "NEXT" and not self.numbered and self.measures.rows != "WITH"
        return not (independent or self.absence or self.all_matches)


def new_state() -> list[Any]:
    return [NEVER, Log(), 0, {}, 0, 0, DAWN, False]


class Partition:
    """After a step, `rows` are its outputs, `faults` its dead letters, and `dropped` counts what the cap cost."""

    def __init__(self, plan: MatchPlan, state: list[Any], now: int) -> None:
        self._plan, self._state, self._now = plan, state, now
        self._log: Log = state[LOG]
        self.rows: list[tuple[Row, tuple[str, ...]]] = []  # each with the ids of its events
        self.faults: list[str] = []
        self.dropped = 0
        self._ended = False
        if plan.looks_ahead and len(state) == WAITING:
            state += [], {}
        self._open: OpenMatches = self._log.summary
        if self._open is None:
            self._rebuild()

    def _rebuild(self) -> None:
        plan, log, resume = self._plan, self._log, 0
        matches = self._open = log.summary = OpenMatches(plan.matcher, plan.opening, Seen(log, self._state[NUMBER] + 1))
        matches.uncut = self._state[FIRST]
        end = log.head + len(log.entries)
        for position in range(self._state[FIRST], end + 1):
            if plan.matcher.ahead and plan.span is not None:
                self._cut(position, self._state[EXPIRED].get(position, DAWN), handled=True)
                if position < end:
                    self._cut(position, _own_time(log.entries[position - log.head]) - plan.span - 1)
            if position < end:
                matches.add(position - log.head, position if position >= resume else None)
            resume = max(resume, self._state[SKIPPED].get(position, 0))
            if not plan.in_order and not plan.absence:
                matches.close(matches.finished())  # these were emitted at once
        if self._ended:
            matches.finish()
        if plan.multiples and plan.span:
            for start in matches.by_start:
                began = log.entries[start - log.head][HANDLED]
                rounds = max(0, self._state[REPEATED] - began) // plan.span + 1
                matches.deadlines.append((began + rounds * plan.span, start))
            heapify(matches.deadlines)

    def arrive(self, row: Row, event_id: str) -> None:
        plan, log = self._plan, self._log
        position, oldest = log.head + len(log.entries), self._open.oldest
        if plan.span is not None and plan.matcher.ahead:
            self._cut(position, own_time(event_id, self._now) - plan.span - 1)
            oldest = self._open.oldest
        elif plan.span is not None and not plan.absence and oldest is not None:
            earliest = own_time(event_id, self._now) - plan.span
            if _own_time(log.entries[oldest - log.head]) < earliest:
                self._end_begun_before(earliest)
                oldest = self._open.oldest
        matches = self._open
        log.entries.append((*row, event_id, self._now))
        extended = matches.add(len(log.entries) - 1, position)
        if plan.absence:
            if plan.multiples and plan.span and position in matches.by_start:
                heappush(matches.deadlines, (self._now + plan.span, position))
        elif plan.in_order:
            if extended and plan.skip == "PAST" and oldest is not None:
                self._skip(oldest, position + 1 - plan.matcher.ahead)  # whichever match it ends with covers these
        else:
            for start in matches.matched() if plan.all_matches else matches.finished():
                self._emit(start)
            matches.close(matches.finished())
        still_open = matches.by_start.get(self._state[FIRST])
        if not (still_open and still_open.threads) or plan.looks_ahead:  # or else the oldest start holds all back
            self._settle(DAWN)
        self._keep_to_cap()

    def _keep_to_cap(self) -> None:
        plan = self._plan
        while len(self._open.by_start) > plan.most_open or self._open.threads > plan.matcher.most_threads:
            self.dropped += 1
            self._end(next(iter(self._open.by_start)), early=True)
            self._settle(DAWN)

    def _cut(self, position: int, began_by: int, handled: bool = False) -> None:
        """Gives no row from this position on to the starts that were `handled` by that time, or else have it as their
        own. Where later rows decide on a match, it cannot end yet."""
        log, matches = self._log, self._open
        matches.uncut = max(matches.uncut, self._state[FIRST])
        while matches.uncut < position:
            first = log.entries[matches.uncut - log.head]
            if (first[HANDLED] if handled else _own_time(first)) > began_by:
                return
            matches.cut(matches.uncut, position)
            matches.uncut += 1

    def _end_begun_before(self, time: int) -> None:
        """The deadline of a match that began with a late row comes too late to keep it within its span."""
        while (start := self._open.oldest) is not None:
            if _own_time(self._log.entries[start - self._log.head]) >= time:
                return
            self._end(start, early=False)
            self._settle(DAWN)

    def pass_time(self) -> None:
        """Does what is due now."""
        plan, matches = self._plan, self._open
        if plan.multiples and plan.span:
            while self.deadline <= self._now:
                due, start = matches.deadlines[0]
                heapreplace(matches.deadlines, (self._now + plan.span - (self._now - due) % plan.span, start))
                if matches.by_start[start].matched:
                    self._skip(start, self._emit(start))
            self._state[REPEATED] = self._now
        elif plan.matcher.ahead and plan.span is not None:
            self._expire(self._now - plan.span)
        self._settle(DAWN if plan.span is None or plan.multiples or plan.matcher.ahead else self._now - plan.span)

    def _expire(self, began_by: int) -> None:
        position = self._log.head + len(self._log.entries)
        self._state[EXPIRED][position] = began_by
        self._cut(position, began_by, handled=True)
        if not self._plan.in_order:
            for start in self._open.finished():
                self._emit(start)
            self._open.close(self._open.finished())

    def end_input(self) -> None:
        self._ended = True
        self._open.finish()
        while (start := self._open.oldest) is not None:
            self._end(start, early=True)
        self._settle(DAWN)

    def _settle(self, began_by: int) -> None:
        """Ends the oldest starts while they are certain, or began by that time. Then forgets what none needs."""
        plan, log, state = self._plan, self._log, self._state
        while (start := self._open.oldest) is not None:
            certain = plan.in_order and not self._open.by_start[start].threads
            if not certain and log.entries[start - log.head][HANDLED] > began_by:
                break
            self._end(start, early=False)
        first = state[FIRST] = log.head + len(log.entries) if start is None else start
        self._pass_unmatched(first)
        if len(state) > WAITING:
            first = self._release(first)
        while log.head < first - plan.history:
            state[SKIPPED].pop(log.head, None)
            log.pop()
        if state[CAPPED] and start is None:
            state[CAPPED] = False

    def _release(self, first: int) -> int:
        """Gives the outputs whose rows have come. Returns the first position that is still needed."""
        log, state, given = self._log, self._state, 0
        for found in map(_Found._make, state[WAITING]):
            if found.last_read >= log.head + len(log.entries) and not self._ended:
                break
            self._give(found.start, found.labels, found.number)
            given += 1
        del state[WAITING][:given]
        for position in range(log.head, first):
            state[EXPIRED].pop(position, None)
            self._open.cuts.pop(position, None)
        return min([first, *(_Found._make(found).start for found in state[WAITING])])

    def _end(self, start: int, early: bool) -> None:
        """Gives the oldest start no more rows. An absence that ends `early` has not lasted its time."""
        plan, resume = self._plan, start + 1
        if self._open.by_start[start].matched and not plan.all_matches and not (plan.absence and early):
            self._pass_unmatched(start)
            resume = self._emit(start)
            if plan.numbers_conditions:  # the later starts were tried with the number of this match
                self._state[FIRST] = resume
                return self._rebuild()
        return self._open.close(range(start, resume))

    def _skip(self, start: int, resume: int) -> None:
        """Closes the later starts that an open one's match covers."""
        if resume > (closed := self._state[SKIPPED].get(start, start + 1)):
            self._open.close(range(closed, resume))
            self._state[SKIPPED][start] = resume

    def _emit(self, start: int) -> int:
        """Returns the position where matching resumes."""
        plan, state = self._plan, self._state
        taken = plan.matcher.classify(self._open.seen, start, self._open.cuts.get(start), self._ended)
        state[NUMBER] += 1
        state[COVERED] = max(state[COVERED], start + max(len(taken), 1))
        instructions, names = plan.matcher.pattern.instructions, plan.matcher.pattern.variables
        self._put_out(start, [(names[instructions[at].first], instructions[at].second) for at in taken])
        if plan.skip == "NEXT" or not taken:
            return start + 1
        if plan.skip == "PAST":
            return start + len(taken)
        places = [at for at, instruction in enumerate(taken) if instructions[instruction].first in plan.skip_to]
        if not places:
            self.faults.append("AFTER MATCH SKIP names a variable with no row in this match; going on past its end")
            return start + len(taken)
        if not (place := places[0 if plan.skip == "FIRST" else -1]):
            self.faults.append("AFTER MATCH SKIP leads to the first row of this match; going on at its second")
        return start + max(place, 1)

    def _put_out(self, start: int, labels: Labels | None) -> None:
        state, measures = self._state, self._plan.measures
        if measures.ahead:
            state[WAITING].append(_Found(start, labels, state[NUMBER], measures.last_read(start, labels or ())))
        else:
            self._give(start, labels, state[NUMBER])

    def _give(self, start: int, labels: Labels | None, number: int) -> None:
        log, measures, at = self._log, self._plan.measures, start - self._log.head
        if labels is None:
            self.rows.append((measures.of_unmatched(log.entries[at]), (log.entries[at][EVENT_ID],)))
            return
        ids = tuple(log.entries[at + index][EVENT_ID] for index in range(min(len(labels), MOST_CAUSES)))
        self.rows += [(row, ids) for row in measures.of_match(Seen(log, number), at, labels, self._now)]

    def _pass_unmatched(self, before: int) -> None:
        if self._plan.measures.rows == "WITH" and self._state[COVERED] < before:
            for position in range(max(self._state[COVERED], self._log.head), before):
                self._put_out(position, None)
            self._state[COVERED] = before

    @property
    def deadline(self) -> int:
        plan, matches = self._plan, self._open
        if plan.multiples:
            while matches.deadlines and matches.deadlines[0][1] not in matches.by_start:
                heappop(matches.deadlines)
            return matches.deadlines[0][0] if matches.deadlines else NEVER
        first = max(self._state[FIRST], matches.uncut) - self._log.head
        if plan.span is None or not matches.by_start or first == len(self._log.entries):
            return NEVER
        began: int = self._log.entries[first][HANDLED]
        return began + plan.span

    def __str__(self) -> str:
        if (start := self._open.oldest) is None:
            waits = len(self._state) > WAITING and self._state[WAITING]
            return "a match waits for a row that its measures read" if waits else "no match is open"
        pattern, cohort, count = self._plan.matcher.pattern, self._open.by_start[start], len(self._open.by_start)
        began = format_time(self._log.entries[start - self._log.head][HANDLED])
        wanted = dict.fromkeys(pattern.variables[pattern.instructions[at].first] for at, _ in cohort.threads if at >= 0)
        which = "one match is open, which" if count == 1 else f"{count:,} matches are open; the oldest"
        complete = ", is complete so far" * cohort.matched
        complete += ", waits to see what follows it" * any(at < 0 for at, _ in cohort.threads)
        return f"{which} began at {began}{complete} and can take {' or '.join(wanted) or 'no row'}"

    @property
    def is_empty(self) -> bool:
        return not self._log.entries and not (self._plan.numbered and self._state[NUMBER]) and not self._plan.anchored


def _own_time(entry: Row) -> int:
    return own_time(entry[EVENT_ID], entry[HANDLED])
