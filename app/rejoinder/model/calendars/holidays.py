"""Where a calendar's holidays come from: dates, a country, or an iCalendar file. The libraries load on first use."""

import warnings
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any, Protocol

from rejoinder.model import times


@dataclass
class TimeOff:
    days: set[date] = field(default_factory=set)
    spans: list[tuple[int, int]] = field(default_factory=list)  # parts of days


class Holidays(Protocol):
    def add_to(self, off: TimeOff, year: int, zone: tzinfo) -> None:
        """Adds at least all that touches the year."""


def days_from(first: date, end: date) -> list[date]:
    return [first + timedelta(number) for number in range((end - first).days)]


@dataclass(frozen=True)
class DateRange:
    first: date
    last: date

    def add_to(self, off: TimeOff, year: int, zone: tzinfo) -> None:
        last = min(self.last, date(year, 12, 31))
        off.days.update(days_from(max(self.first, date(year, 1, 1)), last + timedelta(1)))


@dataclass(frozen=True)
class YearlyDate:
    month: int
    day: int

    def add_to(self, off: TimeOff, year: int, zone: tzinfo) -> None:
        found = date(year, self.month, 1) + timedelta(self.day - 1)
        if found.month == self.month:  # 29 February
            off.days.add(found)


@dataclass(frozen=True)
class CountryHolidays:
    country: str
    subdivision: str | None

    def add_to(self, off: TimeOff, year: int, zone: tzinfo) -> None:
        from holidays import country_holidays

        with warnings.catch_warnings(action="ignore"):  # of years that it does not cover
            off.days.update(country_holidays(self.country, self.subdivision, years=year))


def known_countries() -> dict[str, list[str]]:
    """With their subdivisions."""
    from holidays import list_supported_countries

    return list_supported_countries()


@dataclass(frozen=True)
class CalendarFile:
    text: str = field(repr=False)

    @cached_property
    def _calendars(self) -> list[Any]:
        """A file may hold several, one after another. Raises ValueError."""
        import icalendar
        import recurring_ical_events

        marks = self.text.strip().upper()
        if not marks.startswith("BEGIN:VCALENDAR"):
            raise ValueError("it does not begin with BEGIN:VCALENDAR")
        if not marks.endswith("END:VCALENDAR"):
            raise ValueError("it does not end with END:VCALENDAR")
        parsed = icalendar.Calendar.from_ical(self.text.encode(), multiple=True)  # a text could be taken for a path
        if not parsed:
            raise ValueError("a BEGIN has no END")
        for event in (event for calendar in parsed for event in calendar.walk("VEVENT")):
            for key, why in event.errors:
                raise ValueError(f"{key or 'a line'} of the event {event.get('SUMMARY', '')!s}: {why}")
            if "DTSTART" not in event:
                raise ValueError(f"the event {event.get('SUMMARY', '')!s} has no DTSTART")
        return [recurring_ical_events.of(calendar) for calendar in parsed]

    def add_to(self, off: TimeOff, year: int, zone: tzinfo) -> None:
        first, last = date(year - 1, 12, 30), date(year + 1, 1, 4)
        for event in (event for calendar in self._calendars for event in calendar.between(first, last)):
            start, end = event["DTSTART"].dt, event["DTEND"].dt
            if str(event.get("STATUS", "")).upper() == "CANCELLED":
                continue
            if isinstance(start, datetime):
                off.spans.append((times.from_datetime(start, zone), times.from_datetime(end, zone)))
            else:
                DateRange(start, max(start, end - timedelta(1))).add_to(off, year, zone)
