"""`<name>.workers`: each worker says there that it lives, which tasks it holds, and of which it keeps a copy.

A record's key is the worker's id, and its value is a `Beat` in JSON. Beats only decide who should try to run a task. If
they are late, lost or wrong, claims and fences still keep the responses right.
"""

from enum import IntEnum
from typing import NamedTuple

import msgspec

from rejoinder.cluster.clock import wall
from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.table import read_table
from rejoinder.cluster.topics import Topics
from rejoinder.model.times import SECOND

_CLOCKS_DIFFER_BY = 3  # seconds


class Freshness(IntEnum):
    """Of a worker's copy of a task's state."""

    NONE = 0
    BEHIND = 1
    CURRENT = 2


class Hold(NamedTuple):
    """A worker runs a task, or is about to. Of two holds, the one with the higher term counts."""

    term: int
    is_cold: bool = False  # it had no current copy, and is still reading the changelog


class Seat(msgspec.Struct, frozen=True, omit_defaults=True):
    """A worker's part in one role. All that is by number is by task."""

    node: str
    holds: dict[int, Hold] = {}
    copies: dict[int, Freshness] = {}
    dealt: frozenset[int] = frozenset()  # to it, by the role's consumer group
    is_leaving: bool = False
    is_resting: bool = False  # it fell silent a short while ago, so no task moves to it without need


class Disk(msgspec.Struct, frozen=True):
    """In bytes."""

    used: int
    free: int


class Beat(msgspec.Struct, frozen=True):
    serial: int
    patience: float  # seconds of silence after which the others are to suspect it
    pace: float  # seconds until its next beat
    seats: dict[str, Seat]  # by the role's group
    # The rest is for `status`.
    host: str = ""
    written: int = 0  # by the wall clock
    lags: dict[str, dict[int, int]] = {}  # by group and task: the offsets that a standby has yet to read
    disk: Disk | None = None


_decode = msgspec.json.Decoder(Beat).decode


def beat_in(value: bytes | None) -> Beat | None:
    try:
        return _decode(value) if value else None
    except msgspec.DecodeError:
        return None


def read_beats(settings: KafkaSettings, topics: Topics) -> dict[str, Beat]:
    """The last of each worker that still runs; blocks."""
    rows = read_table(settings, topics.group("status"), topics.workers, 0, committed=False)
    beats = {key.decode(errors="replace"): beat for key, value in rows.items() if (beat := beat_in(value))}
    return {worker: beat for worker, beat in beats.items() if not _is_overdue(beat)}


def _is_overdue(beat: Beat) -> bool:
    return wall() - beat.written > (beat.pace + beat.patience + _CLOCKS_DIFFER_BY) * SECOND
