"""A rule does not hear the subtypes that it emits itself, and `check` warns of a circle that nothing ends."""

from collections import Counter

import pytest

from tests.commands import on_folder, responses

TYPES = """
events:
  Payment: {fields: {card: string, n: long}}
  Large: {extends: Payment}
  Other: {fields: {card: string, n: long}}
correlations:
  Card: {match: {Payment: card}, expire: 1h}
measures:
  M: {key: {card: string}}
"""
PAYMENTS = [("0s", "Payment", {"card": "c", "n": 1}), ("1s", "Large", {"card": "c", "n": 2})]
ECHO = {"echo.py": "def echo(event, memory=None):\n    return {'type': 'Large', 'data': event['data']}\n"}
SERVICE = "services: {r: {python: 'echo:echo', takes: [Payment], emits: [Large]"
TIMER = "nodes: {p: {event: Payment}, t: {timer: 1ms, start: p}, s: {signal: {card: =p.card, n: =p.n}, after: t}}"
ANSWERING = {
    "no state": ("rules: {r: {event: Payment, then: [{emit: Large}]}}", {}),
    "session": ("rules: {r: {event: Payment, correlation: Card, then: [{emit: Large}]}}", {}),
    "silence": ("rules: {r: {event: Payment, silence: 1ms, silence_per: ['id()'], then: [{emit: Large}]}}", {}),
    "timer": (f"rules: {{r: {{pattern: {{{TIMER}}}, then: [{{emit: Large}}]}}}}", {}),
    "timer in a session": (f"rules: {{r: {{pattern: {{correlation: Card, {TIMER}}}, then: [{{emit: Large}}]}}}}", {}),
    "any event": ("rules: {r: {event: Event, then: [{emit: Large, with: {card: c, n: 1}}]}}", {}),
    "Python": (SERVICE + "}}", ECHO),
    "Python in a session": (SERVICE + ", correlation: Card}}", ECHO),
    "Dura": ("", {"r.dura": "DETECT large{ var Card, var N } ON event p: payment{ var Card, var N } END"}),
    "SQL": ("", {"r.sql": "CREATE STREAM Any_ AS SELECT 1 AS one FROM Event"}),
    "CEDL": ("", {"r.cedl": "composite seen() { Event() OR Other() ; }"}),
}


@pytest.mark.parametrize("case", ANSWERING)
def test_each_input_is_answered_once_even_if_it_is_of_the_subtype(case):
    text, files = ANSWERING[case]
    assert len(responses(TYPES + text, PAYMENTS, "--until", "+1s", files=files)) == 2
    assert "circle" not in on_folder("check", TYPES + text, files=files).err


def test_a_rule_without_state_needs_no_stage():
    assert "circle" not in on_folder("plan", TYPES + ANSWERING["no state"][0]).out


def test_other_rules_of_the_session_hear_it_and_so_does_a_part_that_names_it():
    rules = """
rules:
  r:
    event: Payment
    correlation: Card
    then: [{emit: Large, with: {n: "=10 * count(Payment) + count(Large)"}}]
  other: {event: Payment, correlation: Card, then: [{emit: Other, with: {n: =count(Payment)}}]}
"""
    found = [(kind, n) for _, kind, _, n in responses(TYPES + rules, PAYMENTS)]
    assert [n for kind, n in found if kind == "Large"] == [10, 22]
    assert [n for kind, n in found if kind == "Other"] == [1, 2, 3, 4]


def test_a_dura_operand_that_names_it_hears_it():
    query = """DETECT large{ var Card, n{0} } ON and{ event p: payment{ var Card }, not event l: large{ var Card } }
    where { l before p, end(p) - end(l) <= 1 min } END"""
    payments = [(at, "Payment", {"card": "c", "n": 1}) for at in ("0s", "1s", "2m")]
    assert [at for at, *_ in responses(TYPES, payments, files={"r.dura": query})] == [0, 120]


def test_a_rule_still_hears_the_very_type_that_it_names():
    rule = "rules: {r: {event: Large, when: n < 5, then: [{emit: Large, with: {n: =n + 1}}]}}"
    assert Counter(kind for _, kind, *_ in responses(TYPES + rule, PAYMENTS)) == {"Large": 3}


WATCH = "w: {pattern: {nodes: {m: {object: M, when: 'true'}, s: {signal: {card: =m.card, n: 1}, after: m}}}, "
ENDLESS = {
    "rules: {r: {event: Other, then: [{emit: Other}]}}": "the rule r feeds itself",
    "rules: {r: {event: Large, correlation: Card, then: [{emit: Large}]}}": "the rule r feeds itself",
    "rules: {a: {event: Payment, then: [{emit: Other}]}, b: {event: Other, then: [{emit: Large}]}}": "a, b feed",
    "rules: {a: {event: Payment, then: [{emit: Large}]}, b: {event: Payment, then: [{emit: Large}]}}": "a, b feed",
    f"rules: {{{WATCH}then: [{{update: M, key: {{card: =card}}, add: 1}}]}}}}": "the rule w feeds itself",
}


@pytest.mark.parametrize("text", ENDLESS)
def test_check_warns_of_a_circle_that_nothing_ends(text):
    done = on_folder("check", TYPES + text)
    assert done.status == 0 and ENDLESS[text] in done.err and done.err.count("that nothing ends") == 1


def test_check_warns_of_such_a_circle_through_queries():
    files = {
        "r.sql": "CREATE STREAM Copied AS SELECT * FROM Other",
        "r.dura": "DETECT other{ var Card, var N } ON event p: payment{ var Card, var N } END",
    }
    rule = "rules: {r: {event: Copied, then: [{emit: Payment}]}}"
    assert "the rules Copied, other, r feed each other" in on_folder("check", TYPES + rule, files=files).err


@pytest.mark.parametrize(
    "rule",
    [
        "{event: Other, when: n < 3, then: [{emit: Other}]}",
        "{event: Other, then: [{emit: Other, when: n < 3}]}",
        "{event: Other, silence: 1s, then: [{emit: Other}]}",
        "{event: Large, correlation: Card, limit: 3, then: [{emit: Large}]}",
    ],
)
def test_check_is_quiet_where_something_can_end_the_circle(rule):
    assert on_folder("check", f"{TYPES}rules: {{r: {rule}}}").err == ""
