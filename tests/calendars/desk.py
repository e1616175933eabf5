"""A desk in Berlin. In 2026 its clocks go forward on Sunday 29 March, and back on Sunday 25 October."""

from datetime import datetime
from zoneinfo import ZoneInfo

from rejoinder.model.times import SECOND
from tests import commands

OFFICE = '{zone: Europe/Berlin, hours: {mon-fri: "09:00-17:00"}}'
ALWAYS = '{zone: Europe/Berlin, hours: {daily: "00:00-24:00"}}'
NIGHTS = '{zone: Europe/Berlin, hours: {daily: "22:00-06:00"}}'
ICS = """BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:move
SUMMARY:Büro zu
DTSTART;VALUE=DATE:20260303
END:VEVENT
END:VCALENDAR
"""


def timer(length, more="calendar: Desk"):
    return f"{{timer: '{length}', start: opened, {more}}}"


def desk(calendar=OFFICE, node=None, limit=1):
    return f"""
events:
  Opened: {{fields: {{ticket: long, days: {{type: long, default: 3}}}}}}
  Asked: {{fields: {{ticket: long}}}}
  Replied: {{fields: {{ticket: long}}}}
  Due: {{fields: {{}}}}
calendars:
  Desk: {calendar}
correlations:
  Ticket: {{match: {{Opened: ticket, Asked: ticket, Replied: ticket}}, expire: 60d}}
rules:
  promise:
    pattern:
      correlation: Ticket
      nodes:
        opened: {{event: Opened}}
        asked: {{event: Asked}}
        replied: {{event: Replied}}
        clock: {node or timer("2d")}
        due: {{after: clock, signal: {{}}, limit: {limit}}}
    then: [{{emit: Due}}]
"""


def instant(local):
    """Of a time in Berlin in 2026, such as `03-02 10:00`."""
    return int(datetime.fromisoformat(f"2026-{local}").replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp()) * SECOND


def shown(time):
    return datetime.fromtimestamp(time / SECOND, ZoneInfo("Europe/Berlin")).strftime("%m-%d %H:%M %Z")


def events_at(times):
    """`times` are those of one ticket's events, by type."""
    return [(f"{(instant(at) - commands.START) // SECOND}s", kind, {"ticket": 1}) for kind, at in times.items()]


def due(text, files=None, **times):
    found = commands.responses(text, events_at(times), "--until", "+60d", files=files)
    return [shown(commands.START + seconds * SECOND) for seconds, _ in found]
