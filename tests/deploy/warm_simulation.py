"""The simulated cluster with versions that start warm. The replay that warms them crashes too."""

from rejoinder.compiler.migration import successor
from rejoinder.compiler.warming import Rehearsal, Warm, names_to_warm
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import SENSE
from rejoinder.local.rolling_replay import RollingReplay, needed_from
from tests.deploy.simulation import ChangingCluster


class WarmingCluster(ChangingCluster):
    """`resets` has the names that each later version resets. The replay knows only what is committed."""

    def __init__(self, versions, resets, *arguments, **faults):
        self.resets = dict(enumerate(resets, 2))
        self.names_to_warm = {n: names_to_warm(versions[n - 2], versions[n - 1], self.resets[n]) for n in self.resets}
        self.read, self.replay, self.warmed = {}, None, 1
        super().__init__(versions, *arguments, **faults)

    def _successor(self, number, instant):
        old, new = self.versions[number - 1], self.versions[number]
        return successor(old, new, number, instant, self.resets[number], Warm(self.names_to_warm[number]))

    def _commit(self, name, task):
        super()._commit(name, task)
        if name[0] == SENSE:
            self.read |= {place: part.position for place, part in task.sources.items()}
        if self.warmed < self.stored and self.warmed in self.programs and self.random.random() < 0.3:
            self._warm(self.warmed + 1)

    def _warm(self, number):
        until = min(mark for (role, _), mark in self.progress.items() if role == SENSE)
        instant = self.programs[number].since if number in self.programs else None
        until = until if instant is None else min(until, instant)
        if self.replay and self.random.random() >= self.crashes:
            self._round(number, until)
        else:
            self._begin_replay(number, until)
        if until == instant:
            self._hand_out(number)

    def _begin_replay(self, number, present):
        self.rehearsal = Rehearsal(self.versions[number - 1], self.versions[number], self.names_to_warm[number])
        for margin in (1, 2, 3, 10**12):
            since = needed_from(self.rehearsal, present, margin)
            self.played = {place: self._first_from(place, since) for place in self.topics}
            is_whole = not any(self.played.values())
            self.replay = RollingReplay(self.rehearsal, self.partitions, present, margin, DAWN if is_whole else since)
            self._round(number, present)
            if self.replay.is_sure:
                self.seen["replays of a part"] += not is_whole and bool(self.names_to_warm[number])
                return
            self.seen["replays that go further back"] += 1
        raise AssertionError("the whole history leaves a doubt")

    def _first_from(self, place, since):
        read = self.read.get(place, 0)
        recent = (offset for offset in range(read) if self.handled_at[place][offset] >= since)
        return 0 if self.program.sources[place[0]].table else next(recent, read)

    def _round(self, number, until):
        places = [place for place in self.read if place[0] in self.rehearsal.sources]
        self.replay.begin_round(places, until)
        for place in places:
            for offset in range(self.played[place], self.read[place]):
                event, handled = self.logs[number][place][offset], self.handled_at[place][offset]
                self.replay.feed(place, [offset], [event], handled if handled > event[1] else None)
            self.played[place] = self.read[place]
        self.replay.end_round()

    def _hand_out(self, number):
        replay, self.replay = self.replay, None
        self.seen["attempts"] += 1
        for service, partition, record in replay.shares(number, str(self.seen["attempts"])):
            self.on_the_way[service, partition]["replay"].append(record)
            if self.random.random() < self.crashes / 4:
                self.seen["crashes while handing out"] += 1
                return
        self.warmed = number


class ForgetfulCluster(WarmingCluster):
    """Retention has taken the older half of each source partition."""

    def _begin_replay(self, number, present):
        self.rehearsal = Rehearsal(self.versions[number - 1], self.versions[number], self.names_to_warm[number])
        self.played = {place: self.read.get(place, 0) // 2 for place in self.topics}
        self.replay = RollingReplay(self.rehearsal, self.partitions, present, 1, DAWN)
        self._round(number, present)
