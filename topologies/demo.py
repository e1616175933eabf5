"""`make demo`: plays an example through a real Kafka and a worker, and prints the responses as they come."""

import json
import math
import subprocess
import sys
import tempfile
import time
import uuid
from os import environ
from pathlib import Path

from confluent_kafka import Message

from rejoinder.cli.dev import forget_settings_of_other_clusters, running_worker
from rejoinder.cli.kafka import exit_on_signals, start_log
from rejoinder.cli.tail import response_readers
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka.choice import NoKafka, local_kafka
from rejoinder.cluster.settings import read_settings
from rejoinder.cluster.tail import Tail
from rejoinder.cluster.topics import Topics
from rejoinder.compiler.build import compile_folder

APP = Path(__file__).parent / "order-deadlines"
EVENTS = APP / "events.jsonl"
SPEED = 5
PARAMS = "{pay_within: 1s, ship_within: 12s}"  # the example's deadlines, as much shorter as its events are faster
PATIENCE = 15  # seconds to wait for responses after the last event
REJOINDER = [sys.executable, "-m", "rejoinder"]


def show(arrow: str, line: bytes) -> None:
    event = json.loads(line)
    data = ", ".join(f"{name}: {value}" for name, value in event["data"].items())
    print(f"{event['time'][11:19]}  {arrow} {event['type']:<15} {data}", flush=True)


def on_file() -> list[bytes]:
    return subprocess.run([*REJOINDER, "run", APP, EVENTS], capture_output=True, check=True).stdout.splitlines()


def on_kafka(brokers: str, folder: Path, expected: int) -> None:
    # A name of its own, since the broker may be one that has seen this demo before.
    (folder / "app").mkdir()
    app, params = folder / "app", folder / "params.yaml"
    (app / "app.yaml").write_text(json.dumps({"name": f"demo-{uuid.uuid4().hex[:6]}", "include": [str(APP.resolve())]}))
    params.write_text(PARAMS)
    compiled = compile_folder(app, params)
    topics, settings = Topics(compiled), read_settings(brokers)
    with running_worker(app, brokers, params=params):
        print(f"\nPlaying {APP.name} at {SPEED} times its speed: an order must be paid in 1 s and shipped in 12 s.")
        print("Events (->) go in through Kafka, and responses (<=) come out. Each DeadlineMissed is a timer's.\n")
        responses = Tail(settings, topics.group("tail"), response_readers(compiled, topics.sinks, []), new=True)
        events = Tail(settings, topics.group("tail"), {t: [Message.value] for t in topics.sources.values()}, new=True)
        publish = [*REJOINDER, "publish", app, EVENTS, "--shift-to-now", f"--speed={SPEED}", f"--params={params}"]
        with subprocess.Popen(publish, env=environ | {"REJOINDER_BROKERS": brokers}, stderr=subprocess.PIPE) as player:
            try:
                seen, deadline = 0, math.inf
                for sent, received in zip(events.follow(), responses.follow(), strict=True):
                    for arrow, lines in (("->", sent), ("    <=", received)):
                        for line in lines:
                            show(arrow, line)
                    seen += len(received)
                    if player.poll() is not None:
                        deadline = min(deadline, time.monotonic() + PATIENCE)
                        # A machine that stalls stretches the gaps between events, and may rightly get other responses.
                        if player.returncode or seen >= expected or time.monotonic() > deadline:
                            break
                if player.returncode or not seen:
                    raise CannotRun(f"the demo did not get its responses. {player.communicate()[1].decode()}")
            finally:
                player.terminate()


def main() -> None:
    start_log(stamped=False)
    exit_on_signals()
    forget_settings_of_other_clusters()
    responses = on_file()
    try:
        with local_kafka() as brokers, tempfile.TemporaryDirectory() as folder:
            on_kafka(brokers, Path(folder), len(responses))
            print("\nDone; stopping the demo. `rejoinder dev topologies/order-deadlines` keeps it running.")
    except NoKafka as error:
        print(f"Note: {error}.\nThe same rules run on the file instead:\n")
        for line in responses:
            show("<=", line)
    except CannotRun as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
