"""From instants to the wall clock of a zone, and back. A wall clock's time is counted as if it were UTC."""

from bisect import bisect_left
from datetime import timedelta
from functools import lru_cache

from rejoinder.model import times
from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake
from rejoinder.model.zones import UnclearZone, find_zone


def read_zone(written: Scalar) -> str:
    try:
        find_zone(written.text)
    except UnclearZone as error:
        raise Mistake(str(error), written.place) from None
    return written.text


def shift_at(time: int, zone: str) -> int:
    return (times.to_datetime(time).astimezone(find_zone(zone)).utcoffset() or timedelta()) // times.MICROSECOND


def next_clock_change(start: int, end: int, zone: str) -> int | None:
    """The first instant after `start`, and up to `end`, at which the clocks are set."""
    shift = shift_at(start, zone)
    for first in range(start, end, times.DAY):
        day = range(first, min(first + times.DAY, end) + 1)
        if shift_at(day[-1], zone) != shift:
            return day[bisect_left(day, True, key=lambda time: shift_at(time, zone) != shift)]
    return None


@lru_cache(maxsize=4096)
def first_showing(local: int, zone: str) -> int:
    """When the wall clock first shows this time, or jumps over it."""
    time = times.from_datetime(times.to_datetime(local).replace(tzinfo=None), find_zone(zone))
    if time + shift_at(time, zone) == local:
        return time
    return first_showing(local - local % (15 * times.MINUTE) + 15 * times.MINUTE, zone)
