"""What the worker assumes of Faust."""

import asyncio
import uuid

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from rejoinder.cluster.settings import KafkaSettings
from rejoinder_agents.runtime.group import GroupLost, Member


class Seat:
    """A member, with what it was assigned and what its agent was given."""

    def __init__(self, brokers, group, folder, **settings):
        self.assignments, self.received = [], []
        settings = KafkaSettings(brokers=brokers, **settings)
        self.member = Member(settings, group, f"{group}.changelog", 4, folder, self.assignments.append, self.agent)
        self.running = asyncio.create_task(self.member.run())

    async def agent(self, stream):
        async for item in stream:
            if item == "poison":
                raise RuntimeError("the agent fails")
            self.received.append(item)

    def holds(self, count):
        assert not self.running.done(), self.running.exception()
        return self.member.settled and len(self.assignments[-1]) == count

    async def leave(self):
        self.running.cancel()
        await self.member.leave(10)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def count_members(brokers, group):
    """As the broker has it, where a member that went without a word stays until its session ends."""
    admin = AdminClient({"bootstrap.servers": brokers})
    return len(admin.describe_consumer_groups([group])[group].result().members)


@pytest.fixture
def group(brokers):
    """Its changelog has rows, which Faust must leave alone: the store fails if it is given any."""
    name, admin = f"group-{uuid.uuid4().hex[:8]}", AdminClient({"bootstrap.servers": brokers})
    admin.create_topics([NewTopic(f"{name}.changelog", 4)])[f"{name}.changelog"].result()
    producer = Producer({"bootstrap.servers": brokers})
    for number in range(8000):
        producer.produce(f"{name}.changelog", b"\xc1 not JSON", b"\xc1", number % 4)
    assert producer.flush(30) == 0
    return name


def test_partitions_are_dealt_stickily_and_a_rebalance_neither_drops_nor_holds_up_a_batch(brokers, group, tmp_path):
    async def scenario():
        first, sent, while_rebalancing = Seat(brokers, group, tmp_path), [], []

        async def send():
            while True:
                before = first.assignments and not first.member.settled
                await first.member.deliver(len(sent))
                sent.append(len(sent))
                while_rebalancing.append(before and not first.member.settled)
                await asyncio.sleep(0.001)

        sending = asyncio.create_task(send())  # even before the agent has started
        await until(lambda: first.holds(4))
        while_rebalancing.clear()
        second = Seat(brokers, group, tmp_path)
        await until(lambda: first.holds(2) and second.holds(2))
        kept = first.assignments[-1], second.assignments[-1]
        assert kept[0] | kept[1] == {0, 1, 2, 3}

        third = Seat(brokers, group, tmp_path)
        await until(lambda: third.assignments and all(seat.member.settled for seat in (first, second, third)))
        assert first.assignments[-1] & kept[0] and second.assignments[-1] & kept[1]

        await asyncio.gather(second.leave(), third.leave())
        assert count_members(brokers, group) == 1
        await until(lambda: first.holds(4))

        sending.cancel()
        await until(lambda: len(first.received) >= len(sent))
        assert first.received[: len(sent)] == sent
        assert any(while_rebalancing)

        app = first.member._app
        assert app.monitor.messages_received_total == 0, "Faust fetched from the changelog"
        assert app.consumer._thread._consumer._max_poll_interval_ms > 30 * 365 * 86400 * 1000
        await first.leave()

    asyncio.run(scenario())


def test_a_member_leaves_though_a_rebalance_reaches_it_as_it_stops(brokers, group, tmp_path, caplog):
    async def scenario():
        seat = Seat(brokers, group, tmp_path, session_timeout=60)
        await until(lambda: seat.holds(4))
        app = seat.member._app

        @app.on_before_shutdown.connect
        async def rebalance(*_, **__):
            thread = app.consumer._thread
            thread.thread_loop.call_soon_threadsafe(thread._consumer._coordinator.request_rejoin)
            await asyncio.sleep(0.5)

        await seat.leave()
        assert count_members(brokers, group) == 0
        assert [record.message for record in caplog.records if "LeaveGroup" in record.message] == []

    asyncio.run(scenario())


def test_a_member_works_and_leaves_while_its_group_waits_for_another(brokers, group, tmp_path):
    async def scenario():
        slow, released = Seat(brokers, group, tmp_path), asyncio.Event()
        await until(lambda: slow.holds(4))

        @slow.member._app.on_partitions_revoked.connect
        async def hold_up(*_, **__):
            await released.wait()

        waiting = Seat(brokers, group, tmp_path)
        await until(lambda: count_members(brokers, group) == 2)
        await waiting.member.deliver("batch")
        await until(lambda: waiting.received)
        assert not waiting.assignments
        await waiting.leave()
        members = count_members(brokers, group)
        released.set()
        await until(lambda: len(slow.assignments) > 1 and slow.holds(4))
        await slow.leave()
        assert members == 1

    asyncio.run(scenario())


def test_an_agent_that_fails_is_not_restarted_past_its_batch(brokers, group, tmp_path):
    async def scenario():
        seat = Seat(brokers, group, tmp_path)
        await until(lambda: seat.holds(4))
        await seat.member.deliver("poison")
        await seat.member.deliver("next")
        with pytest.raises(GroupLost):
            await asyncio.wait_for(seat.running, 30)
        await seat.leave()
        assert seat.received == []

    asyncio.run(scenario())


async def cancelled(*_):
    """As ends whatever runs on Faust's thread when that stops."""
    raise asyncio.CancelledError


@pytest.mark.parametrize("step", ["_resign", "_App.stop"])
def test_a_cancellation_within_faust_does_not_cancel_whoever_leaves(brokers, group, tmp_path, monkeypatch, step):
    async def scenario():
        seat = Seat(brokers, group, tmp_path)
        await until(lambda: seat.holds(4))
        with monkeypatch.context() as patch:
            patch.setattr(f"rejoinder_agents.runtime.group.{step}", cancelled)
            await asyncio.wait([leaving := asyncio.create_task(seat.leave())])
        if step != "_resign":
            await seat.member._app.stop()
        assert not leaving.cancelled()
        await until(lambda: seat.member._app.should_stop)

    asyncio.run(scenario())


def test_a_start_that_faust_cancels_is_a_lost_group(brokers, group, tmp_path, monkeypatch):
    async def scenario():
        monkeypatch.setattr("rejoinder_agents.runtime.group._App.start", cancelled)
        with pytest.raises(GroupLost, match="cancelled"):
            await Seat(brokers, group, tmp_path).running

    asyncio.run(scenario())
