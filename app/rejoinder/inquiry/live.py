"""A running service, as far as it can be read from Kafka. The workers notice nothing of it."""

import time
from collections.abc import Callable, Iterable, Iterator

from rejoinder.cluster import late_log
from rejoinder.cluster.corrections import Corrections
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.operating.status import LOSSES_SHOW_FOR, Status, read_status
from rejoinder.cluster.past import PastRecords
from rejoinder.cluster.probe import Probe
from rejoinder.cluster.progress import key_of, read_reports, reports_in
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import read_table
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.versions.store import Versions
from rejoinder.compiler.build import Compiled
from rejoinder.inquiry.topics import TopicRecording
from rejoinder.kernel.history import HistoryRecord, Updates, read_history
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE, Program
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

    def past(self, back: int | None, tracing: bool) -> tuple[Compiled, TopicRecording]:
        """The latest version in force, and what the service has read, with the versions that handled it."""
        latest, since = self.deployed(tracing), DAWN if back is None else time.time_ns() // 1000 - back
        in_effect = self.in_effect(since, tracing)
        recording = self.recording(back, latest, *(version for version, _ in in_effect))
        has_learned = self._versions.topic.ledger.responds_from > DAWN
        recording.in_effect = in_effect if in_effect[1:] or has_learned else []
        return in_effect[-1][0] if in_effect else latest, recording

    def in_effect(self, since: int, tracing: bool) -> list[tuple[Compiled, Program]]:
        return [(self._versions.compiled(p.version, tracing), p) for p in self._versions.programs(tracing, since)]

    def committed_time(self) -> int:
        """All responses before it are committed."""
        rows = read_table(self._settings, self._group, self._topics.progress, 0)
        services = {name for n in self._versions.running() for name in self._versions.compiled(n).program.services}
        topics = self._present_topics()
        partitions = Probe(self._settings, self._group).partitions(topics.changelog(SENSE))
        reports = reports_in(rows, topics.epoch.number)
        keys = [key_of(role, number) for role in (SENSE, *services) for number in range(partitions)]
        return min(reports[key].watermark if key in reports else DAWN for key in keys)

    def _present_topics(self) -> Topics:
        return Topics(self._own, self._versions.topic.catch_up().epoch)

    def responses(self, versions: Iterable[Compiled]) -> PastRecords:
        topics = [topic for version in versions for topic in Topics(version).sinks.values()]
        return PastRecords(self._settings, self._group, dict.fromkeys(topics))

    def corrections(self) -> Corrections:
        return Corrections(self._settings, self._topics)

    def recording(
        self, back: int | None, *readers: Compiled, on_progress: Callable[[int], None] = lambda records: None
    ) -> TopicRecording:
        """The last `back` microseconds of the topics that the applications read; tables from their beginning."""
        now, log = time.time_ns() // 1000, self._topics.late
        sources = [source for compiled in readers for source in compiled.program.sources.values()]
        tables = {source.topic.resolve(): None for source in sources if source.table}
        since = {source.topic.resolve(): None if back is None else now - back for source in sources} | tables
        records = PastRecords(self._settings, self._group, since | {log: None}, on_progress)
        decided = late_log.decisions_in(message.value() for message in records.messages(log))
        caveats = [
            f"{topic} had older records, which {'are gone' if back is None else 'are gone or lie before --since'}; "
            "what they left in sessions and business objects is missing here"
            for topic in records.partial
            if topic != log and topic not in tables
        ]
        caveats += [f"the source `{name}` had another topic, or was read twice" for name in sorted(decided.restarted)]
        return TopicRecording(records, decided, self._present(now, sources), caveats)

    def _present(self, now: int, sources: list[Source]) -> int:
        """How far a service that keeps up has come by now."""
        has_run = Probe(self._settings, self._group).partitions_if_any(self._topics.progress)
        reports = read_reports(self._settings, self._topics).values() if has_run else ()
        parts = [part for report in reports for part in report.sources]
        stalled = [part.time for part in parts if part.waits_for == "stall"]
        return min([*stalled, *(now - each.lateness for each in parts), *(now - each.lateness for each in sources)])

    def history(self) -> Iterator[Updates]:
        """The updates that the history topic still holds, of all objects."""
        topic = self._topics.history
        past = PastRecords(self._settings, self._group, {topic: None})
        return read_history(HistoryRecord(m.key() or b"", m.value() or b"") for m in past.messages(topic))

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
