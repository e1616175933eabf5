"""Stages, keys and circles, as `plan` shows them."""

import re

import pytest

from rejoinder.compiler.build import compile_files
from rejoinder.model.files import Files
from tests.commands import on_folder, responses, run

EVENTS = """
name: shop
events:
  Ping: {fields: {k: string, other: string, n: long}}
  Pong: {fields: {k: string, other: string, n: long}}
correlations:
  ByK: {match: {Ping: k}, expire: 1h}
measures:
  Total: {key: {id: string}}
rules:
"""
CHAIN = f"""{EVENTS}
  count: {{event: Ping, then: [{{update: Total, key: {{id: =other}}, add: 1}}]}}
  many: {{event: Ping, correlation: ByK, when: "Total[other] > 1", then: [{{emit: Pong}}]}}
"""


def test_the_text_of_a_plan():
    assert on_folder("plan", CHAIN).out == (
        """\
sense (group shop.sense)
  source events: topic shop.events, envelopes or avro

stateless, run where their input is made
  rule count
    reads:  Ping
    makes:  Total update

service rules, stage 1 (group shop.rules, topic shop.rules.inbox)
  object Total
    reads:  Total update
    makes:  Total changed
    key:    id
    state:  each instance is kept until deleted

service rules, stage 2 (group shop.rules, topic shop.rules.inbox)
  sessions ByK in rules
    rules:  many
    reads:  Ping, Total (on every partition)
    makes:  Pong
    key:    k
    state:  a session ends 1h after its last event

sinks
  sink responses: all that rules make; topic shop.responses, envelope
  dead letters: topic shop.dead-letters
"""
    )


def test_the_graph_of_a_plan():
    graph = on_folder("plan", CHAIN, "--mermaid").out
    names = dict(re.findall(r'(n\d+)\(?\["(.*?)"', graph))
    assert {(names[a], label, names[b]) for a, label, b in re.findall(r'(n\d+) -->\|"(.*?)"\| (n\d+)', graph)} == {
        ("source events", "Ping", "rule count"),
        ("source events", "Ping", "sessions ByK in rules"),
        ("rule count", "update", "object Total"),
        ("object Total", "changed", "sessions ByK in rules"),
        ("sessions ByK in rules", "Pong", "sink responses"),
    }


@pytest.mark.parametrize(
    ("rules", "spreads"),
    [
        ("r: {event: Ping, when: 'Total[k] < 3', then: [{update: Total, key: {id: =k}, add: 1}]}", True),
        ("r: {event: Ping, when: 'Total[k] < 3', then: [{update: Total, key: {id: =other}, add: 1}]}", False),
        ("r: {event: Ping, correlation: ByK, then: [{emit: Ping}]}", True),
        ("r: {event: Ping, correlation: ByK, then: [{emit: Ping, with: {k: =lower(k)}}]}", False),
        ("r: {event: Ping, correlation: ByK, then: [{emit: Pong}]}\n  s: {event: Pong, then: [{emit: Ping}]}", True),
        (
            "r: {event: Ping, correlation: ByK, then: [{emit: Pong}]}\n"
            "  s: {event: Pong, then: [{emit: Ping, with: {k: =other}}]}",
            False,
        ),
    ],
)
def test_a_circle_spreads_only_if_it_keeps_its_key(rules, spreads):
    text = on_folder("plan", f"{EVENTS}  {rules}").out
    assert "circle:" in text
    assert ("one partition, because it is in a circle" not in text) == spreads


def test_a_long_circle_keeps_the_order_of_its_rounds():
    rule = "r: {event: Ping, correlation: ByK, when: n < 700, then: [{emit: Ping, with: {n: =n + 1}}, {emit: Pong}]}"
    found = responses(f"{EVENTS}  {rule}", [("0s", "Ping", {"k": "a", "other": "b", "n": 0})])
    assert [(kind, n) for _, kind, _, _, n in found] == [p for n in range(700) for p in (("Ping", n + 1), ("Pong", n))]


def test_an_endless_circle_is_cut_off_and_the_next_input_is_handled():
    rule = "r: {event: Ping, correlation: ByK, when: n == 0, then: [{emit: Ping}]}\n  s: {event: Ping, when: n > 0, "
    events = [(at, "Ping", {"k": "a", "other": "b", "n": n}) for at, n in (("0s", 0), ("1s", 1))]
    done = run(f"{EVENTS}  {rule}then: [{{emit: Pong}}]}}", events)
    assert (done.status, done.envelopes[-1]["type"]) == (1, "Pong")
    assert done.err.count("more than 10,000 steps in the circle of r") == 1


def test_many_rules_of_one_pattern_share_their_code_and_each_gets_its_events():
    pattern = "{inputs: {k: string}, nodes: {p: {event: Ping, when: k == $k and n > 0}, s: {signal: {}, after: p}}}"
    rule = "{{pattern: P, with: {{k: k{0}}}, then: [{{emit: Pong, with: {{other: o{0}, n: {0}}}}}]}}"
    text = EVENTS + "".join(f"  r{n}: {rule.format(n)}\n" for n in range(20)) + f"patterns:\n  P: {pattern}"
    events = [("0s", "Ping", {"k": k, "other": "", "n": n}) for k, n in (("k7", 1), ("k8", 0), ("x", 1), ("k19", 1))]
    assert responses(text, events) == [(0, "Pong", "k7", "o7", 7), (0, "Pong", "k19", "o19", 19)]
    operators = compile_files(Files({"app.yaml": text})).plan.operators
    assert len({code.factory for operator in operators for code in operator.code}) == 1
