"""What starts warm, how far back that reaches, and that it then responds as `run` does on the whole history."""

from dataclasses import replace
from random import Random
from unittest.mock import patch

import pytest

from rejoinder.compiler.changes import describe
from rejoinder.compiler.migration import successor
from rejoinder.compiler.warming import Rehearsal, Warm, names_to_warm, spared_among
from rejoinder.kernel.order import DAWN, NEVER
from rejoinder.local.driver import Driver
from rejoinder.local.rolling_replay import RollingReplay, needed_from
from rejoinder.model.times import HOUR, SECOND
from tests.deploy.shop import SHOP, START, Play, edited, placed, shipped, versions_of

INSTANT = 60
BASE = edited(SHOP, "expire: 1h}", "expire: 1h}\n  Customer: {match: {Placed: customer}, expire: 20s}")
SPEND = "  spend: {event: Placed, then: [{update: Spent, key: {customer: =customer}, OPERATION: =total}]}\n"


def saying(text, more=""):
    return f"  extra: {{event: Placed, {more}then: [{{emit: Said, with: {{text: '=string({text})'}}}}]}}\n"


def counting(text):
    return BASE + saying(text, "correlation: Customer, ")


def measuring(settings, operation="add"):
    measure = f"measures:\n  Spent: {{key: {{customer: string}}{settings}}}\n"
    return BASE + SPEND.replace("OPERATION", operation) + saying("Spent[customer]") + measure


def text(suffix, statement):
    return {"app.yaml": BASE, f"more.{suffix}": statement}


def sql(query):
    return text("sql", f"CREATE STREAM Seen AS {query};")


def cql(window):
    return sql(f"ISTREAM(SELECT customer, COUNT(*) AS n FROM Placed [{window}] GROUP BY customer)")


def tumbling(items):
    windows = "TABLE(TUMBLE(TABLE Placed, DESCRIPTOR(ROWTIME), INTERVAL '25' SECOND))"
    return sql(f"SELECT customer, {items} FROM {windows} GROUP BY window_start, window_end, customer")


def over(seconds):
    frame = f"PARTITION BY customer ORDER BY ROWTIME RANGE INTERVAL '{seconds}' SECOND PRECEDING"
    return sql(f"SELECT customer, SUM(total) OVER ({frame}) AS spent FROM Placed")


def joining(seconds):
    near = f"s.ROWTIME BETWEEN p.ROWTIME AND p.ROWTIME + INTERVAL '{seconds}' SECOND"
    return sql(f'SELECT p.total FROM Placed p JOIN Shipped s ON p."order" = s."order" AND {near}')


def cedl(seconds):
    return text("cedl", f"composite quick(id) {{ Placed(id) SEQ Shipped(id) within {seconds} seconds; }}")


def dura(seconds):
    both = "and{ event p: placed{ order{var Id} }, event s: shipped{ order{var Id} } }"
    return text("dura", f"DETECT quick{{ id{{var Id}} }} ON {both} where {{ {{p, s}} within {seconds} sec }} END")


BESIDE = edited(measuring(""), "extra: {", "other: {correlation: Customer, ")
COUNT = saying("count(Placed within 15s)", "correlation: Customer, ")
CHANGES = {
    "a rule with a timer": (BASE, BASE + edited(SHOP[SHOP.index("  deadline") :], "deadline", "slow", "10s", "15s")),
    "a rule with a window": (BASE, counting("count(Placed within 15s)")),
    "an aggregate without a window": (counting("count(Placed)"), counting("count(Placed) + sum(Placed.total)")),
    "a longer window": (counting("count(Placed within 2s)"), counting("count(Placed within 15s)")),
    "a rule beside one that reads a measure": (BESIDE, edited(BESIDE, "measures:", COUNT + "measures:")),
    "a measure": (BASE, measuring("")),
    "a measure's longer window": (measuring(", window: 2s", "sample"), measuring(", window: 30s", "sample")),
    "a query": (BASE, cql("RANGE 15 SECONDS")),
    "a longer range": (cql("RANGE 2 SECONDS"), cql("RANGE 15 SECONDS")),
    "more rows": (cql("PARTITION BY customer ROWS 2"), cql("PARTITION BY customer ROWS 30")),
    "an aggregate of a group": (tumbling("COUNT(*) AS n"), tumbling("COUNT(*) AS n, SUM(total) AS spent")),
    "a longer frame": (over(2), over(15)),
    "a longer join": (joining(2), joining(15)),
    "a composite": (BASE, cedl(15)),
    "a composite that waits longer": (cedl(2), cedl(15)),
    "a Dura query": (BASE, dura(15)),
    "a Dura query that waits longer": (dura(2), dura(15)),
}


def orders():
    random = Random(1)
    events = [placed(n * 0.7, f"o{n}", total=n, customer=random.choice("abc")) for n in range(130)]
    events += [shipped(n * 0.7 + random.uniform(1, 18), f"o{n}") for n in range(130)]
    return sorted(events, key=lambda event: event[0])


def said(play, when):
    """Events without ids of their own are known by their places, which are the same in each play."""
    return [(r.rule, *r.event[:2], *r.event[3:]) for r in play.responses if when(r.event[1] - START)]


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_is_given_for_the_past_and_then_all_that_run_gives(change):
    old, new = CHANGES[change]
    warm, cold = (Play(old, {INSTANT: new}, orders(), warm=warm) for warm in (True, False))
    before, after = (lambda time: time < INSTANT * SECOND), (lambda time: time >= INSTANT * SECOND)
    assert said(warm, before) == said(Play(old, {}, orders()), before)
    assert said(warm, after) == said(Play(new, {}, orders()), after) != said(cold, after)


def test_what_needs_no_more_of_the_past_is_not_warmed():
    window = counting("count(Placed within 15s)")
    for old, new in (
        (BASE, BASE + saying("total")),
        (BASE, edited(BASE, "10s", "30s", ">= 0", ">= 5")),
        (window, edited(window, "15s", "2s")),
        (measuring(""), edited(measuring(""), "  extra", "  another")),
        (over(15), over(2)),
    ):
        assert names_to_warm(*versions_of(old, new)) == []


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ("a rule with a window", "rule extra: from the last 15s of history"),
        ("a rule beside one that reads a measure", "rule extra: from the last 15s of history"),
        ("a longer frame", "rule Seen: from the last 15s of history"),
        ("an aggregate of a group", "rule Seen: from the last 25s of history"),
        ("a measure", "measure Spent: from all the history that the topics hold"),
        (
            "an aggregate without a window",
            "rule extra: from the last 20s of history, and from further back where keys have stayed active",
        ),
    ],
)
def test_a_deploy_says_how_far_back_it_reads(change, line):
    old, new = versions_of(*CHANGES[change])
    lines = describe(old, new, warm=names_to_warm(old, new)).lines()
    assert lines[-1] == f"warmed   {line}" and not any("starts empty" in each for each in lines)


@pytest.mark.parametrize(
    ("times", "is_sure"), [((45, 55, 90, 99), True), ((45, 55, 70, 85), False), ((61, 80, 99), True)]
)
def test_a_replay_is_in_doubt_if_a_session_may_be_older_than_it(times, is_sure):
    rehearsal, present = Rehearsal(*versions_of(BASE, counting("count(Placed)")), ["extra"]), START + 100 * SECOND
    since = needed_from(rehearsal, present, margin=3)
    assert since == START + 40 * SECOND
    for begins, expected in ((since, is_sure), (DAWN, True), (START + 85 * SECOND, False)):
        replay = RollingReplay(rehearsal, 2, present, 3, begins)
        replay.begin_round([("events", 0)], present)
        events = [("Placed", START + time * SECOND, f"e{time}", "o", 1, "ann") for time in times]
        replay.feed(("events", 0), range(len(events)), events, None)
        replay.end_round()
        assert replay.is_sure == expected


def test_a_short_history_takes_the_place_of_state_only_if_it_holds_all_of_that():
    [old] = versions_of(counting("count(Placed within 15s)"))
    names = ["deadline", "extra", "new"]
    assert spared_among(old, names, (), 10 * SECOND) == {"deadline", "extra"}
    assert spared_among(old, names, (), 2 * HOUR) == {"deadline"}, "events can keep its sessions alive"
    assert spared_among(old, names, ["deadline"], 2 * HOUR) == spared_among(old, names, (), NEVER) == set()


def test_a_rule_that_is_spared_keeps_its_state_and_takes_only_its_new_aggregate():
    old, new = versions_of(counting("count(Placed)"), counting("count(Placed) + 100 * count(Placed within 5s)"))
    second = successor(old, new, 2, START + 10 * SECOND, (), Warm(["extra"], begins=START + 4 * SECOND))
    events = [("Placed", START + time * SECOND, f"e{time}", "o", 1, "ann") for time in (1, 2, 8, 9, 11)]
    driver = Driver(replace(old.program, version=1), [old.program.sources["events"]], later=[second])
    with patch.object(driver, "_rehearsals", {}):  # the replay does not get these
        driver.feed(0, range(2), events[:2], NEVER // 2)
    driver.feed(0, range(2, 5), events[2:], NEVER // 2)
    assert [r.event[3] for r in driver.close() if r.rule == "extra"] == ["1", "2", "3", "4", "305"]


def test_a_first_start_that_learns_gives_only_what_comes_after_it():
    [shop] = versions_of(SHOP)
    driver = Driver(replace(shop.program, responds_from=START + 11 * SECOND), [shop.program.sources["events"]])
    driver.feed(0, range(2), [("Placed", START + n * SECOND, f"e{n}", f"o{n}", 1, "ann") for n in (0, 1)], NEVER // 2)
    assert [response.event[3] for response in driver.close(START + HOUR)] == ["overdue o1"]
