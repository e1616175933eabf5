"""Working time and ticks, found by looking at the wall clock again and again. All times are multiples of a `grain`."""

from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count
from zoneinfo import ZoneInfo

from tests.reference.events import SECOND

DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
HALF_HOUR = 1800 * SECOND
EPOCH = datetime(1970, 1, 1)


@cache
def wall_clock(time, zone):
    return datetime.fromtimestamp(time // SECOND, UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None, fold=0)


def latest_shown(time, zone):
    """Later than the wall clock while an hour repeats."""
    return max(wall_clock(time - back * HALF_HOUR, zone) for back in range(4))


def _span(text):
    start, end = ([*map(int, side.split(":")), 0][:3] for side in text.split("-"))
    start, end = (timedelta(hours=h, minutes=m, seconds=s) for h, m, s in (start, end))
    return start, end if end > start else end + timedelta(1)


class NoCalendar:
    def end(self, start, length):
        return start + length

    def between(self, start, end):
        return end - start


class NaiveCalendar:
    """`hours` names single days, each with a list of spans."""

    def __init__(self, declared, grain=SECOND):
        self.zone, self.grain, self.holidays = declared["zone"], grain, declared.get("holidays", [])
        self.hours = {day: [*map(_span, spans)] for day, spans in declared["hours"].items()}
        self.day_of = cache(self._day_of)

    def _day_of(self, time):
        """The midnight of the day whose hours hold this time; None outside working time."""
        shown = latest_shown(time, self.zone)
        today = shown.replace(hour=0, minute=0, second=0)
        for day in (today, today - timedelta(1)):
            spans = [] if day.date().isoformat() in self.holidays else self.hours.get(DAYS[day.weekday()], [])
            if any(start <= shown - day < end for start, end in spans):
                return day
        return None

    def between(self, start, end):
        return sum(self.grain for time in range(start, end, self.grain) if self.day_of(time))

    def end(self, time, length):
        while length > 0:
            length -= self.grain if self.day_of(time) else 0
            time += self.grain
        while length < 0:
            time -= self.grain
            length += self.grain if self.day_of(time) else 0
        return time

    def end_of_days(self, start, days):
        first = self.day_of(self.end(start, -self.grain))
        worked = {first: []}
        for time in count(start, self.grain):
            if day := self.day_of(time):
                worked.setdefault(day, []).append(time)
            if len(worked) > days + 1:
                break
        last = list(worked)[days]
        if not worked[first]:
            return worked[last][-1] + self.grain
        clock = wall_clock(start, self.zone)
        if clock <= latest_shown(start - self.grain, self.zone):
            clock = latest_shown(start - self.grain, self.zone) + timedelta(microseconds=self.grain)
        before = [time for time in worked[last] if latest_shown(time, self.zone) - last < clock - first]
        return before[-1] + self.grain if before else worked[last][0]


def _fits(field, value):
    for part in field.split(","):
        span, _, step = part.partition("/")
        first, _, last = ("0-59" if span == "*" else span).partition("-")
        if value in range(int(first), int(last or first) + 1, int(step or 1)):
            return True
    return False


def _cron_names(cron, clock):
    """Steps are for seconds, minutes and hours only."""
    second, minute, hour, day, month, weekday = ["0", *cron.split()][-6:]
    of_day = [_fits(day, clock.day), _fits(weekday, clock.isoweekday() % 7)]
    pairs = zip((second, minute, hour, month), (clock.second, clock.minute, clock.hour, clock.month), strict=True)
    return all(_fits(*pair) for pair in pairs) and (all if "*" in (day, weekday) else any)(of_day)


def ticks_at(node, time, calendar=None, grain=SECOND):
    """A tick that follows the wall clock comes once, when the clock first reaches or passes it."""
    zone = node.get("zone", calendar.zone if calendar else "UTC")
    step, now = timedelta(microseconds=grain), wall_clock(time, zone)
    if "cron" in node:
        is_regular = any(field.startswith("*") for field in node["cron"].split()[-5:-3])
    else:
        is_regular = 3600 * SECOND % node["every"] == 0
    before = now - step if is_regular else latest_shown(time - grain, zone)
    reached = [now - back * step for back in range((now - before) // step)]
    if calendar and not calendar.day_of(time):
        return False
    if "cron" in node:
        return any(_cron_names(node["cron"], clock) for clock in reached)
    return any(not (clock - EPOCH) % timedelta(microseconds=node["every"]) for clock in reached)
