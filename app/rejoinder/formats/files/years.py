"""The years of a file whose times have none. They follow the order of its records, and end by the file's date."""

from calendar import isleap
from datetime import datetime, timedelta, tzinfo

from rejoinder.formats.time_context import in_years_around, is_leap_day
from rejoinder.model.time_spellings import LEAP_YEAR

_MOST_BACK = timedelta(92)  # a longer step back is one into the next year
_YEAR = timedelta(366)


class Years:
    """Is told each record's moment in turn, and counts the New Years between them."""

    def __init__(self, first: int) -> None:
        self._year = first
        self._previous: datetime | None = None

    def of(self, moment: datetime) -> int:
        step = moment - (self._previous or moment)
        self._year += (step < -_MOST_BACK) - (step > _YEAR - _MOST_BACK)
        self._previous = moment
        return self._year


class YearSurvey:
    """For a first reading of the file. Its years count from that of the first record."""

    def __init__(self) -> None:
        self._years = Years(0)
        self._newest = 0, datetime(LEAP_YEAR, 1, 1)
        self._leap_years: set[int] = set()

    def note(self, moment: datetime) -> int:
        year = self._years.of(moment)
        self._newest = max(self._newest, (year, moment))
        if is_leap_day(moment):
            self._leap_years.add(year)
        return LEAP_YEAR

    def first_year(self, limit: int, zone: tzinfo) -> int:
        """The latest by which no record is after the limit, and each 29 February exists."""
        span, newest = self._newest
        latest = max(year for year, time in in_years_around(limit, newest, zone).items() if time <= limit) - span
        fitting = (first for first in range(latest, latest - 8, -1) if all(isleap(first + n) for n in self._leap_years))
        return next(fitting, latest)
