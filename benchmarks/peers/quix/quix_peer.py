"""Quix Streams, with deadlines fired by a hand-written watermark."""

import os
from zlib import crc32

from quixstreams import Application, message_context

GIVEN = os.environ
SOURCES = int(GIVEN["PEER_PARTITIONS"])
SHARDS = 16


def watermark(events):
    """State can be neither listed nor timed, so orders share a shard's state, with a list for each second.

    An order's entry is the time of whichever event came first, negated for a shipment: either may arrive first.
    """

    def tag(event):
        order = event["data"]["orderId"]
        shards = range(SHARDS) if event["type"] == "End" else [crc32(order.encode()) % SHARDS]
        return [(shard, message_context().partition, event["type"], order) for shard in shards]

    def judge(step, key, time, headers, state):
        (_, source, kind, order), overdue = step, []
        *latest, second = state.get("clock") or [0] * SOURCES + [time // 1000]
        latest[source], second = time, min(second, time // 1000)
        if kind != "End":
            signed, other = time if kind == "OrderPlaced" else -time, state.get(order)
            if other is None:
                state.set(order, signed)
                state.set(time // 1000, [*state.get(time // 1000, []), order])
            else:
                state.delete(order)
                overdue += [order] * (-(signed + other) > 60_000)
        while (second + 61) * 1000 <= min(latest):
            if orders := state.get(second):
                for order in orders:
                    if first := state.get(order):
                        state.delete(order)
                        overdue += [order] * (first > 0)
                state.delete(second)
            second += 1
        state.set("clock", [*latest, second])
        return [{"type": "Overdue", "data": {"orderId": order}} for order in overdue]

    shuffled = events.apply(tag, expand=True).group_by(lambda step: str(step[0]), name="shard")
    return shuffled.apply(judge, stateful=True, metadata=True, expand=True)


app = Application(
    GIVEN["PEER_BROKERS"],
    consumer_group=GIVEN["PEER_GROUP"],
    state_dir=GIVEN["PEER_STATE"],
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    consumer_poll_timeout=0.1,
    loglevel="WARNING",
    consumer_extra_config={"fetch.queue.backoff.ms": 10, "enable.metrics.push": False},
    producer_extra_config={"linger.ms": 100, "compression.type": "lz4", "enable.metrics.push": False},
)
watermark(app.dataframe(app.topic(GIVEN["PEER_INPUT"]))).to_topic(
    app.topic(GIVEN["PEER_OUTPUT"], key_serializer="json"), key=lambda _: None
)
app.run()
