"""Small applications at the edges of what the format allows, with responses worked out by hand."""

import pytest

from tests.commands import on_folder, responses, run

BASE = """
params:
  two: {type: long, default: 2}
  span: {type: duration, default: 5s}
  live: {type: boolean, default: false}
events:
  A: {fields: {k: {type: string, default: a}, n: {type: long, default: 0}}}
  B: {fields: {k: {type: string, default: a}, n: {type: long, default: 0}}}
  Set: {fields: {k: string, to: double}}
  Whole: {fields: {n: long}}
  Text: {fields: {text: string}}
  Spare: {fields: {n: optional<long>, two: {type: long, default: 9}}}
correlations:
  K: {match: {A: k, B: k}, expire: 1h}
measures:
  M: {key: {k: string}}
rules:
  set: {event: Set, then: [{update: M, key: {k: =k}, set: =to}]}
"""


def pattern(*nodes, then="{emit: Whole}", correlation="K"):
    head = f"correlation: {correlation}, " * bool(correlation)
    return f"{BASE}  r: {{pattern: {{{head}nodes: {{{', '.join(nodes)}}}}}, then: [{then}]}}\n"


def at(*seconds, kind="A", **data):
    return [(f"{second}s", kind, data) for second in seconds]


def measured(second, to, k="a"):
    return at(second, kind="Set", k=k, to=to)


A, COUNT = "a: {event: A}", "s: {signal: {n: =count(A)}, after: a}"
WATCH = ("o: {object: M}", "s: {signal: {n: =o.value * 2 + 1}, after: o}")


def test_a_measure_that_counts_goes_into_a_whole_attribute_and_into_text():
    text = pattern(*WATCH, then="{emit: Whole}, {emit: Text, with: {text: '=n + \" alarms\"'}}", correlation="")
    assert responses(text, measured(1, 3)) == [(1, "Whole", 7), (1, "Text", "7 alarms")]
    done = run(text, measured(1, 0.25))
    assert (done.status, [e["data"] for e in done.envelopes]) == (1, [{"text": "1.5 alarms"}])
    assert "1.5, where a whole number is needed" in done.err


@pytest.mark.parametrize("value", ["o.value / 2", "o.value * 0.5"])
def test_a_fraction_of_a_measure_must_still_be_rounded(value):
    done = on_folder("check", pattern(WATCH[0], f"s: {{signal: {{n: ={value}}}, after: o}}", correlation=""))
    assert done.status == 2 and "use `round`" in done.err


def test_what_no_output_names_comes_from_the_event_at_hand_but_never_displaces_a_default():
    then = "{emit: Whole}, {emit: Text, with: {text: =k}}, {emit: Spare}"
    assert responses(pattern(A, "s: {signal: {}, after: a}", then=then), at(1, n=4)) == [
        (1, "Whole", 4),
        (1, "Text", "a"),
        (1, "Spare", None, 9),
    ]


def test_an_action_fills_an_attribute_from_the_output_unless_it_has_such_an_input():
    text = pattern(A, COUNT, then="{do: Plain}, {do: Own}") + (
        "actions:\n  Plain: {steps: [{emit: Whole}]}\n"
        "  Own: {inputs: {n: {type: long, default: 8}}, steps: [{emit: Whole}]}"
    )
    assert responses(text, at(1, n=4)) == [(1, "Whole", 1), (1, "Whole", 8)]


def test_a_limit_can_be_an_input():
    text = BASE + (
        "  one: {pattern: P, with: {most: 1}, then: [{emit: Whole}]}\n"
        "  two: {pattern: P, with: {most: =$two}, then: [{emit: Spare}]}\n"
        "patterns:\n  P:\n    inputs: {most: long}\n    correlation: K\n"
        f"    nodes: {{{A}, s: {{signal: {{n: =count(A)}}, after: a, limit: =$most}}}}"
    )
    assert responses(text, at(1, 2, 3)) == [(1, "Whole", 1), (1, "Spare", 1, 9), (2, "Spare", 2, 9)]


@pytest.mark.parametrize(
    ("lifetime", "counts"),
    [
        ("expire: =$span", [1, 2, 3, 1]),
        ("expire: 1h, complete: {A: =$two}", [1, 2, 1, 2]),
        ("expire: 1h, complete: {A: 1}, linger: =$span", [1, 2, 1, 1]),
    ],
)
def test_a_lifetime_can_come_from_parameters(lifetime, counts):
    text = pattern(A, COUNT).replace("expire: 1h", lifetime)
    assert [n for _, _, n in responses(text, at(1, 6, 7, 13))] == counts


def test_other_settings_can_come_from_parameters():
    text = BASE + (
        "  off: {event: A, enabled: =$live, then: [{emit: Spare}]}\n"
        "  put: {event: B, then: [{update: Mean, sample: =n}]}\n"
        "  get: {event: A, then: [{emit: Whole, with: {n: =round(Mean)}}]}\n"
        "---\ntime: {lateness: =$span}\nmeasures: {Mean: {window: =$span, initial: =$two, expire: =2 * $span}}"
    )
    events = [*at(2, kind="B", n=10), *at(1), *at(8, kind="B", n=20), *at(9, 19)]
    assert responses(text, events, "--as-arrived") == [(1, "Whole", 2), (9, "Whole", 20), (19, "Whole", 2)]


def test_an_object_condition_takes_its_key_from_the_event_that_opens_the_session():
    text = pattern("o: {object: M, key: {k: =k}, when: value > 1}", "s: {signal: {n: =o.value}, after: o}")
    events = [*measured(1, 5), *at(2), *at(3, kind="B", k="b"), *measured(4, 6, "b"), *measured(5, 7, "c")]
    assert responses(text, events) == [(2, "Whole", 5), (4, "Whole", 6)]


def test_a_sub_pattern_written_for_another_set_runs_in_the_same_session():
    text = pattern("p: {pattern: P}", "s: {signal: {n: =p.n}, after: p}") + (
        f"patterns:\n  P: {{correlation: ByN, nodes: {{{A}, {COUNT}}}}}\n"
        "---\ncorrelations: {ByN: {match: {A: n}, expire: 1h}}"
    )
    assert responses(text, [*at(1, n=1), *at(2, n=2)]) == [(1, "Whole", 1), (2, "Whole", 2)]
    assert "not in those of ByN" in on_folder("check", text).err


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + if n > 1 then 10 else 20 + 5", 11),
        ("1 + if n > 9 then 10 else 20 + 5", 26),
        ("if n > 9 then 1 else if n > 1 and true then 2 else 3", 2),
        ("sum(if i > 1 then i else 0 for i in [1, 2, 3] if i < 3)", 2),
        ("count(B within 3s where n == 0)", 1),
        ("int(seconds(now() - first(time(B))))", 4),
    ],
)
def test_expressions(expression, value):
    text = pattern(A, f"s: {{signal: {{n: '={expression}'}}, after: a}}")
    assert responses(text, [*at(1, 2, kind="B"), *at(5, n=3)]) == [(5, "Whole", value)]


def test_a_join_can_read_its_operands_as_later_nodes_do():
    join = "j: {events: {a: A, b: B}, within: 1m, when: j.a.n < b.n}"
    events = [*at(1, n=1), *at(2, n=3), *at(3, kind="B", n=2)]
    assert responses(pattern(join, "s: {signal: {n: =j.a.n}, after: j}"), events) == [(3, "Whole", 1)]


@pytest.mark.parametrize("condition", ["! $live", "!$live"])
def test_yaml_does_not_swallow_an_exclamation_mark(condition):
    done = on_folder("check", f"{BASE}  r:\n    event: A\n    when: {condition}\n    then: []")
    assert done.status == 2 and "write `not`" in done.err


def test_one_mistake_hides_no_other():
    text = BASE + (
        "  p: {event: A, correlation: Kk, when: nn > 1 and kk == 2, then: [{emit: Txt}]}\n"
        "  q: {event: Aa, then: [{emit: Hole}, {update: Mm, add: 1}]}\n"
    )
    done = on_folder("check", text)
    assert [name for name in ("Kk", "nn", "kk", "Txt", "Aa", "Hole", "Mm") if f"`{name}`" not in done.err] == []
    assert "7 errors" in done.err


def test_a_stop_that_no_event_can_reach_is_pointed_out():
    nodes = (A, "b: {event: B}", "t: {timer: 5s, start: a, stop: b}", "s: {signal: {n: 1}, after: t}")
    done = on_folder("check", pattern(*nodes, correlation=""))
    assert done.status == 0 and "no later event can stop this timer" in done.err


def test_a_case_can_give_a_parameter_that_has_no_default():
    text = pattern("a: {event: A, when: n == $two}", COUNT).replace("{type: long, default: 2}", "long")
    events = "given: [{at: 0s, type: A}], expect: [{type: Whole}]"
    assert on_folder("test", text, files={"tests/t.yaml": f"t: {{params: {{two: 0}}, {events}}}"}).status == 0
    done = on_folder("test", text, files={"tests/t.yaml": f"t: {{{events}}}\nu: {{{events}}}"})
    assert (done.status, done.err.count("the parameter `two` has no value")) == (2, 1)


def test_a_starting_value_may_name_its_key_as_an_update_does():
    case = "t: {objects: {M: [{key: {k: a}, value: 3}]}, given: [{at: 0s, type: A}], expect: [{type: Whole}]}"
    text = pattern("a: {event: A, when: 'M[k] == 3'}", COUNT)
    done = on_folder("test", text, files={"tests/t.yaml": case})
    assert done.status == 0, done.out + done.err
