"""A running service, as far as it can be read from Kafka. The workers notice nothing of it."""

import time
from collections.abc import Callable, Iterator

from rejoinder.compiler.build import Compiled
from rejoinder.engine.store import Store
from rejoinder.inquiry.recordings import Topics as TopicRecording
from rejoinder_agents.errors import CannotRun
from rejoinder_agents.past import PastRecords
from rejoinder_agents.runtime.probe import Probe
from rejoinder_agents.runtime.table import read_table
from rejoinder_agents.runtime.topics import Topics
from rejoinder_agents.settings import KafkaSettings


class LiveService:
    """`own` is compiled from the files at hand, and gives the application's name. Methods block, and raise CannotRun."""

    def __init__(self, settings: KafkaSettings, own: Compiled) -> None:
        self._settings, self._own, self._topics = settings, own, Topics(own)
        self._group = self._topics.group("inquiry")

    def deployed(self, tracing: bool = False) -> Compiled:
        from rejoinder_agents.versions.store import Versions

        versions = Versions(self._settings, self._own)
        if not (latest := versions.latest()):
            raise CannotRun(f"`{self._topics.name}` has never run on this cluster")
        return versions.compiled(latest.number, tracing=tracing)

    def past(self, back: int | None, tracing: bool) -> tuple[Compiled, TopicRecording]:
        """The deployed application, and what it has read."""
        compiled = self.deployed(tracing)
        return compiled, self.recording(back, compiled)

    def recording(
        self, back: int | None, *readers: Compiled, on_progress: Callable[[int], None] = lambda records: None
    ) -> TopicRecording:
        """The last `back` microseconds of the topics that the applications read; tables from their beginning."""
        now = time.time_ns() // 1000
        sources = [source for compiled in readers for source in compiled.program.sources.values()]
        since = {source.topic.resolve(): None if back is None else now - back for source in sources}
        since |= {source.topic.resolve(): None for source in sources if source.table}
        records = PastRecords(self._settings, self._group, since, on_progress)
        return TopicRecording(records, now - max(source.lateness for source in sources))

    def stores(self, service: str) -> Iterator[tuple[Store, Compiled]]:
        """Each partition's state as of its last checkpoint, one after the other."""
        from rejoinder_agents.versions.store import Versions

        topic, versions = self._topics.changelog(service), Versions(self._settings, self._own)
        for partition in range(Probe(self._settings, self._group).partitions_if_any(topic)):
            store = Store(read_table(self._settings, self._group, topic, partition))
            if store.progress:
                yield store, versions.compiled(store.progress["version"])
