"""Workers under traffic, and the verdict on what they committed."""

import random
import signal
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from confluent_kafka.admin import AdminClient, ConfigResource

from tests.faults.traffic import Traffic
from tests.kafka.service import Service, canonical, until

APP = (Path(__file__).parent / "app.yaml").read_text()
PATIENCE = 420  # seconds to catch up; a busy machine is no fault
ROLES = ("sense", "tracking", "care")


def with_every_state(folder):
    """The application with more rules, which add the service `rules`."""
    app = folder / f"test-{uuid.uuid4().hex[:8]}"
    app.mkdir()
    for file in (Path(__file__).parent / "every_state").iterdir():
        (app / file.name).write_text(file.read_text().replace("NAME", app.name))
    text = APP.replace("format: json}", "format: json, dedupe: 1m}").replace("Packed: {", "Packed: {id: parcel, ", 1)
    (app / "app.yaml").write_text(text.replace("NAME", app.name))
    return app


def shortest_session(brokers):
    """In seconds. Half the default makes for twice the faults in the same time, if the broker allows it."""
    admin = AdminClient({"bootstrap.servers": brokers})
    broker = ConfigResource("broker", str(min(admin.list_topics(timeout=30).brokers)))
    return max(3, int(admin.describe_configs([broker])[broker].result()["group.min.session.timeout.ms"].value) / 1000)


@dataclass
class Verdict:
    events: int
    responses: int  # that `run` gives
    faults: Counter
    missing: int = 0
    repeated: int = 0
    wrong: int = 0
    problems: list = field(default_factory=list)

    @property
    def holds(self):
        return self.responses > 0 and not (self.missing or self.repeated or self.wrong or self.problems)


class Trial:
    """`cluster` is needed only for faults of brokers. `env` goes to every worker."""

    def __init__(self, brokers, folder, seed=1, cluster=None, session=6, partitions=4, app=APP, **env):
        self.service, self.cluster, self.session = Service(brokers, folder, app), cluster, session
        self.service.env |= {"REJOINDER_SESSION_TIMEOUT": str(session), "REJOINDER_FIRST_PARTITIONS": str(partitions)}
        self.service.env |= env
        self.rng, self.faults = random.Random(seed), Counter()
        self.workers = {}  # those that should be running, with their roles
        self.traffic = Traffic(self.service, seed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.traffic.stop()
        self.service.close(keep_topics=bool(self.cluster))  # a failure is understood from the brokers' own files

    def start(self, *roles, **env):
        worker = self.service.start(*(f"--role={role}" for role in roles), module="tests.faults.rigged", **env)
        self.workers[worker] = roles or ROLES
        return worker

    def replace(self, worker):
        """Starts another with the roles and the disk of one that has ended on purpose."""
        return self.start(*self.workers.pop(worker), disk_of=worker)

    def dismiss(self, worker):
        """Ends it with SIGTERM, and returns its roles."""
        status = worker.stop()
        # Python may not have begun to run the command yet.
        assert status == 0 or (status == -signal.SIGTERM and not worker.log), f"SIGTERM gave {status}:\n{worker.log}"
        return self.workers.pop(worker)

    def pick(self):
        return self.rng.choice(list(self.workers))

    def pick_busy(self):
        busy = [worker for worker in self.workers if worker.metric("rejoinder_tasks")]
        return self.rng.choice(busy) if busy else None

    def trap(self, worker, text, patience, cause=lambda: None):
        """Returns whether it went off. It cannot in a worker that holds no busy task."""
        file, sprung = worker.folder / "trap", worker.log.count("TRAP")
        file.with_suffix(".new").write_text(text)
        file.with_suffix(".new").rename(file)
        cause()
        deadline = time.monotonic() + patience
        while worker.log.count("TRAP") == sprung and time.monotonic() < deadline:
            time.sleep(0.05)
        if worker.log.count("TRAP") == sprung:
            file.write_text("")
            time.sleep(6)  # it may have been read just now, and be flushing
        return worker.log.count("TRAP") > sprung

    def crashes(self):
        return [f"{w.folder.name} ended by itself: {w.log.splitlines()[-1:]}" for w in self.workers if not w.running]

    def recover(self, timeout=PATIENCE):
        """Waits until the service has handled the events that were sent until now."""
        self._reach(self.traffic.time, timeout)

    def _reach(self, target, timeout):
        until(lambda: self.crashes() or self.service.time() > target, "the service to catch up", timeout)
        assert not self.crashes(), self.crashes()

    def wait_for_repeats(self):
        def repeats():
            ids = [response["id"] for response in self.service.responses()]
            return len(ids) - len(set(ids))

        until(repeats, "a response to be repeated", 60)

    def verdict(self, timeout=PATIENCE):
        service, end, problems = self.service, self.traffic.end(), []
        for worker in self.workers:
            worker.signal(signal.SIGCONT)
        try:
            self._reach(end, timeout)
        except AssertionError as error:
            problems.append(str(error))
            problems += [f"{worker.folder.name}: {worker.get('/readyz')[1].strip()}" for worker in self.workers]
        expected, actual = service.run(self.traffic.file), service.responses()
        wanted, got = Counter(canonical(expected)), Counter(canonical(actual))
        verdict = Verdict(self.traffic.events, len(expected), self.faults, problems=problems)
        verdict.missing, verdict.wrong = (wanted - got).total(), len(got.keys() - wanted.keys())
        verdict.repeated = got.total() - len(got)
        if wanted == got and _by_session(expected) != _by_session(actual):
            problems.append("the responses of a session are out of order")
        letters = sorted(message.value().decode() for message in service.records(service.topics.dead_letters))
        if letters != sorted(f"bad record {number}" for number in range(self.traffic.bad)):
            problems.append(f"{len(letters)} dead letters for {self.traffic.bad} bad records")
        problems += [f"{w.folder.name} saw late events" for w in service.workers if "late event" in w.log]
        return verdict


def _by_session(responses):
    """Of the rule that has one session for each customer, which is the sink's key."""
    return sorted((r for r in responses if r["type"] == "Repeated"), key=lambda r: r["data"]["customer"])
