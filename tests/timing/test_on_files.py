"""A file as a live stream, in `run`, `backtest` and `explain`; and the settings under `time`."""

import json

import pytest

from rejoinder.model.times import DAY, MINUTE, SECOND, format_time
from tests.commands import START, on_folder, rejoinder, responses, run, write_application
from tests.kafka.shop import shop

TICKING = """
events:
  Seen: {fields: {}}
  Tick: {fields: {}}
rules:
  tick: {pattern: {nodes: {clock: {every: EVERY}, out: {signal: {}, after: clock}}}, then: [{emit: Tick}]}
"""


def app(time="{}"):
    return shop(time=time).replace("NAME", "files")


def orders(length, every=0.5, lag=0, stall=(0, 0)):
    """As they arrive. Each order is shipped after a second."""
    writes = []
    for number in range(int(length / every)):
        placed = number * every
        due = placed + 1 + lag
        writes += [(placed, placed, "Placed", number)]
        writes += [(stall[1] if stall[0] <= due < stall[1] else due, placed + 1, "Shipped", number)]
    return [(f"{time}s", kind, {"order": f"o{n}"}) for _, time, kind, n in sorted(writes, key=lambda write: write[0])]


def false_alarms(time, events):
    return [at for at, kind, _ in responses(app(time), events, "--as-arrived") if kind == "Overdue"]


def test_a_lagging_producer_is_learned_unless_lateness_is_set_or_limited():
    events = orders(60, lag=8)
    assert 0 < len(learning := false_alarms("{}", events)) < 10 and max(learning) < 15
    assert false_alarms("{lateness: auto, idle: auto}", events) == learning
    assert len(false_alarms("{lateness: 1s}", events)) > 100
    assert len(false_alarms("{max_lateness: 2s}", events)) > 100
    assert false_alarms("{lateness: 10s}", events) == []


@pytest.mark.parametrize("every", [0.2, 1])
def test_time_waits_for_a_stall_unless_idle_is_set(every):
    events = orders(130, every, stall=(80, 120))
    assert responses(app(), events, "--as-arrived") == responses(app(), events)
    assert len(false_alarms("{idle: 1s}", events)) > 30


@pytest.mark.parametrize("time", ["{}", "{lateness: 5s}"])
@pytest.mark.parametrize(("place", "ahead", "count"), [(0, "1d", 1), (9, "20m", 1), (9, "1d", 1), (9, "1d", 2)])
def test_a_wrong_clock_makes_no_other_event_late(time, place, ahead, count):
    events = orders(20)
    events[place:place] = [(ahead, "Ping", {"order": "wrong"})] * count
    done = run(app(time), events, "--as-arrived")
    assert done.envelopes == run(app(time), events).envelopes and " late" not in done.err


def test_a_leap_that_the_next_records_share_moves_time():
    times = ("0s", "1s", "1d", "1d1s", "1d2s", "1d3s", "2s")
    said = responses(app(), [(at, "Ping", {"order": at}) for at in times], "--as-arrived")
    assert (86402, "Pong", "2s") in said


def ticks(tmp_path, every, times, *options):
    file = write_application(tmp_path, TICKING.replace("EVERY", every))
    file.write_text("".join(json.dumps({"type": "Seen", "time": format_time(t), "data": {}}) + "\n" for t in times))
    return len(rejoinder("run", tmp_path, file, *options).envelopes)


@pytest.mark.parametrize("options", [[], ["--as-arrived"]])
def test_a_clock_that_was_never_set_starts_no_ticks_but_an_old_timeline_does(tmp_path, options):
    assert ticks(tmp_path, "1d", [0, 5 * SECOND, START, START + 2 * DAY], *options) == 3
    assert ticks(tmp_path, "1m", [0, 10 * MINUTE], *options) == 11
    assert ticks(tmp_path, "1000d", range(0, 20_001 * DAY, 1000 * DAY), *options) == 21


def test_backtest_shows_what_another_lateness_changes_and_explain_shows_the_late_event(tmp_path):
    for name, time in (("strict", "{lateness: 1s}"), ("lenient", "{lateness: 10s}")):
        file = write_application(tmp_path / name, app(time), orders(30, lag=8))
    strict, lenient = tmp_path / "strict", tmp_path / "lenient"
    found = rejoinder("backtest", lenient, file, "--against", strict, "--json").json
    assert sum(each["before"]["type"] == "Overdue" for each in found["differences"] if each["how"] == "removed") > 40
    assert "live stream" in found["caveats"][0]
    assert rejoinder("backtest", strict, file, "--against", strict, "--json").json["differences"] == []

    sorted_, live = (rejoinder("explain", strict, "deadline", file, "--key=o9", *o).out for o in ([], ["--as-arrived"]))
    assert "InTime" in sorted_ and "Overdue" in live and "LATE" in live


def test_a_source_that_takes_the_applications_own_timers_back_learns_nothing_from_them():
    looped = app() + "sinks: {back: {topic: files.shop, format: envelope, types: [Overdue]}}"
    assert len([kind for _, kind, _ in responses(looped, orders(60, lag=8), "--as-arrived") if kind == "Overdue"]) > 100


@pytest.mark.parametrize(
    ("time", "source", "error"),
    [
        ("{lateness: automatic}", "", "automatic"),
        ("{max_lateness: 10ms}", "", "`max_lateness` cannot be less than 1s"),
        ("{lateness: 5s}", "max_lateness: 1m", "`max_lateness` goes only with `lateness: auto`"),
        ("{max_ahead: auto}", "", "auto"),
    ],
)
def test_a_wrong_setting_is_named(time, source, error):
    done = on_folder("check", shop(time=time, source=source).replace("NAME", "files"))
    assert done.status == 2 and error in done.out + done.err
