"""Moves the sessions of one operator to the next version."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from rejoinder.kernel.order import NEVER
from rejoinder.kernel.table import WAKE, Row
from rejoinder.model.calendars.beats import Beat
from rejoinder.notations.rules.correlations import CorrelatedType, Correlation
from rejoinder.notations.rules.migration.slots import SlotMigration
from rejoinder.notations.rules.operators.patterns import DUE, Slots, next_tick
from rejoinder.notations.rules.operators.sessions import CLOSED, EXTRAS, LAST, NEWCOMERS, RULES, TICKED
from rejoinder.notations.rules.operators.twins import Twins
from rejoinder.planner.carrying import Unfit, fingerprint


def check_keys(old: Correlation, new: Correlation) -> None:
    """A set may gain and lose types, and its types may join further bands. Raises Unfit if keys change otherwise."""

    def links(member: CorrelatedType) -> list[object]:
        within = member.partition and fingerprint(member.partition)
        return [(within, link.band, link.each, [*map(fingerprint, link.parts)]) for link in member.links]

    if old.bridged != new.bridged:
        raise Unfit(f"the bands of {new.name} change")
    after = {kind.name: member for kind, member in new.members.items()}
    for kind, member in old.members.items():
        if kind.name in after and any(link not in links(after[kind.name]) for link in links(member)):
            raise Unfit(f"the key of {kind.name} in {new.name} changes")


@dataclass
class SessionMigration:
    instant: int
    kept: dict[str, SlotMigration | None] = field(default_factory=dict)  # by rule; None leaves its slots as they are
    parting: list[Twins] = field(default_factory=list)  # those that do not go on together just as they are
    newcomers: list[str] = field(default_factory=list)  # rules that take a session's next event for its first
    keeps_empty: bool = False  # whether a session in which no rule has state still means something
    drops: bool = False  # whether any rule's state goes
    retimed: bool = False  # whether sessions end or tick at other times
    reticked: bool = False  # whether the schedulers change
    expire: int = NEVER  # in the new version, as are the next two
    beats: Collection[Beat] = ()
    timers: dict[str | int, list[int]] = field(default_factory=dict)  # their slots, by rule and for twins

    @property
    def is_needed(self) -> bool:
        return bool(self.drops or self.retimed or self.parting or self.newcomers or any(self.kept.values()))

    @property
    def is_urgent(self) -> bool:
        """That a session ends sooner needs no haste, since nothing follows from it."""
        return (self.reticked and bool(self.beats)) or any(slots.moves_timers for slots in self.kept.values() if slots)

    def move(self, session: Row) -> Row | None:
        before, extras = session[RULES], session[EXTRAS] or {}
        for twins in self.parting:
            twins.take_apart(before)
        session[RULES] = {name: moved for name, slots in before.items() if (moved := self._moved(name, slots))}
        if not session[RULES] and (CLOSED in extras or not self.keeps_empty):
            return None
        if CLOSED not in extras:
            self._update_extras(extras)
            session[EXTRAS] = extras or session[EXTRAS]
        session[WAKE] = min(session[WAKE], max(self.instant, self._next_due(session, extras)))
        return session

    def _next_due(self, session: Row, extras: dict[int, Any]) -> int:
        timers = (slots[at] for rule, slots in session[RULES].items() for at in self.timers.get(rule, ()))
        dues: list[int] = [timer[DUE] for timer in timers if timer]
        if CLOSED in extras:
            return min(dues, default=NEVER)
        ticks = (next_tick(beat, extras[TICKED]) for beat in self.beats)
        expiry = NEVER if dues or self.expire == NEVER else session[LAST] + self.expire
        return min([expiry, *dues, *ticks])

    def _moved(self, name: str | int, slots: Slots) -> Slots | None:
        if isinstance(name, int):  # twins that go on
            return slots
        if name not in self.kept:
            return None
        migrate = self.kept[name]
        return migrate(slots) if migrate else slots

    def _update_extras(self, extras: dict[int, Any]) -> None:
        if self.beats and self.retimed:
            extras[TICKED] = self.instant - 1
        if self.newcomers:
            extras[NEWCOMERS] = sorted({*extras.get(NEWCOMERS, ()), *self.newcomers})
