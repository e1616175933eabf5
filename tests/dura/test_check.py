"""What `check` refuses, where it points, and what it lets pass."""

import re
import subprocess
import sys
from itertools import product
from pathlib import Path
from random import Random

import pytest

from rejoinder.model.problems import InvalidApplication
from rejoinder.notations.dura.lowering.fairness import never_starting
from rejoinder.notations.dura.lowering.gaps import Point
from tests.dura.harness import Run, compiled, errors
from tests.properties.cases import seeds

TYPES = "events: {A: {fields: {k: string, n: int}}, B: {fields: {k: string}}}\n"
STEP = "ACTION step{ k{string} } timeout 5 sec END\n"
PAIR = "and{ event x: a{ var K, var N }, event y: b{ var K } }"
LACK = "and{ event x: a{ var K }, not event y: b{ k{var Other} } }"


def job(rest, steps="action a: step{ var K }, action b: step{ var K }, action c: step{ var K }"):
    return f"{STEP}FOR job{{ var K }} DO compound{{ {steps} }} {rest} END"


def marked(problem):
    place = problem.place
    return place.source[place.column - 1 :][: place.width]


# The text, what the carets mark, and words of the message or its hint.
MISTAKES = [
    (job("succeds on { event e: b }"), "succeds", "did you mean `succeeds`?"),
    ("DETECT out ON event e: a", "a", "a rule ends with `END`"),
    ("detect out ON event e: a END", "detect", "did you mean `DETECT`?"),
    ("ACTION x timeout 5 fortnights END", "fortnights", "durations are written"),
    ('DETECT out ON event a{ k{"open} } END', '"', "never closed"),
    ("DETECT out ON event a{ var N } where { N > 1 && N < 3 } END", "&&", "write `and`"),
    ("DETECT out ON event a where { " + "(" * 99 + "-" * 99 + "1" + ")" * 99 + " } END", None, "nested more than"),
    ("DETECT out ON event c END", "c", "there is no event type `C`"),
    ("DETECT out ON event a{ kk{var K} } END", "kk", "did you mean `k`?"),
    ("DETECT out ON event a{ k{ x{1} } } END", "x", "has no attributes"),
    ("DETECT out ON event a{ k{1} } END", "1", "cannot compare text and long"),
    ("DETECT out{ var Z } ON event a END", "Z", "there is no name `Z`"),
    ("DETECT b ON event a END", "b", "needs a value for its attribute `k`"),
    ("DETECT out{ var N } ON event out{ var N } END", "out", "made only from itself"),
    ("DETECT out ON event step$done END" + job(""), "step$done", "has no event `$done`"),
    (f"DETECT out ON {PAIR} END", "x", "could hold events for ever"),
    (f"DETECT out ON {PAIR} where {{ x before y }} END", "x", "`{y, x} within 5 min`"),
    (f"DETECT out ON {LACK} where {{ x before y }} END", "y", "how long to wait for `y`"),
    (f"DETECT out ON {LACK} where {{ end(y) - end(x) <= 1 min }} END", "y", "`x before y`"),
    (f"DETECT out{{ var Other }} ON {LACK} where {{ {{x, y}} within 1 min }} END", "Other", "must not occur"),
    (f"DETECT out ON {PAIR} where {{ {{x, z}} within 1 min }} END", "z", "is labelled `z`"),
    (f"DETECT out ON {PAIR} where {{ {{x, y}} within N }} END", "N", "takes a fixed duration"),
    (f"DETECT out ON {PAIR} where {{ x before y, end(y) + 1 sec <= end(x) }} END", None, "can never match"),
    ("DETECT out ON and{ event x: a, event x: b } END", "x", "labels two events"),
    ("DETECT out ON where { true } END", None, "needs an event that does occur"),
    ("DETECT out ON event e: a where { end(e) <= init(self) } END", "self", "belongs to none"),
    ("DETECT out ON and{" + "or{ event a, event b }, " * 9 + "} END", None, "more than 256 alternatives"),
    ("ACTION x{ k{string} } END", "x", "needs a `timeout`"),
    ("ACTION x succeeds on { event b } END", "x", "needs a `timeout`"),
    ("ACTION x initiated on { event b } succeeds after 1 sec END", "x", "needs a `timeout`"),
    ("ACTION x knowing succ(self) - init(self) >= 1 sec END", "x", "needs a `timeout`"),
    ("ACTION x timeout 0 sec END", "0 sec", "more than zero"),
    ("ACTION x{ k{text} } timeout 1 sec END", "text", "did you mean `string`?"),
    ("ACTION x{ parent{string} } timeout 1 sec END", "parent", "cannot name an input"),
    ("ACTION x succeeds after 9 sec knowing succ(self) - init(self) <= 5 sec END", None, "no run of `x` fits"),
    (STEP + STEP, "step", "defined twice"),
    (STEP + "ON event a{ var K } DO action stop{ var K } END", "stop", "did you mean `step`?"),
    (STEP + "ON event a{ var N } DO action step{ k{var N} } END", "N", "`k` is text, but this is a number (int)"),
    (STEP + "ON event a DO action step END", "step", "needs a value for its input `k`"),
    (STEP + "ON event a{ var K } DO action step{ var K } END DETECT step-failed ON event a END", None, "StepFailed"),
    ("FOR x DO action y END FOR y DO action x END", "x", "not in a circle"),
    (job("", 'action a: step{ k{"" + succ(b)} }, action b: step{ var K }'), "b", "need not be known"),
    (job("where { succ(a) <= succ(b) }"), "succ(a) <= succ(b)", "not viable"),
    (job("where { init(a) <= init(b) }"), None, "not viable"),
    (job("where { init(b) <= succ(a) + 5 sec }"), None, "not viable"),
    (job("where { succ(a) - 5 sec <= init(b) }"), None, "not viable"),
    (job("where { succ(a) < init(b) }"), None, "not viable"),
    (job("where { succ(a) == init(b) }"), None, "not viable"),
    (job("where { a before b }"), None, "not viable"),
    (job('where { K == "x" }'), None, "not viable"),
    (job("where { or{ succ(a) <= init(b), succ(a) <= init(c) } }"), None, "not viable"),
    (job("where { succ(z) <= init(b) }"), "z", "there is no sub-action `z`"),
    (job("where { succ(a) <= init(a) }"), "a", "`a` can never start: it waits for `a`"),
    (job("where { succ(a) <= init(c), fail(a) <= init(c) }"), "c", "both the success and the failure of `a`"),
    (
        job("where { succ(a) <= init(b), succ(b) <= init(c), or{ fail(a) <= init(c), succ(a) <= init(c) } }"),
        "c",
        "never",
    ),
    (job("", "IF event e: b where { end(e) <= succ(a) } THEN action a: step{ var K }"), "a", "can never start"),
    (job("", "IF event e: b THEN action a: step{ var K }"), "b", "an `IF` needs a time bound"),
    (job("succeeds on { event e: b where { end(e) >= init(a) } }"), None, "`succeeds on` needs a time bound"),
    (job("hence succ(a) <= 5 sec"), None, "compares two time points"),
    (job("hence succ(a) - init(a) <= 5 sec"), None, "never  succ(a)"),
    (job("hence or{ succ(a) - init(a) < 5 sec, fail(a) - init(a) < 5 sec }"), None, "is not entailed"),
]


@pytest.mark.parametrize(("text", "marks", "says"), MISTAKES, ids=lambda value: str(value)[-30:])
def test_mistake(text, marks, says):
    (problem,) = errors(text, TYPES)
    assert says in f"{problem.message} {problem.hint}"
    assert marks in (None, marked(problem))


@pytest.mark.parametrize(
    "rest",
    [
        "where { or{ succ(a) <= init(b), fail(a) <= init(b) }, succ(b) <= init(c) } hence init(c) >= succ(b)",
        "where { init(b) >= succ(a) + 1 sec + 1 sec, succ(a) - init(c) <= -2000 ms } hence init(b) == init(c)",
        "where { or{ and{ succ(a) <= init(c), succ(b) <= init(c) }, init(c) - fail(a) >= 0 } }",
        "hence { init(a) == init(self), request(b) <= init(a) } hence not (succ(self) < succ(c))",
        "where { succ(a) <= init(b) } hence or{ succ(self) - init(self) <= 10 sec, fail(self) - init(self) <= 10 sec }",
    ],
)
def test_passes(rest):
    assert compiled(job(rest), TYPES).warnings == []


def test_all_errors_come_in_one_pass_and_none_twice():
    yaml = TYPES + "rules: {r: {event: Out, then: [{do: job, with: {k: x}}]}}"
    text = job("where { succ(a) <= succ(b), succ(b) <= init(c), succ(c) <= init(b) }") + "\nDETECT out ON event z END"
    assert sorted(marked(problem) for problem in errors(text, yaml)) == ["b", "c", "succ(a) <= succ(b)", "z"]
    assert [marked(problem) for problem in errors(text + " END", yaml)] == ["END"]


def test_an_action_that_ends_early_skips_steps_so_nothing_is_proved_of_them():
    hence = "hence or{ init(b) - init(a) <= 5 sec, fail(a) - init(a) <= 5 sec }"
    assert compiled(job(f"where {{ succ(a) <= init(b) }} {hence}"), TYPES).warnings == []
    early = "succeeds on { event e: b where { end(e) - init(a) <= 1 min } }"
    (problem,) = errors(job(f"where {{ succ(a) <= init(b) }} {early} {hence}"), TYPES)
    assert "b occurs" in problem.hint and "never  init(b)" in problem.hint


def test_knowledge_of_the_latency_counts():
    def text(most):
        return f"""ACTION step{{ k{{string}} }} timeout 1 min initiated on {{ event b }} succeeds after 2 sec
        knowing init(self) - request(self) <= 1 sec END
        FOR job{{ var K }} DO compound{{ action a: step{{ var K }}, action b: step{{ var K }} }}
        where {{ succ(a) <= init(b) }} hence succ(b) - init(self) <= {most} sec END"""

    assert compiled(text(6), TYPES).warnings == []
    assert "6s  succ(b)" in errors(text(5), TYPES)[0].hint


def test_an_action_that_only_knowledge_bounds_is_a_warning():
    (warning,) = compiled("ACTION x knowing succ(self) - init(self) <= 5 sec END").warnings
    assert "nothing enforces that" in warning.message


def test_a_proof_that_takes_too_long_says_so(monkeypatch):
    steps = ", ".join(f"action s{n}: step{{ var K }}" for n in range(30))
    joins = ", ".join(f"or{{ succ(s{n}) <= init(s{n + 1}), fail(s{n}) + 1 sec <= init(s{n + 1}) }}" for n in range(29))
    monkeypatch.setenv("REJOINDER_PROOF_SECONDS", "0.001")
    (problem,) = errors(job(f"where {{ {joins} }} hence init(s29) - init(s0) <= 174 sec", steps), TYPES)
    assert "within the time limit of 0.001 s" in problem.message and "REJOINDER_PROOF_SECONDS" in problem.hint


def test_z3_is_loaded_only_for_a_proof(tmp_path):
    (tmp_path / "app.dura").write_text(job("where { succ(a) <= init(b) }"))
    code = "import sys, pathlib, rejoinder.compiler.build as b; b.compile_folder(pathlib.Path())"
    code += "; sys.exit('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


SINK, SOURCE = "sinks: {out: {topic: out, types: [%s]}}\n", "sources: {in: {topic: in, format: json, types: [%s]}}\n"


@pytest.mark.parametrize(
    ("yaml", "says"),
    [
        (SINK % "StepFailed", "no sink takes the requests of `step`"),
        (SOURCE % "A", "nothing can supply the feedback of `step`"),
        ("rules: {r: {event: B, then: [{emit: StepRequested, with: {instance: i}}]}}", "only `step` itself"),
        ("actions: {step: {steps: []}}", "defined twice"),
        ("services: {x: {rules: [step]}, y: {rules: [job]}}", "one nest of actions"),
    ],
)
def test_an_action_must_be_connected(yaml, says):
    (problem,) = errors(job(""), TYPES + yaml)
    assert says in problem.message


def test_indirect_feedback_needs_a_supplier_too():
    text = "ACTION x timeout 1 sec succeeds on { or{ event b, and{ event a, event b } } } END"
    assert "nothing can supply the feedback of `x`" in errors(text, TYPES + SOURCE % "A")[0].message
    assert compiled(text, TYPES + SOURCE % "B").warnings == []


def test_a_rule_can_supply_the_feedback():
    feedback = "rules: {r: {event: B, then: [{emit: StepFeedback, with: {ok: true}}]}}"
    assert compiled(job(""), TYPES + SINK % "StepRequested" + SOURCE % "B" + feedback).warnings == []


def unfair_in_some_disjunct(waits):
    """Theorem 1, for each choice of one alternative for every sub-action."""
    unfair = set()
    for choice in product(*waits.values()):
        needs = {label: set(points) for label, points in zip(waits, choice, strict=True)}
        for _ in waits:
            needs = {label: own.union(*(needs[point.owner] for point in own)) for label, own in needs.items()}
        cyclic = {label for label, own in needs.items() if any(point.owner == label for point in own)}
        for label, own in needs.items():
            if any(
                point.owner in cyclic or {Point("succ", point.owner), Point("fail", point.owner)} <= own
                for point in own
            ):
                unfair.add(label)
    return unfair


def test_fairness_is_theorem_1_for_each_disjunct():
    random, verdicts = Random(1), set()
    for _ in range(400):
        labels = "abcde"

        def point(label, labels=labels):
            earlier = labels[: labels.index(label)] if random.random() < 0.97 else labels
            return [Point(random.choice(["succ", "succ", "succ", "fail"]), random.choice(earlier))] if earlier else []

        waits = {
            x: [point(x) + point(x) * (random.random() < 0.5) for _ in range(random.randint(1, 2))] for x in labels
        }
        assert set(never_starting(waits)) == unfair_in_some_disjunct(waits), waits
        verdicts.add(bool(never_starting(waits)))
    assert verdicts == {True, False}


def test_mutated_text_is_refused_or_runs():
    station = Path(__file__).parents[2] / "topologies" / "metro-fire"
    schemas = station.parent.parent / "schemas"
    yaml = (station / "station.yaml").read_text().replace("../../schemas", str(schemas))
    text = re.sub(r"//.*|hence.*", "", (station / "fire.dura").read_text())
    words, outcomes = re.findall(r"[\w$.-]+|[<>]=|\S", text), set()
    for seed in seeds(25):
        random, changed = Random(seed), words[:]
        place = random.randrange(len(words))
        alike = [
            word
            for word in words
            if (word[0].isalpha(), word[0].isupper()) == (words[place][0].isalpha(), words[place][0].isupper())
        ]
        changed[place] = random.choice([*random.sample(alike, 8), "", "null", "self", "not " + words[place]])
        try:
            app = compiled(" ".join(changed), yaml)
        except InvalidApplication:
            outcomes.add("refused")
        else:
            Run(app, "0 Smoke area=a amount=1\n0 Temp area=a value=99\n1 Confirmed question=q operator=o")
            outcomes.add("ran")
    assert outcomes == {"refused", "ran"}


def test_ctrl_c_still_ends_a_wait_after_a_proof(tmp_path):
    (tmp_path / "app.dura").write_text(job("hence init(a) == init(b)"))
    code = """
import pathlib, signal, threading, rejoinder.compiler.build as build
signal.signal(signal.SIGINT, signal.default_int_handler)
build.compile_folder(pathlib.Path())
threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
threading.Event().wait()
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert "KeyboardInterrupt" in done.stderr
