"""The figures of docs/deploy.md: python -m tests.faults.deploys

Three workers take steady orders while versions follow each other. It prints how long each kind of deploy took, from
the call to the last task's arrival. Exit 1 unless the responses are those of one process with the same instants.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from rejoinder.cluster.versions.store import Versions
from tests.deploy import load
from tests.faults.run import own_cluster
from tests.kafka.service import Service, canonical, until

ROUND = [
    ("thresholds, a timer and a kept field", load.EDITED),
    ("a rule removed, and one added in a further stage", load.CHANGED),
    ("back to the first version", load.FIRST),
]


def time_deploys(service, rate, rounds):
    versions, traffic, took = Versions(service.settings, service.compiled), load.Load(service, rate), defaultdict(list)
    workers = [service.start() for _ in range(3)]
    until(lambda: all(worker.metric("rejoinder_tasks", role="sense") for worker in workers), "their shares", 300)
    for what, text in [*ROUND * rounds, ("a new service", load.MOVED)]:
        time.sleep(5)
        began, files = time.monotonic(), service.compiled.files.edited({"app.yaml": text})
        version = versions.deploy(files, len(versions.history()), "benchmark", cold=True)
        assert versions.wait(version.number, 300).in_effect
        took[what].append(time.monotonic() - began)
    for what, times in took.items():
        print(f"{what}: median {median(times):.1f} s, longest {max(times):.1f} s, of {len(times)}")
    service.wait_for_time(end := traffic.end(), 300)
    found = load.on_kafka(service)
    is_same = canonical(found) == canonical(load.in_one_process(service, versions, end))
    print(
        f"{traffic.events} events, {len(found)} responses, {'the same as' if is_same else 'NOT those'} in one process"
    )
    return is_same


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=int, default=2000, help="events a second")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rejoinder-deploys-")))
        brokers = os.environ.get("REJOINDER_TEST_BROKERS") or stack.enter_context(own_cluster(folder)).address
        stack.callback((service := Service(brokers, folder, load.FIRST)).close)
        return 0 if time_deploys(service, options.rate, options.rounds) else 1


if __name__ == "__main__":
    sys.exit(main())
