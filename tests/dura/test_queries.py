"""Events in, events out. Each table also runs on a cluster that crashes."""

import pytest

from rejoinder.model.times import SECOND
from tests.dura.harness import START, Run, compiled, errors, event, lines, run

TYPES = """
params: {window: {type: duration, default: 10s}}
events:
  A: {fields: {k: optional<string>, n: {type: long, default: 0}}}
  B: {fields: {k: optional<string>, n: {type: long, default: 0}}}
  C: {fields: {k: optional<string>, n: {type: double, default: 0}}}
  SubA: {extends: A}
  Spot: {fields: {area: string, floor: int}}
  Located: {fields: {spot: Spot, max_speed: int, tags: {type: map<string>, default: {}}}}
  Transfer: {fields: {from: string, to: string}}
  SetLimit: {fields: {k: string, n: long}}
measures:
  Limit: {key: {k: string}}
  K: {key: {k: string}, initial: 7}
rules:
  limits: {event: SetLimit, then: [{update: Limit, key: {k: =k}, set: =n}]}
"""
X, Y = "event x: a{ var K, n{var N} }", "event y: b{ var K, n{var M} }"
TABLES = {
    "nothing is consumed, and the bound is inclusive": (
        f"DETECT out{{ var N, var M }} ON and{{ {X}, {Y} }} where {{ {{x, y}} within $window }} END",
        "0 A k=a n=1; 1 A k=a n=2; 1 A k=b n=3; 10 B k=a n=4; 11 B k=a n=5; 12 A k=a n=6",
        "10 Out n=1 m=4; 10 Out n=2 m=4; 11 Out n=2 m=5; 12 Out n=6 m=4; 12 Out n=6 m=5",
    ),
    "one event never fills two operands": (
        f"""DETECT out{{ var N, var M }} ON and{{ {X}, event y: a{{ var K, n{{var M}} }} }}
        where {{ {{x,y}} within 5 sec }} END""",
        "0 A k=a n=1; 1 SubA k=a n=2",
        "1 Out n=2 m=1; 1 Out n=1 m=2",
    ),
    "at equal times, the order of events says what is before": (
        f"DETECT out{{ var K }} ON and{{ {X}, {Y} }} where {{ x before y, end(y) - end(x) < 5 sec }} END",
        "0 A k=a; 0 B k=a; 0 B k=b; 0 A k=b; 5 B k=a",
        "0 Out k=a",
    ),
    "a null joins nothing, and so nothing rules it out": (
        f"DETECT out{{ var K }} ON and{{ {X}, not {Y} }} where {{ {{x, y}} within 5 sec }} END",
        "0 A; 1 B",
        "5 Out k=None",
    ),
    "a negation waits out its bound, inclusively": (
        f"DETECT out{{ var K }} ON and{{ {X}, not {Y} }} where {{ x before y, end(y) <= end(x) + 5 sec, M > N }} END",
        "0 B k=c n=9; 0 A k=a; 0 A k=b; 0 A k=c; 0 A k=d; 3 B k=d n=0; 5 B k=a n=1; 5.001 B k=b n=1",
        "5 Out k=b; 5 Out k=c; 5 Out k=d",
    ),
    "a negation in the past answers at once": (
        f"""DETECT out{{ var K }} ON and{{ {X}, not {Y} }} where {{ y before x, {{x, y}} within 5 sec }} END
        DETECT next{{ var K }} ON event c{{ var K }} END""",
        "0 B k=a; 5 A k=a; 6 A k=a; 6 C k=a; 6 B k=a",
        "6 Out k=a; 6 Next k=a",
    ),
    "nothing in between": (
        f"""DETECT out{{ var K }} ON and{{ {X}, {Y}, not event z: c{{ var K }} }}
        where {{ x before z, z before y, x before y, {{x, y}} within 1 min }} END""",
        "0 A k=a; 0 A k=b; 1 C k=b; 2 B k=a; 2 B k=b",
        "2 Out k=a",
    ),
    "a negated conjunction needs all its events": (
        f"""DETECT out{{ var K }} ON and{{ {X}, not and{{ {Y}, event z: c{{ var K, n{{var M}} }} }} }}
        where {{ {{x, y, z}} within 5 sec, x before y, x before z }} END""",
        "0 A k=a; 0 A k=b; 1 B k=a n=1; 1 B k=b n=1; 2 C k=a n=1; 2 C k=b n=2",
        "5 Out k=b",
    ),
    "a negated disjunction needs one": (
        f"""DETECT out{{ var K }} ON and{{ {X}, not or{{ {Y}, event z: c{{ var K }} }} }}
        where {{ {{x, y, z}} within 5 sec }} END""",
        "0 A k=a; 0 A k=b; 0 A k=c; 1 B k=a; 2 C k=b",
        "5 Out k=c",
    ),
    "a condition applies to the alternatives that have its names": (
        f"DETECT out{{ var K }} ON or{{ {X}, {Y} }} where {{ N > 1, M < 0 }} END",
        "0 A k=a n=1; 1 A k=b n=2; 2 B k=c n=2; 3 B k=d n=-1",
        "1 Out k=b; 3 Out k=d",
    ),
    "a combination that fits two alternatives matches once": (
        f"""DETECT out{{ var K }} ON and{{ {X}, {Y} }}
        where {{ or{{ {{x, y}} within 2 sec, and{{ N > 0, {{x, y}} within 9 sec }} }} }} END""",
        "0 A k=a n=1; 0 A k=b n=1; 0 A k=c; 1 B k=a; 5 B k=b; 5 B k=c",
        "1 Out k=a; 5 Out k=b",
    ),
    "also if both wait out a negation": (
        f"""DETECT out{{ var K }} ON or{{
          and{{ {X}, not {Y} }} where {{ {{x, y}} within 2 sec }},
          and{{ {X}, not event z: c{{ var K }} }} where {{ {{x, z}} within 4 sec }} }} END""",
        "0 A k=a; 0 A k=b; 1 B k=b",
        "2 Out k=a; 4 Out k=b",
    ),
    "the key may lie in different attributes of one type": (
        """DETECT out{ var Via } ON and{ event x: transfer{ to{var Via} }, event y: transfer{ from{var Via} } }
        where { x before y, {x, y} within 1 min } END""",
        "0 Transfer from=a to=b; 1 Transfer from=b to=c; 2 Transfer from=c to=a; 3 Transfer from=d to=d",
        "1 Out via=b; 2 Out via=c",
    ),
    "a whole number joins an equal real one": (
        "DETECT out{ var N } ON and{ event x: a{ var N }, event z: c{ var N } } where { {x, z} within 5 sec } END",
        "0 A n=1; 0 A n=2; 0 A n=3; 1 C n=1.0; 1 C n=2.5; 1 C n=3",
        "1 Out n=1; 1 Out n=3",
    ),
    "a query without a common variable": (
        "DETECT out{ var N, var K } ON and{ event x: a{ var N }, event y: b{ var K } } where { {x, y} within 1s } END",
        "0 A n=1; 1 B k=a; 1 B k=b",
        "1 Out n=1 k=a; 1 Out n=1 k=b",
    ),
    "patterns nest, and test": (
        """DETECT out{ var Area, var MaxSpeed, place{var S} }
        ON event located{ spot{ var Area }, spot{ floor{2} }, spot{var S}, var MaxSpeed, tags{ env{"prod"} } } END""",
        """0 Located spot={"area":"n","floor":2} max_speed=3 tags={"env":"prod"}
        1 Located spot={"area":"s","floor":1} max_speed=3 tags={"env":"prod"}
        2 Located spot={"area":"w","floor":2} max_speed=3""",
        "0 Out area=n maxSpeed=3 place={'area': 'n', 'floor': 2}",
    ),
    "a head computes, and a hyphen after a variable subtracts": (
        f'DETECT out{{ less-one{{N-1}}, text{{K + "-1"}}, pair{{ var N, other{{x.k}} }} }} ON {X} END // N-1',
        "0 A k=a n=5",
        "0 Out lessOne=4 text=a-1 pair={'n': 5, 'other': 'a'}",
    ),
    "a derived event begins with its earliest part": (
        f"""DETECT out{{ var K, took{{seconds(end(p) - begin(p))}} }}
        ON and{{ event p: pair{{ var K }}, event z: c{{ var K }} }} where {{ z before p, {{z, p}} within 10 sec }} END
        DETECT pair{{ var K }} ON and{{ {X}, {Y} }} where {{ {{x, y}} within 5 sec }} END""",
        "0 C k=a; 1 A k=a; 1 A k=b; 2 C k=b; 4 B k=a; 4 B k=b",
        "4 Pair k=a; 4 Out k=a took=3.0; 4 Pair k=b",
    ),
    "business objects are read as of the match": (
        f"DETECT out{{ var N, own{{K[K]}} }} ON and{{ {X}, {Y} }} where {{ {{x, y}} within 9 sec, N > Limit[K] }} END",
        "0 SetLimit k=a n=5; 1 A k=a n=3; 2 B k=a; 3 SetLimit k=a n=2; 4 B k=a",
        "4 Out n=3 own=7.0",
    ),
    "several rules make one type, and may read it": (
        """DETECT out{ n{N - 1} } ON event out{ var N } where { N > 0 } END
    DETECT out{ var N } ON event a{ var N } END
    DETECT out{ var N, var K } ON event b{ var N, var K } END""",
        "0 A n=2; 1 B k=b",
        "0 Out n=2 k=None; 0 Out n=1 k=None; 0 Out n=0 k=None; 1 Out n=0 k=b",
    ),
    "a head fills a declared type": (
        f"DETECT c{{ var N }} ON {X} END",
        "0 A k=a n=2",
        "0 C k=None n=2.0",
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_table(name):
    dura, given, expected = TABLES[name]
    assert run(dura, TYPES, given.replace(";", "\n")).shown() == lines(expected.replace(";", "\n"))


def test_a_query_spreads_over_partitions_by_its_common_variables():
    app = compiled(TABLES["nothing in between"][0], TYPES)
    (operator,) = (each for each in app.plan.operators if each.rules == ["out"])
    assert (operator.key, operator.single, operator.bound) == ("K", "", "the events of the last 1m")


def test_a_value_that_does_not_fit_is_a_dead_letter_and_the_other_matches_go_on():
    done = run("DETECT transfer{ from{var K}, to{var K} } ON event a{ var K } END", TYPES, "0 A\n1 A k=a")
    assert done.shown() == ["1 Transfer from=a to=a"]
    assert [(failure.rule, "`from`" in failure.reason) for failure in done.failures] == [("transfer", True)]


def test_a_condition_that_overflows_is_a_dead_letter():
    huge = " * ".join(["N"] * 20)
    query = f"and{{ {X}, {Y} }} where {{ {{x, y}} within 1 min, {huge} * 0.5 > M }}"
    done = run(f"DETECT out{{ var K }} ON {query} END", TYPES, f"0 A k=a n={2**62}\n0 A k=b n=1\n1 B k=a\n1 B k=b")
    assert (done.shown(), len(done.failures)) == (["1 Out k=b"], 1)


def test_a_late_event_keeps_its_own_time_in_conditions():
    app = compiled(f"DETECT out{{ var K }} ON and{{ {X}, not {Y} }} where {{ {{x, y}} within 5 sec }} END", TYPES)
    arrived = [(98, "C", "c"), (99, "C", "c"), (100, "C", "c"), (10, "A", "a"), (101, "B", "a"), (110, "C", "c")]
    events = [event(app, n, START + at * SECOND, kind, {"k": k}) for n, (at, kind, k) in enumerate(arrived)]
    assert Run(app, events).shown() == ["104 Out k=a"]


def test_rules_that_feed_each_other_without_end_are_cut_off():
    done = Run(compiled("DETECT a{ n{N + 1} } ON event a{ var N } END", TYPES), "0 A")
    assert "more than 10,000 steps" in done.failures[0].reason


def test_dura_and_sql_read_each_other():
    dura = "DETECT big{ var N } ON event a{ var N } where { N > 1 } END DETECT out{ var D } ON event twice{ var D } END"
    sql = "CREATE STREAM Twice AS SELECT n * 2 AS d FROM Big; CREATE STREAM Last AS SELECT d + 1 AS e FROM Out;"
    assert run(dura, TYPES, "0 A n=1\n1 A n=2", sql=sql).shown("Out", "Last") == ["1 Out d=4", "1 Last e=5"]
    assert "there is no event type `Twice`" in errors(dura, TYPES)[0].message


def test_a_composite_of_cedl_begins_with_its_earliest_part():
    cedl = "composite pair(k) { A(String k) SEQ B(String k) within 1 minute; }"
    dura = "DETECT out{ took{seconds(end(p) - begin(p))} } ON event p: pair END"
    assert run(dura, TYPES, "1 A k=a\n4 B k=a", cedl=cedl).shown("Out") == ["4 Out took=3.0"]
