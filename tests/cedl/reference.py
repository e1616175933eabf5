"""Composite events by brute force: flat lists that are searched whole, no keys, and nothing ever expires."""

from dataclasses import dataclass, field
from math import inf


@dataclass(eq=False)
class Term:
    operator: str  # an event type, AND, OR, SEQ or TIMES
    parts: list = field(default_factory=list)
    names: tuple = ()  # an event's parameters, or the keys of TIMES
    count: int | None = None
    within: float = inf
    tests: list = field(default_factory=list)  # each takes the values

    def walk(self):
        return [term for part in self.parts for term in part.walk()] + [self]

    def all_names(self):
        return {name for term in self.walk() for name in term.names}

    def certain(self):
        sets = [part.certain() for part in self.parts] or [set(self.names)]
        return set.intersection(*sets) if self.operator == "OR" else set.union(*sets)


@dataclass(eq=False)
class Found:
    events: set  # (step, the operand that it fills)
    start: int
    last: int
    values: dict
    side: int = 0

    def clashes(self, other):
        return any(a == b and x is not y for a, x in self.events for b, y in other.events)


class Detector:
    def __init__(self, root, continuous):
        self.root, self.continuous = root, continuous
        self.held = {term: [] for term in root.walk()}
        self.ends = {}  # by window and key
        self.step = 0
        self.detections = []

    def play(self, events, until):
        """`events` are (time, type, attributes). Returns (time, values) for each detection."""
        for time, kind, attributes in events:
            self._close_windows(time - 1)
            self._step(time, (kind, attributes))
        self._close_windows(until)
        return self.detections

    def _close_windows(self, until):
        order = self.root.walk()
        while due := [(end, order.index(term), key) for (term, key), end in self.ends.items() if end <= until]:
            end, number, key = min(due)
            self._step(end, (order[number], key))

    def _step(self, now, cause):
        self.step, self.now, self.cause = self.step + 1, now, cause
        self.detections += [(now, found.values) for found in self._offer(self.root, inf, set())]

    def _offer(self, term, around, linked):
        within = min(around, term.within)
        if not term.parts:
            return self._event(term, linked)
        if term.operator == "TIMES":
            return self._times(term, within, linked)
        found = self._either(term, within, linked) if term.operator == "OR" else self._pair(term, within, linked)
        for inner in term.walk():
            self.held[inner] = [held for held in self.held[inner] if not any(map(held.clashes, found))]
        self.ends = {(t, key): end for (t, key), end in self.ends.items() if self._with_key(t, key)}
        return found

    def _event(self, term, linked):
        if self.cause[0] != term.operator:
            return []
        values = dict(zip(term.names, self.cause[1], strict=False))
        if any(values[name] is None for name in linked & set(values)) or not _passes(term, values):
            return []
        return [Found({(self.step, term)}, self.now, self.step, values)]

    def _either(self, term, within, linked):
        return next(filter(None, (self._offer(part, within, linked) for part in term.parts)), [])

    def _pair(self, term, within, linked):
        left, right = term.parts
        shared, key = left.all_names() & right.all_names(), left.certain() & right.certain()
        new = [
            Found(found.events, found.start, found.last, found.values, side)
            for side, part in enumerate(term.parts)
            for found in self._offer(part, within, linked | shared)
            if self.now - found.start <= within
        ]
        detections, openers, closers = [], [], []
        for held in sorted(self.held[term], key=lambda held: (held.last, held.side)):
            fitting = [found for found in new if self._fits(term, held, found, within, shared)]
            if fitting and not any(map(held.clashes, openers)) and (self.continuous or not detections):
                openers.append(held)
                closers.append(closer := fitting[0])
                values = held.values | closer.values
                detections.append(Found(held.events | closer.events, min(held.start, closer.start), self.step, values))
        opening = [
            found
            for found in new
            if found not in closers and not any(map(found.clashes, detections))
            if term.operator == "AND" or found.side == 0
        ]
        if not self.continuous:
            openers += [held for held in self.held[term] for found in opening if _agree(held, found, key)]
        self.held[term] = [held for held in self.held[term] if held not in openers] + opening
        return detections

    def _fits(self, term, held, found, within, shared):
        return (
            held.side != found.side
            and (term.operator == "AND" or held.last < min(step for step, _ in found.events))
            and self.now - held.start <= within
            and not held.clashes(found)
            and _agree(held, found, shared & set(held.values) & set(found.values))
            and _passes(term, held.values | found.values)
        )

    def _with_key(self, term, key):
        return [held for held in self.held[term] if tuple(held.values[name] for name in sorted(term.names)) == key]

    def _times(self, term, within, linked):
        detections = []
        for found in self._offer(term.parts[0], within, linked | set(term.names)):
            self.held[term].append(found)
            key = tuple(found.values[name] for name in sorted(term.names))
            if term.count is None:
                self.ends.setdefault((term, key), self.now + term.within)
                continue
            parts = [held for held in self._with_key(term, key) if self.now - held.start <= within]
            if len(parts) == term.count:
                detections += (detected := self._collect(term, parts))
                self.held[term] = [held for held in self.held[term] if held not in (parts if detected else parts[:1])]
        if self.cause[0] is term:
            del self.ends[self.cause]
            parts = self._with_key(*self.cause)
            self.held[term] = [held for held in self.held[term] if held not in parts]
            detections += self._collect(term, parts)
        return detections

    def _collect(self, term, parts):
        values = {name: parts[0].values[name] for name in term.names}
        for name in term.all_names() - set(term.names):
            each = [part.values[name] for part in parts if name in part.values]
            values[name] = [item for value in each for item in (value if isinstance(value, list) else [value])]
        events, start = set().union(*(part.events for part in parts)), min(part.start for part in parts)
        return [Found(events, start, self.step, values)] if _passes(term, values) else []


def _agree(one, other, names):
    return all(one.values[name] == other.values[name] for name in names)


def _passes(term, values):
    return all(test(values) for test in term.tests)
