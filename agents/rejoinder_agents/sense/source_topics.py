"""What a task of sense knows of its sources' topics: which ones its positions are in, and which can be read."""

import time

from rejoinder.cluster.catalogue import TopicFacts
from rejoinder.cluster.clock import wall
from rejoinder.cluster.probe import BEGINNING, END, Partition, Probe
from rejoinder.kernel.dealing import to_all
from rejoinder.kernel.sense.owners import task_of
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.values import Rows
from rejoinder.model.channels import Source
from rejoinder.model.times import MILLISECOND

ASK_AGAIN = 1  # seconds after a registry has failed


class SourceTopics:
    """Everything here is by the name of a source. `adopt` must come first."""

    def __init__(self) -> None:
        self.unreadable: set[str] = set()  # the topic is gone, forbidden, or no longer the same
        self._undecodable: dict[str, float] = {}  # when to ask the registry again
        self._abandoned: set[str] = set()
        self._read_from: set[str] = set()  # topics, since the last checkpoint began

    def adopt(self, task: SenseTask, names: dict[str, str]) -> None:
        self._task = task
        self._names = names
        self._ids = Rows(task.store, "topic ids", to_all)
        for source in set(self._ids) - names.keys():
            self.forget(source)

    def id_of(self, source: str) -> str:
        """Empty if it is not known yet."""
        return str(self._ids.get(source, ""))

    def identify(self, source: str, facts: TopicFacts) -> bool:
        """Whether the id was unknown."""
        if is_new := source not in self._ids:
            self._ids.put(source, facts.id)
        return is_new

    def forget(self, source: str) -> None:
        self._ids.pop(source)

    def is_recreated(self, source: str, facts: TopicFacts) -> bool:
        """State that has no id yet shows it only by partitions that are gone."""
        if not facts.partitions:
            return False
        has_fewer = any(name == source and number >= facts.partitions for name, number in self._task.sources)
        return has_fewer or self._ids.get(source, facts.id) != facts.id

    def new_partitions(self, source: str, facts: TopicFacts) -> list[int]:
        task = self._task
        first = (task.partition - task_of(source, 0, task.partitions)) % task.partitions  # they are dealt in turn
        own = range(first, 0 if source in self.unreadable else facts.partitions, task.partitions)
        return [number for number in own if (source, number) not in task.sources]

    def rest(self, source: str) -> None:
        """Its registry has failed."""
        self._undecodable[source] = time.monotonic() + ASK_AGAIN

    def decoded(self, source: str) -> None:
        self._undecodable.pop(source, None)

    def can_read(self, source: str) -> bool:
        return source not in self.unreadable and time.monotonic() >= self._undecodable.get(source, 0)

    @property
    def holds_time(self) -> bool:
        """Time waits for a source that cannot be read, also in a task that has none of its partitions yet."""
        return not (self.unreadable - self._abandoned).isdisjoint(self._task.source_settings)

    def abandon_removed(self) -> set[str]:
        """A deploy that removes a source is the way out when it cannot be read. Returns those that it gives up now."""
        removed = self._task.source_settings.keys() - self._task.program.sources.keys()
        self._abandoned &= removed
        given_up = removed & {*self.unreadable, *self._undecodable} - self._abandoned
        for source in given_up:
            self._task.abandon(source)
        self._abandoned |= given_up
        return given_up

    def note_read(self, topic: str) -> None:
        self._read_from.add(topic)

    def take_ids_read(self) -> dict[str, str]:
        """Ids never come back. So if a topic still has its id at the commit, all that was fetched came from it."""
        ids = {self._names[source]: self._ids[source] for source in self._ids}
        read_from, self._read_from = self._read_from, set()
        return {topic: ids[topic] for topic in read_from & ids.keys()}


def start_of(source: Source, place: Partition, probe: Probe) -> int:
    """The offset at which a new source begins."""
    if source.table or source.start == "earliest":
        return probe.offsets([place], BEGINNING)[place]
    if isinstance(source.start, str):
        return probe.offsets([place], END)[place]
    return probe.offsets_since([place], (wall() - source.start) // MILLISECOND)[place]
