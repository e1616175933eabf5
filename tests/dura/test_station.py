"""The metro station on a real Kafka, with real actuators."""

import runpy
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from threading import Thread

import pytest

from rejoinder.client import Actuator, Client, ClientError
from tests.kafka.service import ROOT, private_copy

STATION = ROOT / "topologies" / "metro-fire"


@contextmanager
def running(actuator):
    thread = Thread(target=actuator.run)
    thread.start()
    try:
        yield
    finally:
        actuator.stop()
        thread.join()


def of_type(service, name):
    return [response for response in service.responses() if response["type"] == name]


def seconds(response):
    return datetime.fromisoformat(response["time"]).timestamp()


def test_the_response_to_a_fire_survives_a_kill(deploy, tmp_path, capsys):
    app = private_copy(STATION, tmp_path)
    for name, old, new in (
        ("station.yaml", "default: 20s", "default: 6s"),
        ("fire.dura", "timeout 30 sec", "timeout 100 sec"),  # a busy machine must not be taken for a dead actuator
        ("fire.dura", "<= 30 sec", "<= 100 sec"),
        ("fire.dura", "<= 6 min", "<= 9 min"),
    ):
        (app / name).write_text((app / name).read_text().replace(old, new))
    service = deploy(app)
    options = "--partitions", "2"
    worker = service.start(*options).ready()
    simulate = runpy.run_path(str(app / "station.py"))["simulate"]
    with Client(app, brokers=service.brokers) as client, running(simulate(client, jammed=["p2"])):
        client.publish("TrainMoved", {"area": "p1", "present": True})
        time.sleep(0.01)
        for area in ("p1", "p2"):
            client.publish("Smoke", {"area": area, "amount": 0.4})
            client.publish("Temp", {"area": area, "value": 85})
        worker.until(lambda: of_type(service, "WarnOutletSucceeded"), "the delay before the fans to begin")
        worker.kill()
        assert not of_type(service, "ExtractSmokeSucceeded")
        worker = service.start(*options)
        worker.until(lambda: len(of_type(service, "FightFireSucceeded")) == 2, "both fires to be dealt with", 150)

    responses = service.responses()
    requests = Counter((r["type"], r["data"]["area"]) for r in responses if r["type"].endswith("Requested"))
    everywhere = ["FightFire", "ExtractSmoke", "OpenDampers", "WarnOutlet", "StopArrivals", "AskToEvacuate", "Evacuate"]
    steps = {"p1": [*everywhere, "SendTrainAway", "StartFans"], "p2": [*everywhere, "CallCrew"]}
    assert requests == Counter((f"{name}Requested", area) for area, names in steps.items() for name in names)
    at = {r["type"]: seconds(r) for r in responses if r["data"]["area"] == "p1"}
    due = max(at["WarnOutletSucceeded"] + 6, at["OpenDampersSucceeded"])
    assert at["StartFansRequested"] == pytest.approx(due, abs=1e-5)
    assert at["ExtractSmokeSucceeded"] > at["StartFansSucceeded"]
    assert [r["data"]["reason"] for r in of_type(service, "OpenDampersFailed")] == [
        "RuntimeError: the damper is jammed"
    ]
    assert capsys.readouterr().out.count("start-fans") == 1


VALVES = """
name: NAME
events: {Leak: {fields: {valve: int}}}
"""


def test_an_actuator_skips_what_is_past_its_deadline_and_goes_on_where_it_stopped(deploy, tmp_path):
    app = tmp_path / "valves"
    app.mkdir()
    (app / "app.yaml").write_text(VALVES.replace("NAME", f"valves-{time.time_ns()}"))
    (app / "app.dura").write_text("""
        ACTION close{ valve{int} } timeout 5 min END
        ON event leak{ var Valve } DO action close{ var Valve } END""")
    service, calls = deploy(app), []

    def close(request):
        calls.append(request.inputs["valve"])
        return request.inputs["valve"] != 3

    with Client(app, brokers=service.brokers) as client:
        client.publish("Leak", {"valve": 1}, time=datetime.fromtimestamp(time.time() - 600).astimezone())
        worker, actuator = service.start("--partitions", "1"), Actuator(client)
        actuator.performs("close")(close)
        for valve, outcome in ((2, "CloseSucceeded"), (3, "CloseFailed")):
            client.publish("Leak", {"valve": valve})
            with running(actuator):
                worker.until(lambda: valve in [r["data"]["valve"] for r in of_type(service, outcome)], outcome)  # noqa: B023
    assert calls == [2, 3]
    reasons = {r["data"]["valve"]: r["data"]["reason"] for r in of_type(service, "CloseFailed")}
    assert reasons == {1: "it timed out", 3: "its actuator returned False"}


def test_an_actuator_says_what_it_cannot_do():
    actuator = Actuator(Client(STATION))
    with pytest.raises(ClientError, match="did you mean `open-dampers`"):
        actuator.performs("open-damper")
    with pytest.raises(ClientError, match="no atomic action `fight-fire`"):
        actuator.performs("fight-fire")
    with pytest.raises(ClientError, match="performs nothing"):
        actuator.run()

    async def later(request): ...

    with pytest.raises(ClientError, match="must not be `async`"):
        actuator.performs("evacuate")(later)
