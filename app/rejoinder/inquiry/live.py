"""A running service, as far as it can be read from Kafka. Its workers notice only `ask`."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from rejoinder.cluster import late_log, lookups
from rejoinder.cluster.corrections import Corrections
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.operating.status import LOSSES_SHOW_FOR, Status, read_status
from rejoinder.cluster.past import PastRecords, Sieve
from rejoinder.cluster.probe import Probe
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import read_table
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.versions.store import Versions
from rejoinder.compiler.build import Compiled
from rejoinder.inquiry.committed import read_committed
from rejoinder.inquiry.narrowing import About, Telltales, telltales
from rejoinder.inquiry.topics import TopicRecording
from rejoinder.kernel.history import HistoryRecord, Updates, read_history
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import Program
from rejoinder.kernel.store import Store
from rejoinder.model.channels import Source
from rejoinder.planner.restoring import restore


class LiveService:
    """`own`, compiled from the files at hand, gives the application's name. Methods block, and raise CannotRun."""

    def __init__(self, settings: KafkaSettings, own: Compiled) -> None:
        self._settings, self._own, self._topics = settings, own, Topics(own)
        self._group = self._topics.group("inquiry")
        self._versions = Versions(settings, own)

    def deployed(self, tracing: bool = False) -> Compiled:
        if not (current := self._versions.current()):
            raise CannotRun(f"`{self._topics.name}` has never run on this cluster")
        return self._versions.compiled(current.number, tracing=tracing)

    def status(self, since: int = LOSSES_SHOW_FOR) -> Status:
        self.deployed()
        return read_status(self._settings, self._versions, since)

    def past(
        self, back: int | None, tracing: bool, *others: Compiled, about: About | None = None
    ) -> tuple[Compiled, TopicRecording]:
        """The latest version in force, and what the service has handled, with the versions that did.

        The recording also has the source topics of the `others`. With `about`, it may lack what is of no use to that.
        """
        self.deployed()
        committed = read_committed(self._settings, self._versions, self._group)
        in_effect = self.in_effect(DAWN if back is None else time.time_ns() // 1000 - back, tracing)
        versions = [version for version, _ in in_effect]
        recording = self.recording(back, *versions, *others, signs=telltales(versions, *about) if about else None)
        recording.now = recording.horizon = committed.time
        recording.positions = committed.positions
        latest, program = in_effect[-1]
        if in_effect[1:] or self._versions.topic.ledger.responds_from > DAWN:
            recording.in_effect = in_effect
            return latest, recording
        return replace(latest, program=replace(latest.program, version=program.version)), recording

    def compiled(self, number: int) -> Compiled:
        return self._versions.compiled(number)

    def in_effect(self, since: int, tracing: bool) -> list[tuple[Compiled, Program]]:
        return [(self._versions.compiled(p.version, tracing), p) for p in self._versions.programs(tracing, since)]

    def _present_topics(self) -> Topics:
        return Topics(self._own, self._versions.topic.catch_up().epoch)

    def responses(self, versions: Iterable[Compiled]) -> PastRecords:
        topics = [topic for version in versions for topic in Topics(version).sinks.values()]
        return PastRecords(self._settings, self._group, dict.fromkeys(topics))

    def corrections(self) -> Corrections:
        return Corrections(self._settings, self._topics)

    def recording(
        self, back: int | None, *readers: Compiled, signs: Mapping[str, Telltales] | None = None
    ) -> TopicRecording:
        """The last `back` microseconds of the topics that the applications read; tables from their beginning.

        Of a topic that has `signs`, it keeps only the records that show them, and those at which lateness was decided.
        """
        now, log = time.time_ns() // 1000, self._topics.late
        sources = [source for compiled in readers for source in compiled.program.sources.values()]
        tables = {source.topic.resolve(): None for source in sources if source.table}
        since = {source.topic.resolve(): None if back is None else now - back for source in sources} | tables
        sieves = self._sieves(signs, sources) if signs else {}
        records = PastRecords(self._settings, self._group, since | {log: None}, sieves=sieves)
        decided = late_log.decisions_in(message.value() for message in records.messages(log))
        caveats = [
            f"{topic} had older records, which {'are gone' if back is None else 'are gone or lie before --since'}; "
            "what they left in sessions and business objects is missing here"
            for topic in records.partial
            if topic != log and topic not in tables
        ]
        caveats += [f"the source `{name}` had another topic, or was read twice" for name in sorted(decided.restarted)]
        return TopicRecording(records, decided, now - max((source.lateness for source in sources), default=0), caveats)

    def _sieves(self, signs: Mapping[str, Telltales], sources: list[Source]) -> dict[str, Sieve]:
        log = self._topics.late
        decided = late_log.decisions_in(
            m.value() for m in PastRecords(self._settings, self._group, {log: None}).messages(log)
        )
        late: dict[str, set[int]] = {topic: set() for topic in signs}  # of any partition, which does no harm
        for source in (source for source in sources if source.topic.resolve() in signs):
            late[source.topic.resolve()].update(*(at for (name, _), at in decided.late.items() if name == source.name))
        return {topic: partial(signs[topic].sift, also=late[topic]) for topic in signs}

    def history(self) -> Iterator[Updates]:
        """The updates that the history topic still holds, of all objects."""
        topic = self._topics.history
        past = PastRecords(self._settings, self._group, {topic: None})
        return read_history(HistoryRecord(m.key() or b"", m.value() or b"") for m in past.messages(topic))

    def ask(self, question: lookups.Question) -> lookups.Found | None:
        """None if the workers do not tell."""
        return lookups.ask(self._settings, self._present_topics(), question)

    def stores(self, service: str) -> Iterator[tuple[Store, Compiled]]:
        """Each partition's state as of its last checkpoint, one after the other."""
        topic = self._present_topics().changelog(service)
        for partition in range(Probe(self._settings, self._group).partitions_if_any(topic)):
            store = Store(read_table(self._settings, self._group, topic, partition))
            if store.is_empty:
                continue
            version = store.progress.version
            if store.lacks_migration and (migration := self._versions.program(version, migrating=True).migration):
                migration.resume(store)
            restore(self._versions.compiled(version).plan, store, service)
            yield store, self._versions.compiled(version)
