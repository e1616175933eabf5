"""Asks the cluster which source topics there are, and where their partitions end."""

from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaException

from rejoinder.cluster.catalogue import READ, TopicFacts
from rejoinder.cluster.clock import wall
from rejoinder.cluster.probe import END, Partition, Probe
from rejoinder.cluster.reader import Cursor
from rejoinder_agents.runtime.deployment import Deployment


class Survey(NamedTuple):
    """What the cluster said of the source topics, in answer to questions sent after `asked`."""

    asked: int
    topics: dict[str, TopicFacts]  # asked after the ends, which therefore are those of a topic with this id or older
    ends: dict[Partition, int]
    answered: int
    files: dict[tuple[str, int], int | None]  # for followed files: `Follower.read_until`, as it was before `asked`


class Surveyor:
    def __init__(self, deployment: Deployment, group: str) -> None:
        self._watch, self._new_probe = deployment.watch, partial(Probe, deployment.settings, group)
        self._probe = self._new_probe()
        self._known: dict[str, TopicFacts] = {}

    def ask(
        self, topics: set[str], cursors: list[Cursor], files: dict[tuple[str, int], int | None]
    ) -> tuple[Survey, bool]:
        """Blocks. Also says whether it saw an outage. A topic that is deleted or forbidden is none."""
        asked, failure = wall(), None
        try:
            ends = self._probe.offsets([(c.topic, c.partition) for c in cursors if self._can_ask(c)], END)
        except KafkaException as error:
            ends, failure = dict[Partition, int](), error
        before, self._known = self._known, self._watch.look(topics)
        if any(_access(facts) != _access(before.get(topic, facts)) for topic, facts in self._known.items()):
            self._probe = self._new_probe()  # the old one remembers the topic as it was
            return Survey(wall(), self._known, {}, wall(), files), False
        if failure:
            self._probe = self._new_probe()
            raise failure
        return Survey(asked, self._known, ends, wall(), files), self._probe.saw_outage()

    def _can_ask(self, cursor: Cursor) -> bool:
        facts = self._known.get(cursor.topic) or self._watch.facts.get(cursor.topic, TopicFacts())
        return facts.allows(READ) and facts.id == cursor.topic_id and cursor.partition < facts.partitions


def _access(facts: TopicFacts) -> tuple[str, int, bool]:
    return facts.id, facts.partitions, facts.allows(READ)
