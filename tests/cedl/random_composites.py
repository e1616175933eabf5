"""Seeded composites, each as CEDL text and as the reference's terms, with events for them."""

from itertools import count
from random import Random

from tests.cedl.reference import Term

TYPES = "events:\n" + "".join(f"  {name}: {{fields: {{k: string, n: long, j: optional<string>}}}}\n" for name in "ABC")
TYPES += "  SubA: {extends: A}\n"


class CompositeMaker:
    def __init__(self, seed):
        self.random, self._numbers = Random(seed), count()
        self.continuous = seed % 2 == 1
        self._ways = self.random.choice([["k"], ["k"], ["k", "k j"], ["k j"], ["k j", "j k"], ["k", "k", "own"]])
        self._texts = {}
        self.root = self._term(self.random.randint(1, 3), bounded=False)
        self._link(self.root, set())
        self.outputs = sorted(name for name in self.root.all_names() if name.startswith("n"))
        self._filter(self.root, [])
        mode = "continuous" if self.continuous else ""
        self.text = f"composite Out({', '.join(self.outputs)}) {mode}\n{{ {self._text(self.root)} }}\n"

    def events(self):
        """(time in seconds, type, attributes)."""
        pick, time, events = self.random.choice, 0, []
        for _ in range(60):
            time += pick([0, 0, 1, 1, 2])
            events.append(
                (time, pick(["A", "SubA", "B", "B", "C"]), (pick("xxy"), pick(range(9)), pick([*"xxyy", None])))
            )
        return events

    def _term(self, depth, bounded):
        pick = self.random.choice
        if depth == 0:
            number, way = next(self._numbers), pick(self._ways).split()
            first = f"own{number}" if way == ["own"] else way[0]
            return Term(pick("AABBC"), names=(first, f"n{number}", *way[1:]))
        term = Term(pick(["AND", "AND", "SEQ", "SEQ", "OR", "TIMES"]))
        if term.operator == "TIMES":
            term.count = pick([1, 2, 2, 3, None, None])
        if (term.operator == "TIMES" and term.count is None) or (not bounded and term.operator != "OR"):
            term.within = pick([2, 4]) if bounded else pick([5, 9, 20])
        elif self.random.random() < 0.3:
            term.within = pick([3, 8, 30])
        bounded = bounded or term.within < 100
        depths = [depth - 1, self.random.randrange(depth)][: 1 if term.operator == "TIMES" else 2]
        term.parts = [self._term(inner, bounded) for inner in self.random.sample(depths, len(depths))]
        return term

    def _link(self, term, linked):
        """Gives each TIMES its keys."""
        if term.operator == "TIMES":
            if not (linked & term.all_names()) <= term.certain():
                raise Unfit
            written = {name for name in sorted(term.certain() & {"k", "j"}) if self.random.random() < 0.7}
            term.names = tuple(sorted(written | (linked & term.all_names())))
            self._texts[term, "for"] = f" for {', '.join(sorted(written))}" if written else ""
            linked = linked | set(term.names)
        elif term.operator in ("AND", "SEQ"):
            linked = linked | (term.parts[0].all_names() & term.parts[1].all_names())
        for part in term.parts:
            self._link(part, linked)

    def _filter(self, term, around):
        """A condition on one operand is written at any bracket around it."""
        for part in term.parts:
            self._filter(part, [*around, term])
        if self.random.random() < 0.4 and (made := self._condition(term)):
            term.tests.append(made[1])
            outer = [term]
            for other in reversed(around):
                if term.parts and other.operator == "TIMES":
                    break  # there it would speak of that operator's collection
                outer.append(other)
            self._texts.setdefault((self.random.choice(outer), "where"), []).append(made[0])

    def _condition(self, term):
        pick, limit = self.random.choice, self.random.randint(2, 6)
        if not term.parts:
            name = term.names[1]
            return f"{name} < {limit + 2}", lambda v: v[name] < limit + 2
        if term.operator == "TIMES":
            x = pick(sorted(name for name in term.certain() if name.startswith("n")) or [None])
            return x and pick([
                (f"sum({x}) > {2 * limit}", lambda v: sum(v[x]) > 2 * limit),
                (f"count({x}) > 1", lambda v: len(v[x]) > 1),
                (f"max({x}) - min({x}) < {limit}", lambda v: max(v[x]) - min(v[x]) < limit),
                (f"{x}(1) <= avg({x})", lambda v: v[x][0] * len(v[x]) <= sum(v[x])),
                (f"(for all a in {x}: a > 1)", lambda v: all(a > 1 for a in v[x])),
                (f"exists a in {x}: a > {limit}", lambda v: any(a > limit for a in v[x])),
            ])  # fmt: skip
        if term.operator == "OR" or not all(singles := [_single_numbers(part) for part in term.parts]):
            return None
        a, b = map(pick, singles)
        return f"{a} <= {b} + 2", lambda v: a in v and b in v and v[a] <= v[b] + 2

    def _text(self, term):
        if not term.parts:
            text = f"{term.operator}({', '.join(term.names)})"
        elif term.operator == "TIMES":
            text = f"TIMES({self._text(term.parts[0])}, {term.count or '*'}){self._texts[term, 'for']}"
        else:
            text = f" {term.operator} ".join(f"({self._text(part)})" for part in term.parts)
        if conditions := self._texts.get((term, "where")):
            text += f" where {' and '.join(conditions)}"
        return text + (f" within {term.within} seconds;" if term.within < 100 else ";")


class Unfit(Exception):
    """A key of TIMES is missing from a branch inside it, which is an error in CEDL."""


def _single_numbers(term):
    if term.operator == "TIMES":
        return []
    return [name for part in term.parts for name in _single_numbers(part)] if term.parts else [term.names[1]]


def composite_for(seed):
    try:
        return CompositeMaker(seed)
    except Unfit:
        return composite_for(seed + 2_000_000)
