"""Working time. Each year's working spans are laid out once, as instants, so that a sum is a few look-ups."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, TypeAlias

from rejoinder.model import times
from rejoinder.model.calendars.holidays import Holidays, TimeOff, days_from
from rejoinder.model.wall_clocks import first_showing, shift_at
from rejoinder.model.zones import find_zone

Hours: TypeAlias = tuple[tuple[int, int], ...]  # from a day's midnight on its clock; the last may end in the next day
YEARS = range(1900, 2200)  # there is no working time outside them, so every search ends
_EPOCH = times.EPOCH.date()


def _midnight(day: date) -> int:
    return (day - _EPOCH).days * times.DAY


_NEW_YEARS = [_midnight(date(year, 1, 1)) for year in range(YEARS.start, YEARS.stop + 1)]
COVERED = range(_NEW_YEARS[0], _NEW_YEARS[-1])
RECENTLY = _midnight(date(2025, 1, 1))  # checks look ahead from here, so that they give the same on every day


class _WorkingDay(NamedTuple):
    opens: int
    closes: int
    midnight: int  # on the wall clock


@dataclass
class _Year:
    """The spans of the days of one year."""

    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    worked: list[int] = field(default_factory=lambda: [0])  # before each span, and after the last
    days: list[_WorkingDay] = field(default_factory=list)


class DayPlace(NamedTuple):
    """A time as a number of working days after another one."""

    days: int
    clock: int | None  # from that day's midnight; None for its close


@dataclass(frozen=True)
class Calendar:
    """A method gives None where its answer lies outside `YEARS`."""

    name: str = field(compare=False)
    zone: str
    week: tuple[Hours, ...]  # Monday first
    holidays: tuple[Holidays, ...] = ()
    _years: dict[int, _Year] = field(default_factory=dict, compare=False, repr=False)

    def is_open(self, time: int) -> bool:
        year = self._year(self._year_at(time))
        at = bisect_right(year.starts, time)
        return at > 0 and time < year.ends[at - 1]

    def start_of_day(self, time: int) -> int:
        return first_showing(self._midnight_before(time), self.zone)

    def is_working_day(self, time: int) -> bool:
        midnight = self._midnight_before(time)
        days = self._year(YEARS.start - 1 + bisect_right(_NEW_YEARS, midnight)).days
        at = bisect_left(days, midnight, key=lambda day: day.midnight)
        return at < len(days) and days[at].midnight == midnight

    def between(self, start: int, end: int) -> int:
        if end < start:
            return -self.between(end, start)
        first, before = self._worked(start)
        last, after = self._worked(end)
        return after - before + sum(self._year(year).worked[-1] for year in range(first, last))

    def after(self, time: int, length: int) -> int | None:
        """The nearest instant that lies so much working time later or, if that is negative, earlier."""
        if length == 0:
            return time
        number, worked = self._worked(time)
        return self._instant(number, worked + length) if length > 0 else self._beginning(number, worked + length)

    def next_open(self, time: int) -> int | None:
        """The first instant of working time from then on."""
        return self._beginning(*self._worked(time))

    def after_days(self, time: int, days: int) -> int | None:
        """The same time of day, so many working days later. Outside a day's hours it counts from their last close."""
        if days == 0:
            return time
        found = self.at_place(time, DayPlace(days, self.place_of(time, time).clock))
        return found if days > 0 or found is None else self.next_open(found)

    def place_of(self, time: int, since: int) -> DayPlace:
        first, before = self._day_at(since)
        last, at = self._day_at(time)
        days = at - before + sum(len(self._year(year).days) for year in range(first, last))
        day = self._year(last).days[at] if at >= 0 else None
        if day is None or time >= day.closes:
            return DayPlace(days, None)
        return DayPlace(days, self._clock(time) - day.midnight)

    def at_place(self, since: int, place: DayPlace) -> int | None:
        """A time of day at which that day does not work becomes the nearest earlier one, or else its opening."""
        day = self._day(since, place.days)
        if day is None or place.clock is None:
            return day and day.closes
        time = min(first_showing(day.midnight + place.clock, self.zone), day.closes)
        return self._instant(*self._worked(time)) if time > day.opens else day.opens

    def opening(self, since: int, days: int) -> int | None:
        """Of the working day that comes so many after the last one that opened before `since`."""
        day = self._day(since, days)
        return day and day.opens

    def _midnight_before(self, time: int) -> int:
        return (time + shift_at(time, self.zone)) // times.DAY * times.DAY

    def _clock(self, time: int) -> int:
        """The wall clock, which stands still in an hour that repeats, so that a later start never ends earlier."""
        clock = time + shift_at(time, self.zone)
        while first_showing(clock, self.zone) < time:
            clock += times.MINUTE - clock % times.MINUTE
        return clock

    def _year_at(self, time: int) -> int:
        """The year of the last span that has begun, or a later one in which none has."""
        near = YEARS.start - 1 + bisect_right(_NEW_YEARS, time + times.DAY)
        starts = self._year(near).starts
        return near if starts and starts[0] <= time else near - 1

    def _worked(self, time: int) -> tuple[int, int]:
        """A year, and its working time until then."""
        number = self._year_at(time)
        year = self._year(number)
        at = bisect_right(year.starts, time)
        return number, at and year.worked[at] - max(year.ends[at - 1] - time, 0)

    def _instant(self, number: int, worked: int) -> int | None:
        """When the working time since the start of a year reaches that much."""
        while worked <= 0 and number >= YEARS.start:
            number -= 1
            worked += self._year(number).worked[-1]
        while worked > self._year(number).worked[-1] and number < YEARS.stop:
            worked -= self._year(number).worked[-1]
            number += 1
        if number not in YEARS:
            return None
        year = self._year(number)
        at = bisect_left(year.worked, worked)
        return year.ends[at - 1] - (year.worked[at] - worked)

    def _beginning(self, number: int, worked: int) -> int | None:
        """When it begins to be more than that."""
        found = self._instant(number, worked + 1)
        return None if found is None else found - 1

    def _day_at(self, time: int) -> tuple[int, int]:
        """A year, and the index in it of the last working day that opened before then; -1 if none did."""
        number = self._year_at(time - 1)
        return number, bisect_left(self._year(number).days, (time,)) - 1

    def _day(self, since: int, days: int) -> _WorkingDay | None:
        number, at = self._day_at(since)
        at += days
        while at < 0 and number >= YEARS.start:
            number -= 1
            at += len(self._year(number).days)
        while at >= len(self._year(number).days) and number < YEARS.stop:
            at -= len(self._year(number).days)
            number += 1
        return self._year(number).days[at] if number in YEARS else None

    def _year(self, number: int) -> _Year:
        if number not in self._years:
            self._years[number] = self._lay_out(number) if number in YEARS else _Year()
        return self._years[number]

    def _lay_out(self, number: int) -> _Year:
        off, year = TimeOff(), _Year()
        for source in self.holidays:
            source.add_to(off, number, find_zone(self.zone))
        for day in days_from(date(number, 1, 1), date(number + 1, 1, 1)):
            spans = [] if day in off.days else self._spans(day, off)
            if spans:
                year.days.append(_WorkingDay(spans[0][0], spans[-1][1], _midnight(day)))
            for start, end in spans:
                year.starts.append(start)
                year.ends.append(end)
                year.worked.append(year.worked[-1] + end - start)
        return year

    def _spans(self, day: date, off: TimeOff) -> list[tuple[int, int]]:
        def instant(clock: int) -> int:
            return first_showing(_midnight(day) + clock, self.zone)

        spans = [(instant(start), instant(end)) for start, end in self.week[day.weekday()]]
        for closed, reopened in off.spans:
            halves = (((start, min(end, closed)), (max(start, reopened), end)) for start, end in spans)
            spans = [(start, end) for pair in halves for start, end in pair if start < end]
        return [(start, end) for start, end in spans if start < end]
