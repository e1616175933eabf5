"""`<name>.late`: the times that sense gave to events, which a replay cannot work out from the records.

A record is JSON with `format` and three lists. `late` and `starts` have the fields of `Late` and `Start`. `loads` has
`[source, partition, end offset, time]`: the rows of a `table` before that offset applied at that time, unless they had
one of their own.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from rejoinder.cluster.checkpoint import Outbound
from rejoinder.kernel.sense.source_partition import Load
from rejoinder.kernel.task import Checkpoint, Late, Loaded, Start

FORMAT = 1
_IN_ONE_RECORD = 2000


class _Entries(msgspec.Struct, omit_defaults=True):
    format: int
    late: list[Late]
    loads: list[Loaded] = []
    starts: list[Start] = []


@dataclass
class Decisions:
    """The dictionaries are by source and partition."""

    late: dict[tuple[str, int], dict[int, Late]] = field(default_factory=dict)  # by offset
    loads: dict[tuple[str, int], Load] = field(default_factory=dict)
    starts: dict[tuple[str, int], int] = field(default_factory=dict)  # the first offset that was read
    restarted: set[str] = field(default_factory=set)  # sources that were read before these starts too

    def begin(self, start: Start) -> None:
        place = start.source, start.partition or 0
        if start.partition is None or place in self.starts:
            self.restarted.add(start.source)
        if start.partition is not None:
            self.starts[place] = start.offset
            self.late.pop(place, None)
            self.loads.pop(place, None)


def records_of(topic: str, checkpoint: Checkpoint) -> list[Outbound]:
    late = checkpoint.late
    entries = [_Entries(FORMAT, late[start : start + _IN_ONE_RECORD]) for start in range(0, len(late), _IN_ONE_RECORD)]
    if checkpoint.loads or checkpoint.starts:
        entries.insert(0, _Entries(FORMAT, [], checkpoint.loads, checkpoint.starts))
    return [Outbound(topic, 0, None, msgspec.json.encode(each)) for each in entries]


def decisions_in(values: Iterable[bytes | None], earlier: Decisions | None = None) -> Decisions:
    """They are added to the `earlier` ones."""
    found = earlier or Decisions()
    for value in values:
        try:
            entries = msgspec.json.decode(value or b"", type=_Entries)
        except msgspec.DecodeError:
            continue  # not ours; it can only make an explanation less exact
        if entries.format == FORMAT:
            for start in entries.starts:
                found.begin(start)
            for late in entries.late:
                found.late.setdefault((late.source, late.partition), {})[late.offset] = late
            found.loads |= {(source, partition): Load(*load) for source, partition, *load in entries.loads}
    return found
