"""A scheduler: `{every: 1m}`, or `{cron: 0 9 * * mon-fri, zone: Europe/Berlin}`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from rejoinder.expressions.scope import Scope
from rejoinder.expressions.values import read_setting
from rejoinder.model.calendars.beats import Beat, Cron, InWorkingTime, LocalMultiples, Multiples, Openings, Remembered
from rejoinder.model.calendars.calendar import RECENTLY
from rejoinder.model.calendars.lengths import WorkingSpan
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake
from rejoinder.model.reading import Text, Value
from rejoinder.model.types import STRING
from rejoinder.model.wall_clocks import read_zone
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.patterns.graph import TIMED
from rejoinder.notations.rules.patterns.ports import PortWriter, Trigger
from rejoinder.notations.rules.patterns.scopes import Checking
from rejoinder.notations.rules.patterns.spans import read_span


class SchedulerDeclaration(NodeDeclaration):
    every: Value | None = None
    """The interval between ticks."""
    cron: Text | None = None
    """The times of the ticks, as in a crontab."""
    zone: Text | None = None
    """The zone whose clock it follows."""


@dataclass(eq=False, repr=False)
class Scheduler(NodeKind[SchedulerDeclaration]):
    kind, key, declaration = "scheduler", "every", SchedulerDeclaration
    port_names = ("tick",)
    waits = only_listens = counts_time = True

    beat: Beat = field(init=False)

    def check(self, checking: Checking, scope: Scope) -> None:
        self.binder.fields |= TIMED
        self.broken = False
        if self.declared.cron and "every" in self.declared.given:
            raise Mistake("a scheduler has either `every` or `cron`", self.declared.given["cron"])
        zone = self._zone(checking.scope)
        if self.declared.cron:
            beat = _cron(self.declared.cron, zone or "UTC", checking.scope)
        else:
            beat = self._every(zone, checking.scope)
        if self.calendar and not isinstance(beat, Openings):
            beat = InWorkingTime(beat, self.calendar)
        self.beat = beat if isinstance(beat, Multiples) else Remembered(beat)
        if self.beat.after(RECENTLY) is None:
            hint = "with `calendar` it ticks only in working hours; a calendar without `hours` has whole days"
            raise Mistake("this scheduler never ticks", self.declared.given[self.key], hint if self.calendar else "")

    def _zone(self, scope: Scope) -> str | None:
        if self.declared.zone is None:
            return self.calendar.zone if self.calendar else None
        return read_zone(_setting(self.declared.zone, scope, "zone", "UTC"))

    def _every(self, zone: str | None, scope: Scope) -> Beat:
        written = self.declared.every
        assert written is not None
        if isinstance(written, Scalar) and written.count(" ") >= 4 and not written.startswith("="):
            raise Mistake("`every` takes a duration", written.place, "this looks like a value for `cron`")
        span = read_span(written, scope, "every", self.calendar)
        if isinstance(span, WorkingSpan) and span.days:
            if span.time:
                raise Mistake("`every` takes either working days or a shorter length", written.place)
            return Openings(span.days, span.calendar)
        every = span if isinstance(span, int) else span.time
        if not every:
            raise Mistake("`every` cannot be zero", written.place)
        return LocalMultiples(every, zone) if zone else Multiples(every)

    def listen(self, ports: PortWriter, trigger: Trigger) -> Callable[[], None] | None:
        return partial(self._tick, ports) if trigger is self and self.can_listen else None

    def _tick(self, ports: PortWriter) -> None:
        with ports.listening(self) as held:
            ports.activate(self.ports["tick"], lambda _: "now", held)


class CronScheduler(Scheduler):
    key = "cron"


def _cron(written: Scalar, zone: str, scope: Scope) -> Beat:
    text = _setting(written, scope, "cron", "@daily")
    try:
        return Cron.read(text, zone)
    except ValueError as error:
        hint = "its fields are minute, hour, day, month and weekday, as in 30 9 * * mon-fri"
        raise Mistake(f"`{text}` is not a cron expression: {error}", written.place, hint) from None


def _setting(written: Scalar, scope: Scope, key: str, if_unknown: str) -> Scalar:
    """The inputs of a pattern that no rule uses are unknown."""
    text = read_setting(written, scope, STRING, key) if written.startswith("=") else written
    return Scalar.at(text if isinstance(text, str) else if_unknown, written.place)
