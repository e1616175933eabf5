"""An audit of a running service, as plain data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from rejoinder.cluster.clock import wall
from rejoinder.cluster.corrections import Correction
from rejoinder.inquiry.audit.blame import Blame
from rejoinder.inquiry.audit.comparison import Sent, committed, compare, replayed, without_artefacts
from rejoinder.inquiry.live import LiveService
from rejoinder.inquiry.showing import show_time
from rejoinder.inquiry.topics import LateEvent
from rejoinder.kernel.order import DAWN
from rejoinder.model.times import SECOND, format_duration
from rejoinder.model.types import ID, TIME, TYPE

FALSE, MISSED = "false", "missed"
_CORRECTIONS: dict[str, Literal["withdrawal", "addition"]] = {FALSE: "withdrawal", MISSED: "addition"}


class Audit:
    """Of the responses from `back` microseconds ago up to the service's time. Making it reads the topics, and blocks.

    The sources are always read from their beginning, since older events decide what newer ones give.
    """

    def __init__(self, service: LiveService, back: int | None) -> None:
        compiled, handled = service.past(None, tracing=False)
        self.period = range(DAWN if back is None else wall() - back, handled.horizon)
        handled.positions = {}  # an event that is still unread may be late already
        versions = {program.version: version for version, program in service.in_effect(DAWN, tracing=False)}
        records, true = service.responses(versions.values()), replace(handled, in_true_order=True)
        gone = [f"{topic} had older responses, which are gone" for topic in records.partial]
        self._caveats = [*handled.caveats, *gone]
        self.is_whole = not self._caveats and not handled.may_be_compacted(compiled)
        if self._caveats:
            self._caveats.append("so only the differences that late events made are listed")
        found = compare(lambda: committed(records, versions, self.period), replayed(compiled, true, self.period))
        if found.false or found.missed:
            found = without_artefacts(found, replayed(compiled, handled, self.period), self.is_whole)
        self.found, self.late = found, list(handled.late_events(compiled))
        self._blame = None
        if self.late and (found.false or found.missed):
            in_effect = service.in_effect(DAWN, tracing=True)
            recordings = (
                replace(recording, in_effect=in_effect if handled.in_effect else []) for recording in (handled, true)
            )
            self._blame = Blame(in_effect[-1][0], recordings, self.late)

    def _grouped(self) -> Iterator[tuple[str, list[Sent]]]:
        """A response that went to several sinks is one difference."""
        groups: dict[tuple[int, str, str], list[Sent]] = defaultdict(list)
        for how, responses in ((FALSE, self.found.false), (MISSED, self.found.missed)):
            for sent in responses:
                groups[sent.time, how, sent.envelope["id"]].append(sent)
        return ((how, group) for (_, how, _), group in sorted(groups.items(), key=lambda entry: entry[0]))

    def corrections(self) -> list[Correction]:
        return [
            Correction(_CORRECTIONS[how], rule=group[0].rule, sinks=[sent.sink for sent in group], **group[0].envelope)
            for how, group in self._grouped()
        ]

    def plain(self) -> dict[str, Any]:
        differences, needed = [], dict[str, int]()
        for how, group in self._grouped():
            sent = group[0]
            late = self._blame.behind(sent) if self._blame else []
            for each in late:
                needed[each.source] = max(needed.get(each.source, 0), each.lag)
            origin = {"rule": sent.rule, "session": sent.session, "sinks": [sent.sink for sent in group]}
            lateness = _span(max(each.lag for each in late)) if late else None
            differences.append(
                {"how": how, "response": sent.envelope, **origin, "late": [*map(_shown, late)], "lateness": lateness}
            )
        return {
            "until": show_time(self.period.stop),
            "responses": self.found.compared,
            "late_events": len(self.late),
            FALSE: sum(difference["how"] == FALSE for difference in differences),
            MISSED: sum(difference["how"] == MISSED for difference in differences),
            "lateness": {source: _span(lag) for source, lag in sorted(needed.items())},
            "differences": differences,
            "caveats": self._caveats,
        }


def _span(lag: int) -> str:
    """Rounded up to a whole second."""
    return format_duration(-(-lag // SECOND) * SECOND)


def _shown(late: LateEvent) -> dict[str, Any]:
    return {
        "type": late.event[TYPE],
        "id": late.event[ID],
        "time": show_time(late.event[TIME]),
        "handled": show_time(late.handled),
        "lag": _span(late.lag),
        "source": late.source,
        "partition": late.partition,
        "offset": late.offset,
    }
