"""The least that a Python consumer can cost: fetch each record, decode all of it, do nothing."""

import os

import msgspec
from confluent_kafka import Consumer


class Data(msgspec.Struct, gc=False):
    jobId: str = ""
    host: str = ""
    agent: str = ""
    value: int = 0
    load: float = 0
    orderId: str = ""
    customer: str = ""
    region: str = ""
    items: int = 0
    amount: float = 0
    carrier: str = ""
    depot: str = ""
    parcels: int = 0
    weight: float = 0


class Envelope(msgspec.Struct, gc=False):
    type: str
    time: str
    id: str
    data: Data


def main():
    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["PEER_BROKERS"],
            "group.id": os.environ["PEER_GROUP"],
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "enable.metrics.push": False,
            "fetch.queue.backoff.ms": 10,
        }
    )
    consumer.subscribe([os.environ["PEER_INPUT"]])
    decode, left = msgspec.json.Decoder(Envelope).decode, int(os.environ["PEER_RECORDS"])
    while left:
        batch = consumer.consume(min(left, 500), 1)
        for message in batch:
            decode(message.value())
        left -= len(batch)
    consumer.close()


main()
