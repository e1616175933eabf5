"""A deploy treats each of the rules that share their state as a rule of its own."""

import pytest

from rejoinder.inquiry.stored import sessions
from rejoinder.kernel.service import ServiceTask
from rejoinder.kernel.store import Store
from tests.deploy.shop import SHOP, Play, placed, shipped, versions_of

LADDER = (
    SHOP[: SHOP.index("rules:")]
    + """
patterns:
  Late:
    inputs: {allowed: duration}
    correlation: Order
    nodes:
      placed: {event: Placed}
      shipped: {event: Shipped}
      promise: {timer: =$allowed, start: placed, stop: shipped}
      overdue: {after: promise, signal: {order: =placed.order}}
rules:
"""
)
EVENTS = [placed(0, "a"), placed(1, "shipped"), placed(6, "b"), shipped(7, "shipped")]


def ladder(**seconds):
    rule = """  NAME: {pattern: Late, with: {allowed: TIME}, then: [{emit: Said, with: {text: ="NAME " + order}}]}\n"""
    return LADDER + "".join(rule.replace("NAME", name).replace("TIME", f"{time}s") for name, time in seconds.items())


@pytest.mark.parametrize(
    ("new", "reset", "said"),
    [
        ({"warn": 10, "page": 20}, (), {10: "warn a", 16: "warn b", 20: "page a", 26: "page b"}),
        ({"warn": 10, "page": 20}, ["warn"], {16: "warn b", 20: "page a", 26: "page b"}),
        ({"page": 20}, (), {20: "page a", 26: "page b"}),
        ({"warn": 12, "page": 30}, (), {10: "warn a", 18: "warn b", 20: "page a", 36: "page b"}),
        ({"ask": 8, "warn": 10, "page": 20}, (), {10: "warn a", 14: "ask b", 16: "warn b", 20: "page a", 26: "page b"}),
    ],
)
def test_running_timers_keep_their_own_deadlines(new, reset, said):
    assert Play(ladder(warn=10, page=20), {5: ladder(**new)}, EVENTS, reset=reset).said == [*said.items()]


def test_a_rule_that_gains_a_twin_does_not_lend_it_its_timer():
    said = Play(ladder(warn=10), {5: ladder(warn=10, page=20)}, EVENTS).said
    assert said == [(10, "warn a"), (16, "warn b"), (26, "page b")]


def test_a_session_shows_and_counts_the_timer_of_each_twin():
    text = ladder(warn=10, page=20)
    driver, [compiled] = Play(text, {}, [placed(0, "a")], until=1, partitions=1).driver, versions_of(text)
    assert [operator.state.remarks for operator in compiled.plan.operators] == [{"twins": "page, warn"}]
    assert driver.pending_timers() == 2
    [task] = (task for task in driver._tasks if isinstance(task, ServiceTask))
    store = Store(dict(task.checkpoint().changes))
    [session] = sessions(compiled, lambda service: [(store, compiled)], None, None)
    assert {rule: state["timers"]["promise"] for rule, state in session["rules"].items()} == {
        "warn": "2026-01-01T00:00:10Z",
        "page": "2026-01-01T00:00:20Z",
    }
