"""What a deploy does to state: events in, a change at an instant, events out."""

from dataclasses import replace

import pytest

from rejoinder.compiler.migration import successor
from rejoinder.kernel.packing import unpack
from rejoinder.kernel.sense.owners import task_of
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.model.times import MINUTE, SECOND
from tests.deploy.shop import SHOP, START, Play, edited, placed, shipped, versions_of
from tests.deploy.simulation import ChangingCluster

NO_RULES = SHOP[: SHOP.index("rules:")]
SPENT = SHOP.replace("rules:", "measures:\n  Spent: {key: {customer: string}, type: long}\nrules:") + (
    "  spend: {event: Placed, then: [{update: Spent, key: {customer: =customer}, add: =total}]}\n"
)


def rule(when="true", text="order", event="Placed", more=""):
    return f"  extra: {{event: {event}, {more}when: '{when}', then: [{{emit: Said, with: {{text: '={text}'}}}}]}}\n"


def test_an_event_at_the_instant_is_the_new_versions_whatever_its_place_in_the_topic():
    old, new = (NO_RULES + "rules:\n" + rule(text=f'"{name} " + order') for name in ("old", "new"))
    play = Play(old, {5: new}, [placed(5, "a"), placed(4.999999, "b"), placed(5.5, "c"), placed(4.6, "d")])
    assert play.said == [(4.6, "old d"), (4.999999, "old b"), (5, "new a"), (5.5, "new c")]
    assert [response.version for response in play.responses] == [1, 1, 2, 2]


def test_a_running_timer_keeps_its_deadline_and_fires_by_the_new_version():
    new = edited(SHOP, "timer: 10s", "timer: 3s", "total >= 0", "total >= 50", '"overdue "', '"late "')
    events = [placed(0, "a"), placed(1, "b"), placed(5, "c", total=50), placed(6, "d"), shipped(7, "b")]
    assert Play(SHOP, {5: new}, events).said == [(8, "late c"), (10, "late a")]


def test_a_timer_that_is_due_at_the_instant_fires_once():
    new = edited(SHOP, '"overdue "', '"late "')
    assert Play(SHOP, {11: new}, [placed(0, "a"), placed(1, "b")]).said == [(10, "overdue a"), (11, "late b")]


def test_a_field_that_was_not_kept_is_null_and_the_others_keep_their_values():
    new = edited(
        SHOP,
        '"overdue " + placed.order',
        '(if placed.customer == null then "someone" else placed.customer) + " " + placed.order',
    )
    assert Play(SHOP, {5: new}, [placed(0, "a"), placed(6, "b")]).said == [(10, "someone a"), (16, "ann b")]


@pytest.mark.parametrize("new", [NO_RULES, edited(SHOP, "  deadline:\n", "  deadline:\n    enabled: false\n")])
def test_a_rule_that_goes_and_comes_back_starts_empty(new):
    assert Play(SHOP, {3: new, 6: SHOP}, [placed(0, "a"), placed(4, "b"), placed(7, "c")]).said == [(17, "overdue c")]


def test_reset_empties_one_rule_and_leaves_its_neighbour_in_the_session():
    both = SHOP + rule(text="string(count(Placed))", event="Shipped", more="correlation: Order, ")
    events = [placed(0, "a"), placed(1, "b"), shipped(6, "b")]
    assert Play(both, {5: both}, events, reset=["deadline"]).said == [(6, "1")]
    assert Play(both, {5: both}, events, reset=["extra"]).said == [(6, "0"), (10, "overdue a")]


def test_aggregates_keep_their_values_when_thresholds_change_and_others_join():
    def counting(text):
        return NO_RULES + "rules:\n" + rule(text=text, event="Shipped", more="correlation: Order, ")

    old = counting('count(Placed where total > 5) + "/" + count(Placed within 1m)')
    new = counting('sum(Placed.total) + "/" + count(Placed within 2m) + "/" + count(Placed where total > 7)')
    events = [placed(0, "a", total=6), placed(1, "a", total=1), placed(6, "a", total=7), shipped(70, "a")]
    assert Play(old, {5: new}, events).said == [(70, "7/3/1")]


def test_a_shorter_expiry_applies_to_the_sessions_that_are_open():
    old = NO_RULES + "rules:\n" + rule(text="string(count(Placed))", event="Shipped", more="correlation: Order, ")
    events = [placed(0, "a"), placed(9, "b"), shipped(12, "a"), shipped(12, "b")]
    assert Play(old, {10: edited(old, "expire: 1h", "expire: 5s")}, events).said == [(12, "0"), (12, "1")]


def test_a_new_reader_of_an_object_sees_what_it_held_before():
    new = SPENT + rule(text='Spent["bob"] + " " + Spent["ann"]', event="Shipped")
    events = [placed(0, "a", total=3), placed(1, "b", total=4, customer="bob"), shipped(5, "a"), shipped(6, "b")]
    assert Play(SPENT, {5: new}, events).said == [(5, "4 3"), (6, "4 3")]


def test_a_new_reader_sees_it_also_when_another_deploy_follows_at_the_same_instant():
    new = SPENT + rule(text='"spent " + Spent["ann"]', event="Shipped")
    events = [placed(0, "a", total=3), shipped(6, "a")]
    assert Play(SPENT, [(5, new), (5, edited(new, "10s", "11s"))], events).said == [(6, "spent 3")]


def test_a_new_object_condition_looks_at_an_open_session_with_its_next_event():
    watching = """
  watch:
    pattern:
      correlation: Order
      nodes:
        rich: {object: Spent, key: {customer: ann}, when: value > 5}
        alert: {after: rich, signal: {text: ="rich " + rich.value}}
    then: [{emit: Said}]
"""
    events = [placed(0, "a", total=9), shipped(6, "a"), shipped(7, "a")]
    assert Play(SPENT, {5: SPENT + watching}, events).said == [(6, "rich 9")]


def test_an_entity_keeps_its_values_by_name():
    def levels(attributes, text):
        entity = f"entities:\n  Customer: {{key: {{id: string}}, attributes: {{{attributes}}}}}\nrules:\n"
        update = "  set: {event: Placed, then: [{update: Customer, key: {id: =customer}, set: {last: =total}}]}\n"
        return NO_RULES + entity + update + rule(text=text, event="Shipped")

    old = levels("last: long", 'string(Customer["ann"].last)')
    new = levels("level: {type: string, initial: basic}, last: double", 'Customer["ann"].level + Customer["ann"].last')
    said = Play(old, {5: new}, [placed(0, "a", total=3), shipped(1, "a"), shipped(6, "a")]).said
    assert said[0] == (1, "3") and said[1] in [(6, "basic3"), (6, "basic3.0")]


def test_a_new_scheduler_ticks_from_the_instant_on_with_no_further_event():
    ticking = "  tick: {pattern: {nodes: {beat: {every: 4s}, s: {after: beat, signal: {}}}}, then: [{emit: Said}]}\n"
    old = NO_RULES + "rules:\n" + rule(when="false")
    faster = edited(old + ticking, "4s", "3s")
    said = Play(old, {5: old + ticking, 13: faster}, [placed(0, "a")], until=18).said
    assert [time for time, _ in said] == [8, 12, 15, 18]


def test_each_record_is_read_by_the_types_of_the_version_that_it_falls_to():
    old = NO_RULES + "rules:\n" + rule(event="Shipped")
    new = edited(old, "Shipped", "Sent", "Sent: {fields: {", "Sent: {fields: {by: {type: string, default: van}, ")
    new = edited(new, "=order", "=by")
    events = [(4.5, "Sent", {"order": "a"}), (5, "Sent", {"order": "b"}), shipped(4.9, "c"), shipped(5.1, "d")]
    play = Play(old, {5: new}, events)
    assert play.said == [(4.9, "c"), (5, "van")]
    assert [offset for offset, _ in play.refused] == [0, 3]


def test_a_kept_record_gains_the_default_of_a_new_attribute():
    old = edited(SHOP, "  Placed: {fields: {", "  Place: {fields: {town: string}}\n  Placed: {fields: {to: Place, ")
    old = edited(old, '"overdue " + placed.order', "placed.to.town")
    new = edited(old, "{town: string}", "{town: string, zip: {type: string, default: x}}", "to.town", "to.zip")
    assert Play(old, {5: new}, [placed(0, "a", to={"town": "Graz"})]).said == [(10, "x")]


NOTATIONS = {
    "a.sql": "CREATE STREAM Big AS ISTREAM(SELECT SUM(total) AS spent FROM Placed [RANGE 1 MINUTE] "
    "HAVING SUM(total) > 50);",
    "a.cedl": "composite Big(total) { Placed(String order, long total) SEQ Shipped(String order) where total < 50 "
    "within 1 min; }",
    "a.dura": "DETECT big{ sum{var T} } ON and{ event p: placed{ order{var O}, total{var T} }, "
    "event s: shipped{ order{var O} } } where { {p, s} within 1 min, T < 50 } END",
}


@pytest.mark.parametrize("file", NOTATIONS)
def test_queries_of_every_notation_keep_their_state_when_a_threshold_changes_and_a_type_gains_an_attribute(file):
    old = {"app.yaml": NO_RULES, file: NOTATIONS[file]}
    types = edited(NO_RULES, "default: ann}", "default: ann}, note: optional<string>")
    new = {"app.yaml": types, file: NOTATIONS[file].replace("50", "8")}
    events = [placed(0, "a", total=5), placed(6, "b", total=4), shipped(7, "a")]
    assert Play(old, {5: new}, events, until=30).said == ([(6, 9)] if file == "a.sql" else [(7, 5)])


def test_an_event_that_waits_for_its_time_goes_to_the_version_of_that_time():
    old = NO_RULES + "rules:\n" + rule()
    new = edited(
        old, "Placed: {fields: {", "Placed: {fields: {by: {type: string, default: van}, ", "=order", "=by+order"
    )
    first, second = versions_of(old, new)
    task = SenseTask(replace(first.program, version=1), 0, 1, {})
    task.add_partition("events", 0, 0)
    events = [("Placed", START + minutes * MINUTE, "e", order, 0, "ann") for minutes, order in ((1, "a"), (3, "b"))]
    task.feed("events", 0, [0, 1], events, 2, START)
    assert task.propose() <= START + SECOND, "what has not been sent does not put the instant off"
    task = task.succeeded_by(successor(first, second, 2, START + 2 * MINUTE))
    task.tick(START + 4 * MINUTE)
    assert [response.event[3] for response in task.checkpoint().responses] == ["a", "vanb"]


def test_tasks_without_partitions_begin_a_version_at_its_instant_and_one_of_them_bounds_that():
    first, second = versions_of(SHOP, SPENT)
    tasks = [SenseTask(replace(first.program, version=1), number, 2, {}) for number in range(2)]
    for task in tasks:
        task.tick(START + MINUTE)
    bounding = tasks.pop(task_of("events", 0, 2))
    assert bounding.propose() == bounding.watermark > START > tasks[0].propose()
    task = tasks[0].succeeded_by(successor(first, second, 2, START))
    task.add_partition("events", 1, 0)
    assert task.sources["events", 1].time == START


def test_nothing_of_removed_rules_and_objects_stays_in_the_changelog():
    old = SPENT + rule(when="count(Placed within 1h) < Spent[customer]", more="correlation: Order, silence: 1h, ")
    old = edited(old, "silence: 1h, ", "silence: 1h, silence_per: [customer], ", "timer: 10s", "timer: 1h")
    events = [("Placed", START + n * SECOND // 10, f"e{n}", f"o{n % 2}", 5, f"c{n % 7}") for n in range(600)]

    def tables_after(*applications):
        logs = [{("events", 0): events}] * len(applications)
        cluster = ChangingCluster(versions_of(*applications), logs, START + 2 * MINUTE, 2, seed=1).run()
        return {unpack(row)[0] for rows in cluster.changelogs.values() for row in rows}

    assert {"sessions Order", "chunk", "object Spent", "silence extra signal"} < tables_after(old)
    assert tables_after(old, NO_RULES) == {"progress"}


def test_a_timer_that_has_lifted_a_precondition_can_come_to_carry_more():
    nodes = """        late: {event: Shipped, after: placed, unless: promise}
        told: {after: late, signal: {text: late}}
        overdue:"""
    first = edited(SHOP, "        overdue:", nodes, "[{emit: Said}]", "{overdue: [{emit: Said}], told: [{emit: Said}]}")
    second = edited(first, '"overdue " + placed.order', '"overdue " + placed.order + placed.customer')
    events = [placed(0, "a"), shipped(20, "a"), placed(21, "b"), shipped(22, "b")]
    assert Play(first, {15: second}, events).said == [(10, "overdue a"), (22, "late")]
