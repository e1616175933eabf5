"""A whole use case without a text editor, and the pages' words, in Chromium."""

import re

from playwright.sync_api import expect

from tests.commands import rejoinder
from tests.console.gestures import button, expect_no_errors, field, node, rename, save, visit
from tests.console.running import LATE, SHOP, write_app


def create(page, noun, name):
    visit(page, "Pattern editor")
    button(page, f"+ New {noun}").click()
    rename(page, "Name", name)


def add_attribute(page, noun, name, kind):
    button(page, f"+ Add {noun}").click()
    placeholder = noun.split(" ", 1)[1]
    expect(field(page, f"Name of the {placeholder} {placeholder.replace(' ', '_')}")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    field(page, f"Type of {name}").select_option(kind)


def test_a_use_case_is_built_tested_and_renamed_in_forms(page, console, tmp_path):
    app = write_app(tmp_path / "tills", app_yaml="name: tills\n")
    page.goto(console(app) + "#/editor")
    button(page, "+ From a sample").click()
    field(page, "Name").fill("Sale")
    field(page, "Records").fill('{"till": 7, "sum": 1.5, "at": "2026-03-01T10:00:00Z"}')
    page.get_by_role("switch", name="Also add a source").click()
    button(page, "Create").click()
    expect(field(page, "Type of sum")).to_have_value("double")

    visit(page, "Pattern editor")
    page.get_by_role("link", name="sale", exact=True).click()
    field(page, "Topic").fill("sales")
    field(page, "Events may lag by").press_sequentially("5s")
    create(page, "event type", "Alert")
    add_attribute(page, "an attribute", "till", "long")
    create(page, "measure", "Takings")
    add_attribute(page, "a key part", "till", "long")
    create(page, "entity", "Till")
    field(page, "Initial value of level").fill("3")
    create(page, "calendar", "Open")
    field(page, "Zone").fill("Europe/Vienna")
    field(page, "Add days").select_option("sat")
    field(page, "Hours of sat").press("Control+a")
    page.keyboard.type("09:00-12:00, 13:00-15:00")
    button(page, "+ Add a holiday").click()
    field(page, "Holiday 1").fill("12-24")

    visit(page, "Rules")
    button(page, "New rule").click()
    button(page, "Create").click()
    field(page, "Add an action").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Escape"):
        page.keyboard.press(key)
    expect(page.get_by_text("on-sale has no action")).to_be_visible()
    field(page, "Add an action").select_option(label="Send Alert")
    field(page, "Add a sample event").select_option("Sale")
    expect(page.get_by_text("The rule would respond once")).to_be_visible()
    button(page, "Keep as a test").click()
    expect(page.get_by_role("dialog")).to_contain_text("Alert")
    rename(page, "What it shows", "a sale is reported")

    visit(page, "Pattern editor")
    page.get_by_role("link", name="Sale", exact=True).click()
    rename(page, "Name of the attribute sum", "amount")
    button(page, "Rename Sale").click()
    rename(page, "New name", "Purchase")
    expect(page.get_by_role("heading", level=1)).to_have_text("Purchase")
    page.evaluate("location.hash = '#/rules/on-sale'")
    field(page, "Sample").select_option("a sale is reported")
    expect(page.get_by_text("The rule would respond once")).to_be_visible()
    visit(page, "Tests")
    expect(page.get_by_text("1 of 1 test passed")).to_be_visible()
    save(page)
    written = (app / "app.yaml").read_text()
    for part in (
        "Purchase:\n    fields: {till: long, amount: double, at: timestamp}",
        "sale:\n    topic: sales\n    format: json\n    type: Purchase\n    time: at\n    lateness: 5s",
        "Takings:\n    key: {till: long}",
        "attributes: {level: {type: long, initial: 3}}",
        "hours: {mon-fri: 09:00-17:00, sat: [09:00-12:00, 13:00-15:00]}\n    holidays: [12-24]",
    ):
        assert part in written
    assert "ok   a sale is reported" in rejoinder("test", app).out


MORE = """\
params: {least: {type: double, default: 0}}
entities: {Parcel: {key: {order: string}, attributes: {sent: {type: boolean, initial: false}}}}
patterns:
  Watch:
    nodes:
      placed: {event: Ordered, when: total > $least}
      state: {object: Spent, key: {customer: =placed.customer}, after: placed}
      seen: {after: state, signal: {}}
"""
UNPROVED = """\
ACTION ring{ order{string} } succeeds after 5 sec END
FOR chase{ var Order } DO compound{ action r: ring{ var Order } } hence succ(r) - init(self) <= 1 sec END
"""
CASES = """\
fussy:
  params: {least: 900}
  given: [{at: 0s, type: Ordered, data: {order: a, customer: b, total: 5, colour: red}}]
  expect: []
"""


def test_nothing_is_hidden_or_stale_in_a_narrow_window_with_a_slow_server(page, console, tmp_path):
    app = write_app(tmp_path / "shop", app_yaml=SHOP, late_yaml=LATE, more_yaml=MORE)
    write_app(app / "tests", cases_yaml=CASES)
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(console(app) + "#/editor/patterns/Watch")
    node(page, "state").click()
    field(page, "Business object").select_option("Parcel")
    field(page, "Key order").fill("=placed.order")
    field(page, "Node name").fill("not")
    expect(page.get_by_text("Expressions use this word")).to_be_visible()
    expect_no_errors(page)

    page.evaluate("location.hash = '#/rules/late-orders'")
    expect(field(page, "Parameter least")).to_have_value("900")
    button(page, "Remove the value of colour").click()
    expect(page.get_by_text("The rule would respond once")).to_have_count(0)
    field(page, "Let time run until").fill("1h")
    expect(page.get_by_text("The rule would respond once")).to_be_visible()
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
    held = []
    page.route("**/api/try", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/try"):
        field(page, "total").fill("-1")
    expect(page.locator(".outcome")).to_have_attribute("aria-busy", "true")
    held[0].continue_()
    expect(page.get_by_text("The rule would not respond")).to_be_visible()

    button(page, "Remove late-orders").click()
    button(page, "Save…").click()
    expect(page.get_by_role("dialog")).to_contain_text("You changed Watch and removed late-orders.")
    button(page, "Keep editing").click()
    button(page, "Undo").click()
    save(page)
    (app / "slow.dura").write_text(UNPROVED)
    visit(page, "Overview")
    expect(page.locator(".findings pre")).to_contain_text(re.compile(r"request\(self\).*\n.*init\(self\)"))
    visit(page, "Rules")
    (app / "late.yaml").write_text("rules: [")
    expect(page.locator("main")).to_contain_text(re.compile("cannot be read.*late.yaml"))
