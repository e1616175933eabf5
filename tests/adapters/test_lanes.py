"""One partition of an outbox: its position never passes a response that is not settled."""

import asyncio
from types import SimpleNamespace

from confluent_kafka import Message

from rejoinder.adapters.courier import Undelivered
from rejoinder.cluster.reader import Cursor, Fetched
from rejoinder_agents import respond
from rejoinder_agents.respond import Lane
from rejoinder_agents.runtime.notices import Notices


class Bench:
    """A lane whose deliveries end when the test says so."""

    def __init__(self, in_flight, offsets, end):
        self.delivery, self.begun = SimpleNamespace(in_flight=in_flight), {}
        cursor = Cursor(0, "outbox", 0, 0, "pager")
        self.lane, cursor.taken = Lane(cursor, self, Notices()), end
        messages = [Message(topic="outbox", partition=0, offset=n, value=b"%d" % n) for n in offsets]
        self.lane.take(Fetched(cursor, 0, end, messages))

    async def deliver(self, envelope, *_):
        return await self.begun.setdefault(int(envelope), asyncio.Future())

    async def end(self, *offsets, outcome=None):
        for offset in offsets:
            self.begun[offset].set_result(outcome)
        for _ in range(5):
            await asyncio.sleep(0)
        return self.lane.position, list(self.begun)


def test_deliveries_that_end_out_of_order():
    async def scenario():
        bench = Bench(in_flight=2, offsets=[0, 1, 3], end=5)  # 2 and 4 are the markers of transactions
        assert await bench.end() == (0, [0, 1])
        assert await bench.end(1, outcome=Undelivered("no", 1)) == (0, [0, 1])
        assert bench.lane.checkpoint() == []  # or a crash would leave the letter, and repeat the response too
        assert await bench.end(0) == (3, [0, 1, 3])
        assert [letter.value for letter in bench.lane.checkpoint()] == [b"1"]
        assert (await bench.end(3))[0] == 5
        assert bench.lane.waiting_bytes == 0

    asyncio.run(scenario())


def test_a_lane_that_cannot_save_its_position_stops_delivering(monkeypatch):
    monkeypatch.setattr(respond, "MOST_UNSAVED", 1)

    async def scenario():
        bench = Bench(in_flight=1, offsets=[0, 1], end=2)
        await bench.end()
        assert await bench.end(0) == (1, [0])
        bench.lane.saved()
        assert await bench.end() == (1, [0, 1])
        bench.lane.stop(abruptly=True)
        assert (await bench.end())[0] == 1

    asyncio.run(scenario())
