"""An application with calendars, pauses and cron, in the editor."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from rejoinder.console.differences import compare
from tests.console.gestures import expect_no_errors, field, node, port, rename, save

EXAMPLE = Path(__file__).parents[2] / "topologies" / "service-levels"


def test_the_editor_shows_and_keeps_calendars_pauses_and_cron(page, console, tmp_path):
    app = shutil.copytree(EXAMPLE, tmp_path / "desk")
    page.goto(console(app) + "#/editor/rules/answer-in-time")
    expect(port(page, "morning", "tick")).to_be_visible()
    expect(field(page, "promise resume replied")).to_be_attached()
    node(page, "asked").press("Enter")
    rename(page, "Node name", "query")
    expect(field(page, "promise pause query")).to_be_attached()
    node(page, "morning").press("Enter")
    expect(field(page, "Calendar")).to_have_text("Office")
    field(page, "Times").fill("0 10 * * *")
    expect_no_errors(page)
    save(page)
    wanted = (EXAMPLE / "app.yaml").read_text().replace("30 9 * * *", "0 10 * * *")
    assert (app / "app.yaml").read_text() == wanted.replace(" asked:", " query:").replace(": asked", ": query")


def test_differences_show_calendars_and_their_files():
    after = {"app.yaml": "calendars:\n  Desk: {zone: UTC}\n", "off.ics": "BEGIN:VCALENDAR\n"}
    shown = [line.text for file in compare({}, after) for hunk in file.hunks for line in hunk]
    assert shown == ["calendars:", "  Desk: {zone: UTC}", "BEGIN:VCALENDAR"]
