"""The cluster without a broker, with deploys: its tasks agree on each instant as workers do, and crash at any point."""

from dataclasses import replace

from rejoinder.compiler.build import compile_context, stored_context
from rejoinder.compiler.migration import successor
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.kernel.sense.owners import task_of
from rejoinder.kernel.sense.task import SenseTask
from rejoinder.kernel.service import ServiceTask
from rejoinder.kernel.store import Store
from tests.properties.simulation import EVENT_BYTES, Cluster


class ChangingCluster(Cluster):
    """`versions` are compiled applications, and `logs` gives for each of them the events of every source partition."""

    def __init__(self, versions, logs, until, partitions, seed, **faults):
        self.versions, self.logs = dict(enumerate(versions, 1)), dict(enumerate(logs, 1))
        self.programs = {1: replace(versions[0].program, version=1)}  # those that have an instant
        self.proposals, self.stored = {}, 1
        every_stage = tuple(stage for version in versions for stage in version.program.stages)
        super().__init__(replace(versions[0].program, stages=every_stage), logs[0], until, partitions, seed, **faults)
        events = sum(map(len, logs[0].values()))
        self.due = sorted(self.random.randrange(events * 3 // 4) for _ in versions[1:])  # in events read

    def _begin(self, *topics):
        self.first_version = self.stored  # of a task that has inherited nothing
        super()._begin(*topics)

    def _restore(self, name):
        role, number = name
        store = Store(self._saved(name))
        program = self._program_for(name, store.progress.version if not store.is_empty else self.first_version)
        if role != SENSE:
            return ServiceTask(program, role, number, self.partitions, store)
        task = SenseTask(program, number, self.partitions, store, program_of=self.programs.get)
        for source, partition in self.topics:
            if task_of(source, partition, self.partitions) == number and (source, partition) not in task.sources:
                task.add_partition(source, partition, 0)
        return task

    def _program_for(self, name, version):
        return self.programs[version]

    def _may_rescale(self):
        return all(task.oldest_version == self.stored for task in self.tasks.values())

    def _turn(self, name):
        read = sum(part.position for part in self._parts())
        if not self.children:
            self.stored = max(self.stored, 1 + sum(read >= due for due in self.due))
        task = self.tasks[name]
        following = self.programs.get(task.program.version + 1)
        if name[0] == SENSE and self.stored > task.program.version and self.random.random() < 0.6:
            task.propose()
        ready = task.proposal is not None if name[0] == SENSE else following and task.is_ready_for(following)
        if following and ready and self.random.random() < 0.6:
            self._commit(name, task)
            if name[0] != SENSE and not self.tasks[name].is_ready_for(following):
                return  # it was restored, and must read its share again
            self.tasks[name] = self.tasks[name].succeeded_by(self._program_for(name, following.version))
            self.seen["changes"] += 1
            self.seen["changes while looking ahead"] += name[0] == SENSE and any(
                part.look_ahead.spans for part in task.sources.values()
            )
        super()._turn(name)

    def _read_sources(self, name, task):
        agreed = len(self.programs) == len(self.versions)
        for (source, partition), part in () if task.stands_still else task.sources.items():
            start, length = part.position, len(self.topics[source, partition])
            if start == length and agreed:  # or every instant would be the wall clock's, after all events
                task.reached_end(source, partition, self.wall)
            elif start < length and self.random.random() < 0.5:
                end = min(length, start + self.random.choice([1, 1, 2, 3]))
                log_end = self._await(task, source, partition, self.topics[source, partition][start:end])
                readings = {n: self.logs[n][source, partition][start:end] for n in task.versions(source, partition)}
                rest = end, self.wall, (end - start) * EVENT_BYTES, log_end
                if len(readings) > 1:
                    self.seen["read for several versions"] += 1
                    refused = task.feed_versions(source, partition, range(start, end), readings, *rest)
                else:
                    refused = task.feed(source, partition, range(start, end), *readings.values(), *rest)
                assert not refused

    def _delayed_to(self, time):
        """Often to the newest instant, where a late event meets all that a deploy sets off."""
        instant = self.programs[len(self.programs)].since
        return instant if instant > DAWN and self.random.random() < 0.7 else super()._delayed_to(time)

    def _commit(self, name, task):
        wall, before = self.wall, len(self.responses)
        if name[0] == SENSE and not task.sources and len(self.programs) < len(self.versions):
            self.wall = min((part.time for part in self._parts()), default=DAWN)
        self.progress[name] = min(self.progress[name], task.watermark)  # a service that had no stage may gain one
        super()._commit(name, task)
        self.wall, version = wall, task.program.version
        self.responses[before:] = [r._replace(version=r.version or version) for r in self.responses[before:]]
        if name[0] != SENSE and version < len(self.versions):
            upcoming = self.programs.get(version + 1)
            self.progress[name] = min(task.watermark, upcoming.since) if upcoming else min(task.watermark, self.until)
        if name[0] == SENSE and task.proposal is not None:
            times = self.proposals.setdefault(version + 1, {})
            assert times.setdefault(name[1], task.proposal) == task.proposal
            if len(times) == self.partitions and version + 1 not in self.programs:
                self.programs[version + 1] = self._successor(version + 1, max(times.values()))

    def _successor(self, number, instant):
        return successor(self.versions[number - 1], self.versions[number], number, instant)


class MixedCluster(ChangingCluster):
    """Each time that a task is restored, a worker with the optimiser on or off gets it, also for deploys."""

    def __init__(self, versions, *arguments, **faults):
        contexts = (replace(stored_context(each.files, each, False), optimising=False) for each in versions)
        self.plain, self.is_plain = dict(enumerate(map(compile_context, contexts), 1)), {}
        super().__init__(versions, *arguments, rescales=(), **faults)

    def _restore(self, name):
        self.is_plain[name] = self.random.random() < 0.5
        return super()._restore(name)

    def _program_for(self, name, version):
        if not self.is_plain[name]:
            return self.programs[version]
        if version == 1:
            return replace(self.plain[1].program, version=1)
        return successor(self.plain[version - 1], self.plain[version], version, self.programs[version].since)
