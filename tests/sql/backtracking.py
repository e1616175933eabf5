"""MATCH_RECOGNIZE by brute force: at every step, try each start again from its first row, in the standard's order.

A pattern is a variable's letter, or ("seq" | "alt" | "permute" | "exclude", parts), or ("repeat", part, least, most,
reluctant). A match is a list of (position, variable, excluded).
"""

from dataclasses import dataclass, field
from itertools import permutations

HUNGRY = "wants a row that has not come"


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
    rows: list = field(default_factory=list)  # each has `time`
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
            longer = [*match, (start + len(match), pattern, excluded)]
            if longer[-1][0] == len(self.rows):
                yield HUNGRY
            elif pattern not in self.query.conditions or self.query.conditions[pattern](self.rows, longer):
                yield longer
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

    def _repetitions(self, pattern, start, match, excluded):
        _, part, least, most, reluctant = pattern
        if not least and reluctant:
            yield match
        for longer in self.ways(part, start, match, excluded) if most != 0 else ():
            if longer == match and not least:
                yield match  # a round that takes no row is the last
            else:
                rest = "repeat", part, max(least - 1, 0), most and most - 1, reluctant
                yield from self.ways(rest, start, longer, excluded)
        if not least and not reluctant:
            yield match

    def _all_ways(self, start):
        return self.ways(self.query.pattern, start, [])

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

    def pass_time(self, now, closing):
        query = self.query
        for start in list(self.open) if query.duration else ():
            rounds, rest = divmod(now - self.rows[start]["time"], query.duration)
            if start in self.open and rounds and not rest:
                if match := self._up_to_latest(start):
                    self._emit(start, match, now)
                if not query.multiples:
                    self.open.remove(start)
        self._decide(now, lambda start: closing or now - self.rows[start]["time"] == query.within)

    def _decide(self, now, is_over):
        query = self.query
        if query.duration or query.all_matches:
            self.open = [start for start in self.open if not is_over(start)]
            return
        for start in list(self.open):
            if start not in self.open:
                continue
            match = next((m for m in self._all_ways(start) if m is not HUNGRY or not is_over(start)), None)
            if match is HUNGRY:
                if query.skip != ("NEXT",) or query.numbered or query.rows == "WITH":
                    return
                continue
            self.open.remove(start)
            if match is not None:
                self._emit(start, match, now)
            elif query.rows == "WITH" and start not in self.covered:
                self.output.append((now, self.rows[start]["w"], None, None))

    def _emit(self, start, match, now):
        query, rows = self.query, self.rows
        self.number += 1
        self.covered |= {position for position, _, _ in match}
        number = self.number if query.numbered else 0
        if query.rows == "ONE":
            self.output.append((now, None, number, query.measures(rows, match, match)))
        elif not match and query.rows != "OMIT":
            self.output.append((now, rows[start]["w"], number, query.measures(rows, [], [])))
        for index, (position, _, excluded) in enumerate(match if query.rows != "ONE" else ()):
            if not excluded:
                self.output.append((now, rows[position]["w"], number, query.measures(rows, match[: index + 1], match)))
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
