"""A deploy leaves rows as they are. They move when they are read, and each checkpoint sweeps up a few."""

from collections import Counter
from dataclasses import replace

import pytest

from rejoinder.compiler.migration import successor
from rejoinder.kernel.batches import read_watermarks
from rejoinder.kernel.packing import unpack
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.service import ServiceTask
from rejoinder.model.times import SECOND
from tests.deploy.shop import SHOP, START, edited, versions_of

ORDERS, SWEPT, INSTANT = 300, 10, 100
COUNTING = "  count: {event: Shipped, correlation: Order, then: [{emit: Said, with: {text: =string(count(Placed))}}]}\n"
LONG = edited(SHOP, "10s", "2h")
WITHOUT_DEADLINE = SHOP[: SHOP.index("  deadline:")] + COUNTING


class Service:
    """One task of each role, with a session for each order. It is restored from its changelog at will."""

    def __init__(self, old, new, instant=INSTANT, reset=()):
        versions = versions_of(old, new)
        first, self.second = replace(versions[0].program, version=1), successor(*versions, 2, at(instant), reset)
        self.sense, self.task = SenseTask(first, 0, 1, {}), ServiceTask(first, "rules", 0, 1, {})
        self.sense.add_partition("events", 0, 0)
        self.inbox, self.rows, self.said, self.written = [], {}, [], []
        self.feed(0, *(("Placed", f"o{number}", 1, "ann") for number in range(ORDERS)))
        self.sense = self.sense.succeeded_by(self.second)
        self.feed(instant)
        self.task, self.written = self.task.succeeded_by(self.second), []
        self.commit()

    def feed(self, time, *events):
        """Time then moves on to just after them."""
        part = self.sense.sources["events", 0]
        events = [(kind, at(time), f"e{part.position + n}", *rest) for n, (kind, *rest) in enumerate(events)]
        end = part.position + len(events)
        self.sense.feed("events", 0, range(part.position, end), events, end, at(10**6))
        part.time = at(time) + bool(events)
        self.sense.tick(at(10**6))
        sent = self.sense.checkpoint()
        self.inbox += [mail.record for mail in sent.batches]
        for offset in range(self.task.position, len(self.inbox)):
            self.task.feed(offset, self.inbox[offset])
        if sent.watermarks:
            self.task.hear(read_watermarks(sent.watermarks))
        while self.task.advance(steps=SWEPT):
            self.commit()
        self.commit()

    def commit(self):
        checkpoint = self.task.checkpoint()
        self.written.append(len(checkpoint.changes))
        self.said += [response.event[3] for response in checkpoint.responses]
        self.rows = {row: value for row, value in (self.rows | dict(checkpoint.changes)).items() if value}

    def restore(self):
        self.task = ServiceTask(self.second, "rules", 0, 1, dict(self.rows))

    def tables(self):
        return Counter(table for table, _ in map(unpack, self.rows) if table not in ("progress", "spec"))


def at(seconds):
    return START + seconds * SECOND


@pytest.fixture(autouse=True)
def short_sweeps(monkeypatch):
    monkeypatch.setattr("rejoinder.kernel.store.SWEPT", SWEPT)


@pytest.mark.parametrize("restores", [False, True])
def test_a_new_layout_takes_many_small_checkpoints_and_every_timer_fires(restores):
    service = Service(LONG, edited(LONG, "placed.order}", "placed.order + string(placed.total == null)}"))
    service.feed(INSTANT + 1, ("Shipped", "o0"))
    assert service.task.store.is_sweeping
    while service.task.store.is_sweeping:
        service.commit()
        if restores:
            service.restore()
    assert max(service.written) < 3 * SWEPT
    assert service.tables() == {"sessions Order %1": ORDERS - 1, "generation": 1}
    service.feed(3 * 3600)
    assert sorted(service.said) == sorted(f"overdue o{number}true" for number in range(1, ORDERS))


@pytest.mark.parametrize("restores", [False, True])
def test_timers_fire_from_rows_that_no_sweep_has_reached(restores):
    service = Service(LONG, edited(LONG, "placed.order}", "placed.order + string(placed.total == null)}"))
    if restores:
        service.restore()
    service.feed(3 * 3600)
    assert sorted(service.said) == sorted(f"overdue o{number}true" for number in range(ORDERS))


def test_state_that_goes_is_deleted_in_portions_and_never_comes_back():
    service = Service(LONG, edited(LONG, "Order", "Purchase"), reset=["deadline"])
    service.restore()
    while service.task.store.is_sweeping:
        service.commit()
    service.feed(3 * 3600)
    assert max(service.written) < 3 * SWEPT and not service.tables() and not service.said


@pytest.mark.parametrize(
    ("old", "new", "instant"),
    [
        (WITHOUT_DEADLINE, edited(WITHOUT_DEADLINE, "1h", "1m"), INSTANT),
        (LONG + COUNTING, WITHOUT_DEADLINE, 3700),
    ],
    ids=["a shorter expiry", "the timer that held it open is gone"],
)
def test_a_session_that_the_deploy_ends_is_gone_before_a_sweep_reaches_it(old, new, instant):
    service = Service(old, new, instant)
    service.feed(instant + 1, *(("Shipped", f"o{number}") for number in range(0, ORDERS, 30)))
    assert service.said == ["0"] * 10 and service.task.store.is_sweeping


def test_time_waits_for_the_sweep_where_a_deploy_makes_something_due_sooner():
    ticking = "  tick:\n    pattern:\n      correlation: Order\n      nodes:\n        beat: {every: 1m}\n"
    ticking += "        said: {after: beat, signal: {text: tick}}\n    then: [{emit: Said}]\n"
    service = Service(LONG, LONG + ticking)
    service.restore()
    service.feed(INSTANT + 10)
    assert max(service.written) < 6 * SWEPT
    service.feed(INSTANT + 30)
    assert service.said == ["tick"] * ORDERS
