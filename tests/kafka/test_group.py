"""What the worker assumes of Faust."""

import asyncio
import time
import uuid

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from rejoinder_agents.runtime.group import GroupLost, Member
from rejoinder_agents.settings import KafkaSettings


class Seat:
    """A member, with what it was assigned and what its agent was given."""

    def __init__(self, brokers, group, folder):
        self.assignments, self.received = [], []
        settings = KafkaSettings(brokers=brokers)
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
        left = time.monotonic()
        await until(lambda: first.holds(4))
        assert time.monotonic() - left < 5, "the group waited for their sessions to end"

        sending.cancel()
        await until(lambda: len(first.received) >= len(sent))
        assert first.received[: len(sent)] == sent
        assert any(while_rebalancing)

        app = first.member._app
        assert app.monitor.messages_received_total == 0, "Faust fetched from the changelog"
        assert app.consumer._thread._consumer._max_poll_interval_ms > 30 * 365 * 86400 * 1000
        await first.leave()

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
