"""Timers that are due in one instant."""

from tests.commands import responses

RIVALS = """
events:
  Start: {fields: {k: string, rival: string}}
  Stop: {fields: {k: string}}
  Out: {fields: {k: string}}
correlations:
  Key: {match: {Start: k, Stop: k}, expire: 1h}
rules:
  first:
    pattern:
      correlation: Key
      nodes:
        start: {event: Start}
        stop: {event: Stop}
        wait: {timer: 10s, start: start, stop: stop}
        done: {signal: {k: =start.rival}, after: wait}
    then: [{emit: Stop}]
  second:
    pattern:
      correlation: Key
      nodes:
        start: {event: Start}
        wait: {timer: 20s, start: start}
        done: {signal: {k: =start.k}, after: wait}
    then: [{emit: Out}]
"""


def test_a_later_timer_fires_although_the_one_that_woke_its_session_was_stopped_in_that_instant():
    starts = [("0s", "Start", {"k": "a", "rival": "b"}), ("0s", "Start", {"k": "b", "rival": "a"})]
    found = responses(RIVALS, [*starts, ("1m", "Stop", {"k": "z"})])
    assert [each for each in found if each[0] < 60] == [(10, "Stop", "b"), (20, "Out", "a"), (20, "Out", "b")]
