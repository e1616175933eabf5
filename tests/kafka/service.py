"""An application on a real broker, driven through the command line as a user would."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from rejoinder.cluster.local_kafka.node import HOST, Leash, free_ports
from rejoinder.cluster.probe import END, Probe, new_consumer
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.tail import Tail
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.versions.topic import VersionsTopic
from rejoinder.compiler.build import compile_folder
from rejoinder.formats.responses import reader
from rejoinder.kernel.order import DAWN
from rejoinder.model.times import format_time

ROOT = Path(__file__).parents[2]


def until(condition, what, timeout=90):
    """Returns the condition's first true value. The timeout only keeps a failure from hanging."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def envelope(kind, at, **data):
    return json.dumps({"type": kind, "time": format_time(at), "id": uuid.uuid4().hex[:12], "data": data})


def canonical(responses):
    return sorted(json.dumps(response, sort_keys=True) for response in responses)


def private_copy(example, folder):
    """Of an application in topologies/, with a name and topics that no other test uses."""
    name = f"{example.name}-{uuid.uuid4().hex[:8]}"
    shutil.copytree(ROOT / "schemas", folder / "schemas")
    app = shutil.copytree(example, folder / "topologies" / name)
    for file in app.glob("*.yaml"):
        file.write_text(file.read_text().replace("topic: ", f"topic: {name}."))
    return app


class WorkerProcess:
    def __init__(self, command, folder, env, disk_of=None):
        (self.port,) = free_ports(1)
        self.folder = folder
        folder.mkdir()
        if disk_of:
            state = (disk_of.folder / "state").resolve()
            state.mkdir(exist_ok=True)
            (folder / "state").symlink_to(state)
        with (folder / "log").open("wb") as log:
            command = [*command, f"--port={self.port}", f"--data-dir={folder}"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=env, cwd=ROOT, start_new_session=True)
        self._leash = Leash("kill", "-9", str(self.process.pid))

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def running(self):
        if self.process.poll() is not None:
            self._leash.release()
        return self.process.returncode is None

    def get(self, path):
        """The status and the body; status 0 if nothing answers."""
        connection = HTTPConnection(HOST, self.port, timeout=5)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError:
            return 0, ""
        finally:
            connection.close()

    def metric(self, name, **labels):
        """The sum of its samples that have these labels."""
        return sum(sample.value for sample in self._samples(name) if labels.items() <= sample.labels.items())

    def tasks(self):
        """Those of sense and of services that have a time, as pairs of role and number."""
        return self._tasks_in("rejoinder_watermark_seconds")

    def standbys(self):
        return self._tasks_in("rejoinder_standby_lag_offsets")

    def _tasks_in(self, name):
        return {(sample.labels["role"], int(sample.labels["partition"])) for sample in self._samples(name)}

    def _samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples if sample.name == name]

    def until(self, condition, what, timeout=90):
        def holds():
            assert self.running, f"the worker ended with {self.process.returncode}:\n{self.log}"
            return condition()

        return until(holds, what, timeout)

    def ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200, "the worker to be ready")
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=60):
        until(lambda: not self.running, "the worker to end", timeout)
        return self.process.returncode

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()


class Service:
    """`app` is a folder, or YAML in which NAME stands for a name that no other test uses."""

    def __init__(self, brokers, folder, app):
        self.brokers, self.folder, self.app, self.workers = brokers, folder, app, []
        if isinstance(app, str):
            self.app = folder / f"test-{uuid.uuid4().hex[:8]}"
            self.app.mkdir()
            (self.app / "app.yaml").write_text(app.replace("NAME", self.app.name))
        self.compiled = compile_folder(self.app)
        self.topics, self.settings = Topics(self.compiled), KafkaSettings(brokers=brokers)
        self.name, self.source = self.topics.name, next(iter(self.topics.sources.values()))
        self.env = os.environ | {"REJOINDER_BROKERS": brokers}
        self.admin = AdminClient(self.settings.for_librdkafka())
        self.probe = Probe(self.settings, "test", timeout=30)
        self._progress, self._reports, self._tasks = None, {}, {}  # the last by epoch

    @cached_property
    def _versions(self):
        return VersionsTopic(self.settings, self.topics)

    def command(self, verb, *arguments, module="rejoinder"):
        return [sys.executable, "-m", module, verb, str(self.app), *map(str, arguments)]

    def cli(self, verb, *arguments):
        command = self.command(verb, *arguments)
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=1800)

    def run(self, *arguments):
        """The responses of `rejoinder run`."""
        done = self.cli("run", *arguments)
        assert done.returncode in (0, 1), done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def start(self, *arguments, module="rejoinder", disk_of=None, **env):
        """With `disk_of`, it keeps its state in the same folder as that worker."""
        folder, command = self.folder / f"worker-{len(self.workers)}", self.command("worker", *arguments, module=module)
        self.workers.append(WorkerProcess(command, folder, self.env | env, disk_of))
        return self.workers[-1]

    def create(self, topic, partitions, **config):
        settings = {name.replace("_", "."): str(value) for name, value in config.items()}
        self.admin.create_topics([NewTopic(topic, partitions, config=settings)])[topic].result()
        until(lambda: self.probe.partitions_if_any(topic), topic)
        self.probe.offsets([(topic, number) for number in range(partitions)], END)  # waits for the leaders

    def producer(self, **config):
        settings = {name.replace("_", "."): value for name, value in config.items()}
        producer = Producer(self.settings.for_librdkafka() | {"enable.idempotence": True} | settings)
        producer.list_topics(self.source, 30)
        return producer

    def send(self, *values, partition=0, topic=None, **record):
        producer = self.producer()
        for value in values:
            producer.produce(topic or self.source, value, partition=partition, **record)
        assert producer.flush(30) == 0

    def reports(self):
        """The latest committed report that has arrived from each task. It does not wait."""
        if self._progress is None and self.probe.partitions_if_any(self.topics.progress):
            self._progress = new_consumer(self.settings, "test", {"fetch.min.bytes": 2**16})
            self._progress.assign([TopicPartition(self.topics.progress, 0, OFFSET_BEGINNING)])
        if self._progress is not None:
            rows = {m.key(): m.value() for m in self._progress.consume(1_000_000, 0) if not m.error()}
            self._reports |= {
                key.decode(): value and json.loads(value) for key, value in rows.items() if key[:1] != b"!"
            }
            self._reports = {key: report for key, report in self._reports.items() if report}
        return self._reports

    def epoch(self):
        return self._versions.catch_up().epoch

    def time(self):
        """All responses before this time are committed."""
        with suppress(KafkaException):
            if reports := self.reports():
                newest = max(report.get("epoch", 0) for report in reports.values())
                if newest not in self._tasks:
                    topics = Topics(self.compiled, self._versions.catch_up().epochs[newest])
                    self._tasks[newest] = self.probe.partitions(topics.changelog("sense"))
                times = [report["watermark"] for report in reports.values() if report.get("epoch", 0) == newest]
                if len(times) >= (1 + len(self.compiled.program.services)) * self._tasks[newest]:
                    return min(times)
        return DAWN

    def wait_for_time(self, time, timeout=90):
        self.workers[-1].until(lambda: self.time() > time, f"the service to pass {format_time(time)}", timeout)

    def records(self, topic):
        """Its committed records."""
        found = []
        for _ in Tail(self.settings, "test", {topic: [found.append]}, new=False).existing():
            pass
        return found

    def responses(self):
        """Those committed, as envelopes; each partition's are in order."""
        sinks, application = self.compiled.program.sinks, self.compiled.application
        readers = {topic: reader(sinks[name], application) for name, topic in self.topics.sinks.items()}
        return [json.loads(read(message)) for topic, read in readers.items() for message in self.records(topic)]

    def wait_for_responses(self, count):
        self.workers[-1].until(lambda: len(self.responses()) >= count, f"{count} responses")
        return self.responses()

    def close(self, keep_topics=False):
        for worker in self.workers:
            worker.kill()
        if keep_topics:
            return
        topics = self.topics
        ours = {*topics.sources.values(), *topics.sinks.values(), *topics.of_tasks()}
        for epoch in self._versions.ledger.epochs[1:] if "_versions" in vars(self) else ():
            ours.update(topics.of_epoch(epoch, self.compiled.program.services))
        ours |= {topics.progress, topics.watermarks, topics.dead_letters, topics.versions, topics.late, topics.workers}
        ours.add(topics.lookups)
        for done in self.admin.delete_topics([*ours], request_timeout=10).values():
            with suppress(KafkaException):
                done.result()
