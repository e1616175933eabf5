"""An application on a broker with ACLs and a real registry, and the levers that an operator has."""

import heapq
import json
import os
import random
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from confluent_kafka.admin import AclBinding, AclBindingFilter

from rejoinder.cluster.catalogue import Catalogue
from rejoinder.cluster.clock import wall
from rejoinder.cluster.local_kafka import jars
from rejoinder.cluster.local_kafka.java import find_java
from rejoinder.formats.responses import reader
from rejoinder.model.times import SECOND, format_time, parse_time
from tests.adapters.secure_kafka import PASSWORD, secure_kafka
from tests.commands import rejoinder
from tests.formats.real_registry import running_registry
from tests.helm.alerts import assert_alerts, scrape
from tests.kafka.service import Service, canonical, until

APP = (Path(__file__).parent / "app.yaml").read_text()
TASKS = 2
USER = "ann"  # the workers'; the site itself comes as a superuser
PATIENCE = 180  # seconds; a busy machine is no fault


@contextmanager
def open_site(folder, seed):
    with secure_kafka(folder) as kafka, running_registry() as registry:
        registry.set_compatibility("BACKWARD")
        with patch.dict(os.environ, REJOINDER_SCHEMA_REGISTRY=registry.url):
            site = Site(kafka, registry, folder, seed)
            try:
                site.start()
                site.send()
                site.catch_up()
                yield site
            finally:
                site.service.close(keep_topics=True)


class Site:
    def __init__(self, kafka, registry, folder, seed):
        self.service, self.registry, self.rng = Service(kafka.plain, folder, APP), registry, random.Random(seed)
        self.name, self.text = self.service.name, (self.service.app / "app.yaml").read_text()
        self._login = {
            "REJOINDER_BROKERS": kafka.sasl,
            "REJOINDER_TLS_CA_FILE": str(kafka.folder / "ca.pem"),
            "REJOINDER_SASL_MECHANISM": "PLAIN",
            "REJOINDER_SASL_USERNAME": USER,
            "REJOINDER_SASL_PASSWORD": PASSWORD,
        }
        self.service.env |= self._login | {"REJOINDER_SESSION_TIMEOUT": "3", "REJOINDER_PARTITIONS": str(TASKS)}
        self._catalogue = Catalogue(self.service.settings)
        for kind in ("topic", "group", "transactional_id"):
            self._acl(kind, f"{self.name}.", "all", "allow", "prefixed")
        self.time, self._orders, self._later = parse_time("2024-01-01T00:00:00Z"), 0, []
        self._lines, self._responses = [], {}  # what `run` gets; what was committed, by its place in Kafka
        self.lost_events = 0
        self.worker, self.began = None, wall()
        for source in ("shop", "side"):
            self.service.create(self.topic(source), TASKS + 1, retention_ms=-1)

    def topic(self, name):
        return f"{self.name}.{name}"

    # Workers and commands

    def start(self):
        self.worker = self.service.start("--role=sense", "--role=rules")
        self.worker.until(lambda: self.worker.get("/readyz")[0] == 200, "the worker to be ready", PATIENCE)

    def stop(self):
        assert self.worker.stop() == 0, self.worker.log

    def restart(self):
        self.stop()
        self.start()

    def command(self, verb, *arguments, **env):
        """With the workers' credentials or a superuser's, by chance."""
        login = self.rng.choice([self._login, {"REJOINDER_BROKERS": self.service.brokers}])
        with patch.dict(os.environ, login | env):
            return rejoinder(verb, self.service.app, *arguments)

    def deploy(self, text, *arguments, **env):
        """The folder then has the first files again, which are the ones that workers start with."""
        file = self.service.app / "app.yaml"
        file.write_text(text)
        try:
            return self.command("deploy", "--base=latest", *arguments, **env)
        finally:
            file.write_text(self.text)

    def roll_back(self, *arguments):
        done = self.command("rollback", 1, "--wait=0", *arguments)
        assert done.status == 0, done.err
        self.await_version()

    def await_version(self):
        def is_in_effect():
            self.send(orders=1)  # an instant is passed only when event time moves
            return self.command("history", "--json").json[-1]["state"] == "in effect"

        self.worker.until(is_in_effect, "the version to be in effect", PATIENCE)

    # Kafka

    def _acl(self, kind, name, right, permission, pattern="literal"):
        binding = AclBinding(kind, name, pattern, f"User:{USER}", "*", right, permission)
        self.service.admin.create_acls([binding])[binding].result()

    def deny(self, right, name, kind="topic", pattern="literal"):
        self._acl(kind, name, right, "deny", pattern)

    def allow_all(self):
        denials = AclBindingFilter("any", None, "any", None, None, "any", "deny")
        self.service.admin.delete_acls([denials])[denials].result()

    def delete(self, topic):
        self.service.admin.delete_topics([topic])[topic].result()
        until(lambda: not self.service.probe.partitions_if_any(topic), f"{topic} to go")

    def set_quota(self, bytes_a_second):
        change = ["--add-config", f"producer_byte_rate={bytes_a_second}"]
        change = change if bytes_a_second else ["--delete-config", "producer_byte_rate"]
        classes = os.pathsep.join(map(str, jars.fetch(jars.pinned(), jars.cache_folder())))
        tool = [find_java(), "-XX:TieredStopAtLevel=1", "-cp", classes, "kafka.admin.ConfigCommand"]
        whom = ["--bootstrap-server", self.service.brokers, "--entity-type=users", f"--entity-name={USER}"]
        subprocess.run([*tool, *whom, "--alter", *change], check=True, capture_output=True)

    # Events and responses

    def send(self, orders=40, lost=False, extra=(), padding=0):
        """Then a tick in every partition. Events that are `lost` are kept from `run`."""
        found = self._catalogue.look([self.topic("shop"), self.topic("side")])
        producer = self.service.producer()

        def produce(source, partition, kind, data):
            self.time += 1  # no ties, whose order would depend on the partitions
            identity = f"e{self.time}" + self.rng.randbytes(padding).hex()
            line = json.dumps({"type": kind, "time": format_time(self.time), "id": identity, "data": data})
            producer.produce(self.topic(source), line, partition=partition)
            self._lines += [] if lost else [line]
            self.lost_events += lost

        for kind, data in (*extra, *self._events(orders)):
            self.time += SECOND // 2
            produce("shop", self.rng.randrange(found[self.topic("shop")].partitions), kind, data)
        self.handled_by, self.time = self.time, self.time + 2 * SECOND
        for source in ("shop", "side"):
            for partition in range(found[self.topic(source)].partitions):
                produce(source, partition, "Tick", {})
        assert producer.flush(60) == 0

    def _events(self, orders):
        for order in range(self._orders, self._orders + orders):
            yield "Placed", {"order": order, "total": self.rng.randrange(100)}
            heapq.heappush(self._later, (order + self.rng.randrange(40), order))
            while self._later and self._later[0][0] <= order:
                yield "Shipped", {"order": heapq.heappop(self._later)[1]}
        self._orders += orders

    def catch_up(self):
        self.worker.until(lambda: self.service.time() > self.handled_by, "the service to catch up", PATIENCE)

    def collect(self, *sinks):
        """Reads the sinks as a consumer would have, before an operator deletes them or their schemas."""
        compiled = self.service.compiled
        for sink in sinks or compiled.program.sinks:
            topic, read = self.topic(sink), reader(compiled.program.sinks[sink], compiled.application)
            identity = self._catalogue.look([topic])[topic].id
            for message in self.service.records(topic):
                if (place := (identity, message.partition(), message.offset())) not in self._responses:
                    self._responses[place] = json.loads(read(message))

    def count(self, sink):
        return len(self.service.records(self.topic(sink)))

    def redrive(self):
        """First until the worker has seen the remedy, so that no more dead letters follow."""
        self.is_well()
        self.catch_up()
        done = self.command("redrive", "--sink=plain", "--sink=typed")
        assert done.status == 0 and "sent" in done.err and "no dead letter" not in done.err, done.err

    # What must show

    def status(self, since):
        return self.command("status", f"--since={(wall() - since) // 1000}ms")

    def shows(self, cause, remedy, alert, topic):
        """In `status`, the log and the alerts."""

        def is_named():
            self.said = self.status(self.began - 10 * SECOND)  # `--since` counts back from when it has connected
            return self.said.status == 1 and cause in self.said.out and remedy in self.said.out

        try:
            self.worker.until(is_named, f"status to say `{cause}` and `{remedy}`", PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.said.out}{self.said.err}") from None
        self.worker.until(lambda: topic in self.worker.log, f"the log to name {topic}")
        self.worker.until(lambda: self._is_exported(alert), f"the metric behind {alert}")
        assert_alerts(self._scraped, firing=[alert])

    def _is_exported(self, alert):
        """By this mistake, and not an earlier one."""
        self._scraped = scrape(self.worker)
        if alert == "RejoinderNeedsAnOperator":
            return any(series.startswith("rejoinder_trouble") for series in self._scraped.values)
        times = (value for series, value in self._scraped.values.items() if series.startswith("rejoinder_last_loss"))
        return max(times, default=0) * SECOND > self.began

    def is_well(self):
        self.worker.until(lambda: self.status(wall()).status == 0, "status to find all well", PATIENCE)

    def verdict(self):
        """How the committed responses differ from those of `run`, and how many that gives."""
        self.time += 60 * SECOND
        self.send(orders=0)
        self.catch_up()
        self.collect()
        (file := self.service.folder / "events.jsonl").write_text("\n".join(self._lines))
        wanted, got = Counter(canonical(self.service.run(file))), Counter(canonical(self._responses.values()))
        return {"missing": (wanted - got).total(), "surplus": (got - wanted).total(), "responses": wanted.total()}
