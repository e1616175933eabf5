"""The rules of time and flow control, on a task of sense that is told the clock. No broker is needed."""

import pytest

from rejoinder.cluster.progress import FORMAT, Report
from rejoinder.compiler.build import compile_folder
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.sense.habits import News, joined
from rejoinder.kernel.sense.stalls import Pulse
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.model.times import HOUR, SECOND, parse_time
from rejoinder_agents.sense.timing import Round
from tests.kafka.shop import shop

NOW = parse_time("2026-01-01T00:00:00Z")


class Sense:
    """Times are seconds from NOW."""

    def __init__(self, folder, time):
        (folder / "app.yaml").write_text(shop(time=time))
        self.program, self.rows = compile_folder(folder).program, {}
        self.task = SenseTask(self.program, 0, 1, {})
        for partition in (0, 1):
            self.task.add_partition("shop", partition, 0)

    def feed(self, partition, *times, wall=0, size=0):
        start = self.task.sources["shop", partition].position
        events, end = [("Ping", NOW + time * SECOND, "id", str(time)) for time in times], start + len(times)
        return self.task.feed("shop", partition, range(start, end), events, end, NOW + wall * SECOND, size)

    def survey(self, wall, ends):
        for partition, end in enumerate(ends):
            self.task.saw_end("shop", partition, end, NOW + wall * SECOND)
        return self.time(wall)

    def time(self, wall=0):
        self.task.tick(NOW + wall * SECOND)
        return None if self.task.watermark == DAWN else (self.task.watermark - NOW) / SECOND

    def restart(self):
        """Returns the times of the responses that it commits first."""
        checkpoint = self.task.checkpoint()
        self.rows = {row: value for row, value in (self.rows | dict(checkpoint.changes)).items() if value}
        self.task = SenseTask(self.program, 0, 1, dict(self.rows))
        return [(response.order[0] - NOW) / SECOND for response in checkpoint.responses]


@pytest.fixture
def sense(tmp_path):
    return lambda time="{}": Sense(tmp_path, time)


def test_unread_records_hold_time_and_a_partition_follows_the_clock_once_it_is_idle(sense):
    task = sense("{lateness: 2s, idle: 10s}")
    task.feed(0, -500)
    assert task.survey(0, [1, 1]) is None
    assert task.survey(60, [1, 1]) is None
    task.feed(1, -400, wall=60)
    assert task.survey(61, [1, 1]) == -402
    assert task.survey(70, [1, 1]) == -402
    assert task.survey(71, [1, 1]) == 69


def test_after_an_outage_no_partition_follows_the_clock_for_a_while(sense):
    task = sense()
    task.survey(0, [0, 0])
    assert task.survey(1, [0, 0]) == 0
    task.task.hold(NOW + 100 * SECOND)
    assert task.survey(99, [0, 0]) == 0
    assert task.survey(100, [0, 0]) == 99


def test_a_stream_of_records_that_are_all_skipped_counts_as_quiet(sense):
    task = sense()
    for second in range(5):
        task.task.feed("shop", 0, (), (), second, NOW + second * SECOND)
        time = task.survey(second, [second + 1, 0])
    assert time == 2


@pytest.mark.parametrize(
    ("late", "times", "refused"), [("process", [-10, -11, -11], 0), ("dead-letter", [-10, -11], 1)]
)
def test_an_event_is_late_only_past_lateness(sense, late, times, refused):
    task = sense(f"{{lateness: 1s, late: {late}}}")
    assert len(task.feed(0, -10, -11, -12)) == refused
    assert task.task.counts["late"] == 1
    assert task.restart() == times


def test_an_early_event_waits_in_the_state_and_one_past_max_ahead_is_refused(sense):
    task, hour = sense(), HOUR // SECOND
    assert [offset for offset, _ in task.feed(0, hour, hour + 1, 0)] == [1]
    task.feed(1, 0, 0)
    assert task.time() == -1
    assert task.restart() == [0, 0, 0]
    assert task.survey(hour - 2, [3, 2]) == -1
    assert task.restart() == []
    task.time(hour - 1)
    assert task.restart() == [hour]
    task.time(hour)
    assert task.restart() == []


def test_flow_control_pauses_the_partition_that_is_ahead_and_never_the_last(sense):
    task = sense()
    task.feed(0, -900, -900, size=600)
    task.feed(1, -100, -100, size=600)
    assert task.task.too_far_ahead(DAWN, budget=1000) == {("shop", 0), ("shop", 1)}
    task.time()
    assert task.task.too_far_ahead(task.task.watermark, budget=1000) == {("shop", 1)}
    task.feed(0, -100, -100, size=600)
    task.time()
    assert task.task.too_far_ahead(task.task.watermark, budget=1000) == set()


def test_a_task_hears_the_fresh_reports_of_all_others_and_not_its_own():
    def report(number, age=0):
        news = News(number, 10 - number, {"Ping": Pulse(slot=5, beats=1, weight=2.0**number, arrived=number)})
        return Report(FORMAT, NOW, NOW - age, news={"shop": news})

    others = Round({0: report(0), 1: report(1), 3: report(3), 4: report(4, age=HOUR)}, 5, NOW)
    heard = [joined([news["shop"] for news in others.news_beside(task) if news]) for task in range(5)]
    figures = [(news.disorder, news.delay, news.pulses["Ping"].weight) for news in heard]
    assert figures == [(3, 9, 10), (3, 10, 9), (3, 10, 11), (1, 10, 3), (3, 10, 11)]
    lonely = Round({0: report(0), 1: report(1, age=HOUR)}, 2, NOW)
    assert lonely.is_stale_beside(0) and not lonely.is_stale_beside(1)
    assert not Round({0: report(0, age=HOUR)}, 2, NOW).is_stale_beside(0)
