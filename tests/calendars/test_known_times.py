"""Deadlines and ticks that can be read off a wall calendar."""

import pytest

from tests.calendars.desk import ALWAYS, ICS, NIGHTS, OFFICE, desk, due, events_at, timer
from tests.commands import rejoinder, responses, write_application

PAUSING = "pause: asked, resume: replied"


def office(holidays):
    return OFFICE.replace("}}", f"}}, holidays: {holidays}}}")


@pytest.mark.parametrize(
    ("calendar", "length", "start", "end"),
    [
        (OFFICE, "8h", "03-27 15:00", "03-30 15:00 CEST"),
        (OFFICE, "8h", "03-27 09:00", "03-27 17:00 CET"),
        (OFFICE, "2 working days", "10-22 15:00", "10-26 15:00 CET"),
        (OFFICE, "2d", "03-28 12:00", "03-31 17:00 CEST"),
        (OFFICE, "2d", "03-30 07:00", "03-31 17:00 CEST"),
        (OFFICE, "1d4h", "03-26 15:00", "03-30 11:00 CEST"),
        (OFFICE, "1w", "03-26 15:00", "04-02 15:00 CEST"),
        (OFFICE, "24h", "03-26 15:00", "03-31 15:00 CEST"),
        (OFFICE, "=opened.days * 1d", "03-26 15:00", "03-31 15:00 CEST"),
        (OFFICE, "=2d * opened.days", "03-26 15:00", "04-03 15:00 CEST"),
        (OFFICE, "=opened.days * 1h", "03-26 15:00", "03-27 10:00 CET"),
        (OFFICE, "=if opened.days > 1 then 1d else 4h", "03-27 15:00", "03-30 15:00 CEST"),
        (ALWAYS, "24h", "03-28 12:00", "03-29 13:00 CEST"),
        (ALWAYS, "1d", "03-28 12:00", "03-29 12:00 CEST"),
        (ALWAYS, "1d", "03-28 02:30", "03-29 03:00 CEST"),
        (ALWAYS, "24h", "10-24 12:00", "10-25 11:00 CET"),
        (ALWAYS, "1d", "10-24 02:30", "10-25 02:30 CEST"),
        (NIGHTS, "8h", "03-28 22:00", "03-29 23:00 CEST"),
        (NIGHTS, "8h", "10-24 22:00", "10-25 05:00 CET"),
        (office("DE-BE"), "2d", "04-02 12:00", "04-08 12:00 CEST"),
        (office("{country: DE, subdivision: BY}"), "1d", "06-03 12:00", "06-05 12:00 CEST"),
        (office("DE-BE"), "1d", "06-03 12:00", "06-04 12:00 CEST"),
        (office("[03-03, 2026-03-04..2026-03-06]"), "1d", "03-02 12:00", "03-09 12:00 CET"),
    ],
)
def test_a_timers_deadline(calendar, length, start, end):
    assert due(desk(calendar, timer(length)), Opened=start) == [end]


@pytest.mark.parametrize(
    ("more", "end"), [(f"calendar: Desk, {PAUSING}", "03-30 15:00 CEST"), (PAUSING, "03-29 09:00 CEST")]
)
def test_a_paused_timer_runs_on_with_what_it_had_left(more, end):
    text = desk(node=timer("8h", more))
    assert due(text, Opened="03-26 10:00", Asked="03-26 12:00", Replied="03-29 03:00") == [end]
    assert due(text, Opened="03-26 10:00", Asked="03-26 12:00") == []


@pytest.mark.parametrize(("replied", "is_within"), [("03-30 15:00", True), ("03-30 15:01", False)])
def test_within_counts_working_time(replied, is_within):
    text = desk(node="{event: Replied, after: opened, within: 1d, calendar: Desk}")
    assert bool(due(text, Opened="03-27 15:00", Replied=replied)) == is_within


@pytest.mark.parametrize(
    ("keys", "start", "ticks"),
    [
        ("cron: 30 2 * * *", "03-28 12:00", ["03-29 03:00 CEST", "03-30 02:30 CEST"]),
        ("cron: 30 2 * * *", "10-24 12:00", ["10-25 02:30 CEST", "10-26 02:30 CET"]),
        ("cron: 0 30 2 * * *", "10-24 12:00", ["10-25 02:30 CEST", "10-26 02:30 CET"]),
        ("cron: 30 * * * *", "10-25 01:45", ["10-25 02:30 CEST", "10-25 02:30 CET"]),
        ("cron: 30 * * * *", "03-29 01:15", ["03-29 01:30 CET", "03-29 03:30 CEST"]),
        ("cron: 0 9 L * *", "03-02 12:00", ["03-31 09:00 CEST", "04-30 09:00 CEST"]),
        ("every: 1d", "03-28 12:00", ["03-29 00:00 CET", "03-30 00:00 CEST"]),
        ("every: 1d, calendar: Desk", "03-26 12:00", ["03-27 09:00 CET", "03-30 09:00 CEST"]),
        ("every: 4h, calendar: Desk", "03-27 13:00", ["03-27 16:00 CET", "03-30 12:00 CEST"]),
    ],
)
def test_a_schedulers_ticks(keys, start, ticks):
    text = desk(node=f"{{{keys}, zone: Europe/Berlin}}", limit=2)
    assert due(text, Opened=start) == ticks


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("working_time(friday, monday, Desk)", "3h"),
        ("working_time(monday, friday, Desk)", "-3h"),
        ("working_days(friday, monday, Desk)", "0"),
        ("working_days(friday, monday + 5h, Desk)", "1"),
        ("add_working_time(friday, 3h, Desk)", "2026-03-30T08:00:00Z"),
        ("add_working_time(monday, -1d, Desk)", "2026-03-27T09:00:00Z"),
        ("add_working_time(monday, -26h, Desk)", "2026-03-24T15:00:00Z"),
        ("add_working_days(friday, 2, Desk)", "2026-03-31T13:00:00Z"),
        ("is_working_time(friday + 2h, Desk)", "false"),
        ("is_working_day(friday + 2h, Desk)", "true"),
        ("next_working_time(friday + 2h, Desk)", "2026-03-30T07:00:00Z"),
        ('start_of_day(monday, "Europe/Berlin") - start_of_day(monday - 1d, "Europe/Berlin")', "23h"),
        ('start_of_week(friday, "Europe/Berlin")', "2026-03-22T23:00:00Z"),
        ('start_of_month(monday + 2d, "Europe/Berlin")', "2026-03-31T22:00:00Z"),
        ('start_of_day(timestamp("2018-11-04T12:00:00Z"), "America/Sao_Paulo")', "2018-11-04T03:00:00Z"),
    ],
)
def test_a_functions_value(expression, value):
    text = f"""
    events: {{Go: {{fields: {{friday: timestamp, monday: timestamp}}}}, Out: {{fields: {{text: optional<string>}}}}}}
    calendars: {{Desk: {OFFICE}}}
    rules: {{show: {{event: Go, then: [{{emit: Out, with: {{text: '=string({expression})'}}}}]}}}}
    """
    data = {"friday": "2026-03-27T15:00:00+01:00", "monday": "2026-03-30T10:00:00+02:00"}
    assert responses(text, [("0s", "Go", data)]) == [(0, "Out", value)]


def test_a_query_with_a_zone_has_dates_aggregates_and_calendars():
    query = """
    SET 'table.local-time-zone' = 'Europe/Berlin';
    CREATE STREAM Daily AS
    SELECT DATE(window_start) AS "day", COUNT(*) AS n, MAX(days) AS most, IS_WORKING_DAY(window_start, Desk) AS works
    FROM TUMBLE(TABLE Opened, DESCRIPTOR(ROWTIME), INTERVAL '1' DAY) GROUP BY window_start, window_end;
    CREATE STREAM Pace AS
    SELECT SUM(days) OVER recent AS total, LAG(days) OVER recent AS previous
    FROM Opened WINDOW recent AS (ORDER BY ROWTIME RANGE INTERVAL '1' HOUR PRECEDING);
    """
    found = responses(desk(), events_at({"Opened": "03-29 00:30"}), "--until", "+1d", files={"daily.sql": query})
    assert [row[1:] for row in found] == [("Pace", 3, None), ("Daily", "2026-03-29", 1, 3, False)]


OUTLOOK = 'DTSTART;TZID="W. Europe Standard Time":20260303T090000\nDTEND;TZID="W. Europe Standard Time":20260303T120000'


@pytest.mark.parametrize(
    ("content", "end"),
    [
        (ICS.encode(), "03-04 10:00 CET"),
        (ICS.replace("\n", "\r\n").encode("utf-8-sig"), "03-04 10:00 CET"),
        (ICS.replace("\n", "\r\n").encode("utf-16"), "03-04 10:00 CET"),
        (ICS.replace("20260303", "20190303\nRRULE:FREQ=YEARLY").encode(), "03-04 10:00 CET"),
        (ICS.replace("UID", "STATUS:CANCELLED\nUID").encode(), "03-03 10:00 CET"),
        (ICS.replace("DTSTART;VALUE=DATE:20260303", OUTLOOK).encode(), "03-03 13:00 CET"),
        ((ICS + ICS.replace("0303", "0304")).encode(), "03-05 10:00 CET"),
    ],
    ids=["plain", "Notepad", "UTF-16", "yearly", "cancelled", "a morning in Outlook", "two in one"],
)
def test_holidays_from_an_icalendar_file(content, end, tmp_path):
    (tmp_path / "off.ics").write_bytes(content)
    assert due(desk(office(tmp_path / "off.ics"), timer("8h")), Opened="03-02 10:00") == [end]


def test_explain_tells_of_a_pause_and_of_deadlines_in_working_time(tmp_path):
    events = events_at({"Opened": "03-26 15:00", "Asked": "03-27 10:30", "Replied": "03-28 12:00"})
    file = write_application(tmp_path, desk(node=timer("2d", f"calendar: Desk, {PAUSING}")), events)
    told = rejoinder("explain", tmp_path, "promise", file, "--key", "1").out
    assert [line.strip() for line in told.splitlines() if "clock:" in line][:3] == [
        "clock: starts, due at 2026-03-30T13:00:00Z",
        "clock: pauses, with 12h30m left",
        "clock: resumes, due at 2026-03-31T11:30:00Z",
    ]
