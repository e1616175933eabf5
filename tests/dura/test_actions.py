"""How actions run. Each table also runs on a cluster that crashes."""

import pytest

from rejoinder.compiler.changes import describe
from rejoinder.model.times import SECOND
from tests.dura.harness import START, Run, compiled, lines, read_events, run

TYPES = """
events:
  Go: {fields: {k: optional<string>, n: {type: long, default: 0}}}
  Seen: {fields: {k: string, n: {type: long, default: 0}}}
  Began: {fields: {k: string}}
  Answer: {fields: {ref: string}}
  Mode: {fields: {k: string, auto: boolean}}
entities:
  Site: {key: {k: string}, attributes: {auto: {type: boolean, initial: false}}}
rules:
  modes: {event: Mode, then: [{update: Site, key: {k: =k}, set: {auto: =auto}}]}
"""
ACTIONS = """
ACTION one{ k{string} } timeout 10 sec END
ACTION two{ k{string} } timeout 10 sec END
ACTION mute{ k{string} } succeeds after 2 sec END
ACTION count{ n{int} } succeeds after 0 sec END
ON event go{ var K } DO action job{ var K } END
"""
A, B, C = "action a: one{ var K }", "action b: two{ var K }", "action c: mute{ var K }"
SEEN = "event e: seen{ var K }"
ATOMIC = {
    "feedback is for the oldest open request with its inputs": (
        "timeout 10 sec",
        "0 Go k=a; 1 Go k=b; 2 Go k=a; 3 JobFeedback k=a ok=true; 11 JobFeedback k=b ok=false",
        "0 Initiated k=a; 1 Initiated k=b; 2 Initiated k=a; 3 Succeeded k=a; 11 Failed k=b; 12 Failed k=a",
    ),
    "no feedback": ("succeeds after 2 sec", "0 Go k=a; 1 JobFeedback k=a ok=false", "0 Initiated k=a; 2 Succeeded k=a"),
    "success at the timeout is in time": (
        "succeeds after 2 sec timeout 2 sec",
        "0 Go k=a",
        "0 Initiated k=a; 2 Succeeded k=a",
    ),
    "indirect feedback sees only events after the request": (
        f"timeout 10 sec succeeds on {{ {SEEN} }}",
        "0 Seen k=a; 0 Go k=a; 0 Go k=b; 0 Seen k=b",
        "0 Initiated k=a; 0 Initiated k=b; 0 Succeeded k=b; 10 Failed k=a",
    ),
    "its time bound stands in for a timeout, and counts from the initiation": (
        f"""initiated on {{ event f: began{{ var K }} where {{ end(f) - request(self) <= 5 sec }} }}
        succeeds on {{ {SEEN} where {{ end(e) - init(self) <= 3 sec }} }}""",
        "0 Go k=a; 0 Go k=b; 0 Go k=c; 1 Seen k=a; 4 Began k=a; 5 Began k=b; 8 Seen k=b",
        "4 Initiated k=a; 5 Initiated k=b; 5 Failed k=c; 7 Failed k=a; 8 Succeeded k=b",
    ),
    "the timeout counts from the request": (
        "timeout 5 sec initiated on { event began{ var K } } succeeds after 2 sec",
        "0 Go k=a; 0 Go k=b; 3 Began k=a; 4 Began k=b",
        "3 Initiated k=a; 4 Initiated k=b; 5 Succeeded k=a; 5 Failed k=b",
    ),
    "what has succeeded has begun": (
        "timeout 5 sec initiated on { event began{ var K } }",
        "0 Go k=a; 0 Go k=b; 1 JobFeedback k=a ok=true; 2 JobFeedback k=b ok=false; 3 Began k=b",
        "1 Initiated k=a; 1 Succeeded k=a; 2 Failed k=b",
    ),
    "success may be that nothing happens": (
        f"timeout 5 sec succeeds on {{ not {SEEN} where {{ end(e) - init(self) <= 5 sec }} }}",
        "0 Go k=a; 1 Go k=b; 2 Seen k=b",
        "0 Initiated k=a; 1 Initiated k=b; 5 Succeeded k=a; 6 Failed k=b",
    ),
}
COMPLEX = {
    "a step waits for its latest bound": (
        f"compound{{ {A}, {B}, {C} }} where {{ init(b) - succ(a) >= 3 sec, succ(c) <= init(b) - 4 sec }}",
        "0 Go k=a; 0 Go k=b; 1 OneFeedback k=a ok=true; 5 OneFeedback k=b ok=true; 9 TwoFeedback k=a ok=true",
        "6 TwoRequested k=a; 8 TwoRequested k=b; 9 JobSucceeded k=a; 18 JobFailed k=b",
    ),
    "a failure that no dependency names fails the action, once nothing runs": (
        f"compound{{ {A}, {B}, {C} }} where {{ succ(a) <= init(b) }}",
        "0 Go k=a; 1 OneFeedback k=a ok=false",
        "2 JobFailed k=a",
    ),
    "one that is named does not": (
        f"compound{{ {A}, {B} }} where {{ fail(a) + 1 sec <= init(b) }}",
        "0 Go k=a; 0 Go k=b; 1 OneFeedback k=b ok=true; 12 TwoFeedback k=a ok=true",
        "1 JobSucceeded k=b; 11 TwoRequested k=a; 12 JobSucceeded k=a",
    ),
    "a join starts once, at its first alternative": (
        f"compound{{ {A}, {B}, {C} }} where {{ or{{ succ(a) <= init(b), succ(c) + 3 sec <= init(b) }} }}",
        "0 Go k=a; 0 Go k=b; 3 OneFeedback k=a ok=true; 7 OneFeedback k=b ok=true",
        "3 TwoRequested k=a; 5 TwoRequested k=b; 13 JobFailed k=a; 15 JobFailed k=b",
    ),
    "at its end, waiting steps are skipped and running ones go on": (
        f"""compound{{ {A}, {B} }} where {{ succ(a) <= init(b) }}
        succeeds on {{ {SEEN} where {{ end(e) - init(self) < 1 min }} }}""",
        "0 Go k=a; 1 Seen k=a; 2 Seen k=a; 3 OneFeedback k=a ok=true",
        "1 JobSucceeded k=a",
    ),
    "it fails when its bound can no longer begin, after the steps that are due": (
        f"""compound{{ {A}, {B}, {C} }} where {{ fail(a) <= init(b), succ(a) <= init(c) }}
        succeeds on {{ {SEEN} where {{ end(e) - init(c) <= 1 min }} }}""",
        "0 Go k=a; 1 OneFeedback k=a ok=false",
        "1 TwoRequested k=a; 1 JobFailed k=a",
    ),
    "a match waits for the time points that it names": (
        f"compound{{ {A} }} succeeds on {{ {SEEN} where {{ end(e) - succ(a) <= 5 sec }} }}",
        "0 Go k=a; 1 Seen k=a; 4 OneFeedback k=a ok=true",
        "4 JobSucceeded k=a",
    ),
    "what a sub-action does at the end of the bound is in time": (
        f"""compound{{ {C} }}
        succeeds on {{ event e: mute$succeeded{{ instance{{id(action c)}} }}
        where {{ end(e) - init(self) <= 2 sec }} }}""",
        "0 Go k=a",
        "2 JobSucceeded k=a",
    ),
    "a step is held until its IF matches, and skipped when the bound ends": (
        f"""compound{{ {C}, IF {SEEN} where {{ end(e) - init(self) <= 5 sec }} THEN {B} }}
        where {{ succ(c) <= init(b) }}""",
        "0 Go k=a; 0 Go k=b; 0 Go k=c; 1 Seen k=a; 4 Seen k=b; 6 Seen k=c",
        "2 TwoRequested k=a; 4 TwoRequested k=b; 5 JobSucceeded k=c; 12 JobFailed k=a; 14 JobFailed k=b",
    ),
    "an IF that is only a where is tested as soon as the step is due": (
        f"compound{{ {C}, IF where {{ Site[K].auto }} THEN {B} }} where {{ succ(c) <= init(b) }}",
        "0 Go k=a; 0 Go k=b; 1 Mode k=a auto=true; 3 Mode k=b auto=true",
        "2 TwoRequested k=a; 2 JobSucceeded k=b; 12 JobFailed k=a",
    ),
    "an IF may wait for an absence": (
        f"IF not {SEEN} where {{ end(e) - init(self) <= 5 sec }} THEN {B}",
        "0 Go k=a; 0 Go k=b; 5 Seen k=b",
        "5 TwoRequested k=a; 5 JobSucceeded k=b; 15 JobFailed k=a",
    ),
    "an IF gives its variables to its step, and needs no bound of its own under succeeds on": (
        """IF event seen{ var K, var N } THEN action b: two{ k{K + N} }
        succeeds on { event e: began where { end(e) - init(self) <= 5 sec } }""",
        "0 Go k=a; 1 Seen k=a n=7; 2 Seen k=a n=8",
        "1 TwoRequested k=a7; 5 JobFailed k=a",
    ),
    "actions nest": (
        f"""compound{{ action x: inner{{ var K }}, {B} }} where {{ fail(x) <= init(b) }} END
        FOR inner{{ k{{var Key}} }} DO action c: mute{{ k{{Key}} }}
        succeeds on {{ event e: seen{{ k{{var Key}} }} where {{ end(e) <= succ(c) }} }}""",
        "0 Go k=a; 0 Go k=b; 1 Seen k=b",
        "2 TwoRequested k=a; 2 JobSucceeded k=b; 12 JobFailed k=a",
    ),
}


@pytest.mark.parametrize("name", ATOMIC)
def test_atomic(name):
    clauses, given, expected = ATOMIC[name]
    done = run(f"{ACTIONS} ACTION job{{ k{{string}} }} {clauses} END", TYPES, given.replace(";", "\n"))
    shown = [line.replace("Job", "") for line in done.shown("Initiated", "Succeeded", "Failed")]
    assert shown == lines(expected.replace(";", "\n"))


@pytest.mark.parametrize("name", COMPLEX)
def test_complex(name):
    body, given, expected = COMPLEX[name]
    done = run(f"{ACTIONS} FOR job{{ var K }} DO {body} END", TYPES, given.replace(";", "\n"))
    assert done.shown("TwoRequested", "JobSucceeded", "JobFailed") == lines(expected.replace(";", "\n"))


def test_feedback_that_names_an_instance_is_for_that_one_and_it_ends_once():
    app = compiled(f"{ACTIONS} ACTION job{{ k{{string}} }} timeout 10 sec END", TYPES)
    first, second = (request["instance"] for request in Run(app, "0 Go k=a\n1 Go k=a").of("JobRequested"))
    feedback = f"""2 JobFeedback k=a ok=false instance="{second}" reason=jammed
        3 JobFeedback k=a ok=true instance="{second}"
        4 OneFeedback k=a ok=true instance="{first}"
        5 JobFeedback k=b ok=true
        11 JobFeedback k=a ok=true"""
    done = Run(app, f"0 Go k=a\n1 Go k=a\n{feedback}").survives()
    assert [(f["instance"], f["reason"]) for f in done.of("JobFailed")] == [(second, "jammed"), (first, "it timed out")]
    assert (done.of("JobSucceeded"), done.counts["feedback_ignored"]) == ([], 4)


def test_a_request_carries_its_parent_and_its_deadline():
    felt = f"ACTION felt{{ k{{string}} }} succeeds on {{ {SEEN} where {{ end(e) - init(self) <= 3 sec }} }} END"
    done = run(
        f"{ACTIONS} {felt} FOR job{{ var K }} DO compound{{ {A}, {C}, action felt{{ var K }} }} END", TYPES, "1 Go k=a"
    )
    (job,), (one,), (mute,), (felt,) = (done.of(f"{name}Requested") for name in ("Job", "One", "Mute", "Felt"))
    assert [each["parent"] for each in (job, one, mute)] == [None, job["instance"], job["instance"]]
    assert [each["deadline"] for each in (one, mute, felt)] == [START + 11 * SECOND, None, START + 4 * SECOND]


def test_inputs_with_one_id_start_instances_of_their_own():
    app = compiled(f"{ACTIONS} FOR job{{ var K }} DO {A} succeeds on {{ where {{ true }} }} END", TYPES)
    done = Run(app, read_events(app, "0 Go k=a") * 3).survives()
    assert len({failure["instance"] for failure in done.of("OneFailed")}) == 3


def test_an_anonymous_action_uses_the_variables_and_the_times_of_its_trigger():
    dura = f"""{ACTIONS.replace("ON event", "// ")}
    ON and{{ event g: go{{ var K, var N }}, event h: began{{ var K }} }} where {{ {{g, h}} within 1 min }}
    DO compound{{ {C}, IF {SEEN} where {{ end(e) - end(g) <= 9 sec }} THEN action count{{ var N }} }} END"""
    done = run(dura, TYPES, "0 Go k=a n=1\n0 Go k=b n=2\n5 Began k=a\n5 Began k=b\n9 Seen k=a\n10 Seen k=b")
    assert done.shown("Requested") == ["5 MuteRequested k=a", "5 MuteRequested k=b", "9 CountRequested n=1"]


def test_rules_of_any_notation_request_actions_and_react_to_their_events():
    yaml = TYPES + "  mute: {event: JobFailed, then: [{do: mute, with: {k: =k}}]}\n"
    dura = f"""{ACTIONS} ACTION job{{ k{{string}} }} timeout 1 sec END
    DETECT count$request{{ n{{len(K)}} }} ON event e: mute$succeeded{{ var K }} END"""
    assert run(dura, yaml, "0 Go k=ab").shown("Requested")[1:] == ["1 MuteRequested k=ab", "3 CountRequested n=2"]


def test_an_action_that_requests_itself_again_is_a_retry():
    dura = """ACTION try{ n{long} } timeout 1 sec END
    ON event go DO action try{ n{1} } END
    ON event try$failed{ var N } where { N < 3 } DO action try{ n{N + 1} } END"""
    assert run(dura, TYPES, "0 Go").shown("Failed") == ["1 TryFailed n=1", "2 TryFailed n=2", "3 TryFailed n=3"]


def test_a_step_whose_input_does_not_fit_is_a_dead_letter_and_counts_as_failed():
    body = f"compound{{ action x: count{{ n{{len(K) * {2**31}}} }}, {B} }} where {{ fail(x) <= init(b) }}"
    done = run(f"{ACTIONS} FOR job{{ var K }} DO {body} END", TYPES, "0 Go k=a\n1 Go")
    assert done.shown("CountRequested", "TwoRequested") == ["0 TwoRequested k=a"]
    assert [failure.rule for failure in done.failures] == ["job", "on-go-do-job"]


def test_an_input_of_for_takes_its_type_from_its_use():
    dura = """ACTION step{ k{string}, n{int} } timeout 1 sec END
    FOR job{ var N, var Key, var Given, var Limit, var Unused, var Stated: list<int>, plain{long} }
    DO action step{ k{"x"}, var N }
    succeeds on { event e: seen{ k{var Key}, n{var M} } where { M < Limit, end(e) - init(self) < 1 min } } END
    ON event mode{ var Auto } where { false }
    DO action job{ n{1}, key{"k"}, given{Auto}, limit{2}, unused{"u"}, stated{[1]}, plain{3} } END"""
    attributes = compiled(dura, TYPES).application.types["JobInitiated"].attributes.values()
    assert " ".join(str(each.type) for each in attributes).startswith("int string boolean double string list<int> long")


def test_a_deploy_keeps_instances_unless_their_state_would_mean_something_else():
    def version(steps, delay, test):
        body = f"compound{{ {steps} }} where {{ succ(a) + {delay} <= init(b) }}"
        query = f"{SEEN} where {{ end(e) - init(a) <= {delay}, {test} }}"
        return compiled(f"{ACTIONS} FOR job{{ var K }} DO {body} succeeds on {{ {query} }} END", TYPES)

    old = version(f"{A}, {B}", "5 sec", "e.n > 1")
    assert not describe(old, version(f"{B}, {A}", "9 sec", "e.n > 2")).losses
    assert describe(old, version(f"{A}, {B}, {C}", "5 sec", "e.n > 1")).losses
    assert describe(old, version(f"{A}, {B}", "5 sec", "e.n > 1, succ(b) <= end(e)")).losses
