"""Removes what an application keeps in Kafka for itself. Sources, sinks and dead letters stay."""

import re
import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.operating.status import workers_in
from rejoinder.cluster.probe import Probe, describe
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import SUFFIX, Topics

_TIMEOUT = 30


class Reset:
    def __init__(self, settings: KafkaSettings, topics: Topics) -> None:
        Probe(settings, topics.group("reset")).reach(topics.progress)
        self._admin = AdminClient(settings.for_librdkafka())
        # One word only: `shop.eu.sense.changelog` belongs to the application `shop.eu`, not to `shop`.
        of_a_role = re.compile(re.escape(topics.name) + r"\.([\w-]+)\.(?:inbox|changelog|outbox)" + SUFFIX)
        others = {*topics.sources.values(), *topics.sinks.values(), topics.dead_letters} - set(topics.outboxes)
        existing = self._existing() - others
        self.topics = sorted(topic for topic in existing if topic in topics.own(1) or of_a_role.fullmatch(topic))
        changelogs = filter(None, (of_a_role.fullmatch(topic) for topic in self.topics if "changelog" in topic))
        groups = {topics.group(found[1]) + suffix for found in changelogs for suffix in ("", found[2] or "")}
        self._groups = sorted(groups.union(map(topics.group, topics.roles)))
        self._refuse_while_running()

    def _existing(self) -> set[str]:
        return set(self._admin.list_topics(timeout=_TIMEOUT).topics)

    def _refuse_while_running(self) -> None:
        if busy := [group for group, workers in workers_in(self._admin, self._groups).items() if workers != 0]:
            raise CannotRun(f"workers may still run in {', '.join(busy)}; stop them first")

    def carry_out(self) -> None:
        self._refuse_while_running()
        for topic, done in self._admin.delete_topics(self.topics, request_timeout=_TIMEOUT).items():
            try:
                done.result()
            except KafkaException as error:
                raise CannotRun(f"cannot delete {topic}: {describe(error)}. Run this again before a worker") from None
        for removal in self._admin.delete_consumer_groups(self._groups, request_timeout=_TIMEOUT).values():
            removal.exception()  # their offsets only inform, so one that is missing or refused does no harm
        deadline = time.monotonic() + _TIMEOUT
        while not self._existing().isdisjoint(self.topics) and time.monotonic() < deadline:
            time.sleep(0.1)
