"""The pages that work on a folder alone, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.gestures import add_node, button, expect_no_errors, field, node, port, rename, save, visit, wire
from tests.console.running import LATE, SHOP, write_app


@pytest.fixture
def app(tmp_path):
    return write_app(tmp_path / "shop", app_yaml=SHOP, late_yaml=LATE)


def test_a_business_user_changes_and_tries_a_rule_without_seeing_an_expression(page, console, app):
    page.goto(console(app) + "#/rules")
    expect(page.get_by_text("An order over 0 is not shipped within 10m")).to_be_visible()
    page.get_by_role("switch", name="spending is on").press("Space")
    page.get_by_role("link", name="late-orders").click()
    expect(field(page, "text")).to_have_value("Order {placed.order} is late")
    expect(page.locator("main")).not_to_contain_text("=")
    field(page, "amount").fill("20")
    field(page, "text").fill('"{order}" is overdue')
    field(page, "to").fill("=shop")

    field(page, "Add a sample event").select_option("Ordered")
    expect(page.get_by_text("The rule would not respond")).to_be_visible()
    field(page, "total").fill("21")
    expect(page.locator(".made")).to_have_text(re.compile('Email to =shop *text "order-1" is overdue'))
    field(page, "Add a sample event").select_option("Shipped")
    expect(page.get_by_text("The rule would not respond")).to_be_visible()

    page.get_by_role("switch", name="Show formulas").click()
    expect(field(page, "text")).to_have_text('="""" + order + """ is overdue"')
    page.reload()  # the draft outlasts it
    save(page)
    assert (app / "app.yaml").read_text() == SHOP.replace("spending:\n", "spending:\n    enabled: false\n")
    assert (app / "late.yaml").read_text() == (
        LATE.replace("{limit: 10m}", "{limit: 10m, amount: 20}")
        .replace("shop@example.com", '="=shop"')
        .replace('="Order " + placed.order + " is late"', '="""" + order + """ is overdue"')
    )


def test_the_editor_completes_marks_errors_undoes_and_renames(page, console, app):
    page.goto(console(app) + "#/editor/patterns/Late")
    node(page, "shipped").press("Enter")
    field(page, "Add a port to after").select_option("placed")
    field(page, "Condition").press_sequentially("placed.cu")
    page.get_by_role("option", name="customer").click()
    field(page, "Condition").press_sequentially(' != "placed.x" and nope')
    expect(node(page, "shipped").locator(".node")).to_have_attribute("data-error", "true")
    expect(field(page, "Settings")).to_contain_text("nope")
    expect(node(page, "placed").locator(".node")).to_have_attribute("data-error", "false")
    field(page, "Condition").fill('placed.customer != "placed.x"')
    expect_no_errors(page)

    node(page, "waiting").click()
    page.keyboard.press("Delete")
    expect(node(page, "late").locator(".node")).to_have_attribute("data-error", "true")
    page.keyboard.press("Control+z")
    expect(page.locator(".react-flow__edge")).to_have_count(4)
    field(page, "waiting stop shipped").press("Enter")
    page.keyboard.press("Delete")
    expect(page.locator(".react-flow__edge")).to_have_count(3)
    button(page, "Undo").click()

    for old, new in (("placed", "bought"), ("late", "overdue")):
        node(page, old).click()
        rename(page, "Node name", new)
    expect_no_errors(page)
    save(page)
    wanted = LATE.replace("placed", "bought").replace("  late:", "  overdue:")
    shipped = 'Shipped, after: bought, when: bought.customer != "placed.x"}'
    assert (app / "late.yaml").read_text() == wanted.replace("Shipped}", shipped)


def test_every_kind_of_node_can_be_added_wired_and_played(page, console, app):
    page.goto(console(app) + "#/editor")
    button(page, "New pattern").click()
    rename(page, "Name", "All")
    field(page, "Correlation set").select_option("Order")
    add_node(page, "Cases", "sized")
    rename(page, "Name of the case first", "large")
    field(page, "Case large").fill("total > 100")
    add_node(page, "Check", "known")
    wire(page, "sized.large", "known.after")
    field(page, "Condition").fill('customer != ""')
    add_node(page, "Object", "regular")
    field(page, "Add a port to after").select_option("known")
    field(page, "Key customer").fill("=sized.customer")
    add_node(page, "Join", "both")
    for kind in ("Ordered", "Shipped"):
        field(page, "Add an event").select_option(kind)
    add_node(page, "Scheduler", "hourly")
    field(page, "Interval").fill("1h")
    add_node(page, "Sub-pattern", "slow")
    field(page, "Input limit").fill("5m")
    add_node(page, "Signal", "found")
    field(page, "Add a port to after").select_option("regular")
    field(page, "Add a port to after").select_option(label="(both, …)")
    field(page, "Add a port to after").first.select_option("slow.late")
    expect_no_errors(page)

    button(page, "YAML").click()
    expect(field(page, "All as YAML")).to_contain_text("all: [regular, {any: [both, slow.late]}]")
    button(page, "Try it").click()
    field(page, "Add a sample event").select_option("Ordered")
    field(page, "total").fill("150")
    expect(field(page, "Try it")).to_contain_text("found fires")
    button(page, "To the start").click()
    expect(page.locator(".node [data-light]")).to_have_count(0)
    button(page, "Step forward").click()
    expect(port(page, "sized", "large")).to_have_attribute("data-light", "now")
    expect(node(page, "found")).not_to_contain_text("fired")
    for _ in ("the update of Spent", "the tick at 0s", "the sub-pattern's timer"):
        button(page, "Step forward").click()
    expect(node(page, "found")).to_contain_text("fired")
    expect(port(page, "hourly", "tick")).to_have_attribute("data-light", "active")
    expect(port(page, "slow", "late")).to_have_attribute("data-light", "now")
    expect(port(page, "sized", "large")).to_have_attribute("data-light", "active")


def test_text_editors_show_the_errors_of_check(page, console, app):
    page.goto(console(app) + "#/editor")
    button(page, "New text file").click()
    rename(page, "Name", "large")
    field(page, "large.sql").fill("CREATE STREAM Large AS SELECT customer FROM Ordered WHERE totl > 100;")
    expect(page.locator(".cm-lintRange-error")).to_have_text("totl")
    field(page, "large.sql").fill("CREATE STREAM Large AS SELECT customer FROM Ordered WHERE total > 100;")
    expect_no_errors(page)

    visit(page, "Pattern editor")
    page.get_by_role("link", name="Spent").click()
    field(page, "Spent as YAML").fill("Spent: {key: [")
    expect(page.get_by_role("alert")).to_contain_text("This is not YAML")
    field(page, "Spent as YAML").fill("Spent: {key: {customer: strin}} # for Finance")
    expect(page.locator(".cm-lintRange-error")).to_have_text("strin")
    button(page, "Save…").click()
    button(page, "Save with errors").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert "  Spent: {key: {customer: strin}} # for Finance\n" in (app / "app.yaml").read_text()
    assert "total > 100" in (app / "large.sql").read_text()

    (app / "app.yaml").write_text(SHOP)
    expect(field(page, "Spent as YAML")).to_contain_text("history: true")


def test_a_viewer_signs_in_and_can_only_look(page, console, app):
    token = "viewer-0123456789abcdef"
    page.goto(console(app, REJOINDER_CONSOLE_VIEWER_TOKENS=token) + "#/rules/late-orders")
    rename(page, "Token", "wrong")
    expect(page.get_by_role("alert")).to_have_text("That token is not known.")
    rename(page, "Token", token)
    expect(field(page, "limit")).to_be_disabled()
    field(page, "Add a sample event").select_option("Ordered")
    expect(page.get_by_text("The rule would respond once")).to_be_visible()
    for title in ("Responses", "Sessions", "Objects and actions", "Versions"):
        visit(page, title)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.get_by_text("This page needs a running service")).to_be_visible()
    button(page, "Use the dark theme").click()
    expect(page.locator("html")).to_have_css("background-color", "rgb(18, 21, 22)")
