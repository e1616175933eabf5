"""One partition of MATCH_RECOGNIZE during one step: decides which matches are certain, and where matching resumes.

Its row in the table is `[wake, log, …]`, with the fields named below. The log holds the rows from the oldest open start
on, and those before that PREV can reach. The open matches are not saved: they follow from these, so a checkpoint costs
the new rows and not the number of starts.
"""

from dataclasses import dataclass
from functools import cached_property
from heapq import heapify, heappop, heappush, heapreplace
from typing import Any

from rejoinder.kernel.late_ids import own_time
from rejoinder.kernel.logs import Log
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.model.times import format_time
from rejoinder.notations.sql.operators.matcher import RowMatcher, Threads, Trail
from rejoinder.notations.sql.operators.measures import Measures
from rejoinder.notations.sql.operators.navigation import EVENT_ID, HANDLED
from rejoinder.notations.sql.operators.open_matches import OpenMatches
from rejoinder.notations.sql.operators.rows import LOG, Columns, Function, Reading, Row, RowStep

MOST_CAUSES = 100  # that a response names
FIRST = 2  # the oldest open start, or else the position of the next row
SKIPPED = 3  # for an open start whose match covers later starts: where matching resumes
NUMBER = 4  # of the last match
COVERED = 5  # each row before this position is in a match, or was given as unmatched
REPEATED = 6  # the time up to which DURATION MULTIPLES has been done
CAPPED = 7  # whether reaching the cap has been logged


@dataclass(frozen=True)
class MatchPlan:
    name: str
    reading: Reading
    layout: Columns
    partition: Function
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
    history: int  # rows before a match that PREV can reach
    most_open: int

    @cached_property
    def opening(self) -> tuple[Threads, Trail | None]:
        return self.matcher.start()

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
        self._open: OpenMatches = self._log.summary or self._rebuild()

    def _rebuild(self) -> OpenMatches:
        plan, log, resume = self._plan, self._log, 0
        matches = log.summary = OpenMatches(plan.matcher, plan.opening)
        entries = list(log.entries)
        for position in range(self._state[FIRST], log.head + len(entries)):
            matches.add(entries, position - log.head, position if position >= resume else None)
            resume = max(resume, self._state[SKIPPED].get(position, 0))
            if not plan.in_order and not plan.absence:
                matches.close(matches.finished())  # these were emitted at once
        if plan.multiples and plan.span:
            for start in matches.by_start:
                began = entries[start - log.head][HANDLED]
                rounds = max(0, self._state[REPEATED] - began) // plan.span + 1
                matches.deadlines.append((began + rounds * plan.span, start))
            heapify(matches.deadlines)
        return matches

    def arrive(self, row: Row, event_id: str) -> None:
        plan, log, matches = self._plan, self._log, self._open
        if plan.span is not None and not plan.absence:
            self._end_begun_before(own_time(event_id, self._now) - plan.span)
        position, oldest = log.head + len(log.entries), matches.oldest
        log.entries.append((*row, event_id, self._now))
        extended = matches.add(log.entries, len(log.entries) - 1, position)
        if plan.absence:
            if plan.multiples and plan.span and position in matches.by_start:
                heappush(matches.deadlines, (self._now + plan.span, position))
        elif plan.in_order:
            if extended and plan.skip == "PAST" and oldest is not None:
                self._skip(oldest, position + 1)  # whichever match it ends with covers these rows
        else:
            for start in matches.matched() if plan.all_matches else matches.finished():
                self._emit(start)
            matches.close(matches.finished())
        self._settle(DAWN)
        while len(matches.by_start) > plan.most_open or matches.threads > plan.matcher.most_threads:
            self.dropped += 1
            self._end(next(iter(matches.by_start)), early=True)
            self._settle(DAWN)

    def _end_begun_before(self, time: int) -> None:
        """The deadline of a match that began with a late row comes too late to keep it within its span."""
        while (start := self._open.oldest) is not None:
            first = self._log.entries[start - self._log.head]
            if own_time(first[EVENT_ID], first[HANDLED]) >= time:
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
        self._settle(DAWN if plan.span is None or plan.multiples else self._now - plan.span)

    def end_input(self) -> None:
        while (start := self._open.oldest) is not None:
            self._end(start, early=True)
        self._settle(DAWN)

    def _settle(self, began_by: int) -> None:
        """Ends the oldest starts while they are certain, or began by that time. Then forgets what none needs."""
        plan, log, state, matches = self._plan, self._log, self._state, self._open
        while (start := matches.oldest) is not None:
            certain = plan.in_order and not matches.by_start[start].threads
            if not certain and log.entries[start - log.head][HANDLED] > began_by:
                break
            self._end(start, early=False)
        first = state[FIRST] = log.head + len(log.entries) if start is None else start
        self._pass_unmatched(first)
        while log.head < first - plan.history:
            state[SKIPPED].pop(log.head, None)
            log.pop()
        if state[CAPPED] and start is None:
            state[CAPPED] = False

    def _end(self, start: int, early: bool) -> None:
        """Gives the oldest start no more rows. An absence that ends `early` has not lasted its time."""
        plan, resume = self._plan, start + 1
        if self._open.by_start[start].matched and not plan.all_matches and not (plan.absence and early):
            self._pass_unmatched(start)
            resume = self._emit(start)
        self._open.close(range(start, resume))

    def _skip(self, start: int, resume: int) -> None:
        """Closes the later starts that an open one's match covers."""
        if resume > (closed := self._state[SKIPPED].get(start, start + 1)):
            self._open.close(range(closed, resume))
            self._state[SKIPPED][start] = resume

    def _emit(self, start: int) -> int:
        """Returns the position where matching resumes."""
        plan, log, state = self._plan, self._log, self._state
        taken = plan.matcher.classify(log.entries, start - log.head)
        state[NUMBER] += 1
        state[COVERED] = max(state[COVERED], start + max(len(taken), 1))
        at = start - log.head
        ids = tuple(log.entries[at + index][EVENT_ID] for index in range(min(len(taken), MOST_CAUSES)))
        self.rows += [(row, ids) for row in plan.measures.of_match(log.entries, at, taken, state[NUMBER], self._now)]
        if plan.skip == "NEXT" or not taken:
            return start + 1
        if plan.skip == "PAST":
            return start + len(taken)
        instructions = plan.matcher.pattern.instructions
        places = [at for at, instruction in enumerate(taken) if instructions[instruction].first in plan.skip_to]
        if not places:
            self.faults.append("AFTER MATCH SKIP names a variable with no row in this match; going on past its end")
            return start + len(taken)
        if not (place := places[0 if plan.skip == "FIRST" else -1]):
            self.faults.append("AFTER MATCH SKIP leads to the first row of this match; going on at its second")
        return start + max(place, 1)

    def _pass_unmatched(self, before: int) -> None:
        if self._plan.measures.rows == "WITH" and self._state[COVERED] < before:
            log, positions = self._log, range(max(self._state[COVERED], self._log.head), before)
            entries = (log.entries[position - log.head] for position in positions)
            self.rows += [(self._plan.measures.of_unmatched(entry), (entry[EVENT_ID],)) for entry in entries]
            self._state[COVERED] = before

    @property
    def deadline(self) -> int:
        plan, matches = self._plan, self._open
        if plan.multiples:
            while matches.deadlines and matches.deadlines[0][1] not in matches.by_start:
                heappop(matches.deadlines)
            return matches.deadlines[0][0] if matches.deadlines else NEVER
        if plan.span is None or not matches.by_start:
            return NEVER
        began: int = self._log.entries[self._state[FIRST] - self._log.head][HANDLED]
        return began + plan.span

    def __str__(self) -> str:
        if (start := self._open.oldest) is None:
            return "no match is open"
        pattern, cohort, count = self._plan.matcher.pattern, self._open.by_start[start], len(self._open.by_start)
        began = format_time(self._log.entries[start - self._log.head][HANDLED])
        wanted = dict.fromkeys(pattern.variables[pattern.instructions[at].first] for at, _ in cohort.threads)
        which = "one match is open, which" if count == 1 else f"{count:,} matches are open; the oldest"
        complete = ", is complete so far" * cohort.matched
        return f"{which} began at {began}{complete} and can take {' or '.join(wanted) or 'no row'}"

    @property
    def is_empty(self) -> bool:
        return not self._log.entries and not (self._plan.numbered and self._state[NUMBER])
