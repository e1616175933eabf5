"""Moves the sessions of one operator to the next version."""

from dataclasses import dataclass, field
from typing import Any

from rejoinder.kernel.table import WAKE, Row
from rejoinder.notations.rules.correlations import CorrelatedType, Correlation
from rejoinder.notations.rules.migration.slots import SlotMigration
from rejoinder.notations.rules.operators.patterns import Slots
from rejoinder.notations.rules.operators.sessions import CLOSED, EXTRAS, NEWCOMERS, RULES, TICKED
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
    ticks: bool = False  # whether the new version has schedulers
    keeps_empty: bool = False  # whether a session in which no rule has state still means something
    drops: bool = False  # whether any rule's state goes
    retimed: bool = False  # whether sessions end or tick at other times

    @property
    def is_needed(self) -> bool:
        return bool(self.drops or self.retimed or self.parting or self.newcomers or any(self.kept.values()))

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
        if self.retimed or session[RULES] != before:
            session[WAKE] = self.instant  # it then works out its next wake time by the new version
        return session

    def _moved(self, name: str | int, slots: Slots) -> Slots | None:
        if isinstance(name, int):  # twins that go on
            return slots
        if name not in self.kept:
            return None
        migrate = self.kept[name]
        return migrate(slots) if migrate else slots

    def _update_extras(self, extras: dict[int, Any]) -> None:
        if self.ticks and self.retimed:
            extras[TICKED] = self.instant - 1
        if self.newcomers:
            extras[NEWCOMERS] = sorted({*extras.get(NEWCOMERS, ()), *self.newcomers})
