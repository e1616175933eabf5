"""What `check` says of calendars, timers and schedulers that cannot work."""

import pytest

from tests.calendars.desk import ICS, desk, timer
from tests.commands import on_folder, rejoinder, write_application


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("zone: Europe/Berln", "`Europe/Berln` is not a time zone"),
        ("hours: {mon: 9-17}", "`zone` is missing"),
        ("zone: UTC, hours: {}", "this calendar has no working time"),
        ("zone: UTC, hours: {mon: closed}", "this calendar has no working time"),
        ("zone: UTC, holidays: 2000-01-01..9999-12-31", "these holidays leave the calendar no working time"),
        ("zone: UTC, hours: {mon: [9-12, 11-13]}", "on Monday, these hours overlap with `9-12`"),
        ("zone: UTC, hours: {sun: 22-06, mon: 5-9}", "on Monday, these hours overlap with `22-06`"),
        ("zone: UTC, hours: {mon: 9am-5pm}", "`9am-5pm` is not a span of hours"),
        ("zone: UTC, hours: {moon: 9-17}", "`moon` is no day of the week"),
        ("zone: UTC, holidays: [2026-02-30]", "`2026-02-30` is no holiday"),
        ("zone: UTC, holidays: XX", "no holidays are known for `XX`"),
        ("zone: UTC, holidays: DE-XX", "DE has no subdivision `XX`"),
        ("zone: UTC, holidays: off.ics", "there is no file `off.ics`"),
    ],
)
def test_a_wrong_calendar(keys, message):
    done = on_folder("check", desk(f"{{{keys}}}"))
    assert (done.status, done.err.count("error:")) == (2, 1)
    assert message in done.err
    assert "app.yaml:8:" in done.err


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("{cron: 0 0 30 2 *}", "bad day-of-month"),
        ("{cron: 0 9 * *}", "wrong number of fields"),
        ("{cron: 0 9 * * sun, calendar: Desk}", "this scheduler never ticks"),
        ("{cron: '* 2 25-31 3 */7', zone: Europe/Berlin}", "this scheduler never ticks"),  # only in the skipped hour
        ("{cron: '@daily', zone: Mars/Base}", "`Mars/Base` is not a time zone"),
        ("{cron: '@daily', every: 1d}", "either `every` or `cron`"),
        (timer("2 working days", ""), "working time needs a calendar"),
        ("{event: Asked, after: opened, within: =-1d, calendar: Desk}", "negative"),
        (timer("1.5d"), "is not a whole number of working days"),
        (timer("=opened.days / 2 * 1d"), "working days cannot be worked out like this"),
        (timer("2d", "calendar: Dsk"), "there is no calendar `Dsk`"),
        (timer("2d", "pause: asked"), "both `pause` and `resume`"),
    ],
)
def test_a_wrong_node(node, message):
    done = on_folder("check", desk(node=node))
    assert (done.status, done.err.count("error:")) == (2, 1)
    assert message in done.err
    assert "app.yaml:19:" in done.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it does not begin with BEGIN:VCALENDAR"),
        (b"<html>Sign in</html>", "it does not begin with BEGIN:VCALENDAR"),
        (ICS[:70].encode(), "it does not end with END:VCALENDAR"),
        (ICS.replace("END:VEVENT\n", "").encode(), "is not a valid iCalendar file"),
        (ICS.replace("0303", "1303").encode(), "DTSTART of the event Büro zu"),
        (ICS.replace("UID", "RRULE:FREQ=OFTEN\nUID").encode(), "RRULE of the event Büro zu"),
        (ICS.encode("cp1252"), "save it as UTF-8"),
    ],
    ids=["empty", "a web page", "cut short", "unclosed", "a wrong date", "a wrong rule", "Windows-1252"],
)
def test_an_unreadable_icalendar_file(content, message, tmp_path):
    write_application(tmp_path, desk("{zone: UTC, holidays: off.ics}"))
    (tmp_path / "off.ics").write_bytes(content)
    done = rejoinder("check", tmp_path)
    assert (done.status, done.err.count("error:")) == (2, 1)
    assert message in done.err
    assert "off.ics" in done.err
