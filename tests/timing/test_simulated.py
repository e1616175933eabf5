"""Real streams at the default settings, on the engine's tasks with a simulated clock."""

from random import Random

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.kernel.program import SENSE
from rejoinder.model.times import DAY, HOUR, MINUTE, SECOND, parse_time
from tests.kafka.shop import shop
from tests.properties.cases import seeds
from tests.properties.live import LiveCluster, Producer

NOW = parse_time("2026-01-01T00:00:00Z")
CRASHING = {"crashes": 0.01}


@pytest.fixture
def program(tmp_path):
    def compiled(time="{}", timer="5s"):
        (tmp_path / "app.yaml").write_text(shop(timer, "1d", time))
        return compile_folder(tmp_path).program

    return compiled


def at(seconds):
    return NOW + round(seconds * SECOND)


def orders(start, end, every=0.2, name="o"):
    """Placed and Shipped events; each fiftieth order is never shipped."""
    times = list(enumerate(range(at(start), at(end), round(every * SECOND))))
    placed = [("Placed", time, f"p{name}{n}", f"{name}{n}", None) for n, time in times]
    return placed, [("Shipped", time + SECOND, f"s{name}{n}", f"{name}{n}") for n, time in times if n % 50 != 7]


def said(responses, since=0):
    return sorted((r.event[1], r.event[0], r.event[3]) for r in responses if r.event[1] >= since)


def delay_of(cluster, order):
    """In seconds, of the order's response."""
    pairs = zip(cluster.responses, cluster.answered_at, strict=True)
    (delay,) = [(when - response.event[1]) / SECOND for response, when in pairs if response.event[3] == order]
    return delay


def lone(seconds, order="lone"):
    return Producer("shop", [("Placed", at(seconds), order, order, None)])


def lateness_of(cluster):
    tasks = [task for (role, _), task in cluster.tasks.items() if role == SENSE]
    return {task.habits["shop"].behind_clock(cluster.wall) // SECOND for task in tasks}


@pytest.mark.parametrize("time", ["{}", "{lateness: 1s, idle: 1s}"])
@pytest.mark.parametrize("seed", seeds(2))
def test_what_is_already_in_the_topic_is_not_late_although_it_outgrows_the_look_ahead(program, monkeypatch, time, seed):
    monkeypatch.setattr("rejoinder.kernel.sense.look_ahead.MOST_EVENTS", 600)
    placed, shipped = orders(-DAY / SECOND, -3600, every=40)
    producers = [Producer("shop", placed), Producer("shop", shipped, lag=20 * MINUTE)]
    cluster = LiveCluster(program(time), producers, NOW, NOW, seed, budget=300, crashes=0.05)
    assert said(cluster.run().responses) == said(cluster.on_a_file())
    assert not cluster.late and cluster.seen["crashes"]
    assert 600 <= cluster.seen["read before the first response"] < len(placed) + len(shipped)


def test_the_disorder_of_old_history_does_not_slow_live_responses(program):
    placed, shipped = orders(-7200, -3600, every=10)
    producers = [Producer("shop", placed), Producer("shop", shipped, lag=3 * MINUTE), lone(5)]
    assert delay_of(LiveCluster(program(), producers, NOW, at(10)).run(), "lone") < 2.5


@pytest.mark.parametrize("seed", seeds(3))
def test_a_producer_that_is_always_behind_is_learned_at_once_and_through_crashes(program, seed):
    placed, shipped = orders(0, 60, every=0.4)
    producers = [Producer("shop", placed), Producer("shop", shipped, lag=8 * SECOND)]
    cluster = LiveCluster(program(), producers, at(-5), at(70), seed, away=(at(30), at(33)), **CRASHING).run()
    assert said(cluster.responses, at(15)) == said(cluster.on_a_file(), at(15))
    assert cluster.late and said(cluster.responses) == said(cluster.on_a_file(as_handled=True))
    assert lateness_of(cluster) <= {10, 11}


def test_a_lateness_that_is_set_stays_and_one_that_is_learned_has_a_limit_and_falls(program):
    placed, shipped = orders(0, 10, every=1)
    producers = [Producer("shop", placed), Producer("shop", shipped, lag=8 * SECOND)]
    for time, expected in (("{lateness: 2s}", {2}), ("{max_lateness: 9s}", {9})):
        assert lateness_of(LiveCluster(program(time), producers, at(-5), at(30)).run()) == expected
    cluster = LiveCluster(program(), producers, at(-5), at(800), partitions=1, logs=1)
    assert [lateness_of(cluster.run(to=at(seconds))) for seconds in (30, 600, 720)] == [{10}, {10}, {1}]


def test_a_steady_delay_of_all_events_costs_no_more_than_itself(program):
    producers = [Producer("shop", events, lag=8 * SECOND) for events in orders(0, 40)]
    assert delay_of(LiveCluster(program(), producers, at(-5), at(30)).run(), "o125") < 8 + 2.5


@pytest.mark.parametrize("stalled", [[1], [0, 1]], ids=["one type", "the source"])
@pytest.mark.parametrize("seed", seeds(2))
def test_time_waits_for_a_stall_and_is_as_quick_as_before_afterwards(program, stalled, seed):
    producers = [Producer("shop", events) for events in orders(0, 150)]
    for index in stalled:
        producers[index].stall = at(80), at(120)
    cluster = LiveCluster(program(), producers, at(-5), at(140), seed, **CRASHING).run()
    assert said(cluster.responses) == said(cluster.on_a_file())
    assert not cluster.late
    assert delay_of(cluster, "o350") < 3 and delay_of(cluster, "o650") < 3


def test_a_stall_among_events_at_random_times_changes_no_response(program):
    random, times = Random(1), [NOW]
    while times[-1] < at(130):
        times.append(times[-1] + round(random.expovariate(5) * SECOND))
    placed = [("Placed", time, f"p{n}", f"o{n}", None) for n, time in enumerate(times)]
    shipped = [("Shipped", time + SECOND, f"s{n}", f"o{n}") for n, time in enumerate(times)]
    producers = [Producer("shop", placed), Producer("shop", shipped, stall=(at(80), at(120)))]
    cluster = LiveCluster(program(), producers, at(-5), at(125)).run()
    assert said(cluster.responses) == said(cluster.on_a_file())


@pytest.mark.parametrize("length", [40, 200])
def test_a_worker_that_starts_after_an_outage_waits_for_the_producers(program, length):
    producers = [Producer("shop", events, stall=(at(70), at(80 + length))) for events in orders(0, 90 + length)]
    cluster = LiveCluster(program(), producers, at(-5), at(85 + length), away=(at(70), at(70 + length))).run()
    assert said(cluster.responses) == said(cluster.on_a_file())


@pytest.mark.parametrize(
    ("time", "every", "length", "waits"),
    [("{}", 0.2, 70, True), ("{}", 0.2, 50, False), ("{}", 1, 70, False), ("{idle: 1s}", 0.2, 70, False)],
    ids=["busy for a minute", "not for that long", "a heartbeat", "idle is set"],
)
def test_only_a_stream_that_was_busy_is_waited_for_and_only_two_minutes(program, time, every, length, waits):
    placed, _ = orders(0, length, every)
    cluster = LiveCluster(program(time), [Producer("shop", placed)], at(-5), at(length + 5)).run()
    delay = delay_of(cluster, placed[-1][3])
    assert 114 < delay < 118 if waits else delay < 2.5


def test_a_type_that_moves_to_another_tasks_partition_has_not_stalled(program):
    placed, _ = orders(0, 90)
    cluster = LiveCluster(program(), [], at(-5), at(85), logs=2)
    for event in placed:
        cluster.topics["shop", event[1] > at(70)].append(event)
        cluster.written["shop", event[1] > at(70)].append(event[1])
    assert delay_of(cluster.run(), "o375") < 3


@pytest.mark.parametrize("time", ["{}", "{idle: 1d}"])
def test_a_lone_record_a_day_ahead_waits_for_its_time(program, monkeypatch, time):
    monkeypatch.setattr("rejoinder.kernel.sense.look_ahead.MOST_EVENTS", 60)
    start = -3 * DAY / SECOND
    producers = [Producer("shop", events) for events in orders(start, start + 2000, every=2)]
    producers += [Producer("shop", lone(start + 100).events, clock=DAY)]
    cluster = LiveCluster(program(time), producers, NOW, at(start + 1900)).run()
    assert not cluster.late and said(cluster.responses) == said(cluster.on_a_file())


def test_a_live_producer_whose_clock_is_fast_moves_nothing_and_stays_within_flow_control(program):
    producers = [Producer("shop", events) for events in orders(0, 20)]
    cluster = LiveCluster(program(), [*producers, Producer("shop", lone(5).events, clock=HOUR // 2)], at(-5), at(15))
    assert said(cluster.run().responses) == said(cluster.on_a_file()) and lateness_of(cluster) == {1}

    fast = Producer("shop", orders(-10, 0, every=0.001)[0], clock=2 * MINUTE)
    cluster = LiveCluster(program(), [fast], NOW, at(130), budget=1000).run(to=at(60))
    assert sum(cluster.positions().values()) < 1500
    assert min(cluster.progress.values()) > at(57)
    assert len(cluster.run().responses) == 10_000 and not cluster.late


def test_a_fast_clock_does_not_hide_a_producer_that_lags(program):
    placed, shipped = orders(0, 50)
    fast = Producer("shop", orders(0, 50, every=0.02, name="fast")[0], clock=HOUR // 2)
    producers = [Producer("shop", placed), Producer("shop", shipped, lag=8 * SECOND), fast]
    cluster = LiveCluster(program(), producers, at(-5), at(45)).run()
    assert said(cluster.responses, at(15)) == said(cluster.on_a_file(), at(15))


def test_records_from_1970_hold_nothing_back(program, monkeypatch):
    monkeypatch.setattr("rejoinder.kernel.sense.look_ahead.MOST_EVENTS", 600)
    placed, _ = orders(-7200, -3600, every=0.5)
    unset = [Producer("shop", [event], clock=-event[1]) for event in orders(-7200, -3600, every=7, name="u")[0]]
    cluster = LiveCluster(program(), [Producer("shop", placed), *unset], NOW, NOW).run(to=at(2.5))
    assert sum(cluster.positions().values()) < len(placed), "there must still be a backlog"
    assert at(-7200) < min(cluster.progress.values()) < at(-3600)
    assert lateness_of(cluster.run()) == {1}


@pytest.mark.parametrize("seed", seeds(6))
def test_the_log_of_late_events_tells_a_replay_all_whatever_the_producers_do(program, seed):
    random, producers = Random(seed), []
    for number in range(3):
        for events in orders(random.choice([-900, 0]), 90, random.choice([0.5, 3, 20]), name=f"{number}-"):
            begin = at(random.randrange(90))
            lag, clock = random.choice([0, 0, 3, 30, 400]) * SECOND, random.choice([0, 0, 0, -20, 20, 200]) * SECOND
            producers.append(Producer("shop", events, lag, (begin, begin + random.randrange(40) * SECOND), clock))
    time = random.choice(["{}", "{}", "{lateness: 4s}"])
    cluster = LiveCluster(program(time), producers, NOW, at(100), seed, budget=500, **CRASHING).run()
    assert said(cluster.responses) == said(cluster.on_a_file(as_handled=True))
