"""Which events a row of a query over windows names, where more are behind it than it has room for."""

from random import Random

import pytest

from rejoinder.formats.provenance import facts
from rejoinder.kernel.order import MOST_CAUSES
from rejoinder.notations.sql.operators.witnesses import Both, Witnesses, ids_behind
from tests.sql.harness import assert_same_on_clusters, compile_sql, drive, seeds

ROWS = 130
T, U = f"T [ROWS {ROWS}]", f"U [ROWS {ROWS}]"
OVER_ALL_ROWS = [
    f"SELECT COUNT(*) AS n, SUM(a.w + b.w) AS s FROM {T} a JOIN {U} b USING (k)",
    f"SELECT COUNT(*) AS n, SUM(w) AS s FROM (SELECT DISTINCT w FROM {T})",
    f"SELECT COUNT(*) AS n, SUM(w) AS s FROM (SELECT w, MAX(v) AS v FROM {T} GROUP BY w)",
]


def events_for(query):
    random = Random(1)
    kinds = "TU" if U in query else "T"
    return [(at, kinds[at % len(kinds)], f"k{at // 2 % 20}", 0, random.randrange(400)) for at in range(ROWS * 2 + 20)]


@pytest.mark.parametrize("query", OVER_ALL_ROWS)
def test_the_latest_events_are_named_whether_or_not_the_summary_was_worked_out_again(query):
    compiled, events = compile_sql(f"CREATE STREAM Q AS {query}"), events_for(query)
    responses = drive(compiled, events)[0]
    assert len(responses) > 2 * MOST_CAUSES
    for response in responses:
        causes = facts(response)["causes"]
        end = int(causes[-1].removeprefix("e")) + 1
        assert causes == [f"e{number}" for number in range(end)][-MOST_CAUSES:]
    assert_same_on_clusters(compiled, events, len(events), seed=1)


def all_behind(why, held):
    if type(why) is tuple:
        return {why}
    return set().union(*[all_behind(inner, held) for inner in (why if type(why) is Both else held[why])])


@pytest.mark.parametrize("seed", seeds(5))
def test_witnesses_follow_changes_at_any_depth(seed):
    random = Random(seed)
    lowest, middle, top = ([Witnesses() for _ in range(count)] for count in (150, 3, 2))
    held = {witnesses: [] for witnesses in lowest + middle + top}
    for serial in range(1, 4000):
        target, why = random.choice(
            [
                (random.choice(lowest), (serial, f"e{serial}")),
                (random.choice(lowest), (early := random.randint(1, serial), f"e{early}")),
                (random.choice(middle), Both(*random.sample(lowest, 2))),
                (random.choice(top), random.choice(lowest + middle)),
            ]
        )
        times = -1 if held[target] and random.random() < 0.3 else 1
        if times > 0:
            held[target].append(why)
        else:
            why = held[target].pop(random.randrange(len(held[target])))
        target.add(why, times)
        if serial % 25 == 0:
            asked = random.choice(middle + top)
            assert ids_behind(asked) == [name for _, name in sorted(all_behind(asked, held))[-MOST_CAUSES:]]


def test_naming_them_does_not_look_at_each_row_of_a_large_group():
    looks = []

    class Watched(Witnesses):
        def __getattribute__(self, name):
            looks.append(name)
            return super().__getattribute__(name)

    def looks_for_last_of(rows):
        group = Witnesses()
        for serial in range(1, rows + 1):
            row = Watched()
            row.add((serial, f"e{serial}"), 1)
            group.add(row, 1)
            looks.clear()
            if serial > rows - 3:
                assert ids_behind(group)[-1] == f"e{serial}"
        return len(looks)

    assert looks_for_last_of(5000) == looks_for_last_of(500)
