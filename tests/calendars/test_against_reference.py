"""Working time and ticks around clock changes, compared with looking at the clock every half hour."""

from datetime import date, timedelta
from functools import partial
from random import Random

import pytest

from rejoinder.compiler.build import compile_files
from rejoinder.model.calendars.beats import Cron, InWorkingTime, LocalMultiples, Remembered
from rejoinder.model.calendars.lengths import WorkingSpan
from rejoinder.model.files import Files
from rejoinder.model.times import DAY, HOUR, parse_time
from tests.properties.cases import as_yaml, seeds
from tests.reference.calendars import DAYS, HALF_HOUR, NaiveCalendar, ticks_at

CHANGES = [
    ("Europe/Berlin", "2026-03-29"),
    ("Europe/Berlin", "2026-10-25"),
    ("America/New_York", "2026-11-01"),
    ("Australia/Lord_Howe", "2026-04-05"),  # by half an hour
    ("Australia/Lord_Howe", "2026-10-04"),
    ("America/Sao_Paulo", "2018-11-04"),  # at midnight
    ("America/Sao_Paulo", "2019-02-17"),
    ("Pacific/Apia", "2011-12-30"),  # a whole day is left out
    ("Pacific/Auckland", "2027-01-01"),
    ("America/Los_Angeles", "2027-01-01"),
]
CRONS = ["30 2 * * *", "0,30 0-3 * * *", "*/30 * * * *", "0 */2 * * *", "0 0 * * 0", "30 1 1-5 * 6,0", "30 23 * * *"]
CRONS += ["0 30 2 * * *", "*/30 2 * * *"]


def random_calendar(random, zone, around):
    """Each day's spans lie within a day from a common time on, so they can run over midnight and never overlap."""
    begin, hours = random.choice([0, 0, 4, 40]), {}
    for day in ["sun", *random.sample(DAYS[:6], random.randint(2, 6))]:
        starts_and_ends = sorted(random.sample([*range(begin, 48), *range(begin, min(begin + 8, 48))], 3))
        borders = [*dict.fromkeys(starts_and_ends), random.choice([48, begin + 48, min(begin + 48, 53)])]
        borders = borders[len(borders) % 2 :]
        clocks = [f"{at // 2 % 24 if at != 48 else 24}:{at % 2 * 30:02}" for at in borders]
        hours[day] = [f"{start}-{end}" for start, end in zip(clocks[::2], clocks[1::2], strict=True) if start != end]
    holidays = [str(date.fromisoformat(around) + timedelta(random.randint(-6, 6))) for _ in range(2)]
    declared = {"zone": zone, "hours": hours, "holidays": holidays}
    application = compile_files(Files({"app.yaml": as_yaml({"calendars": {"Desk": declared}})})).application
    return application.calendars["Desk"], NaiveCalendar(declared, HALF_HOUR)


@pytest.mark.parametrize("seed", seeds(40))
def test_working_time(seed):
    random, (zone, around) = Random(seed), CHANGES[seed % len(CHANGES)]
    calendar, naive = random_calendar(random, zone, around)
    middle = parse_time(around + "T00:00:00Z")
    for start in (middle + random.randint(-reach, reach) * HALF_HOUR for reach in [200, 30] * 20):
        length, days = random.randint(-20, 40) * HALF_HOUR, random.randint(1, 3)
        assert calendar.is_open(start) == bool(naive.day_of(start))
        assert calendar.between(start, start + 4 * abs(length)) == naive.between(start, start + 4 * abs(length))
        assert calendar.after(start, length) == naive.end(start, length)
        assert calendar.after_days(start, days) == naive.end_of_days(start, days)
        for span in (WorkingSpan(calendar, 0, abs(length)), WorkingSpan(calendar, days, random.choice([0, HOUR]))):
            assert start - span - 1 + span < start <= start - span + span
            assert start + span <= start + 1 + span <= start + HALF_HOUR + span


@pytest.mark.parametrize(("zone", "around"), CHANGES)
def test_ticks(zone, around):
    calendar, naive = random_calendar(Random(around), zone, around)
    middle = parse_time(around + "T00:00:00Z")
    times = range(middle - 3 * DAY, middle + 3 * DAY, HALF_HOUR)
    beats = [({"cron": cron}, Cron.read(cron, zone)) for cron in CRONS]
    beats += [({"every": every}, LocalMultiples(every, zone)) for every in (HALF_HOUR, HOUR, 2 * HOUR, DAY)]
    for node, beat in beats:
        for only_in, own in ((None, beat), (naive, Remembered(InWorkingTime(beat, calendar)))):
            expected = [*filter(partial(ticks_at, node | {"zone": zone}, calendar=only_in, grain=HALF_HOUR), times)]
            assert [time for time in times if own.after(time - 1) == time] == expected, node
            for time in times:
                assert all(own.after(time) == tick for tick in [tick for tick in expected if tick > time][:1]), node
