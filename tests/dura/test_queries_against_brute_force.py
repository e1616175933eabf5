"""Random joins with negation give what trying every combination of the whole input gives."""

from collections import Counter
from itertools import permutations
from random import Random

import pytest

from tests.dura.harness import Run, compiled
from tests.properties.cases import seeds

TYPES = "events:\n" + "".join(f"  {name}: {{fields: {{k: int, n: int, at: int}}}}\n" for name in "ABC")


def random_condition(random, first, second):
    """As text, as a function of two events, and how long after the first the second can come."""
    d = random.randint(0, 4)
    return random.choice(
        [
            (f"{{{first}, {second}}} within {d} sec", lambda x, y: abs(x["t"] - y["t"]) <= d, d),
            (
                f"{first} before {second}, end({second}) - end({first}) < {d + 1} sec",
                lambda x, y: x["at"] < y["at"] and y["t"] - x["t"] < d + 1,
                d + 1,
            ),
            (
                f"{second} before {first}, end({first}) <= end({second}) + {d} sec",
                lambda x, y: y["at"] < x["at"] and x["t"] - y["t"] <= d,
                0,
            ),
            (
                f"end({second}) >= end({first}) + 1 sec, end({second}) - {d + 1} sec <= end({first}), "
                f"N{second} > N{first}",
                lambda x, y: 1 <= y["t"] - x["t"] <= d + 1 and y["n"] > x["n"],
                d + 1,
            ),
            (
                f"{{{first}, {second}}} within {2 * d} sec, N{second} == N{first}",
                lambda x, y: abs(x["t"] - y["t"]) <= 2 * d and y["n"] == x["n"],
                2 * d,
            ),
        ]
    )


class RandomQuery:
    """Each operand after the first is tied to an earlier one that must occur, so the query is bounded."""

    def __init__(self, random):
        self.present = random.randint(1, 3)
        count = self.present + random.randint(0, 2)
        self.types = [random.choice("ABC") for _ in range(count)]
        self.keyed = [number == 0 or random.random() < 0.8 for number in range(count)]
        self.ties = {n: random.randrange(min(n, self.present)) for n in range(1, count)}
        self.conditions = {n: random_condition(random, f"e{tie}", f"e{n}") for n, tie in self.ties.items()}

    def __str__(self):
        operands = [
            f"{'not ' * (n >= self.present)}event e{n}: {kind}"
            f"{{ {'var K, ' * self.keyed[n]}n{{var Ne{n}}}, at{{var P{n}}} }}"
            for n, kind in enumerate(self.types)
        ]
        head = ", ".join(f"var P{n}" for n in range(self.present))
        conditions = ", ".join(text for text, _, _ in self.conditions.values())
        return f"DETECT out{{ {head} }} ON and{{ {', '.join(operands)} }} where {{ {conditions} }} END"

    def _fits(self, number, event, chosen):
        if event["type"] != self.types[number] or (self.keyed[number] and event["k"] != chosen[0]["k"]):
            return False
        return number == 0 or self.conditions[number][1](chosen[self.ties[number]], event)

    def matches(self, events):
        absent = range(self.present, len(self.types))
        for chosen in permutations(events, self.present):
            if all(self._fits(number, event, chosen) for number, event in enumerate(chosen)) and not any(
                self._fits(number, event, chosen) for number in absent for event in events if event not in chosen
            ):
                ends = [chosen[self.ties[number]]["t"] + self.conditions[number][2] for number in absent]
                values = " ".join(f"p{number}={event['at']}" for number, event in enumerate(chosen))
                yield f"{max(*ends, 0, *(event['t'] for event in chosen))} Out {values}"


@pytest.mark.parametrize("seed", seeds(30))
def test_query(seed, monkeypatch):
    for module in ("kernel.indexed_logs", "notations.dura.operators.matching"):
        monkeypatch.setattr(f"rejoinder.{module}.FEW", [0, 1, 12][seed % 3])
    random = Random(seed)
    query, times = RandomQuery(random), sorted(random.randrange(25) for _ in range(36))
    events = [
        {"t": t, "at": at, "type": random.choice("ABC"), "k": random.randrange(2), "n": random.randrange(3)}
        for at, t in enumerate(times)
    ]
    print(query)
    done = Run(compiled(str(query), TYPES), "\n".join("{t} {type} k={k} n={n} at={at}".format(**e) for e in events))
    assert Counter(done.shown()) == Counter(query.matches(events))
    done.survives(seed)
