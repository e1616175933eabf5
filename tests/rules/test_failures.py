"""Whatever a step raises for one event is a dead letter, and all else goes on: the same on files and on clusters."""

import json
from collections import Counter

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.formats.provenance import provenance_headers
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.kernel.failures import reason_of
from rejoinder.local.driver import Driver
from rejoinder.notations.rules.operators.sessions import Sessions
from tests.commands import START, rejoinder, run, write_application
from tests.properties.simulation import Cluster
from tests.reference.events import SECOND

HUGE = "9" * 4300
TEXT = 'len("" + int(s) * 100)'  # raises ValueError for HUGE
SQL_TEXT = "LENGTH(CAST(CAST(s AS BIGINT) * 100 AS VARCHAR))"
NAN = "(if len(s) > 9 then x * 1e308 * 10 - x * 1e308 * 10 else x)"
TYPES = """
events:
  E: {fields: {k: string, s: string, x: double}}
  Out: {fields: {n: {type: long, default: 0}}}
  Text: {fields: {s: string}}
  Seen: {fields: {k: string}}
measures:
  M: {key: {k: string}}
"""
WITNESSES = """
  before: {event: E, then: [{emit: Seen}]}
  witness: {event: E, correlation: Key, when: count(E) > 0, then: [{emit: Seen}]}
"""
PYTHON = """
def known(key):
    return "\\ud800" if len(key) > 9 else key

def leave(event):
    if len(event["data"]["s"]) > 9:
        raise SystemExit("\\ud800")
    return {"type": "Out"}
"""


def rule(text, correlation=""):
    return {"rules": f"r: {{event: E, {text}}}", "correlations": correlation}


def timer(length, key="k"):
    nodes = f"e: {{event: E}}, t: {{timer: '={length}', start: e}}, s: {{signal: {{}}, after: t}}"
    return {
        "rules": f"r: {{pattern: {{correlation: C, nodes: {{{nodes}}}}}, then: [{{emit: Out}}]}}",
        "correlations": f"C: {{match: {{E: '{key}'}}, expire: 1h}}",
    }


def keyed(bands):
    return rule("correlation: C, then: [{emit: Out}]", f"C: {{bands: [{bands}], expire: 1h}}")


OUT = "then: [{emit: Out}]"
FAILING = {
    "condition": rule(f"when: '{TEXT} > 0', {OUT}"),
    "condition in a session": rule(f"correlation: Key, when: '{TEXT} > 0', {OUT}"),
    "attribute": rule(f"correlation: Key, then: [{{emit: Out, with: {{n: '={TEXT}'}}}}]"),
    "a step's condition": rule(f"then: [{{emit: Out, when: '{TEXT} > 0'}}]"),
    "for_each": rule(f"silence: 1ms, then: [{{emit: Out, for_each: '=[{TEXT}]'}}]"),
    "silence": rule(f"silence: 1ms, silence_per: ['{TEXT}'], {OUT}"),
    "aggregate": rule(f"correlation: Key, when: 'count(E where {TEXT} > 0) > 0', {OUT}"),
    "update": rule(f"then: [{{update: M, key: {{k: =k}}, add: '={TEXT}'}}, {{emit: Out, when: len(s) < 9}}]"),
    "replace": rule(f"""when: 'len(replace(replace(s, "9", s), "9", s)) > 0', {OUT}"""),
    "a list of one long text": rule("then: [{emit: Out, with: {n: '=len(string([s for c in split(s + s, \"\")]))'}}]"),
    "timer": timer(f"{TEXT} * 1ms"),
    "key": keyed(f"{{match: {{E: '{TEXT}'}}}}"),
    "key that is NaN": timer("1ms", NAN),
    "each key": keyed(f"{{match: {{E: {{each: '[{TEXT}]'}}}}}}"),
    "key of a second band": rule(
        f"correlation: C, {OUT}",
        f"C: {{bands: [{{match: {{E: k}}}}, {{match: {{E: '{TEXT}'}}}}], partition_by: k, expire: 1h}}",
    ),
    "knowledge": keyed("{match: {E: s}, knowledge: Known}") | {"more": "knowledge: {Known: {python: 'odd:known'}}"},
    "Python service": {"more": "services: {r: {python: 'odd:leave', takes: [E], emits: [Out]}}"},
    "CEDL filter": {"r.cedl": f"composite r(k) {{ TIMES(E(k, s), 1) for k where {TEXT} > 0 within 1 hour; }}"},
    "Dura condition": {"r.dura": f"DETECT out{{ n{{1}} }} ON event e: e{{ s{{var S}} }} where {{ {TEXT} > 0 }} END"},
    "Dura head": {"r.dura": f"DETECT out{{ n{{{TEXT}}} }} ON event e: e{{ s{{var S}} }} END"},
    "SQL row": {"r.sql": f"CREATE STREAM r AS SELECT {SQL_TEXT} AS n FROM E"},
    "SQL group": {"r.sql": f"CREATE STREAM r AS SELECT k, SUM({SQL_TEXT}) AS n FROM E [RANGE 2 SECONDS] GROUP BY k"},
    "SQL match": {
        "r.sql": f"""CREATE STREAM r AS SELECT * FROM E MATCH_RECOGNIZE (
        PARTITION BY k MEASURES A.x AS x PATTERN (A) DEFINE A AS {SQL_TEXT} > 0)"""
    },
}
SOUND = {
    "a key of 8,600 digits": timer("1ms", "int(s) * int(s)"),
    "a key of 170,000 digits": timer("1ms", " * ".join(["int(s)"] * 40)),
    "large numbers in aggregates": rule(
        f"correlation: Key, when: 'count_distinct(int(E.s) * 9) + sum(int(E.s)) > 0', {OUT}"
    ),
    "large numbers in a match": {
        "r.sql": """CREATE VIEW v AS SELECT k, CAST(s AS BIGINT) * 100 AS n FROM E;
        CREATE STREAM r AS SELECT * FROM v MATCH_RECOGNIZE (PARTITION BY k MEASURES COUNT(DISTINCT A.n) AS c
        PATTERN (A+? B) WITHIN 1 HOUR DEFINE A AS COUNT(DISTINCT A.n) > 0, B AS B.n = 5 * 100 and SUM(A.n) > 0)"""
    },
}


def outputs_of(case, folder):
    """The second event is the odd one. Every cluster must give what the local driver gives."""
    text = f"{TYPES}{case.get('more', '')}\ncorrelations:\n  Key: {{match: {{E: k}}, expire: 1h}}\n"
    text += f"  {case.get('correlations', '')}\nrules:{WITNESSES}  {case.get('rules', '')}\n"
    files = {name: code.replace("int(s)", "int(S)") if "dura" in name else code for name, code in case.items()}
    write_application(folder, text, (), {n: code for n, code in files.items() if "." in n} | {"odd.py": PYTHON})
    program, until = compile_folder(folder).program, START + 9 * SECOND
    rows = [("a", "7"), ("b", HUGE), ("b", "3"), ("a", "4"), ("b", "5")]
    events = [("E", START + n * SECOND, f"e{n}", k, s, 1.0) for n, (k, s) in enumerate(rows)]
    driver = Driver(program, [program.sources["events"]])
    driver.feed(0, range(len(events)), events, until)
    outputs = list(driver.close(until))
    for partitions in 1, 3, 4:
        cluster = Cluster(program, {("events", 0): events}, until, partitions, seed=1, restless=True).run()
        assert Counter(map(plain, cluster.responses + cluster.failures)) == Counter(map(plain, outputs))
    responses = [output for output in outputs if isinstance(output, Emitted)]
    assert all(map(provenance_headers, responses))
    assert sum(response.event[0] == "Seen" for response in responses) == 2 * len(events)
    made = [response.event[1] for response in responses if response.event[0] != "Seen"]
    assert max(made) >= events[-1][1], "the rule does not go on"
    return [output for output in outputs if isinstance(output, Failure)]


def plain(output):
    return (output.order[0], *output[1:]) if isinstance(output, Failure) else tuple(output.event[:3])


@pytest.mark.parametrize("case", FAILING)
def test_the_odd_event_is_one_dead_letter(case, tmp_path):
    [failure] = outputs_of(FAILING[case], tmp_path)
    assert failure.cause == "e1" and failure.rule in ("r", "out", "sessions C")
    assert failure.reason.encode() and "sys." not in failure.reason


@pytest.mark.parametrize("case", SOUND)
def test_a_large_number_is_stored_like_any_other(case, tmp_path):
    assert outputs_of(SOUND[case], tmp_path) == []


def test_a_fault_of_the_engine_costs_only_its_own_operator_the_event(tmp_path, monkeypatch):
    deliver = Sessions.deliver

    def failing(sessions, item, event, *rest):
        return [][0] if event[2] == "e1" else deliver(sessions, item, event, *rest)

    monkeypatch.setattr(Sessions, "deliver", failing)
    counting = rule(f"correlation: C, {OUT}", "C: {match: {E: k}, complete: {E: 9}, expire: 1h}")
    [failure] = outputs_of(counting, tmp_path)
    assert failure[1:] == ("r", "IndexError: list index out of range", "e1")


def test_the_later_steps_run_after_a_condition_that_fails():
    text = f"{TYPES}rules:\n  r: {{event: E, then: [{{emit: Out, when: '{TEXT} > 0'}}, {{emit: Seen}}]}}"
    done = run(text, [("0s", "E", {"k": "a", "s": HUGE, "x": 1})])
    assert done.status == 1 and [made["type"] for made in done.envelopes] == ["Seen"]
    assert "a whole number has too many digits" in done.err


def test_a_text_that_doubles_in_a_circle_ends_at_the_bound():
    sinks = "sinks: {seen: {topic: seen, types: [Seen]}}\n"
    done = run(
        f"{TYPES}{sinks}rules:\n  r: {{event: Text, then: [{{emit: Text, with: {{s: =s + s}}}}]}}",
        [("0s", "Text", {"s": "x"})],
    )
    assert done.status == 1 and "more than 16,000,000 characters" in done.err


def test_a_record_that_nests_in_a_circle_ends_at_the_bound(tmp_path):
    schema = {"type": "record", "name": "Box", "fields": [{"name": "inner", "type": ["null", "Box"], "default": None}]}
    text = """
    events: {Wrap: {fields: {box: Box}}}
    rules: {r: {event: Wrap, then: [{emit: Wrap, with: {box: {inner: =box}}}]}}
    """
    events = write_application(tmp_path, text, [("0s", "Wrap", {"box": {}})], {"box.avsc": json.dumps(schema)})
    done = rejoinder("run", tmp_path, events)
    assert done.status == 1 and "nested more than 128 deep" in done.err


def test_a_sink_key_that_cannot_be_worked_out_is_null(tmp_path):
    write_application(tmp_path, f"{TYPES}sinks: {{all: {{topic: all, types: [E], key: '={TEXT}'}}}}")
    key_of = compile_folder(tmp_path).sink_keys["all"]
    assert [key_of(("E", START, "e", "k", s, 1.0)) for s in ("7", HUGE)] == ["3", None]


@pytest.mark.parametrize("odd", ['"id": "\\ud800", "data": {"k": "a"', '"id": "e", "data": {"k": "\\ud800"'])
def test_half_of_a_surrogate_pair_in_a_record_stops_nothing(odd, tmp_path):
    text = f"{TYPES}correlations: {{Key: {{match: {{E: k}}, expire: 1h}}}}\nrules:{WITNESSES}"
    events = write_application(tmp_path, text, [("1s", "E", {"k": "a", "s": "", "x": 1})])
    first = f'{{"type": "E", "time": "2026-03-01T00:00:00Z", {odd}, "s": "", "x": 1}}}}\n'
    events.write_text(first + events.read_text())
    done = rejoinder("run", tmp_path, events)
    assert done.status == 1 and len(done.envelopes) == 2


def test_a_reason_is_short_text_whatever_was_raised():
    class Odd(Exception):
        def __str__(self):
            raise TypeError

    assert [reason_of(why) for why in (Odd(), KeyError("k"), MemoryError())] == [
        "Odd: ",
        "KeyError: 'k'",
        "a value is too large",
    ]
    assert len(reason_of(ValueError("x" * 10**6))) == 1000
