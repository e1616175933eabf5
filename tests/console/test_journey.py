"""The whole way from an empty canvas to an explained response, in Chromium and on Kafka."""

import re
import time

from playwright.sync_api import expect

from tests.console.gestures import add_node, button, expect_no_errors, field, node, port, rename, save, visit, wire
from tests.console.running import SHOP
from tests.kafka.service import envelope

MARKUP = "<img src=x onerror=alert(1)>"


def draw_pattern(page):
    visit(page, "Pattern editor")
    button(page, "New pattern").click()
    rename(page, "Name", "NotShipped")
    field(page, "Description").fill("An order is not shipped within {limit}")
    field(page, "Add an input").select_option("duration")
    rename(page, "Name of the input input", "limit")
    button(page, "+ New correlation set").click()
    field(page, "Name").fill("Order")
    field(page, "Key of Ordered").select_option("order")
    field(page, "Key of Shipped").select_option("order")
    button(page, "Create").click()

    add_node(page, "Event", "placed")
    field(page, "Event type").select_option("Ordered")
    field(page, "Condition").fill("total > 10")
    add_node(page, "Event", "shipped")
    field(page, "Event type").select_option("Shipped")
    add_node(page, "Timer", "waiting")
    field(page, "Duration").fill("=$limit")
    wire(page, "placed.true", "waiting.start")
    wire(page, "shipped.true", "waiting.stop")
    add_node(page, "Signal", "late")
    wire(page, "waiting.fired", "late.after")
    field(page, "Add an output").select_option("placed.order")
    expect_no_errors(page)


def make_rule(page):
    button(page, "Make a rule of it").click()
    button(page, "Create").click()
    field(page, "limit").fill("2")
    field(page, "Unit of limit").select_option("seconds")
    field(page, "Add an action").select_option(label="E-mail … to …")
    then = page.get_by_role("region", name="Then")
    field(then, "text").fill("Not shipped: ")
    field(then, "Put a value into text").select_option("order")
    field(then, "to").fill("shop@example.com")
    expect_no_errors(page)


WRITTEN = """
  not-shipped:
    pattern: NotShipped
    with: {limit: 2s}
    then:
      - {do: Notify, with: {text: '="Not shipped: " + order', to: shop@example.com}}

patterns:
  NotShipped:
    description: An order is not shipped within {limit}
    inputs: {limit: duration}
    correlation: Order
    nodes:
      placed: {event: Ordered, when: total > 10}
      shipped: {event: Shipped}
      waiting: {timer: =$limit, start: placed, stop: shipped}
      late: {signal: {order: =placed.order}, after: waiting}

correlations:
  Order:
    match: {Ordered: order, Shipped: order}
    expire: 1d
"""


def test_a_pattern_drawn_from_nothing_responds_on_kafka_and_explains_itself(page, console, deploy):
    service = deploy(SHOP)
    worker = service.start("--partitions=2")
    page.goto(console(service.app, f"--brokers={service.brokers}"))
    draw_pattern(page)
    make_rule(page)
    save(page)
    assert (service.app / "app.yaml").read_text() == SHOP + WRITTEN

    worker.ready()
    page.get_by_role("link", name="Not deployed").click()
    changes = page.get_by_role("listitem").filter(has_text="not-shipped")
    expect(changes).to_contain_text(["added", "warmed"])
    field(page, "Message").fill("Watch shipping")
    button(page, "Deploy").click()
    expect(page.get_by_role("row").filter(has_text="Watch shipping")).to_contain_text("in effect")

    expect(page.get_by_role("link", name="Not deployed")).to_have_count(0)

    producer, now = service.producer(), time.time_ns() // 1000 + 900_000  # ahead, so that none is late
    events = [
        envelope("Ordered", now, order="A-1", customer=MARKUP, total=25),
        envelope("Ordered", now + 1, order="A-2", customer="ben", total=40),
        envelope("Ordered", now + 2, order="A-3", customer="ben", total=5),
        envelope("Shipped", now + 3, order="A-2"),
        "not an event",
    ]
    for event in events:
        producer.produce(service.source, event, partition=0)
    assert producer.flush(30) == 0

    visit(page, "Responses")
    expect(page.locator("tbody tr")).to_have_text([re.compile("Email.*not-shipped.*Not shipped: A-1")])
    field(page, "Filter").fill("to shop@example.com")
    button(page, "Email").click()
    expect(field(page, "The response").get_by_role("listitem")).to_have_text(
        [re.compile(f"Ordered.*{re.escape(MARKUP)}")]
    )
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_role("link", name="Explain step by step").click()
    expect(page.get_by_text("The rule responded with Email.")).to_be_visible()
    expect(node(page, "late")).to_contain_text("fired")
    expect(port(page, "waiting", "fired")).to_have_attribute("data-light", "now")
    button(page, "Step back").click()
    expect(node(page, "waiting")).to_contain_text("running")

    page.go_back()
    expect(field(page, "Filter")).to_have_value("to shop@example.com")
    field(page, "The response").get_by_role("link", name="Ordered").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["not-shipped responded", "spending responded"])

    visit(page, "Sessions")
    rename(page, "Value", "not an event")
    expect(field(page, "Dead letters")).to_contain_text("reached no rule")
    rename(page, "Value", "ben")
    page.get_by_role("link", name="A-3").click()
    expect(page.get_by_text("The rule has not responded.")).to_contain_text("Condition not met: placed")
    expect(field(page, "Timeline")).to_contain_text("total = 5")

    visit(page, "Objects and actions")
    button(page, "ben").click()
    expect(page.get_by_role("figure")).to_contain_text("value 45")
    expect(page.get_by_role("img", name="value over time").locator("circle")).to_have_count(2)

    expect(field(page, "History").get_by_role("link", name="spending")).to_be_visible()

    visit(page, "Overview")
    expect(page.get_by_text("Event time waits for the source")).to_be_visible()
    expect(page.get_by_role("link", name="Version 2")).to_contain_text("Running")
    expect(node(page, "source:events")).to_contain_text("lag 0")
    page.get_by_role("link", name="Dead letters 1").click()
    expect(page.locator("pre")).to_have_text("not an event")
    field(page, "Filter").fill("nothing like it")
    expect(page.get_by_text("No recent dead letter matches")).to_be_visible()
    page.get_by_role("link", name="Audit").click()
    button(page, "Run an audit").click()
    expect(page.get_by_text("None false or missed")).to_be_visible()

    visit(page, "Versions")
    page.get_by_role("link", name="Roll back…").click()
    button(page, "Run a backtest").click()
    counts = field(page, "Backtest").get_by_role("row").filter(has_text="not-shipped").get_by_role("cell")
    expect(counts).to_have_text(["not-shipped", "1", "0", "0", "0", "1", "0", "1"])
    field(page, "Message").fill("Too eager")
    button(page, "Roll back").click()
    expect(page.get_by_role("row").filter(has_text="Roll back to version 1: Too eager")).to_contain_text("in effect")

    page.evaluate("location.hash = '#/sessions/not-shipped/A-1'")  # a rule that is gone is drawn as it was
    expect(node(page, "late")).to_contain_text("fired")
    expect(page.get_by_text("as in version 2")).to_be_visible()

    worker.kill()
    visit(page, "Overview")
    expect(page.get_by_role("alert")).to_contain_text("No worker reports for sense")
    warming = {"base": 3, "revision": "", "version": 2}  # with no worker, it never gets further
    assert page.request.post(page.url.partition("#")[0] + "api/deploy", data=warming).ok
    expect(page.get_by_text("Version 4 takes effect once not-shipped has learned from history")).to_be_visible()
    page.route("**/api/status", lambda route: route.abort())
    expect(page.get_by_role("link", name="Version 3")).to_contain_text("Unknown")
