"""The causes of a response are the very events that the rule used, and each event leads to the rules that read it."""

import json
from pathlib import Path

import pytest

from rejoinder.cli.inquiring import file_recording
from rejoinder.compiler.build import compile_folder
from rejoinder.console.stories import story_of
from rejoinder.inquiry.causes import chain
from rejoinder.inquiry.explain import explain
from rejoinder.inquiry.readers import UNNAMED, readers
from rejoinder.inquiry.replay import replay
from rejoinder.inquiry.search import search
from tests.commands import rejoinder, write_application

TOPOLOGIES = Path(__file__).parents[2] / "topologies"
LEFT_OUT = "the event is left out, since a condition does not hold"
PAID = "events: {Paid: {fields: {shop: string, total: long}}, Alert: {fields: {shop: string}}}"
SELECT = "CREATE STREAM Busy AS SELECT shop FROM"
HOURS = "TUMBLE(TABLE Paid, DESCRIPTOR(ROWTIME), INTERVAL '1' HOUR)"
TWICE = "MATCH_RECOGNIZE (PARTITION BY shop PATTERN (A B) WITHIN INTERVAL '1' HOUR DEFINE B AS total > A.total)"
LARGE = "WHERE total > 5"
TWO_IN_CEDL = "composite busy(shop) { Paid(shop, a) where a > 5 SEQ Paid(shop, b) where b > 5 within 1 hour; }"
TWO_IN_DURA = """
DETECT busy{ shop{var S} }
ON and{ event a: paid{ shop{var S}, total{var A} }, event b: paid{ shop{var S}, total{var B} } }
where { A > 5, B > 5, a before b, {a, b} within 5 min } END
"""
APP = """
events:
  Ordered: {fields: {order: long, total: double}}
  Alert: {fields: {order: long}}
params:
  large: {type: double, default: 100}
correlations:
  Order: {match: {Ordered: order}, expire: 1h}
rules:
  large: {event: Ordered, when: total > $large, then: [{emit: Alert}]}
  paused: {enabled: false, event: Ordered, then: [{emit: Alert}]}
  thrice: {event: Ordered, correlation: Order, when: count(Ordered where total > 1) == 3, then: [{emit: Alert}]}
  waited:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Ordered}
        clock: {timer: 10m, start: placed}
        over: {signal: {order: =placed.order}, after: clock}
    then: [{emit: Alert}]
"""
ORDERS = [("0s", 2, 5), ("1m", 1, 6), ("2m", 1, 1), ("3m", 1, 7), ("4m", 3, 500), ("5m", 1, 8)]


def shop(folder, identity=None):
    events = write_application(folder, APP, [(at, "Ordered", {"order": n, "total": total}) for at, n, total in ORDERS])
    if identity:
        lines = [json.loads(line) | {"id": identity} for line in events.read_text().splitlines()]
        events.write_text("\n".join(map(json.dumps, lines)))
    return folder, events, "--until", "+1h"


def test_of_events_that_share_an_id_only_the_true_causes_are_named(tmp_path):
    app, found = shop(tmp_path, "same"), {}
    for response in rejoinder("run", *app, "--why").envelopes:
        link = rejoinder("explain", *app, "--response", response["id"], "--json").json
        assert {cause["event"]["id"] for cause in link["causes"]} == {"same"}
        found[link["rule"], link["event"]["data"]["order"]] = [c["event"]["data"]["total"] for c in link["causes"]]
    assert found == {
        ("large", 3): [500],
        ("thrice", 1): [6, 7, 8],
        ("waited", 1): [6],
        ("waited", 2): [5],
        ("waited", 3): [500],
    }


def links_in(link):
    return [link, *(inner for cause in link.get("causes", ()) for inner in links_in(cause))]


def chains_of(name):
    app = TOPOLOGIES / name
    compiled, events = compile_folder(app, tracing=True), str(app / "events.jsonl")
    responses = {each["type"]: each for each in rejoinder("run", app, events, "--until", "+1h").envelopes}
    recording = file_recording([events], None, "+1h")
    return {kind: chain(compiled, recording, response["id"]) for kind, response in responses.items()}


@pytest.mark.parametrize("name", ["metro-fire", "market-surveillance", "online-shop", "service-levels"])
def test_in_every_notation_the_causes_lead_back_to_inputs(name):
    links = [link for found in chains_of(name).values() for link in links_in(found)]
    assert [link for link in links if "event" not in link] == []
    assert any("rule" not in link for link in links)


def test_a_dropped_copy_is_no_cause_and_an_object_condition_is_explained_by_its_instance():
    chains, app = chains_of("payment-fraud"), TOPOLOGIES / "payment-fraud"
    assert chains["CardBlocked"]["key"] == "c-100"
    first = rejoinder("run", app, app / "events.jsonl").envelopes[0]
    link = rejoinder("explain", app, app / "events.jsonl", "--response", first["id"], "--json").json
    assert [cause["event"]["time"][14:19] for cause in link["causes"]] == ["01:00", "01:10", "01:20"]


@pytest.mark.parametrize("name", ["metro-fire", "market-surveillance", "online-shop", "payment-fraud"])
def test_each_response_is_found_and_its_causes_lead_to_it_again(name):
    app = TOPOLOGIES / name
    compiled, recording = compile_folder(app, tracing=True), file_recording([str(app / "events.jsonl")], None, "+1h")
    for link in list(chains_of(name).values())[:4]:
        found = search(compiled, recording, link["event"]["id"])
        assert link["event"] in found["events"] and found["dead_letters"] == []
        cause = link["causes"][-1]["event"]
        assert readers(compiled, recording, cause["id"])["event"] == cause


def test_of_two_updates_in_one_instant_each_has_its_own_steps(tmp_path):
    twice = """
events: {Paid: {fields: {card: string}}, Blocked: {fields: {}}}
measures: {Risk: {key: {card: string}}}
rules:
  add: {event: Paid, then: [{update: Risk, key: {card: =card}, add: 1}, {update: Risk, key: {card: =card}, add: 2}]}
  block:
    pattern: {nodes: {high: {object: Risk, when: value > 0, on_change: true}, out: {after: high, signal: {}}}}
    then: [{emit: Blocked}]
"""
    recording = file_recording([str(write_application(tmp_path, twice, [("0s", "Paid", {"card": "c"})]))], None, None)
    compiled = compile_folder(tmp_path, tracing=True)
    first, second = story_of(explain(compiled, recording, "block", "c")).steps
    assert (len(first.responses), len(second.responses)) == (1, 0)
    [block] = readers(compiled, recording, second.event.id)["rules"]
    assert (block["key"], block["notes"], block["responses"]) == ("c", ["high: condition is true (value = 3.0)"], [])


def test_a_fault_in_a_listener_is_no_dead_letter(tmp_path):
    folder, events, *_ = shop(tmp_path)
    with pytest.raises(ZeroDivisionError):
        list(replay(compile_folder(folder), file_recording([str(events)], None, None), lambda note: 1 / 0))


def test_a_rule_that_requests_an_action_has_responded():
    app = TOPOLOGIES / "metro-fire"
    assert '=> request of fight-fire {"area"' in rejoinder("explain", app, "respond-once", app / "events.jsonl").out


def test_an_event_leads_to_every_rule_that_could_have_read_it(tmp_path):
    found = rejoinder("explain", *shop(tmp_path), "--event", "e2", "--json").json["rules"]
    assert [(rule["name"], rule["key"], len(rule["responses"])) for rule in found] == [
        ("thrice", "1", 1),
        ("waited", "1", 1),
        ("large", "e2", 0),
        ("paused", None, 0),
    ]
    assert found[2]["notes"][0] == "event: condition is false (total = 6.0, $large = 100.0)"
    assert (
        "paused did not respond:\n    the rule was switched off"
        in rejoinder("explain", *shop(tmp_path), "--event=e2").out
    )


def test_a_query_of_several_steps_tells_what_it_did_with_an_event_and_not_with_its_sibling(tmp_path):
    halves = """
events: {Paid: {fields: {}}, Share: {fields: {shop: string}}}
rules: {split: {event: Paid, then: [{emit: Share, with: {shop: north}}, {emit: Share, with: {shop: south}}]}}
"""
    queries = """
CREATE STREAM Hourly AS SELECT shop, COUNT(*) AS shares
FROM TUMBLE(TABLE Share, DESCRIPTOR(ROWTIME), INTERVAL '1' HOUR) GROUP BY shop, window_start, window_end;
CREATE STREAM Western AS SELECT shop FROM Share WHERE shop = 'west';
"""
    events = write_application(tmp_path, halves, [("0s", "Paid", {})], {"shares.sql": queries})
    shares = rejoinder("run", tmp_path, events).envelopes
    assert len(shares) == 2
    for share in shares:
        hourly, western = rejoinder("explain", tmp_path, events, "--event", share["id"], "--json").json["rules"]
        [note] = hourly["notes"]
        assert (hourly["key"], note.startswith("groups: counts a row, and answers")) == (share["data"]["shop"], True)
        assert western["notes"] == [f'{LEFT_OUT} (shop = "{share["data"]["shop"]}")']


@pytest.mark.parametrize(
    ("file", "query", "small", "large"),
    [
        ("a.sql", f"{SELECT} Paid [RANGE 1 HOUR] {LARGE} GROUP BY shop HAVING COUNT(*) > 1", "total = 1", "not change"),
        ("a.sql", f"{SELECT} {HOURS} {LARGE} GROUP BY shop, window_start, window_end", "total = 1", "counts a row"),
        ("a.sql", f"{SELECT} (SELECT * FROM Paid {LARGE}) {TWICE}", "total = 1", "PATTERN"),
        ("a.cedl", TWO_IN_CEDL, "the filter of no operand", "completes no detection"),
        ("a.dura", TWO_IN_DURA, "a condition does not hold", "completes no match"),
    ],
    ids=["brackets", "tumble", "pattern", "cedl", "dura"],
)
def test_every_notation_tells_an_event_that_it_left_out_from_one_that_it_took(tmp_path, file, query, small, large):
    paid = [("0s", "Paid", {"shop": "north", "total": total}) for total in (1, 9)]
    events = write_application(tmp_path, PAID, paid, {file: query})
    found = [rejoinder("explain", tmp_path, events, "--event", name, "--json").json["rules"] for name in ("e1", "e2")]
    first, second = (" ".join(rule["notes"]) for [rule] in found)
    assert first.startswith("the event is left out") and small in first
    assert large in second and "left out" not in second


def test_an_event_that_a_response_has_no_room_to_name_is_not_said_to_have_caused_none(tmp_path):
    many = """
correlations: {Shop: {match: {Paid: shop}, expire: 1h}}
rules: {many: {event: Paid, correlation: Shop, when: count(Paid within 1m) == 200, then: [{emit: Alert}]}}
"""
    paid = [("0s", "Paid", {"shop": shop, "total": 1}) for shop in ["south"] + ["north"] * 200]
    events = write_application(tmp_path, PAID + many, paid)
    other, counted = (rejoinder("explain", tmp_path, events, "--event", name).out for name in ("e1", "e2"))
    assert "many did not respond" in other
    assert "many may have responded" in counted and UNNAMED in counted
