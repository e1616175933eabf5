"""Steady orders on real Kafka, versions that edit, add and remove rules, and what one process makes of the same."""

import heapq
import itertools
import json
import random
import threading

from rejoinder.cluster.clock import wall
from rejoinder.formats.envelope.writing import envelope as envelope_of
from rejoinder.formats.records import RecordDecoder
from rejoinder.formats.versions import decode_for_each
from rejoinder.kernel.order import NEVER
from rejoinder.local.driver import Driver
from rejoinder.model.times import HOUR, MILLISECOND, SECOND
from tests.deploy.shop import edited
from tests.kafka.service import envelope

PARTITIONS = 6
FIRST = """
time: {idle: 1d}
events:
  Placed: {fields: {order: long, customer: string, total: long}}
  Shipped: {fields: {order: long}}
  End: {fields: {}}
  Overdue: {fields: {order: long, customer: optional<string>}}
  Large: {fields: {order: long}}
  Alert: {fields: {customer: string, value: long}}
measures:
  Spent: {key: {customer: string}, type: long}
correlations:
  Order: {match: {Placed: order, Shipped: order}, expire: 1m}
  Customer: {match: {Placed: customer}, expire: 1m}
rules:
  large: {event: Placed, when: total >= 50, then: [{emit: Large}]}
  spend: {event: Placed, then: [{update: Spent, key: {customer: =customer}, add: =total}]}
  deadline:
    pattern:
      correlation: Order
      nodes:
        placed: {event: Placed}
        shipped: {event: Shipped}
        promise: {timer: 6s, start: placed, stop: shipped}
        overdue: {after: promise, signal: {order: =placed.order}}
    then: [{emit: Overdue}]
  eager:
    event: Placed
    correlation: Customer
    when: count(Placed within 5s) > 3
    then: [{emit: Alert, with: {value: =count(Placed within 5s)}}]
"""
# Thresholds, a timer, and a field that sessions did not keep.
EDITED = edited(FIRST, ">= 50", ">= 20", "6s", "7s", "=placed.order", "=placed.order, customer: =placed.customer")
# A rule goes. One comes, in a further stage, that reads an object.
CHANGED = EDITED[: EDITED.index("  eager:")] + (
    "  valued: {event: Overdue, when: customer != null, then: [{emit: Alert, with: {value: '=Spent[customer]'}}]}\n"
)
MOVED = CHANGED + "services: {care: {rules: [valued]}}\n"


class Load:
    """Orders at the wall clock's time, a little out of order. One in four never ships, and the others within 3 s."""

    def __init__(self, service, rate):
        self._service, self._rate, self._stop = service, rate, threading.Event()
        self.unshipped, self.events, self.last = set(), 0, 0
        service.create(service.source, PARTITIONS)
        self._producer = service.producer()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()

    def _send(self):
        rng, later, orders, self.last = random.Random(1), [], itertools.count(), wall()
        while not self._stop.wait(0.02):
            while self.last < wall():
                self.last += SECOND * 7 // (4 * self._rate)
                order = next(orders)
                data = {"order": order, "customer": f"c{rng.randrange(self._rate)}", "total": rng.randrange(100)}
                self._produce(rng.randrange(PARTITIONS), "Placed", self.last - rng.randrange(300) * MILLISECOND, data)
                self.unshipped.add(order)
                if order % 4:
                    heapq.heappush(later, (self.last + rng.randrange(1, 3 * SECOND), order))
                while later and later[0][0] < self.last:
                    time, order = heapq.heappop(later)
                    self._produce(rng.randrange(PARTITIONS), "Shipped", time, {"order": order})
                    self.unshipped.remove(order)
            self._producer.poll(0)

    def _produce(self, partition, kind, time, data):
        self._producer.produce(self._service.source, envelope(kind, time, **data), partition=partition)
        self.events += 1

    def stop(self):
        self._stop.set()
        self._thread.join()

    def end(self):
        """Closes every partition, and returns a time that is past every response."""
        self.stop()
        for partition in range(PARTITIONS):
            self._produce(partition, "End", min(self.last + 9 * SECOND, wall() + HOUR), {})
        assert self._producer.flush(60) == 0
        return self.last + 7 * SECOND + 1


def on_kafka(service):
    """The committed responses, each with its version."""
    records = service.records(service.topics.sinks["responses"])
    return [json.loads(r.value()) | {"version": int(dict(r.headers())["rejoinder.version"])} for r in records]


def in_one_process(service, versions, until):
    """What the engine makes of the source topic, with the same versions at the same instants."""
    programs, records = versions.programs(), service.records(service.source)
    applications = {program.version: versions.compiled(program.version).application for program in programs}
    decoders = {p.version: RecordDecoder(p.sources["events"], applications[p.version]) for p in programs}
    driver = Driver(programs[0], [programs[0].sources["events"]] * PARTITIONS, later=programs[1:])
    for partition in range(PARTITIONS):
        messages = [record for record in records if record.partition() == partition]
        assert not driver.feed_versions(partition, *decode_for_each(decoders, partition, messages), NEVER // 2)
    outputs = driver.close(until)
    return [json.loads(envelope_of(applications[r.version], r.event)) | {"version": r.version} for r in outputs]
