"""Lists, compiles and deploys versions, for the command line, the console and workers."""

import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from rejoinder.cluster.administrator import Administrator
from rejoinder.cluster.clock import wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.versions.errors import Conflict, DeployRefused
from rejoinder.cluster.versions.ledger import Ledger, Stored, Version, encode, pack_files
from rejoinder.cluster.versions.preflight import WorkersView, schema_obstacles
from rejoinder.cluster.versions.topic import MOST_BYTES, VersionsTopic
from rejoinder.cluster.versions.warmth import Learning, Warmth
from rejoinder.compiler.build import Compiled, compile_after, compile_files
from rejoinder.compiler.changes import ChangeLine, Changes, describe, touched
from rejoinder.compiler.migration import successor
from rejoinder.compiler.own_parts import lacking, storable
from rejoinder.compiler.warming import Warm, names_to_warm
from rejoinder.formats.messages import Unavailable
from rejoinder.kernel.order import DAWN
from rejoinder.kernel.program import Program
from rejoinder.model.files import Files
from rejoinder.model.problems import NOWHERE, InvalidApplication, Mistake
from rejoinder.model.times import format_time

LOOKS_BACK = 20  # versions, for what others have changed


class _Plan(NamedTuple):
    follows: int
    compiled: Compiled
    changes: Changes


class Versions:
    """`own` gives the application's name and its Python. Threads may share this, and its methods block.

    They raise CannotRun or KafkaException, and InvalidApplication for files that do not compile.
    """

    def __init__(self, settings: KafkaSettings, own: Compiled) -> None:
        self.own, self._topics = own, Topics(own)
        self._settings, self.name = settings, self._topics.name
        self.topic = VersionsTopic(settings, self._topics)
        self._reached = False
        self._compile = lru_cache(8)(self._compile_afresh)

    def _ledger(self) -> Ledger:
        if not self._reached:
            self.topic.reach()
            self._reached = True
        return self.topic.catch_up()

    def history(self) -> list[Version]:
        ledger = self._ledger()
        return [ledger.version(number) for number in range(1, ledger.latest + 1)]

    def latest(self) -> Version | None:
        ledger = self._ledger()
        return ledger.version(ledger.latest) if ledger.latest else None

    def current(self) -> Version | None:
        """The newest that has an instant."""
        ledger = self._ledger()
        return ledger.version(ledger.agreed) if ledger.latest else None

    def running(self) -> list[int]:
        """Those that tasks are at."""
        ledger = self._ledger()
        return [number for number in ledger.since(ledger.oldest_running or 1) if number <= ledger.agreed]

    def sources_read(self) -> dict[str, int]:
        """The source topics of all versions that have had an instant, each with the last of those."""
        found: dict[str, int] = {}
        for number in (version.number for version in self.history() if version.instant is not None):
            with suppress(Mistake, InvalidApplication):  # as for a variable that is no longer set
                found |= dict.fromkeys(Topics(self.compiled(number)).sources.values(), number)
        return found

    def version(self, number: int) -> Version:
        ledger = self.topic.ledger if 0 < number <= self.topic.ledger.latest else self._ledger()
        if not 0 < number <= ledger.latest:
            known = f"the latest is {ledger.latest}" if ledger.latest else "none has been deployed"
            raise CannotRun(f"`{self._topics.name}` has no version {number}; {known}")
        return ledger.version(number)

    def topics(self, number: int) -> Topics:
        """In the epoch that was last read."""
        return Topics(self.compiled(number), self.topic.ledger.epoch)

    def compiled(self, number: int, tracing: bool = False) -> Compiled:
        return self._compile(number, tracing)

    def _compile_afresh(self, number: int, tracing: bool) -> Compiled:
        files = self.version(number).files
        if files == self.own.files and not files.places and tracing == self.own.context.tracing:
            return self.own
        return compile_files(files, self.own, tracing)

    def program(self, number: int, tracing: bool = False, migrating: bool = False) -> Program:
        """Of a version whose instant is agreed. With `migrating`, it can succeed the one before."""
        version = self.version(number)
        if (instant := version.instant) is None and (instant := self._ledger().instant(number)) is None:
            raise CannotRun(f"{self.topic.name} has lost the instant of version {number}")
        ledger, new = self.topic.ledger, self.compiled(number, tracing)
        program = replace(new.program, version=number, since=instant)
        if migrating:
            warm = Warm(version.warm, ledger.warmths.caught_up[number].begins) if version.warm else None
            program = successor(self.compiled(version.follows, tracing), new, number, instant, version.reset, warm)
        return replace(program, responds_from=ledger.responds_from)

    def learn_history(self, administrator: Administrator) -> None:
        """Unless the application has run already, it will respond to nothing that is before now."""
        if self.topic.ledger.responds_from == DAWN and not administrator.has_run():
            self.topic.write(Learning(wall()))
        self.topic.catch_up()

    def programs(self, tracing: bool = False, since: int = DAWN) -> list[Program]:
        """For a replay: the version in force at `since`, and those that followed it."""
        instants = {v.number: v.instant for v in self.history() if v.instant is not None}
        first = max((number for number, instant in instants.items() if instant <= since), default=1)
        return [self.program(number, tracing, number > first) for number in instants if number >= first]

    def predecessor(self, rolling_back: bool = False) -> int:
        """The version that a new one would take over from. It skips those that wait, if it is to undo them or if they
        cannot go on; otherwise it waits behind them."""
        ledger = self._ledger()
        skips = ledger.waiting and (rolling_back or any(map(ledger.obstacle, ledger.waiting)))
        return ledger.agreed if skips else ledger.latest

    def describe(
        self, files: Files, reset: Collection[str] = (), rolling_back: bool = False, cold: bool = False
    ) -> Changes:
        return self._plan(files, reset, rolling_back, cold).changes

    def _plan(self, files: Files, reset: Collection[str], rolling_back: bool, cold: bool) -> _Plan:
        gives_up_warming = cold and self._is_warming(files)
        follows = self.predecessor(rolling_back or gives_up_warming)
        new, skipped = self._candidate(files, follows), self.topic.ledger.since(follows + 1)
        if len(skipped) == 1 and not reset and not gives_up_warming and not self._describe(skipped[0], new, ()):
            return _Plan(follows, new, Changes())  # it is that very version once more
        changes = self._describe(follows, new, reset, cold)
        if changes:
            changes.refusals += self._obstacles(self.compiled(follows) if follows else None, new)
        changes.entries[:0] = [
            ChangeLine("skipped", "version", str(number), "it never takes effect") for number in skipped
        ]
        return _Plan(follows, new, changes)

    def _is_warming(self, files: Files) -> bool:
        """Whether these are the latest version, and that waits for its history."""
        latest = self.latest()
        if not latest or not latest.warm or latest.instant is not None:
            return False
        return not self._describe(latest.number, self._candidate(files, latest.follows), ())

    def _obstacles(self, old: Compiled | None, new: Compiled) -> list[str]:
        """What cannot be found out from here is left to the workers, who then let the version wait."""
        found: list[str] = []
        with suppress(Unavailable, Mistake):
            found += schema_obstacles(old, new)
        with suppress(Mistake):
            epoch = self.topic.ledger.epoch
            before, after = Topics(old, epoch) if old else None, Topics(new, epoch)
            if before is None or before.needs != after.needs:
                administrator = Administrator(self._settings, after)
                view = WorkersView(administrator, after)
                found += view.obstacles(before, after, self.sources_read())
                try:
                    administrator.verify(after, view.partitions)
                except CannotRun as error:
                    found.append(str(error))
        return found

    def _candidate(self, files: Files, base: int) -> Compiled:
        compiled = compile_files(replace(files, places={}))
        name = compiled.application.name
        if name.place != NOWHERE and name.written not in (self.own.application.name.written, self._topics.name):
            raise CannotRun(f"these files are named `{name}`, and the application is `{self._topics.name}`")
        files = storable(compiled)
        return compile_after(self.compiled(base), files, self.own) if base else compile_files(files, self.own)

    def _describe(self, base: int, new: Compiled, reset: Collection[str], cold: bool = False) -> Changes:
        if not base:
            return Changes([ChangeLine("added", "application", self._topics.name)])
        old = self.compiled(base)
        return describe(old, new, reset, () if cold else names_to_warm(old, new, reset))

    def check_overlap(self, files: Files, author: str) -> None:
        """For files of which nobody knows what they are based on. Raises Conflict if they would change something that
        others have changed since the author's last deploy."""
        history = [version for version in self.history() if not version.is_skipped]
        ours = (
            touched(self.compiled(history[-1].number), compile_files(storable(compile_files(files))))
            if history[1:]
            else []
        )
        for version in takewhile(lambda version: ours and version.author != author, history[:0:-1][:LOOKS_BACK]):
            theirs = touched(self.compiled(version.follows), self.compiled(version.number))
            if both := [what for what in theirs if what in ours]:
                raise Conflict(
                    f"nothing was deployed, because these files overwrite what {version.author} changed in version "
                    f"{version.number}: {', '.join(both)}. Look at `rejoinder history APP {version.number}`; "
                    f"if that is meant, add --base {history[-1].number}"
                )

    def deploy(
        self,
        files: Files,
        base: int,
        author: str,
        message: str = "",
        reset: Collection[str] = (),
        restart: bool = False,
        rolling_back: bool = False,
        cold: bool = False,
    ) -> Version:
        """`base` is the version that was edited, or 0 for the first. Files that change nothing give that version.

        `restart` says that the workers are given these files too. With `cold`, nothing is built from history. Raises
        Conflict or Refused.
        """
        if base != (ledger := self._ledger()).latest:
            raise self._conflict(base)
        plan = self._plan(files, reset, rolling_back, cold)
        if not plan.changes:
            return ledger.version(base)
        check(plan.changes, restart)
        if version := self._store(plan, base, author, message, reset):
            return version
        return self.deploy(files, base, author, message, reset, restart, rolling_back, cold)  # what it skipped went on

    def rollback(
        self, number: int, base: int, author: str, message: str = "", reset: Collection[str] = (), restart: bool = False
    ) -> Version:
        files = self.version(number).files
        message = ": ".join(filter(None, (f"Roll back to version {number}", message)))
        return self.deploy(files, base, author, message, reset, restart, True)

    def store_first(self, author: str, message: str) -> None:
        """The own files, without any check but that nobody else was quicker."""
        self._store(_Plan(0, self.own, Changes()), 0, author, message, ())

    def _store(self, plan: _Plan, base: int, author: str, message: str, reset: Collection[str]) -> Version | None:
        """None if a version that it was to skip got its instant first."""
        follows, new, warm = plan.follows, plan.compiled, tuple(each.name for each in plan.changes.warm)
        facts = base + 1, author, wall(), message, tuple(dict.fromkeys(reset)), tuple(new.program.services)
        awaits = _awaited_services(self.compiled(follows), new) if follows else ()
        record = Stored(*facts, pack_files(storable(new)), uuid.uuid4().hex, base - follows, awaits, warm)
        if (size := len(encode(record))) > MOST_BYTES - 2**12:
            raise CannotRun(f"the files take {size:,} bytes when packed, and a version holds at most {MOST_BYTES:,}")
        if not base:
            self.topic.create()
        self.topic.write(record)
        ledger = self.topic.catch_up()
        if ledger.latest == base:
            return None
        if ledger.stored[base].token != record.token:
            raise self._conflict(base)
        return self.version(base + 1)

    def _conflict(self, base: int) -> Conflict:
        ledger = self.topic.ledger
        if not 0 <= base < ledger.latest:
            return Conflict(f"there is no version {base} to base a deploy on; the latest is {ledger.latest}")
        other = ledger.version(ledger.latest)
        return Conflict(
            f"{other.author} deployed version {other.number} at {format_time(other.time)}"
            + (f" ({other.message})" if other.message else "")
            + f", after version {base} on which this one is based. Nothing was changed; look at that version first"
        )

    def wait(self, number: int, timeout: float, on_warmth: Callable[[Warmth], None] = lambda warmth: None) -> Version:
        """Until the version is in effect, or the time is up. That begins again whenever a replay has advanced."""
        deadline, ledger = time.monotonic() + timeout, self._ledger()
        known = ledger.warmths.newest
        while not ledger.is_in_effect(number) and (left := deadline - time.monotonic()) > 0:
            if ledger.version(number).is_skipped:
                break
            self.topic.poll(min(left, 0.2))
            if (newest := ledger.warmths.newest) and newest is not known:
                has_advanced = not known or newest.version != known.version or not ledger.has_failed(newest.version)
                deadline, known = time.monotonic() + timeout if has_advanced else deadline, newest
                on_warmth(newest)
        return self.version(number)


def _awaited_services(old: Compiled, new: Compiled) -> tuple[str, ...]:
    """Every task must pass through a version that has an instant. So it waits for those that might not be able to."""
    if lacking(new, old):
        return tuple(sorted({*old.program.services, *new.program.services}))
    return tuple(service for service in new.program.services if service not in old.program.services)


def check(changes: Changes, restart: bool) -> None:
    """Raises Refused unless these changes may be deployed."""
    reasons = [*changes.refusals]
    reasons += [f"{name} needs --reset {name}: {why}" for name, why in changes.losses.items()]
    if changes.restart and not restart:
        reasons.append(
            f"workers take {' and '.join(changes.restart)} only from their own files. "
            "Restart them with these files, before or after, and add --restart"
        )
    if reasons:
        raise DeployRefused("nothing was deployed, because" + "".join(f"\n  - {reason}" for reason in reasons), changes)
