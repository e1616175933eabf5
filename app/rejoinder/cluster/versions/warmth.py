"""The records of `<name>.versions` that tell how a version is being warmed."""

from typing import Literal

import msgspec

from rejoinder.kernel.order import DAWN
from rejoinder.model.times import SECOND, format_time


class Warmth(msgspec.Struct, frozen=True, tag="warmth", omit_defaults=True):
    """How far a replay of history has come. After a crash it begins again.

    The first that has `caught up` lets sense propose an instant, and settles `begins`. Once one has `delivered`, each
    task has its share in its inbox.
    """

    version: int
    step: Literal["replaying", "caught up", "delivered"]
    since: int = DAWN  # the event time from which it reads
    done: int = 0  # of `records`
    records: int = 0
    begins: int | None = None  # where the history does, if retention has cut it too short

    @property
    def percent(self) -> int:
        return 100 if self.step != "replaying" else min(99, 100 * self.done // max(1, self.records))

    def __str__(self) -> str:
        since = "the beginning" if self.since == DAWN else format_time(self.since // SECOND * SECOND)
        return f"{self.percent}% of {self.records:,} records, from {since} on"

    @property
    def shortfall(self) -> str:
        if self.begins is None:
            return ""
        begins = format_time(self.begins // SECOND * SECOND)
        return f"retention cuts the history short: events before {begins} may be gone, and with them what they left"


class Learning(msgspec.Struct, frozen=True, tag="learning"):
    """At a first start: events and timers before this time only build state. The first such record counts."""

    until: int


class Warmths:
    """By version."""

    def __init__(self) -> None:
        self.latest: dict[int, Warmth] = {}
        self.caught_up: dict[int, Warmth] = {}
        self.delivered: set[int] = set()
        self.newest: Warmth | None = None  # of any version

    def add(self, record: Warmth) -> None:
        self.latest[record.version] = self.newest = record
        if record.step == "caught up":
            self.caught_up.setdefault(record.version, record)
        elif record.step == "delivered":
            self.delivered.add(record.version)

    def of(self, version: int) -> Warmth | None:
        latest, settled = self.latest.get(version), self.caught_up.get(version)
        return msgspec.structs.replace(latest, begins=settled.begins) if latest and settled else latest
