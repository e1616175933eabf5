"""What the measurements share: an application, a backlog for it, and ways to read and report figures."""

import statistics
import time
from pathlib import Path

from rejoinder.cluster.clock import wall
from rejoinder.cluster.tail import Tail
from rejoinder.model.times import MILLISECOND, SECOND, format_time, parse_time
from tests.kafka.service import envelope

ROUNDS = 3
LONG_AGO = parse_time("2024-01-01T00:00:00Z")
ANSWERING = """
events:
  Placed: {fields: {order: string, total: {type: long, default: 0}}}
  Shipped: {fields: {order: string}}
  Ping: {fields: {order: string}}
  Noted: {fields: {order: string}}
  Paid: {fields: {order: string}}
correlations:
  Order: {match: {Placed: order, Shipped: order}, expire: 2d}
rules:
  answer: {event: Placed, correlation: Order, when: 'starts_with(order, "now")', then: [{emit: Noted}]}
  deadline:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed}
        shipped: {event: Shipped}
        promise: {timer: 1d, start: placed, stop: shipped}
        overdue: {after: promise, signal: {order: =placed.order}}
    then: [{emit: Noted}]
"""


def report(what, values, unit, limit=None):
    spread = f", from {min(values):.2f} to {max(values):.2f} in {len(values)} rounds" * (len(values) > 1)
    print(f"{what}: {statistics.median(values):.2f} {unit}{spread}" + f" (limit {limit})" * bool(limit), flush=True)
    return not limit or max(values) <= limit


class Listener:
    """Tells when responses become visible to a reader of committed records."""

    def __init__(self, service):
        readers = {topic: [lambda message: message.value()] for topic in service.topics.sinks.values()}
        self._batches = Tail(service.settings, "costs", readers, new=True).follow()

    def wait_for(self, text, count=1):
        deadline = time.monotonic() + 120
        while count > 0:
            assert time.monotonic() < deadline, f"no response with {text}"
            count -= sum(text.encode() in line for line in next(self._batches))
        return wall()


def fill(service, events, shipped, partition_of=lambda number: number % 4, start=LONG_AGO, order_of=int):
    """An order each millisecond. Returns a time after them all, which every partition has then reached."""
    if not service.probe.partitions_if_any(service.source):
        service.create(service.source, 4, retention_ms=-1)
    producer = service.producer(compression_type="lz4", linger_ms=50)
    for number in range(events):
        kind, order = ("Shipped", number - 1001) if shipped and number % 2 else ("Placed", order_of(number))
        at = format_time(start + number * MILLISECOND)
        line = f'{{"type":"{kind}","time":"{at}","id":"e{number}","data":{{"order":"order-{order}"}}}}'
        producer.produce(service.source, line, partition=partition_of(number))
        if number % 50_000 == 0:
            producer.flush(60)
    assert producer.flush(60) == 0
    return start + events * MILLISECOND


def close_backlog(service, end, partitions=range(4)):
    for partition in partitions:
        service.send(envelope("Ping", end + 2 * SECOND, order="end"), partition=partition)


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
