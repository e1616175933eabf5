"""What a source has learned from earlier records, with a real worker."""

import json

from tests.kafka.conftest import brokers, deploy  # noqa: F401
from tests.kafka.service import canonical, until

APP = """
name: NAME
events: {Tap: {fields: {n: int, celsius: optional<double>}, id: n}, Seen: {fields: {n: int}}}
sources: {s: {topic: NAME.taps, format: json, type: Tap, time: {field: at, zone: Europe/Vienna}, lateness: 36500d}}
rules: {seen: {event: Tap, then: [{emit: Seen}]}}
"""
CLOCKS = ["02:10", "02:50", "02:20", "02:55"]


def test_a_repeated_hour_outlives_a_restart_and_status_tells_of_a_near_name(deploy, tmp_path):  # noqa: F811
    service = deploy(APP)
    service.create(service.source, 1)
    records = [json.dumps({"n": n, "celcius": 1, "at": f"2025-10-26 {clock}"}) for n, clock in enumerate(CLOCKS)]
    service.send(*records[:2])
    worker = service.start("--partitions=1")
    service.wait_for_responses(2)
    worker.stop()
    service.send(*records[2:])
    service.start("--partitions=1")
    responses = service.wait_for_responses(4)
    assert [response["time"][11:16] for response in responses] == ["00:10", "00:50", "01:20", "01:55"]
    (tmp_path / "taps.jsonl").write_text("\n".join(records))
    assert canonical(responses) == canonical(service.run(tmp_path / "taps.jsonl", "--source", "s"))

    def status_tells():
        return "`celsius` was in no record, but `celcius` was" in " ".join(service.cli("status").stdout.split())

    until(status_tells, "status to tell of the attribute", 30)
