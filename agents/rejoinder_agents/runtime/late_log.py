"""`<name>.late`: the time that sense gave to each late event, which a replay cannot work out from the records.

A record is JSON: `format`, and `late`, a list of `[source, partition, offset, the partition's time]`.
"""

from collections.abc import Iterable

import msgspec

from rejoinder.engine.task import Late
from rejoinder_agents.runtime.checkpoint import Record

FORMAT = 1
_IN_ONE_RECORD = 2000


class _Entries(msgspec.Struct):
    format: int
    late: list[Late]


def records_of(topic: str, late: list[Late]) -> list[Record]:
    runs = (late[start : start + _IN_ONE_RECORD] for start in range(0, len(late), _IN_ONE_RECORD))
    return [Record(topic, 0, None, msgspec.json.encode(_Entries(FORMAT, run))) for run in runs]


def times_by_offset(values: Iterable[bytes | None]) -> dict[tuple[str, int], dict[int, int]]:
    """By source and partition."""
    found: dict[tuple[str, int], dict[int, int]] = {}
    for value in values:
        try:
            entries = msgspec.json.decode(value or b"", type=_Entries)
        except msgspec.DecodeError:
            continue  # not ours; it can only make an explanation less exact
        for source, partition, offset, time in entries.late if entries.format == FORMAT else ():
            found.setdefault((source, partition), {})[offset] = time
    return found
