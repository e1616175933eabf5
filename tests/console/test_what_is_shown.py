"""The live pages show what the service has, and what may be out of date looks so."""

import os
import re
import signal
import uuid

import pytest
from playwright.sync_api import expect

from rejoinder.cluster.clock import wall
from rejoinder.cluster.local_kafka.java import find_java, java_cluster
from rejoinder.cluster.local_kafka.node import free_ports
from rejoinder.cluster.versions.store import Versions
from tests.console.gestures import button, field, rename, visit
from tests.console.running import Console, write_app
from tests.kafka.service import Service, envelope, until

CARDS = """
time: {lateness: 100ms}
events:
  Paid: {fields: {card: string, amount: double}}
  Closed: {fields: {card: string}}
measures:
  Spent: {key: {card: string}, history: true}
  Risk: {key: {card: string}, history: true}
rules:
  spend: {event: Paid, then: [{update: Spent, key: {card: =card}, add: =amount}]}
  score: {event: Paid, when: amount > 6, then: [{update: Risk, key: {card: =card}, add: 1}]}
  close: {event: Closed, then: [{update: Risk, key: {card: =card}, delete: true}]}
"""
CANCEL = """
ACTION shred{ card{string} } succeeds after 2 sec END
FOR cancel{ var Card } DO compound{ action s: shred{ var Card } } END
ON event e: closed{ var Card } DO action c: cancel{ var Card } END
"""


@pytest.fixture(scope="module")
def service(brokers, tmp_path_factory):
    """Its folder has a measure that is not deployed."""
    folder = tmp_path_factory.mktemp("cards")
    app = write_app(folder / f"cards-{uuid.uuid4().hex[:8]}", app_yaml=CARDS, cancel_dura=CANCEL)
    service = Service(brokers, folder, app)
    try:
        service.start("--partitions=1").ready()
        service.send(
            envelope("Paid", wall(), card="c-1", amount=5),
            envelope("Paid", wall(), card="c-2", amount=7),
            envelope("Closed", wall(), card="c-2"),
            envelope("Paid", wall(), card="c-77", amount="much"),
        )
        service.wait_for_time(wall())
        (service.app / "more.yaml").write_text("measures: {Planned: {key: {card: string}}}\n")
        yield service
    finally:
        service.close()


@pytest.fixture(scope="module")
def address(service):
    console = Console(service.app, [f"--brokers={service.brokers}"], {})
    yield console.url
    assert "Traceback" not in (log := console.stop()), log


def test_only_deployed_objects_have_a_tab(page, address):
    page.goto(address + "#/objects/Planned")
    tabs = page.get_by_role("navigation", name="Objects").get_by_role("link")
    expect(tabs).to_have_text(["Spent", "Risk", "Actions"])
    expect(page.get_by_text("The running version has no Planned")).to_be_visible()


def test_an_object_whose_instances_are_deleted_is_not_called_untouched(page, address):
    page.goto(address + "#/objects/Risk")
    expect(page.locator(".empty")).to_have_text("Risk has no instance at present")
    field(page, "Key").fill("c-2")
    expect(page.get_by_role("figure")).to_contain_text("value deleted")


def test_the_plot_of_one_instance_is_never_shown_for_another(page, address):
    page.goto(address + "#/objects/Spent")
    expect(page.get_by_role("figure")).to_contain_text("value 7")
    held = []
    page.route("**/api/history?*key=c-1", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/history?*key=c-1"):
        button(page, "c-1").click()
    expect(page.get_by_role("figure")).to_have_count(0)
    held[0].continue_()
    expect(page.get_by_role("figure")).to_contain_text("value 5")
    field(page, "Key").fill("c-2")
    expect(page.get_by_role("figure")).to_contain_text("value 7")


def test_plots_and_timelines_can_be_read_in_a_narrow_window(page, address):
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(address + "#/objects/Spent")
    label = page.get_by_role("img", name="value over time").locator("text").first
    until(lambda: label.bounding_box()["height"] >= 11, "the plot's labels to have their full size")
    page.get_by_role("link", name="Actions", exact=True).click()
    assert field(page, "cancel").locator(".track").first.bounding_box()["width"] > 250


def test_a_search_finds_what_became_a_dead_letter(page, address):
    page.goto(address + "#/sessions")
    rename(page, "Value", "c-77")
    expect(page.locator("main")).to_contain_text("reached no rule")


def test_the_deploy_of_another_leaves_the_message_that_is_being_typed(page, address, service):
    page.goto(address + "#/versions")
    field(page, "Message").press_sequentially("Plan ahead")
    theirs = service.compiled.files.edited({"theirs.yaml": "events: {Opened: {fields: {card: string}}}\n"})
    Versions(service.settings, service.compiled).deploy(theirs, base=1, author="a colleague")
    expect(field(page, "What would change")).to_contain_text("theirs.yaml")
    expect(field(page, "Message")).to_have_value("Plan ahead")


def expect_stale_figures(page, why):
    expect(page.get_by_role("link", name=re.compile(r"^Version \d"))).to_contain_text("Unknown")
    expect(page.get_by_role("alert").filter(has_text="the last that are known")).to_contain_text(why)
    expect(page.locator(".figure").filter(has_text="Events in")).to_have_css("opacity", "0.4")


def expect_live_figures(page):
    expect(page.get_by_role("link", name=re.compile(r"^Version \d"))).to_contain_text("Running")
    expect(page.locator(".figure").filter(has_text="Events in")).to_have_css("opacity", "1")


def test_figures_turn_pale_while_the_server_does_not_answer(page, address):
    page.goto(address)
    expect_live_figures(page)
    page.route("**/api/status", lambda route: route.abort())
    expect_stale_figures(page, "server has stopped answering")
    visit(page, "Responses")
    expect(page.get_by_text("so this may be out of date")).to_be_visible()
    page.unroute("**/api/status")
    visit(page, "Overview")
    expect_live_figures(page)


@pytest.mark.faults
def test_figures_turn_pale_while_kafka_does_not_answer(page, console, tmp_path):
    with java_cluster(find_java(), tmp_path, free_ports(1)) as cluster:
        service, broker = Service(cluster.address, tmp_path, CARDS), cluster.nodes[0].pid
        try:
            service.start("--partitions=1").ready()
            page.goto(console(service.app, f"--brokers={service.brokers}"))
            expect_live_figures(page)
            os.kill(broker, signal.SIGSTOP)
            expect_stale_figures(page, re.compile("Kafka (has stopped|does not|takes too long)|reach Kafka"))
            os.kill(broker, signal.SIGCONT)
            expect_live_figures(page)
        finally:
            os.kill(broker, signal.SIGCONT)
            service.close(keep_topics=True)
