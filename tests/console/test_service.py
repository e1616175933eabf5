"""The console on Kafka, where the folder is not what it edits, and where there is no service to see."""

import re
import time

import httpx
from playwright.sync_api import expect

from rejoinder.cluster.local_kafka.node import HOST, free_ports
from rejoinder.cluster.versions.store import Versions
from rejoinder.compiler.build import compile_folder
from rejoinder.console.timelines import action_runs
from rejoinder.inquiry.recordings import Listed
from rejoinder.model.times import HOUR, SECOND
from tests.console.gestures import button, field, visit
from tests.console.running import LATE, SHOP, write_app
from tests.kafka.service import envelope, until

MISNAMED = """
name: NAME
events: {Read: {fields: {celsius: optional<double>}}, Hot: {fields: {celsius: optional<double>}}}
rules: {hot: {event: Read, when: celsius > 30, then: [{emit: Hot}]}}
"""


def test_a_read_only_console_edits_the_deployed_version(page, console, deploy):
    service = deploy(SHOP)
    versions = Versions(service.settings, service.compiled)
    versions.deploy(service.compiled.files.edited({"late.yaml": LATE}), base=0, author="a colleague")
    service.start("--partitions=1")
    url = console(service.app, f"--brokers={service.brokers}", "--deployed")
    page.goto(url + "#/rules")
    page.get_by_role("switch", name="late-orders is on").click()
    button(page, "Deploy…").click()
    expect(page.get_by_role("listitem")).to_contain_text("disabled rule late-orders")
    for consent in page.get_by_role("switch").all():
        consent.click()
    field(page, "Message").fill("A pause")
    button(page, "Deploy").click()
    expect(page.get_by_role("row").filter(has_text="A pause")).to_contain_text("in effect")
    expect(page.get_by_text("Nothing to deploy")).to_be_visible()
    visit(page, "Rules")
    expect(page.get_by_role("switch", name="late-orders is on")).not_to_be_checked()

    paused = LATE.replace("late-orders:\n", "late-orders:\n    enabled: false\n")
    assert versions.latest().files.texts == {"app.yaml": SHOP, "late.yaml": paused}
    assert [path.name for path in service.app.iterdir()] == ["app.yaml"]
    stale = httpx.post(url + "api/deploy", json={"base": 1, "revision": "", "version": 1}, timeout=90, trust_env=False)
    assert (stale.status_code, versions.latest().number) == (409, 2)

    def rate():
        service.send(envelope("Shipped", time.time_ns() // 1000, order="A-1"))
        sources = httpx.get(url + "api/status", timeout=90, trust_env=False).json()["service"]["sources"]
        return sources and sources["events"]["rate"]

    assert until(rate, "events to show as a rate") > 0
    service.send(envelope("Shipped", time.time_ns() // 1000 - HOUR, order="A-1"))
    visit(page, "Overview")
    expect(page.get_by_text(re.compile(r"lateness .*s · [1-9]\d* late"))).to_be_visible()


def test_the_overview_tells_of_an_attribute_that_seems_misnamed_and_of_standbys(page, console, deploy):
    service = deploy(MISNAMED)
    service.start("--partitions=1").ready()
    service.send(envelope("Read", time.time_ns() // 1000, celcius=45))
    page.goto(console(service.app, f"--brokers={service.brokers}"))
    expect(page.get_by_text("In the source events, celsius was in no record, but celcius was")).to_be_visible()
    page.get_by_text("Workers and standbys").click()
    expect(page.get_by_text("These tasks have no standby: sense 0")).to_be_visible()
    service.start("--partitions=1")
    expect(field(page, "Workers").get_by_role("row").filter(has_text="sense")).to_have_count(2)
    expect(page.get_by_text("These tasks have no standby")).to_have_count(0)


def test_without_a_broker_the_files_can_still_be_edited(console, tmp_path):
    url = console(write_app(tmp_path, app_yaml=SHOP), f"--brokers={HOST}:{free_ports(1)[0]}")
    with httpx.Client(base_url=url, timeout=90, trust_env=False) as api:
        assert api.post("api/outline", json={}).json()["findings"] == []
        message = until(lambda: api.get("api/status").json()["service"]["message"], "the console to give up")
    assert message.startswith("cannot reach Kafka")


ACTIONS = """\
ACTION close-door{ area{string} } succeeds after 2 sec END
ACTION call-crew{ area{string} } timeout 10 sec END

FOR secure{ area{var Area} }
DO compound{
  action a: close-door{ area{var Area} },
  action b: call-crew{ area{var Area} }
} where { succ(a) + 1 sec <= init(b) }
END
"""
ALARMS = """\
events: {Alarm: {fields: {area: string}}}
rules: {alarm: {event: Alarm, then: [{do: secure}]}}
"""


def test_a_complex_action_is_told_with_its_steps(tmp_path):
    compiled = compile_folder(write_app(tmp_path, app_yaml=ALARMS, actions_dura=ACTIONS), tracing=True)
    (run,) = action_runs(compiled, Listed([("Alarm", 60 * SECOND, "e1", "hall")], lambda last: last + HOUR))
    assert run.inputs == {"area": "hall"}
    assert [(each.action, each.state, each.requested[17:19], each.ended[17:19]) for each in (run, *run.steps)] == [
        ("secure", "failed", "00", "13"),
        ("close-door", "succeeded", "00", "02"),
        ("call-crew", "failed", "03", "13"),
    ]
