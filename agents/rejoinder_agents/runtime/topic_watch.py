"""Watches the topics that a worker uses, so that one which is gone or forbidden is never taken for an outage."""

import asyncio
import math
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaException

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.catalogue import WRITE, TopicFacts
from rejoinder.cluster.durability import weakness
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.needs import REDRIVE, Need, Use, unmet
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.troubles import Trouble
from rejoinder_agents.runtime.outage import OutageWatch
from rejoinder_agents.runtime.troubles import Troubles

USUALLY, IN_TROUBLE, DURABILITY = 5, 1, 60  # seconds between two looks
SECOND_LOOK = 1  # seconds later, since brokers learn of a new topic one by one
REJECTED_FOR = 60  # seconds for which a topic that rejects records gets none


class _Rejection(NamedTuple):
    time: float  # by the monotonic clock
    trouble: Trouble | None  # None the first time


class TopicWatch:
    """Threads may share it. `in_use` gives the topics of the versions that run."""

    def __init__(
        self, administrator: Administrator, troubles: Troubles, in_use: Callable[[], list[Topics]], partitions: int
    ) -> None:
        self._administrator, self._troubles = administrator, troubles
        self._in_use, self._partitions = in_use, partitions
        self._rejections: dict[str, _Rejection] = {}
        self.facts: dict[str, TopicFacts] = {}  # the latest of each
        self.stops_tasks = False  # whether one of the application's own topics cannot be used

    def look(self, topics: Collection[str]) -> dict[str, TopicFacts]:
        """Blocks, and raises KafkaException."""
        found = self._administrator.catalogue.look(topics)
        were_there = (topic for topic in found if topic not in self.facts or self.facts[topic].partitions)
        if gone := [topic for topic in were_there if not found[topic].partitions]:
            time.sleep(SECOND_LOOK)
            found |= self._administrator.catalogue.look(gone)
        self.facts = self.facts | found
        return found

    def refresh(self) -> bool:
        """Blocks, and raises KafkaException. Returns whether all is well."""
        versions = self._in_use()
        needs = list(dict.fromkeys(need for topics in versions for need in topics.needs))
        found = self.look({need.topic for need in needs})
        wanted = {topic: spec for topics in versions for topic, spec in topics.own(self._partitions).items()}
        for need in needs:
            if need.use in (Use.LOG, Use.OUTBOX) and found[need.topic] == TopicFacts():
                with suppress(CannotRun):
                    self._administrator.create({need.topic: wanted[need.topic].settings}, wanted[need.topic].partitions)
                    found |= self.look([need.topic])
        self._troubles.set("topics", troubles := unmet(needs, found))
        self.stops_tasks = bool(unmet([need for need in needs if need.use in (Use.STATE, Use.LOG)], found))
        return not troubles

    def refusal(self, sink_topic: str) -> Trouble | None:
        """Why it takes no response now. It blocks if the topic was never looked at."""
        facts = self.facts.get(sink_topic) or self.look([sink_topic])[sink_topic]
        rejection = self._rejections.get(sink_topic)
        if rejection and rejection.trouble and time.monotonic() - rejection.time < REJECTED_FOR:
            return rejection.trouble
        return Need(sink_topic, Use.SINK, (WRITE,)).unmet(facts)

    def note_rejection(self, topic: str, reason: str) -> None:
        """The first may come of a setting that has changed, which the task learns when it starts again."""
        before = self._rejections.get(topic, _Rejection(-math.inf, None))
        remedy = f"Mend the topic's settings, or deploy a version whose responses it takes; {REDRIVE}"
        trouble = Trouble("sink", topic, f"the sink topic {topic} rejects records: {reason}", remedy)
        is_repeated = time.monotonic() - before.time < 5 * REJECTED_FOR
        self._rejections[topic] = _Rejection(time.monotonic(), trouble if is_repeated else None)

    async def run(self, outage: OutageWatch, wanted_copies: int | None) -> None:
        judged = -math.inf
        while True:
            await outage.up.wait()
            is_well = False
            with suppress(KafkaException):  # an outage is reported by itself
                is_well = await asyncio.to_thread(self.refresh)
                if time.monotonic() - judged > DURABILITY:
                    await asyncio.to_thread(self._judge_durability, wanted_copies)
                    judged = time.monotonic()
            await asyncio.sleep(USUALLY if is_well else IN_TROUBLE)

    def _judge_durability(self, wanted_copies: int | None) -> None:
        topics = {topic for version in self._in_use() for topic in version.vital}
        weak = weakness(self._administrator, topics, wanted_copies)
        self._troubles.set("durability", [weak.trouble] if weak and weak.is_avoidable else [])
