"""Today's tasks on the copy, with no broker."""

import json
from dataclasses import replace

from rejoinder.cluster.versions.ledger import Ledger, decode
from rejoinder.compiler.build import compile_files, compile_folder
from rejoinder.compiler.migration import successor
from rejoinder.formats.envelope.writing import envelope
from rejoinder.formats.messages import PlainMessage
from rejoinder.formats.records import RecordDecoder
from rejoinder.formats.versions import decode_for_each
from rejoinder.kernel.batches import read_watermarks
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.service import ServiceTask
from rejoinder.kernel.store import Store
from tests.release.records import Record

PARTITIONS = 2
WALL = 1_800_000_000 * 10**6


class Resumed:
    """With `restless`, each task is built afresh from its changelog after every checkpoint."""

    def __init__(self, copy, app, restless=False, optimising=True):
        self.copy, self.restless, self.ledger = copy, restless, Ledger()
        for record in copy.topics["pinned.versions"].records:
            self.ledger.add(decode(record.value))
        own, numbers = compile_folder(app, optimising=optimising), range(1, self.ledger.latest + 1)
        self.versions = {n: compile_files(self.ledger.version(n).files, own) for n in numbers}
        self.programs = {1: replace(self.versions[1].program, version=1)}
        for n in numbers[1:]:
            self.programs[n] = successor(self.versions[n - 1], self.versions[n], n, self.ledger.instant(n))
        names = [(role, number) for role in (SENSE, *own.program.services) for number in range(PARTITIONS)]
        self.changelogs = {(r, n): {x.key: x.value for x in self.stored(f"{r}.changelog", n)} for r, n in names}
        self.inboxes = {(r, n): {x.offset: x.value for x in self.stored(f"{r}.inbox", n)} for r, n in names[2:]}
        self.tasks = {name: self.restore(name) for name in names}
        self.checkpoints, self.taken = [], {"said": [], "pager": []}
        self.watermarks = {}

    def stored(self, topic, partition):
        return [record for record in self.copy.topics[f"pinned.{topic}"].records if record.partition == partition]

    def restore(self, name):
        store = Store(dict(self.changelogs[name]))
        program = self.programs[store.progress.version]
        if name[0] == SENSE:
            return SenseTask(program, name[1], PARTITIONS, store, program_of=self.programs.get)
        return ServiceTask(program, *name, PARTITIONS, store)

    def run(self):
        for name, task in self.tasks.items():
            if name[0] == SENSE:
                for source, partition in list(task.sources):
                    self._read_source(task, source, partition)
                task.tick(WALL)
                self.commit(name)
        for _ in range(30):
            for name in self.inboxes:
                self._read_inbox(name)
        assert min(task.watermark for task in self.tasks.values()) == self.copy.until
        return self

    def _unread(self, source, partition):
        if source != "log":
            return [r for r in self.copy.unread if (r.topic, r.partition) == (f"pinned.{source}", partition)]
        [position] = self.stored("log.file.changelog", 0)
        lines = self.copy.files["followed.log"].encode()[json.loads(position.value)["offset"] :]
        return [Record("pinned.log", 0, line) for line in lines.splitlines()]

    def _read_source(self, task, source, partition):
        end, unread = self.copy.topics[f"pinned.{source}"].ends[partition], self._unread(source, partition)
        assert task.sources[source, partition].position >= end - 1  # a commit's marker may be the last
        messages = [PlainMessage(r.value, r.key, None, end + n, r.timestamp) for n, r in enumerate(unread)]
        versions = {number: self.versions[number] for number in task.versions(source, partition)}
        decoders = {n: RecordDecoder(v.program.sources[source], v.application) for n, v in versions.items()}
        offsets, readings = decode_for_each(decoders, partition, messages)
        assert not task.feed_versions(source, partition, offsets, readings, end + len(unread), WALL)
        task.reached_end(source, partition, WALL + 10**6)

    def _read_inbox(self, name):
        task = self.tasks[name]
        for offset, record in self.inboxes[name].items():
            if offset >= task.position:
                task.feed(offset, record)
        for news in self.watermarks.values():
            task.hear(news)
        task.advance(steps=200)
        self.commit(name)
        following = self.programs.get(task.program.version + 1)
        if following and task.watermark >= following.since:
            self.tasks[name] = self.tasks[name].succeeded_by(following)

    def commit(self, name):
        self.checkpoints.append(checkpoint := self.tasks[name].checkpoint())
        for service, partition, record in checkpoint.batches:
            inbox, end = self.inboxes[service, partition], self.copy.topics[f"pinned.{service}.inbox"].ends[partition]
            inbox[end + len(inbox)] = record
        if checkpoint.watermarks:
            self.watermarks[name] = read_watermarks(checkpoint.watermarks)
        rows = self.changelogs[name] | dict(checkpoint.changes)
        self.changelogs[name] = {row: value for row, value in rows.items() if value is not None}
        for response in checkpoint.responses:
            application = self.versions[response.version or checkpoint.version].application
            for sink in response.sinks:
                self.taken[sink].append(json.loads(envelope(application, response.event)))
        if self.restless:
            self.tasks[name] = self.restore(name)
