"""The figures of a warm deploy in docs/deploy.md: python -m tests.faults.warming

One worker has read a month of payments, and a copy of its rule is deployed. It prints how long the replay took, and
for how long the service stood at the instant. Exit 1 unless the copy then responds as the original does.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from rejoinder.cluster.clock import wall
from rejoinder.cluster.versions.store import Versions
from rejoinder.model.times import DAY, MILLISECOND, SECOND
from tests.deploy.test_warm_on_kafka import CARDS, COPY
from tests.faults.run import own_cluster
from tests.kafka.service import Service, envelope, until

PARTITIONS = 4
PROBES = 100


def write_history(service, events, cards):
    service.create(service.source, PARTITIONS, retention_ms=-1)
    producer, first = service.producer(queue_buffering_max_messages=0), wall() - 29 * DAY
    for number in range(events):
        at = first + 28 * DAY * number // events
        record = envelope("Paid", at, card=f"card-{number % cards}")
        producer.produce(service.source, record, partition=number % PARTITIONS, timestamp=at // MILLISECOND)
    assert producer.flush(300) == 0


def measure(service, events, cards):
    write_history(service, events, cards)
    service.start("--learn-history")
    service.wait_for_time(wall(), 1800)
    versions, began = Versions(service.settings, service.compiled), time.monotonic()
    number = versions.deploy(service.compiled.files.edited({"app.yaml": CARDS + COPY}), 1, "benchmark").number
    instant = until(lambda: versions.latest().instant, "the instant", 1800)
    agreed = time.monotonic()
    service.wait_for_time(instant, 600)
    print(f"{events:,} events in {cards:,} sessions: {agreed - began:.1f} s until the instant was agreed,")
    print(f"and {time.monotonic() - agreed:.1f} s more until the service had passed it")
    assert versions.wait(number, 60).in_effect
    service.send(*(envelope("Paid", wall() + SECOND, card=f"card-{card}") for card in range(PROBES)))
    alerts = [response["data"] for response in service.wait_for_responses(2 * PROBES)]
    copy, original = ({(a["card"], a["paid"]) for a in alerts if a["by"] == rule} for rule in ("copy", "often"))
    return copy == original


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=500_000)
    parser.add_argument("--cards", type=int, default=200_000, help="at most half as many")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rejoinder-warming-")))
        brokers = os.environ.get("REJOINDER_TEST_BROKERS") or stack.enter_context(own_cluster(folder)).address
        stack.callback((service := Service(brokers, folder, CARDS)).close)
        return 0 if measure(service, options.events, options.cards) else 1


if __name__ == "__main__":
    sys.exit(main())
