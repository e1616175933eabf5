"""`check` names the place and the cause of each mistake, and finds all in one pass."""

import re
from pathlib import Path
from random import Random

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.model.problems import InvalidApplication
from tests.commands import on_folder
from tests.properties.cases import seeds

BASE = """
events:
  A: {fields: {k: string, n: long, ks: list<string>}}
  B: {fields: {k: string, n: long}}
  Out: {fields: {k: string}}
correlations:
  Set: {match: {A: k, B: k}, expire: 1h}
measures:
  Total: {key: {id: string}}
"""


def nodes(*written, correlation="correlation: Set, ", then="[]"):
    return f"rules:\n  r: {{pattern: {{{correlation}nodes: {{{', '.join(written)}}}}}, then: {then}}}"


def step(written):
    return f"rules:\n  r: {{event: A, then: [{written}]}}"


A, SIGNAL = "a: {event: A}", "s: {signal: {}, after: a}"
# The text, the error, and the text that the carets begin under.
ERRORS = [
    ("rule: {}", "unknown section `rule`", "rule"),
    (nodes(A, "s: {signal: {}, after: b}"), "there is no node `b`", "b}"),
    (nodes(A, "s: {signal: {}, after: a.fals}"), "did you mean `false`?", "a.fals"),
    (nodes(A, "s: {signal: {}, after: [a, a]}"), "say how these go together", "[a, a]"),
    (nodes("a: {event: A, after: b}", "b: {event: B, after: a}", SIGNAL), "cycle: a after b after a", "a}"),
    (nodes(A), "this pattern has no signal", "{correlation"),
    (nodes("a: {event: A, restart: true}", SIGNAL), "`restart` does not belong in this event condition", "restart"),
    (nodes(A, "b: {event: B, when: a.n > 0}", SIGNAL), "it does not come before this node", "a.n"),
    (nodes(A, "b: {event: Out}", SIGNAL), "Out is not in the correlation set Set", "Out"),
    (nodes(A, "b: {event: B, after: a}", SIGNAL, correlation=""), "can never follow another node", "after"),
    (nodes("a: {events: {x: A, y: B}}", SIGNAL), "nothing bounds the events that this join keeps", "events"),
    (nodes("a: {object: Total, when: value > 1}", SIGNAL), "this object condition needs a `key`", "object"),
    (nodes(A, "t: {timer: 5, start: a}", SIGNAL), "duration", "5,"),
    (nodes(A, "t: {timer: =n, start: a}", SIGNAL), "a timer needs a duration or a time", "=n"),
    (nodes("a: {every: 0s}", SIGNAL), "`every` cannot be zero", "0s"),
    (nodes(A, "s: {signal: {k: a.k}, after: a}"), "write =a.k for its value", "a.k"),
    (nodes(A, SIGNAL, "u: {signal: {}, after: a}"), "`then` must name them", "[]"),
    (nodes(A, SIGNAL, then="{t: []}"), "this pattern has no signal `t`", "t: []"),
    (nodes("a: {event: B}", SIGNAL, then="[{emit: A}]"), "A needs a value for its attribute `ks`", "A}]"),
    (step("{emit: Out, with: {k: =n}}"), "`k` is text, but this is a number (long)", "=n"),
    (step("{emit: Out, with: {kk: a}}"), "Out has no attribute `kk`", "kk"),
    (step("{emit: B, with: {n: =n / 2}}"), "use `round`", "=n / 2"),
    (step("{emit: Out, for_each: =k}"), "`for_each` needs a list", "=k"),
    (step("{update: Total, key: {id: =k}, sample: 1}"), "Total has no operation `sample`", "sample"),
    (step("{update: Total, add: 1}"), "the key of Total needs `id`", "Total"),
    (step("{do: Loop}") + "\nactions:\n  Loop: {steps: [{do: Loop}]}", "the action Loop runs itself", "Loop}"),
    ("actions:\n  Unused: {steps: [{emit: Ot}]}", "did you mean `Out`?", "Ot"),
    ("patterns:\n  P: {nodes: {a: {pattern: P}, s: {signal: {}, after: a}}}", "P contains itself", "P}"),
    ("---\ncorrelations:\n  C: {match: {A: k, B: n}, expire: 1h}", "the key of B is long, but that of A is text", "n}"),
    ("---\ncorrelations:\n  C: {match: {A: ks}, expire: 1h}", "a list cannot be a key", "ks"),
    ("---\ncorrelations:\n  C: {bands: [{set: C}], expire: 1h}", "C includes itself", "C}"),
    ("---\ncorrelations:\n  C: {match: {A: k}}", "`expire` is missing", "{match"),
    ("params:\n  p: {type: long}", "the parameter `p` has no value", "p:"),
    ("sinks:\n  s: {types: [Out], topic: t, from: [nobody]}", "there is no source or service `nobody`", "nobody"),
    ("services:\n  s: {rules: [nobody]}", "there is no rule or query `nobody`", "nobody"),
    ("services:\n  s: {python: 'nowhere:f', takes: [A]}", "cannot import `nowhere`", "'nowhere"),
    (
        "rules:\n  p: {event: B, then: [{emit: Out}]}\n  q: {event: Out, then: [{emit: B, with: {n: 1}}]}\n"
        "services:\n  other: {rules: [q]}",
        "the rules p, q feed each other in a circle through the services other and rules",
        "p:",
    ),
]
WARNINGS = [
    (step("{emit: Out, with: {k: n}}"), "`n` is text here, but is also a name"),
    (step("{emit: Out}") + "\nsinks:\n  s: {types: [B], topic: t}", "Out is made, but goes nowhere"),
    (nodes(A, "s: {signal: {}, after: a, within: 2h}"), "`within` is 2h, but a session of Set expires after 1h"),
    (step("{emit: Out}") + "\nservices:\n  s: {rules: [r], from: [rules]}", "its `from` leaves out"),
]


@pytest.mark.parametrize(("text", "message", "under"), ERRORS, ids=[message for _, message, _ in ERRORS])
def test_one_mistake_gives_one_error_at_its_place(text, message, under):
    done = on_folder("check", BASE + text)
    assert done.status == 2
    assert message in done.err
    assert done.err.endswith("\n1 error\n")
    line, column = map(int, re.search(r"app\.yaml:(\d+):(\d+)", done.err).groups())
    assert (BASE + text).splitlines()[line - 1][column - 1 :].startswith(under)


@pytest.mark.parametrize(("text", "message"), WARNINGS)
def test_warnings(text, message):
    done = on_folder("check", BASE + text)
    assert (done.status, done.err.count("warning:")) == (0, 1)
    assert message in done.err


def test_all_errors_come_in_one_pass_and_none_follows_from_another():
    written = ["a: {event: Aa}", "b: {event: B, after: a, when: a.n > m}", "c: {event: B, when: kk == 1}"]
    written += ["s: {signal: {k: =c.no, n: =c.n}, after: c}"]
    done = on_folder("check", BASE + nodes(*written, then="[{emit: Out}, {emit: B, with: {k: =nn}}]"))
    assert re.findall("error: (.*)", done.err) == [
        "there is no event type `Aa`",
        "B has no attribute `kk`",
        "B has no attribute `no`",
        "there is no name `nn` here",
    ]


@pytest.mark.parametrize("seed", range(4))
def test_spoilt_applications_give_errors_and_never_a_traceback(seed, tmp_path):
    root, random, refused = Path(__file__).parents[2], Random(seed), 0
    name = ("order-deadlines", "workload-automation", "payment-fraud", "assembly-workshop")[seed]
    text = "\n---\n".join(path.read_text() for path in sorted((root / "topologies" / name).glob("*.yaml")))
    words = re.findall(r"[\w$.=]+|\s+|.", text.replace("../../schemas", str(root / "schemas")), re.S)
    spoilable = [at for at, word in enumerate(words) if re.match(r"[\w$=]", word)]
    for _ in range(len(seeds(25))):
        spoilt = words[:]
        for at in random.sample(spoilable, random.randint(1, 3)):
            spoilt[at] = random.choice([words[random.choice(spoilable)]] * 4 + ["[]", "{}", "null", "", "=null", "0"])
        (tmp_path / "app.yaml").write_text("".join(spoilt))
        try:
            compile_folder(tmp_path)
        except InvalidApplication as invalid:
            refused += 1
            assert any(problem.severity == "error" and problem.place.file for problem in invalid.problems)
    assert refused
