"""The live pages on three brokers that demand SASL."""

import re

import pytest
from playwright.sync_api import expect

from rejoinder.cluster.clock import wall
from rejoinder.cluster.local_kafka.java import find_java, java_cluster
from rejoinder.cluster.local_kafka.node import free_ports
from rejoinder.model.times import MINUTE
from tests.console.gestures import button, field, rename, visit
from tests.console.running import LATE, SHOP
from tests.kafka.service import Service, envelope

LOGIN = {
    "REJOINDER_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
    "REJOINDER_SASL_MECHANISM": "PLAIN",
    "REJOINDER_SASL_USERNAME": "ann",
    "REJOINDER_SASL_PASSWORD": "c0rrect-h0rse",
}
BROKERS = {
    "listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
    "inter.broker.listener.name": "PLAINTEXT",
    "sasl.enabled.mechanisms": "PLAIN",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
    "listener.name.plaintext.plain.sasl.jaas.config": (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        'username="ann" password="c0rrect-h0rse" user_ann="c0rrect-h0rse";'
    ),
}


@pytest.fixture
def service(tmp_path, monkeypatch):
    for name, value in LOGIN.items():
        monkeypatch.setenv(name, value)
    with java_cluster(find_java(), tmp_path, free_ports(3), BROKERS) as cluster:
        service = Service(
            cluster.address, tmp_path, "time: {lateness: 1s}\n---\n" + SHOP + "---\n" + LATE.replace("10m", "2s")
        )
        yield service
        service.close(keep_topics=True)


@pytest.mark.faults
def test_every_live_page_answers(service, page, console):
    service.start("--partitions=2").ready()
    page.goto(console(service.app, f"--brokers={service.brokers}", **LOGIN))
    expect(page.get_by_role("link", name="Version 1")).to_contain_text("Running")
    service.send(envelope("Ordered", placed := wall() - MINUTE, order="A-1", customer="ben", total=25), "no event")
    service.wait_for_responses(1)
    service.send(envelope("Shipped", placed + 1, order="A-1"))
    expect(page.get_by_text("2 late")).to_be_visible()

    visit(page, "Responses")
    button(page, "Email").click()
    field(page, "The response").get_by_role("link", name="Ordered").click()
    field(page, "late-orders").get_by_role("link", name="Explain step by step").click()
    expect(page.get_by_text("The rule responded with Email.")).to_be_visible()
    visit(page, "Responses")
    page.get_by_role("link", name="Dead letters").click()
    expect(page.locator("pre")).to_have_text("no event")
    page.get_by_role("link", name="Audit").click()
    button(page, "Run an audit").click()
    expect(page.get_by_text("1 false, and 0 missed")).to_be_visible()
    visit(page, "Sessions")
    rename(page, "Value", "ben")
    expect(page.get_by_role("link", name="A-1")).to_be_visible()
    visit(page, "Objects and actions")
    expect(page.get_by_role("figure")).to_contain_text("value 25")

    visit(page, "Rules")
    page.get_by_role("switch", name="spending is on").click()
    visit(page, "Versions")
    button(page, "Save them…").click()
    button(page.get_by_role("dialog"), "Save").click()
    button(page, "Run a backtest").click()
    expect(page.get_by_text("Both give the same responses.")).to_be_visible()
    button(page, "Deploy").click()
    expect(page.get_by_role("row", name=re.compile("^2 "))).to_contain_text("in effect")

    refused = LOGIN | {"REJOINDER_SASL_PASSWORD": "wrong"}
    page.goto(console(service.app, f"--brokers={service.brokers}", **refused))
    expect(page.get_by_role("alert")).to_contain_text("refuses the user name or password")
