"""A simulated station: the actuator for every action of fire.dura, and the sensors that feel what they do.

python topologies/metro-fire/station.py --fire platform-1
"""

import argparse
import threading
from pathlib import Path

from rejoinder.client import Actuator, Client, Request


def simulate(client: Client, jammed: list[str]) -> Actuator:
    actuator = Actuator(client)

    def tell(request: Request) -> None:
        print(f"{request.time:%H:%M:%S}  {request.action}  {request.inputs}", flush=True)

    for action in ("warn-outlet", "stop-arrivals", "send-train-away", "evacuate", "call-crew"):
        actuator.performs(action)(tell)

    @actuator.performs("open-dampers")
    def open_dampers(request: Request) -> None:
        tell(request)
        if request.inputs["area"] in jammed:
            raise RuntimeError("the damper is jammed")

    @actuator.performs("start-fans")
    def start_fans(request: Request) -> None:
        tell(request)
        client.publish("Airflow", {"area": request.inputs["area"], "speed": 4.5})
        threading.Timer(2, client.publish, ("Smoke", {"area": request.inputs["area"], "amount": 0.02})).start()

    @actuator.performs("ask-to-evacuate")
    def ask(request: Request) -> None:
        tell(request)
        client.publish("Confirmed", {"question": request.instance, "operator": "desk-1"})

    return actuator


def main() -> None:
    parser = argparse.ArgumentParser(description="A simulated metro station. It runs until Ctrl-C.")
    parser.add_argument("--fire", action="append", default=[], metavar="AREA", help="light a fire there")
    parser.add_argument("--jam", action="append", default=[], metavar="AREA", help="jam the dampers there")
    options = parser.parse_args()
    with Client(Path(__file__).parent) as client:
        for area in options.fire:
            client.publish("Smoke", {"area": area, "amount": 0.4})
            client.publish("Temp", {"area": area, "value": 85})
        simulate(client, options.jam).run()


if __name__ == "__main__":
    main()
