"""What a deploy does to timers that run in a calendar. The ticket opens on Monday 2 March at 10:00."""

import pytest

from rejoinder.compiler.changes import describe
from rejoinder.model.times import SECOND
from tests.calendars.desk import ICS, OFFICE, desk, instant, shown, timer
from tests.deploy.shop import START, Play, versions_of

PAUSING = timer("2d", "calendar: Desk, pause: asked, resume: replied")
SHORTER = OFFICE.replace("17:00", "13:00")
FROM_FILE = OFFICE.replace("}}", "}, holidays: off.ics}")


def seconds(local):
    return (instant(local) - START) // SECOND


def due(old, new, at="03-02 12:00", **later):
    events = [(seconds(time), kind, {"ticket": 1}) for kind, time in {"Opened": "03-02 10:00", **later}.items()]
    play = Play(old, {seconds(at): new}, events, until=seconds("04-01 00:00"))
    return [shown(START + time * SECOND) for (time,) in play.said]


def closed_on(day):
    return {"app.yaml": desk(FROM_FILE), "off.ics": ICS.replace("0303", day)}


@pytest.mark.parametrize(
    ("length", "calendar", "end"),
    [
        ("8h", SHORTER, "03-04 10:00 CET"),
        ("2d", SHORTER, "03-04 10:00 CET"),
        ("8h", OFFICE.replace("}}", "}, holidays: [03-03]}"), "03-04 10:00 CET"),
        ("2d", OFFICE.replace("}}", "}, holidays: [03-03]}"), "03-05 10:00 CET"),
        ("8h", OFFICE.replace("17:00", "20:00"), "03-02 18:00 CET"),
        ("2d", OFFICE.replace("Berlin", "London"), "03-04 11:00 CET"),
    ],
)
def test_a_running_timer_moves_with_its_calendar(length, calendar, end):
    assert due(desk(OFFICE, timer(length)), desk(calendar, timer(length))) == [end]


def test_it_moves_when_only_the_icalendar_file_changes():
    assert due(closed_on("0601"), closed_on("0303")) == ["03-05 10:00 CET"]
    assert due(closed_on("0303"), closed_on("0601")) == ["03-04 10:00 CET"]
    assert describe(*versions_of(closed_on("0601"), closed_on("0303")), ()).lines() == [
        "edited   calendar Desk",
        "edited   rule promise: the running timers of `clock` move with the calendar Desk",
    ]


def test_a_paused_timer_keeps_the_hours_that_it_has_left():
    old, new = desk(OFFICE, PAUSING), desk(SHORTER, PAUSING)
    assert due(old, new, Asked="03-02 11:00", Replied="03-09 09:00") == ["03-12 12:00 CET"]


def test_a_paused_timer_resumes_when_it_can_no_longer_pause():
    assert due(desk(node=PAUSING), desk(), at="03-09 09:00", Asked="03-02 11:00") == ["03-10 16:00 CET"]


def test_a_timer_that_gains_or_loses_a_calendar_keeps_its_deadline():
    plain, working = desk(node=timer("8h", "")), desk(node=timer("8h"))
    assert due(plain, working) == ["03-02 18:00 CET"]
    assert due(working, plain) == ["03-03 10:00 CET"]
