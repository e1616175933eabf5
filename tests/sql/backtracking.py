"""MATCH_RECOGNIZE by brute force: at every step, try each start again from its first row, in the standard's order.

A pattern is a variable's letter, or ("seq" | "alt" | "permute" | "exclude", parts), or ("repeat", part, least, most,
reluctant), or "^" or "$". A match is a list of (position, variable, excluded).
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import permutations
from math import inf

HUNGRY = "wants a row that has not come"
DOUBTFUL = "is a match unless a later row says otherwise"


class NotYet(Exception):
    """A row was read that has not come."""


class Rows(list):
    """A partition's rows, each with its `time`."""

    ended = False
    number = 1  # of the match that is being looked at

    def get(self, position):
        if position >= len(self) and not self.ended:
            raise NotYet
        return self[position] if 0 <= position < len(self) else None


class Match(list):
    doubtful = at_end = False

    def but(self, *rows, doubtful=False, at_end=False):
        other = Match([*self, *rows])
        other.doubtful, other.at_end = self.doubtful or doubtful, self.at_end or at_end
        return other


class TooSlow(Exception):
    pass


@dataclass
class Query:
    pattern: object
    conditions: dict  # by variable: a function of the partition's rows and the match up to the row at hand
    measures: object  # a function of the rows, the match so far and the whole match
    rows: str = "ONE"
    skip: tuple = ("PAST",)
    within: int | None = None
    duration: int | None = None
    multiples: bool = False
    all_matches: bool = False
    numbered: bool = False


@dataclass
class Partition:
    query: Query
    rows: Rows = field(default_factory=Rows)
    waiting: list = field(default_factory=list)  # functions of the time, which give outputs or raise NotYet
    open: list = field(default_factory=list)
    covered: set = field(default_factory=set)
    number: int = 0
    tries: int = 0
    output: list = field(default_factory=list)

    def ways(self, pattern, start, match, excluded=False):
        """Every way to extend the match, the preferred first."""
        self.tries += 1
        if self.tries > 100_000:
            raise TooSlow
        if match is HUNGRY:
            yield HUNGRY
        elif isinstance(pattern, str):
            yield from (
                self._anchor(pattern, start, match) if pattern in "^$" else self._row(pattern, start, match, excluded)
            )
        elif pattern[0] == "repeat":
            yield from self._repetitions(pattern, start, match, excluded)
        elif pattern[0] in ("alt", "permute"):
            for choice in pattern[1] if pattern[0] == "alt" else (("seq", p) for p in permutations(pattern[1])):
                yield from self.ways(choice, start, match, excluded)
        elif not pattern[1]:
            yield match
        else:
            excluded = excluded or pattern[0] == "exclude"
            for longer in self.ways(pattern[1][0], start, match, excluded):
                yield from self.ways(("seq", pattern[1][1:]), start, longer, excluded)

    def _anchor(self, sign, start, match):
        if start + len(match) == (0 if sign == "^" else len(self.rows)):
            yield match.but(doubtful=sign == "$" and not self.rows.ended, at_end=sign == "$")

    def _row(self, variable, start, match, excluded):
        position, within = start + len(match), self.query.within
        if position == len(self.rows):
            yield from () if match.at_end else [HUNGRY]
        elif within is None or self.rows[position]["time"] - self.rows[start]["time"] <= within:
            longer = match.but((position, variable, excluded))
            try:
                holds = self.query.conditions.get(variable, lambda rows, match: True)(self.rows, longer)
            except NotYet:
                holds = longer.doubtful = True
            yield from [longer] * holds

    def _repetitions(self, pattern, start, match, excluded):
        _, part, least, most, reluctant = pattern
        if not least and reluctant:
            yield match
        for longer in self.ways(part, start, match, excluded) if most != 0 else ():
            if longer == match and not least:
                yield longer  # a round that takes no row is the last
            else:
                rest = "repeat", part, max(least - 1, 0), most and most - 1, reluctant
                yield from self.ways(rest, start, longer, excluded)
        if not least and not reluctant:
            yield match

    def _all_ways(self, start):
        self.rows.number = self.number + 1
        ways = self.ways(self.query.pattern, start, Match())
        return (DOUBTFUL if way is not HUNGRY and way.doubtful else way for way in ways)

    def _up_to_latest(self, start):
        return next((m for m in self._all_ways(start) if m is not HUNGRY and start + len(m) == len(self.rows)), None)

    def arrive(self, row):
        self.open.append(len(self.rows))
        self.rows.append(row)
        if self.query.all_matches and not self.query.duration:
            for start in self.open:
                if match := self._up_to_latest(start):
                    self._emit(start, match, row["time"])
        self._decide(row["time"], lambda start: False)
        self._release(row["time"])

    def pass_time(self, now, closing):
        query = self.query
        for start in list(self.open) if query.duration else ():
            rounds, rest = divmod(now - self.rows[start]["time"], query.duration)
            if start in self.open and rounds and not rest:
                if match := self._up_to_latest(start):
                    self._emit(start, match, now)
                if not query.multiples:
                    self.open.remove(start)
        for self.rows.ended in (False, True) if closing else (False,):
            self._decide(now, lambda start: self.rows.ended or now - self.rows[start]["time"] >= (query.within or inf))
            self._release(now)

    def _release(self, now):
        with suppress(NotYet):
            while self.waiting:
                self.output += self.waiting[0](now)
                del self.waiting[0]

    def _decide(self, now, is_over):
        query = self.query
        if query.duration or query.all_matches:
            self.open = [start for start in self.open if not is_over(start)]
            return
        for start in list(self.open):
            if start not in self.open:
                continue
            match = next((m for m in self._all_ways(start) if m is not HUNGRY or not is_over(start)), None)
            if match is HUNGRY or match is DOUBTFUL:
                if query.skip != ("NEXT",) or query.numbered or query.rows == "WITH":
                    return
                continue
            self.open.remove(start)
            if match is not None:
                self._emit(start, match, now)
            elif query.rows == "WITH" and start not in self.covered:
                self.waiting.append(lambda now, w=self.rows[start]["w"]: [(now, w, None, None)])

    def _outputs(self, start, match, number, now):
        query, rows = self.query, self.rows
        rows.number, shown = number, number if query.numbered else 0
        if query.rows == "ONE":
            return [(now, None, shown, query.measures(rows, match, match))]
        if not match:
            return [(now, rows[start]["w"], shown, query.measures(rows, [], []))] * (query.rows != "OMIT")
        return [
            (now, rows[position]["w"], shown, query.measures(rows, match[: index + 1], match))
            for index, (position, _, excluded) in enumerate(match)
            if not excluded
        ]

    def _emit(self, start, match, now):
        query = self.query
        self.number += 1
        self.covered |= {position for position, _, _ in match}
        self.waiting.append(partial(self._outputs, start, match, self.number))
        resume = start + (1 if query.skip == ("NEXT",) or query.all_matches else len(match))
        if query.skip[0] in ("FIRST", "LAST") and match:
            places = [position for position, variable, _ in match if variable in query.skip[1]]
            resume = places[0 if query.skip[0] == "FIRST" else -1] if places else resume
            if not places or resume == start:
                self.output.append((now, "dead letter"))
        self.open = [later for later in self.open if not start < later < resume]


def recognize(query, rows, until, close):
    """Gives (time, w of the row, match number, measures) by key. All times are whole seconds."""
    partitions = {}
    for now in range(until + 1):
        for row in rows:
            if row["time"] == now:
                partitions.setdefault(row["k"], Partition(query)).arrive(row)
        for partition in partitions.values():
            partition.pass_time(now, close and now == until)
    return {key: partition.output for key, partition in partitions.items() if partition.output}
