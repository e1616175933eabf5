"""A fast path gives exactly what the general path would, or leaves the record to it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from rejoinder.formats.mapping import is_outside
from rejoinder.formats.messages import Message
from rejoinder.model.channels import Source
from rejoinder.model.types import Event
from rejoinder.native import EventReader

# Takes the data, the time to fall back on, and two parts of the id to fall back on. It gives what the general path
# would (SKIPPED for its None), or raises any exception to leave the record to that path.
FastReader: TypeAlias = Callable[[Any, int | None, str, int | str], Event]
MakeLayout: TypeAlias = Callable[[], tuple[Any, ...]]
SKIPPED: Event = ()
_MOST_FRAMES = 1024
_MOST_FRAME_BYTES = 16_000_000  # of all together, since a frame may hold a whole schema


class NoFastPath(Exception):
    """Leaves a source, a type or one record to the general path."""


def refuse(*_: Any) -> Event:
    raise NoFastPath


def reads_outside_the_value(source: Source) -> bool:
    return bool(source.table) or any(map(is_outside, source.paths()))


class NativeReader:
    """Reads each record by the layout of the longest frame that it begins with. `read` is a FastReader."""

    def __init__(self, refused_frames: Sequence[bytes] = ()) -> None:
        self._blank = EventReader()
        for frame in refused_frames:
            self._blank = self._blank.with_frame(frame, None)
        self._events = self._blank
        self._frames: set[bytes] = set()

    def learn(self, frame: bytes, make_layout: MakeLayout) -> bool:
        """Whether the frame is new. If it can have no layout, its records are refused."""
        if frame in self._frames:
            return False
        if len(self._frames) >= _MOST_FRAMES or sum(map(len, list(self._frames))) > _MOST_FRAME_BYTES:
            self._events, self._frames = self._blank, set()
        try:
            self._events = self._events.with_frame(frame, make_layout())
        except Exception:  # a schema from outside may be too deep, or hold a number that is too large
            self._events = self._events.with_frame(frame, None)
        self._frames.add(frame)
        return True

    def read(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        event = self._events.read(data, time, prefix, offset)
        if event is None:
            raise NoFastPath
        return event

    def read_all(
        self, values: Sequence[bytes], prefix: str, offsets: Sequence[int], messages: Sequence[Message] | None
    ) -> list[Event | None]:
        """Each record that it refuses is None. The `messages` have the timestamps to fall back on."""
        return self._events.read_all(values, prefix, offsets, messages)
