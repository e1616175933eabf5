"""For random actions, what `check` proves is what the engine does.

Assertions are fitted to simulated runs: each is either the tightest that they all keep, or a second too tight.
"""

import re
from collections import Counter, defaultdict
from functools import cache
from math import inf

import pytest

from rejoinder.model.problems import InvalidApplication
from rejoinder.model.times import SECOND, parse_duration
from tests.dura.harness import START, Run, compiled, event
from tests.dura.random_actions import KINDS, RandomAction
from tests.properties.cases import seeds

SEEDS = seeds(5)
ENDINGS = dict(zip(("Requested", "Initiated", "Succeeded", "Failed"), KINDS, strict=True))


def valid_action(seed):
    for attempt in range(100):
        action = RandomAction(f"{seed}/{attempt}")
        try:
            return action, compiled(action.text(), action.yaml)
        except InvalidApplication as error:
            assert all(re.search("can never|nothing out|no run of|always times", p.message) for p in error.problems)
    raise AssertionError("no valid action was found")


def run_of(app, inputs):
    ordered = sorted(inputs, key=lambda each: each[0])
    return Run(app, [event(app, n, START + at, name, data) for n, (at, name, data) in enumerate(ordered)])


def traces_of(done, action):
    """The time points of `job` and its steps in each run that fits what is known of the actions."""
    traces, lasted = defaultdict(lambda: defaultdict(lambda: inf)), defaultdict(list)
    for response in done.responses:
        name, ending = re.fullmatch(r"([A-Z][a-z]+\d*)(\w+)", response[0]).groups()
        data = done.data(response)
        traces[data["k"]][f"{ENDINGS[ending]}({data['instance'].partition('.')[2] or 'self'})"] = response[1]
        if name.lower() in action.known:
            lasted[data["k"], name.lower()].append(response[1])
    unlike = {k for (k, name), times in lasted.items() if times[-1] - times[0] > action.known[name] * SECOND}
    return [trace for k, trace in traces.items() if k not in unlike]


def simulate(action, app, instances=40):
    """Whole seconds make many ties, which is where analysis and engine could part."""
    random, inputs = action.random, []
    for k in map(str, range(instances)):
        inputs.append((0, "Go", {"k": k}))
        eagerness = random.choice([0.1, 0.3, 0.8])
        for second in range(30):
            now = [(name.title(), {"k": k}) for name in action.events if random.random() < eagerness / 2]
            answering = (name for name in action.reporting if random.random() < eagerness / 2)
            now += [(f"{name.title()}Feedback", {"k": k, "ok": random.random() < 0.7}) for name in answering]
            inputs += [(second * SECOND, *each) for each in random.sample(now, len(now))]
    return run_of(app, inputs)


def holds(assertion, trace):
    lefts, right, seconds = assertion
    return any(trace[left] <= trace[right] + seconds * SECOND for left in lefts)


def written(assertion):
    lefts, right, seconds = assertion
    return "or{ " + ", ".join(f"{left} - {right} <= {seconds} sec" for left in lefts) + " }"


def assertions_for(action, traces):
    random, owners = action.random, ["self", *action.labels]
    for _ in range(4):
        owner, right = random.choice(owners), f"{random.choice(KINDS)}({random.choice(owners)})"
        lefts = [
            f"{kind}({owner})" for kind in random.choice([("succ", "fail"), ("succ", "fail"), ("init",), ("succ",)])
        ]
        lefts += [f"{random.choice(KINDS)}({random.choice(owners)})" for _ in range(random.choice([0, 0, 1, 2]))]
        lefts = [left for left in lefts if left != right] or [f"{'succ' if 'fail' in right else 'fail'}({owner})"]
        gaps = [min(trace[left] for left in lefts) - trace[right] for trace in traces if trace[right] < inf]
        tightest = int(min(max(gaps, default=0), 100 * SECOND) // SECOND)
        yield from ((lefts, right, tightest), (lefts, right, tightest - 1))


def counter_examples(action, assertions):
    """By the assertion's place: the timeline that `check` prints."""
    text = action.text(map(written, assertions))
    try:
        compiled(text, action.yaml)
    except InvalidApplication as error:
        refuted = [problem for problem in error.problems if problem.severity == "error"]
        assert all("is not entailed" in problem.message for problem in refuted), error
        first = text[: text.index("hence")].count("\n") + 1
        return {problem.place.line - first: str(problem) for problem in refuted}
    return {}


def needs_an_instant_answer(timeline):
    """An event at the very instant when a timer made the request can only come from a rule, and not from a file."""
    requested = dict(re.findall(r"= +(?=(?:[1-9]\w+) +request\((\S+)\))(\w+)", timeline))
    answers = re.findall(r"= +(\w+) +(?:(?:succ|fail)\((\S+)\) +act|end\((\S+)\.e)", timeline)
    return any(requested.get(step or owner) == at for at, step, owner in answers)


def replay(timeline, action, app):
    inputs = [(0, "Go", {"k": "0"})]
    for at, name, verb in re.findall(r"= +(\d\w+) +\S+ +(\w+) (succeeds|fails|occurs)$", timeline, re.M):
        if verb == "occurs":
            inputs.append((parse_duration(at), name.title(), {"k": "0"}))
        elif name in action.reporting:
            inputs.append((parse_duration(at), f"{name.title()}Feedback", {"k": "0", "ok": verb == "succeeds"}))
    return traces_of(run_of(app, inputs), action)


@cache
def verdicts_for(seed):
    action, app = valid_action(seed)
    print(action.text())
    traces = traces_of(simulate(action, app), action)
    assertions = list(assertions_for(action, traces))
    refuted, verdicts = counter_examples(action, assertions), Counter()
    for place, assertion in enumerate(assertions):
        if place in refuted:
            if all(holds(assertion, trace) for trace in replay(refuted[place], action, app)):
                assert needs_an_instant_answer(refuted[place]), refuted[place]
                verdicts["tied"] += 1
                continue
        else:
            assert all(holds(assertion, trace) for trace in traces), written(assertion)
        verdicts["refuted" if place in refuted else "entailed"] += 1
    return verdicts


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_entailed_holds_and_each_counter_example_breaks_its_assertion(seed):
    assert verdicts_for(seed).total() == 8


def test_both_verdicts_are_common():
    verdicts = sum(map(verdicts_for, range(4)), Counter())
    assert verdicts["tied"] == 0
    assert min(verdicts["entailed"], verdicts["refuted"]) >= 6, verdicts


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_crashes_request_no_step_twice_and_forget_none(seed):
    action, app = valid_action(seed)
    simulate(action, app, instances=6).survives(seed, partitions=2, crashes=0.1, budget=100)
