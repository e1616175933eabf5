"""Which workers live, as one of them sees it from the beats. It does no I/O, and is told the time.

Silence counts only while this worker's own beats come back through the same partition. So an outage of Kafka, or a
stall of this worker, puts nobody under suspicion.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from rejoinder.cluster.beats import Beat, Seat

# All in seconds.
QUICK, SLOW = 0.25, 10.0  # between beats: while another worker shares a role, and while none does
_CLOSELY = 0.05  # the same, while the patience with another is running out
LEAST_PATIENCE = 1.0
HALF_LIFE = 60.0  # of the memory of a delay
FIRST_REST, LONGEST_REST = 5.0, 60.0
FORGIVEN_AFTER = 600.0  # without a lapse, after which a rest is short again
FORGOTTEN_AFTER = 60.0  # of silence


class View(NamedTuple):
    """The other workers of one role."""

    living: dict[str, Seat]
    suspected: dict[str, Seat]
    is_resting: bool  # this worker


@dataclass
class _Other:
    beat: Beat
    heard_at: float
    silence: float = 0  # since it was to beat quickly
    absence: float = 0
    is_suspected: bool = False


class Roster:
    def __init__(self, worker: str, most_patience: float) -> None:
        self.worker, self._most_patience = worker, max(most_patience, LEAST_PATIENCE)
        self.serial = self.echoed = 0  # of its last beat, and of the last that came back
        self._others: dict[str, _Other] = {}
        self._seats: Mapping[str, Seat] = {}  # in its last beat
        self._unanswered: dict[int, float] = {}  # when each beat was due, by serial
        self._beaten_at = self._echoed_at = self._wary_until = self._rests_until = self._lapsed_at = -math.inf
        self._promised = math.inf  # the time of its next beat, as the last one gave it
        self._patience = LEAST_PATIENCE  # as the others know it
        self._delay, self._delayed_at = 0.0, 0.0  # the worst of late
        self._rest = FIRST_REST

    @property
    def next_beat(self) -> float:
        """When it is due."""
        return min(self._promised, self._beaten_at + self._pace())

    def beat(self, seats: Mapping[str, Seat], now: float) -> Beat:
        """The next one, which must be sent at once."""
        self.serial += 1
        self._unanswered[self.serial] = min(now, self._promised)
        self._seats, self._beaten_at = seats, now
        self._promised = now + self._pace()
        delay = max(self._remembered_delay(now), self.overdue(now) if self.echoed else 0)
        patience = min(max(LEAST_PATIENCE, 2 * (delay + QUICK)), self._most_patience)
        told = {group: replace(seat, is_resting=now < self._rests_until) for group, seat in seats.items()}
        return Beat(self.serial, patience, self._pace(), told)

    def hear(self, worker: str, beat: Beat | None, now: float) -> None:
        """In the order of the topic. None is a worker's farewell. Records may come again."""
        if worker == self.worker:
            if beat and beat.serial in self._unanswered:
                self._hear_echo(beat, now)
        elif beat is None:
            self._others.pop(worker, None)
        elif worker not in self._others or beat.serial > self._others[worker].beat.serial:
            self._others[worker] = _Other(beat, now)

    def overdue(self, now: float) -> float:
        """For how long it has been waiting for one of its beats."""
        return max(0.0, now - next(iter(self._unanswered.values()), self._promised))

    def is_in_touch(self, now: float) -> bool:
        return self.echoed > 0 and self.overdue(now) < LEAST_PATIENCE

    def is_alive(self, worker: str) -> bool:
        return worker == self.worker or (worker in self._others and not self._others[worker].is_suspected)

    def view(self, group: str, now: float) -> View:
        view = View({}, {}, now < self._rests_until)
        for worker, other in self._others.items():
            if seat := other.beat.seats.get(group):
                (view.suspected if other.is_suspected else view.living)[worker] = seat
        return view

    def take_forgotten(self) -> list[str]:
        """Those that have ended without a farewell, so that somebody else must write it."""
        forgotten = [worker for worker, other in self._others.items() if self._is_gone(other)]
        for worker in forgotten:
            del self._others[worker]
        return forgotten

    def _is_gone(self, other: _Other) -> bool:
        """Its last beat tells of tasks to take over, and of a group that waits for it, for as long as that is so."""
        if other.is_suspected and other.absence > self._most_patience:
            living = [self._seats, *(each.beat.seats for each in self._living())]
            held = {(group, task) for seats in living for group, seat in seats.items() for task in seat.holds}
            if all((group, task) in held for group, seat in other.beat.seats.items() for task in seat.holds):
                return True
        return other.absence > FORGOTTEN_AFTER

    def _pace(self) -> float:
        company = [other for other in self._living() if not self._seats.keys().isdisjoint(other.beat.seats)]
        if any(0 < other.beat.patience - other.silence < QUICK for other in company):
            return _CLOSELY
        return QUICK if company or not self.echoed else SLOW

    def _living(self) -> list[_Other]:
        return [other for other in self._others.values() if not other.is_suspected]

    def _hear_echo(self, beat: Beat, now: float) -> None:
        if self.echoed:  # the first has waited for a connection
            self._note_delay(self.overdue(now), now)
            for other in self._others.values():
                self._count_silence(other, beat, now)
        self._unanswered = {serial: due for serial, due in self._unanswered.items() if serial > beat.serial}
        self.echoed, self._echoed_at, self._patience = beat.serial, now, beat.patience

    def _count_silence(self, other: _Other, own: Beat, now: float) -> None:
        passed = now - max(self._echoed_at, other.heard_at)
        other.absence += min(passed, SLOW)
        if own.seats.keys().isdisjoint(other.beat.seats):
            return  # it has no reason to hurry
        other.silence += min(passed, 1.5 * QUICK)
        patience = self._most_patience if now < self._wary_until else 0
        other.is_suspected |= other.silence >= max(patience, other.beat.patience)

    def _note_delay(self, delay: float, now: float) -> None:
        if delay > self._remembered_delay(now):
            self._delay, self._delayed_at = min(delay, self._most_patience), now
        if delay > LEAST_PATIENCE:  # what held this worker up may hold the others up for a little longer
            self._wary_until = now + self._most_patience
        if delay + QUICK > self._patience:
            is_repeated = now - self._lapsed_at < FORGIVEN_AFTER
            if now >= self._rests_until:
                self._rest = min(2 * self._rest, LONGEST_REST) if is_repeated else FIRST_REST
            self._lapsed_at, self._rests_until = now, now + self._rest

    def _remembered_delay(self, now: float) -> float:
        return self._delay * math.pow(0.5, max(0.0, now - self._delayed_at) / HALF_LIFE)
