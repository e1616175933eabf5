"""`check` warns of a condition on `now()` that can hardly hold, and of no other."""

import pytest

from tests.commands import on_folder

APP = """
params: {limit: {type: duration, default: 90s}}
events:
  Opened: {fields: {ticket: long, at: timestamp, due: timestamp, patience: duration}, time: at}
  Stale: {fields: {}}
entities:
  Ticket: {key: {ticket: long}, attributes: {seen: optional<timestamp>, due: optional<timestamp>}}
correlations:
  C: {match: {Opened: ticket}, expire: 1d}
rules:
  note: {event: Opened, then: [{update: Ticket, key: {ticket: =ticket}, set: {seen: =time(), due: =due}}]}
"""


def warns(rule):
    done = on_folder("check", f"{APP}  stale: {rule}\n")
    assert done.status == 0, done.err
    return "can hardly hold" in done.err and "timer" in done.err


def pattern(nodes, correlation="correlation: C, "):
    return f"{{pattern: {{{correlation}nodes: {{{nodes}, s: {{signal: {{}}, after: n}}}}}}, then: [{{emit: Stale}}]}}"


@pytest.mark.parametrize(
    ("condition", "is_futile"),
    [
        ("now() - time() > 90s", True),
        ("now() > time() + $limit", True),
        ("time() <= now() - 1m", True),
        ("now() - at >= patience", True),
        ("seconds(now() - time()) > 90", True),
        ("(now() - time()) / 1m > 2", True),
        ("ticket > 1 and not (now() - time() < 90s)", True),
        ("now() - time() == 90s", True),
        ("now() - time() < 90s", False),
        ("now() > due", False),
        ("now() - time() > due - at", False),
        ("now() - Ticket[ticket].seen > 90s", False),
        ("hour(now()) > 17", False),
        ('now() > timestamp("2026-01-01T00:00:00Z")', False),
        ("count(Opened where now() - time() > 90s) > 1", False),
    ],
)
def test_conditions_on_an_event(condition, is_futile):
    assert warns(f"{{event: Opened, correlation: C, when: '{condition}', then: [{{emit: Stale}}]}}") == is_futile


@pytest.mark.parametrize(
    ("rule", "is_futile"),
    [
        ("{event: Opened, then: [{emit: Stale, when: now() - time() > 90s}]}", True),
        (pattern("a: {event: Opened}, n: {after: a, when: now() - time(a) > 90s}"), True),
        (pattern("a: {event: Opened}, n: {after: a, when: now() - at > 90s}"), True),
        (pattern("n: {event: Opened, cases: {old: now() - time() > 90s}}"), True),
        (pattern("n: {object: Ticket, when: now() - seen > 90s}", ""), True),
        (pattern("n: {object: Ticket, when: now() - due > 90s}", ""), False),
        (pattern("a: {event: Opened}, n: {event: Opened, after: a, when: now() - time(a) > 90s}"), False),
        (pattern("a: {event: Opened}, t: {timer: 2m, start: a}, n: {after: t, when: now() - time(a) > 90s}"), False),
        (pattern("a: {event: Opened}, t: {timer: 2m, start: a}, n: {after: t, when: now() - at > 90s}"), False),
        (pattern("a: {event: Opened}, t: {every: 1m, after: a}, n: {after: t, when: now() - time(a) > 90s}"), False),
    ],
)
def test_conditions_elsewhere_in_a_pattern(rule, is_futile):
    assert warns(rule) == is_futile
