"""`explain --key` leaves inputs out, and says the same as with all of them."""

import base64
import json

import pytest
from confluent_kafka import Message

from rejoinder.cluster.clock import wall
from rejoinder.compiler.build import compile_folder
from rejoinder.inquiry import explain as explaining
from rejoinder.inquiry.live import LiveService
from rejoinder.inquiry.narrowing import About, Telltales, narrowed, telltales
from rejoinder.inquiry.replay import inputs_of
from rejoinder.model.times import HOUR, SECOND, format_time
from tests.inquiry.test_on_files import Partitions
from tests.kafka.conftest import brokers, deploy  # noqa: F401
from tests.kafka.service import envelope
from tests.kafka.shop import shop
from tests.properties.cases import case_for, seeds


def with_all_inputs(monkeypatch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(explaining, "narrowed", lambda compiled, recording, *_: recording)
        return explaining.explain(*arguments)


def test_in_random_applications(tmp_path, monkeypatch):
    left_out = 0
    for seed in seeds(8):
        case = case_for(seed)
        (tmp_path / "app.yaml").write_text(case.text)
        traced, recording = compile_folder(tmp_path, tracing=True), Partitions(case)
        every = len(list(inputs_of(traced, recording)))
        for rule in sorted({rule for operator in traced.plan.operators for rule in operator.rules}):
            for key in ("a", "1"):
                expected = with_all_inputs(monkeypatch, traced, recording, rule, key)
                assert explaining.explain(traced, recording, rule, key) == expected, (seed, rule, key)
                left_out += every - len(list(inputs_of(traced, narrowed(traced, recording, rule, key))))
    assert left_out > 20


@pytest.mark.parametrize(
    ("text", "key", "is_sure"),
    [
        (shop(), "o1", True),
        (shop().replace("sources:\n  shop: {topic: NAME.shop, format: json, }", ""), "o1", True),
        (shop(), "100", False),  # a record may have 1e2
        (shop(source="dedupe: 1m").replace("Placed: {f", "Placed: {id: order, f"), "o1", False),
        (shop(source="fields: {order: key}"), "o1", False),
        (shop().replace("order: string, note", "order: {type: string, default: o1}, note"), "o1", False),
    ],
)
def test_records_are_passed_over_undecoded_only_where_they_must_show_the_key(tmp_path, text, key, is_sure):
    (tmp_path / "app.yaml").write_text(text.replace("NAME", "shop"))
    assert bool(telltales([compile_folder(tmp_path, tracing=True)], "deadline", key)) == is_sure


def test_a_record_that_is_no_json_object_is_never_passed_over():
    values = b'{"order": "other"}', b"\xc3\x01 Avro, whose enums are numbers", '{"order": "o1"}'.encode("utf-16")
    records = [Message(value=value, offset=offset) for offset, value in enumerate(values)]
    assert Telltales(b"o1").sift(records, also=()) == records[1:]


def test_on_a_service_with_a_late_event_and_two_versions(deploy, monkeypatch):  # noqa: F811
    service, start = deploy(shop(timer="1s", time="{lateness: 100ms, idle: 100ms}")), wall() - HOUR
    service.create(service.source, 1)
    hidden = base64.b64encode(b'{"order": "wanted"}').decode()
    service.send(
        *(envelope("Placed", start + number, order=f"other-{number}") for number in range(200)),
        envelope("Placed", start + SECOND, order="wanted").replace("wanted", r"w\u0061nted"),
        json.dumps({"type": "Shipped", "time": format_time(start + SECOND + 1), "id": "b", "data_base64": hidden}),
    )
    service.start("--partitions=1")
    service.wait_for_time(wall())
    service.send(*(envelope("Placed", start + 9 * SECOND, order=order) for order in ("late", "wanted")))
    service.wait_for_responses(203)
    file = service.app / "app.yaml"
    live = LiveService(service.settings, service.compiled)
    for is_second in (False, True):
        if is_second:
            file.write_text(file.read_text().replace("timer: 1s", "timer: 2s"))
            assert service.cli("deploy").returncode == 0
        whole, sifted = live.past(None, True), live.past(None, True, about=About("deadline", "wanted"))
        steps = explaining.explain(*sifted, "deadline", "wanted")["steps"]
        assert steps == with_all_inputs(monkeypatch, *whole, "deadline", "wanted")["steps"]
        assert [step["event"]["type"] for step in steps if step["kind"] == "response"] == ["InTime", "Overdue"]
        assert sifted[1].records.count < 20 < whole[1].records.count
