"""Real streams for a service on Kafka, and the comparison of its responses with those of `run`."""

import json
import random
import time

from rejoinder.cluster.clock import wall
from rejoinder.model.times import DAY, MINUTE, SECOND, parse_time
from tests.kafka.service import canonical, envelope

PAYMENTS = """
events:
  Payment: {fields: {card: string}}
  Fast: {fields: {card: string}}
sources:
  payments: {topic: NAME.payments, format: json}
correlations:
  Card: {match: {Payment: card}, expire: 30d}
rules:
  velocity: {event: Payment, correlation: Card, when: count(Payment within 1m) >= 5, then: [{emit: Fast}]}
"""


def order_writes(start, count, every, ships_after, lag):
    """(when it is written, record). `lag` takes a shipment's time. Each hundredth order is never shipped."""
    writes = []
    for number in range(count):
        placed = start + number * every
        writes.append((placed, envelope("Placed", placed, order=f"o{number}")))
        if number % 100 != 70:
            shipped = placed + ships_after
            writes.append((shipped + lag(shipped), envelope("Shipped", shipped, order=f"o{number}")))
    return sorted(writes)


def payment_writes(count, end):
    """32 days from three producers, of which one is on time, one up to 20 s behind, and one up to 3 minutes."""
    rng, writes = random.Random(1), []
    while len(writes) < count:
        at, card = end - rng.randrange(32 * DAY), f"c{rng.randrange(2000)}"
        for _ in range(rng.choice([1] * 30 + [4, 5, 6])):
            at += rng.randrange(1, 25 * SECOND)
            lag = rng.randrange(rng.choice([1, 20 * SECOND, 3 * MINUTE]))
            writes.append((at + lag, envelope("Payment", at, card=card)))
    return sorted(writes)


def write(service, writes, partitions=4, live=False):
    """Deals the records to the partitions at random. `live` waits for each one's time."""
    producer, rng = service.producer(linger_ms=5, queue_buffering_max_messages=0), random.Random(2)
    for due, record in writes:
        if live:
            time.sleep(max(0, due - wall()) / SECOND)
        producer.produce(service.source, record, partition=rng.randrange(partitions))
    assert producer.flush(120) == 0


def on_file_and_on_kafka(service, writes, until, since=0, timeout=90):
    """The responses of both that are dated from `since` to `until`."""
    file = service.folder / "events.jsonl"
    file.write_text("".join(record + "\n" for _, record in writes))
    service.wait_for_time(until, timeout)
    sides = service.run(file, "--until", "+1d"), service.responses()
    return [canonical(each for each in side if since <= parse_time(each["time"]) <= until) for side in sides]


def status_of(service):
    return json.loads(service.cli("status", "--json").stdout)
