"""`<name>.late`: the times that sense gave to events, which a replay cannot work out from the records.

A record is JSON with `format` and two lists. `late` has `[source, partition, offset, the partition's time]`: from that
offset on, each older event was handled at that time. `loads` has `[source, partition, end offset, time]`: the rows of
a `table` before that offset applied at that time, unless they had one of their own.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from rejoinder.engine.source_partition import Load
from rejoinder.engine.task import Checkpoint, Late, Loaded
from rejoinder_agents.runtime.checkpoint import Record

FORMAT = 1
_IN_ONE_RECORD = 2000


class _Entries(msgspec.Struct, omit_defaults=True):
    format: int
    late: list[Late]
    loads: list[Loaded] = []


@dataclass
class Decisions:
    """Both are by source and partition."""

    late: dict[tuple[str, int], dict[int, int]] = field(default_factory=dict)  # its time at an offset
    loads: dict[tuple[str, int], Load] = field(default_factory=dict)


def records_of(topic: str, checkpoint: Checkpoint) -> list[Record]:
    late = checkpoint.late
    entries = [_Entries(FORMAT, late[start : start + _IN_ONE_RECORD]) for start in range(0, len(late), _IN_ONE_RECORD)]
    entries += [_Entries(FORMAT, [], checkpoint.loads)] if checkpoint.loads else []
    return [Record(topic, 0, None, msgspec.json.encode(each)) for each in entries]


def decisions_in(values: Iterable[bytes | None]) -> Decisions:
    found = Decisions()
    for value in values:
        try:
            entries = msgspec.json.decode(value or b"", type=_Entries)
        except msgspec.DecodeError:
            continue  # not ours; it can only make an explanation less exact
        if entries.format == FORMAT:
            for source, partition, offset, time in entries.late:
                found.late.setdefault((source, partition), {})[offset] = time
            found.loads |= {(source, partition): Load(*load) for source, partition, *load in entries.loads}
    return found
