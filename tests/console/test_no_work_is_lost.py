"""People work key by key, beside each other and with a slow server. All that they type is kept, or refused aloud."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.gestures import button, expect_no_errors, field, node, rename, save, visit
from tests.console.running import LATE, SHOP, write_app

QUERY = "CREATE STREAM Seen AS\nSELECT customer FROM Ordered;\n"


@pytest.fixture
def app(tmp_path):
    return write_app(tmp_path / "shop", app_yaml=SHOP, late_yaml=LATE, seen_sql=QUERY)


def retype(page, label, text):
    field(page, label).press("Control+a")
    page.keyboard.type(text)


def test_two_tabs_merge_their_fields_and_choose_where_they_clash(page, console, app):
    address, other = console(app) + "#/rules/late-orders", page.context.new_page()
    for tab, amount in ((page, "20"), (other, "30")):
        tab.goto(address)
        retype(tab, "amount", amount)
    retype(page, "limit", "15")
    retype(other, "to", "ann@example.com")
    save(other)
    expect(field(page, "to")).to_have_value("ann@example.com")
    retype(page, "text", "late")

    button(page, "Save…").click()
    clash = page.get_by_role("region", name=re.compile("Clash in late-orders . with . amount"))
    expect(clash).to_contain_text(re.compile("Yours *20 *Keep yours *Theirs *30"))
    expect(button(page.get_by_role("dialog"), "Save")).to_be_disabled()
    button(clash, "Keep theirs").click()
    button(page.get_by_role("dialog"), "Save").click()
    expect(page.get_by_role("status").filter(has_text="Saved")).to_be_visible()
    wanted = LATE.replace("{limit: 10m}", "{limit: 15m, amount: 30}").replace("shop@", "ann@")
    assert (app / "late.yaml").read_text() == wanted.replace('="Order " + placed.order + " is late"', "late")


@pytest.mark.parametrize("locale", ["de-DE"])  # which writes a decimal comma
def test_what_is_no_number_is_an_error_beside_its_field_and_at_save(page, console, app):
    page.goto(console(app) + "#/rules/late-orders")
    typed = [("amount", "12,50", "point"), ("amount", "10-15", "a number"), ("amount", "1e999", "too large")]
    for label, text, why in [*typed, ("limit", "1,5", "point")]:
        retype(page, label, text)
        expect(field(page, label)).to_have_value(text)
        expect(page.get_by_role("alert").filter(has_text=why)).to_be_visible()
        button(page, "Save…").click()
        expect(button(page, "Save with errors")).to_be_enabled()
        button(page, "Keep editing").click()
        retype(page, label, "2")
        expect_no_errors(page)
    retype(page, "amount", "1234.5")
    save(page)
    assert "{limit: 2m, amount: 1234.5}" in (app / "late.yaml").read_text()


def test_keys_act_only_where_the_focus_is(page, console, app):
    page.goto(console(app) + "#/editor/files/seen.sql")
    field(page, "seen.sql").press("Control+a")
    page.keyboard.type("CREATE STREAM Seen AS SELECT customer AS s")
    expect(page.get_by_role("listbox")).to_be_visible()
    page.wait_for_timeout(150)  # before that, the list takes no key anyway
    page.keyboard.type("\nFROM Ordered;")

    page.goto(page.url.replace("files/seen.sql", "patterns/Late"))
    node(page, "shipped").click()
    button(page, "Save…").click()
    page.keyboard.press("Backspace")
    button(page.get_by_role("dialog"), "Save").click()
    expect(page.get_by_role("status").filter(has_text="Saved")).to_be_visible()
    assert (app / "seen.sql").read_text() == "CREATE STREAM Seen AS SELECT customer AS s\nFROM Ordered;"
    assert (app / "late.yaml").read_text() == LATE


def test_renaming_an_input_or_an_output_carries_its_uses(page, console, app):
    before = (
        LATE.replace("placed.order}}", "placed.order, text: =placed.customer}}")
        + "        - {do: Notify, with: {to: =order}}\n"
    )
    (app / "late.yaml").write_text(before)
    page.goto(console(app) + "#/editor/patterns/Late")
    rename(page, "Name of the input limit", "wait")
    node(page, "late").click()
    rename(page, "Name of the output order", "number")
    rename(page, "Name of the output text", "who")
    expect_no_errors(page)
    save(page)
    wanted = before.replace("limit", "wait").replace("{order: =placed.order, text:", "{number: =placed.order, who:")
    assert (app / "late.yaml").read_text() == wanted.replace("{to: =order}", "{to: =number, text: =who}")


def test_comments_outlast_a_switch_and_a_blank_that_are_put_back(page, console, app):
    blanks = "with:\n      # Smaller ones can wait.\n      amount: 5 # euros\n      limit: 10m"
    before = LATE.replace("late-orders:", "late-orders: # for Sales").replace("with: {limit: 10m}", blanks)
    (app / "late.yaml").write_text(before)
    page.goto(console(app) + "#/rules")
    for _ in ("off", "on"):
        page.get_by_role("switch", name="late-orders is on").click()
        expect_no_errors(page)
    page.get_by_role("link", name="late-orders").click()
    for amount in ("", "6"):
        field(page, "amount").fill(amount)
        expect_no_errors(page)
    save(page)
    assert (app / "late.yaml").read_text() == before.replace("amount: 5", "amount: 6")


def test_an_edit_during_a_slow_save_and_redo_after_a_reload_are_kept(page, console, app):
    page.goto(console(app) + "#/rules/late-orders")
    held = []
    page.route("**/api/save", lambda route: held.append(route), times=1)
    retype(page, "amount", "2")
    button(page, "Save…").click()
    with page.expect_request("**/api/save"):
        button(page.get_by_role("dialog"), "Save").click()
    button(page, "Keep editing").click()
    retype(page, "amount", "25")
    with page.expect_response("**/api/save"):
        held[0].continue_()
    expect_no_errors(page)
    button(page, "Undo").click()
    expect(field(page, "amount")).to_have_value("2")
    page.reload()
    button(page, "Redo").click()
    save(page)
    assert "{limit: 10m, amount: 25}" in (app / "late.yaml").read_text()


def test_yaml_that_cannot_be_read_is_kept_and_not_called_saved(page, console, app):
    page.goto(console(app) + "#/editor/events/Shipped")
    retype(page, "Shipped as YAML", "Shipped: {fields: {order: string, by: string}")
    expect(page.get_by_text("nothing can be saved")).to_be_visible()
    visit(page, "Rules")
    button(page, "Save…").click()
    expect(button(page.get_by_role("dialog"), "Save")).to_be_disabled()
    page.get_by_role("dialog").get_by_role("link", name="Shipped").click()
    field(page, "Shipped as YAML").press("End")
    page.keyboard.type("}")
    expect(page.get_by_text("nothing can be saved")).to_have_count(0)
    save(page)
    assert "Shipped: {fields: {order: string, by: string}}" in (app / "app.yaml").read_text()


def test_typed_events_outlast_the_choice_of_a_sample(page, console, app):
    (app / "events.jsonl").write_text('{"type": "Shipped", "time": "2026-01-01T00:00:00Z", "data": {"order": "x"}}\n')
    page.goto(console(app) + "#/rules/late-orders")
    field(page, "Add a sample event").select_option("Ordered")
    field(page, "total").fill("77")
    field(page, "Sample").select_option(index=1)
    expect(field(page, "total")).to_have_count(0)
    field(page, "Sample").select_option("Events of my own")
    expect(field(page, "total")).to_have_value("77")
