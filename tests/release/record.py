"""Records the copy: runs the release's worker on a real Kafka, stops it halfway, and then lets it finish.

    python tests/release/record.py PATH      PATH is a checkout of commit 33edc52

The copy is what users have in their clusters. Record it again only to add to it, and never with later code.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from random import Random

SECOND, MINUTE = 10**6, 60 * 10**6
START = 1_735_689_600 * SECOND  # 2025-01-01
SHOP, LOG, PEOPLE, PLANS = (f"pinned.{name}" for name in ("shop", "log", "people", "plans"))
USERS = ["ann", "bob", "cy", "dée"]
PATHS = ["C:\\temp\\x.exe", "C:\\\\temp\\\\x.exe", "a\tb", "a\\tb", "12.exe", "other"]
LONG_KEY = "k" * 11_000
SECOND_VERSION = {"default: 100": "default: 120", "within: 12m": "within: 11m"}
THIRD_VERSION = {"what: guessing,": "what: '=\"guessing, spent \" + Spent[user]',"}  # a new reader must be filled


def traffic():
    """An hour of (time, lane, type, attributes). Lanes 0 and 1 are the shop's partitions, and 2 is the log."""
    random, events = Random(1), []
    for step in range(720):
        user, zone, order = random.choice(USERS), random.choice("ab"), max(0, step // 12 - random.randrange(8))
        amount, truck = random.randrange(10, 90), f"t{random.randrange(3) + step // 120 * 3}"
        kinds = [
            (3, "Order", {"order": step // 12, "user": user, "amount": amount, "price": f"{amount}.25"}),
            (1, "Shipped", {"order": order}),
            (1, "Loaded", {"order": order, "truck": truck}),
            (0.5, "Located", {"truck": truck, "city": random.choice(["Graz", "Linz"])}),
            (4, "Login", {"attempt": f"a{step // 3}", "user": user, "ok": random.random() < 0.5}),
            (3, "Process", {"user": user, "path": random.choice(PATHS)}),
            (9, "Trade", {"symbol": random.choice("XXXXXY"), "price": random.randrange(10, 21), "shares": step}),
            (1, "Gas", {"zone": zone, "ppm": random.randrange(300, 600)}),
            (0.7, "Spark", {"zone": zone}),
            (0.4, "Vented", {"zone": zone}),
            (0.4, "Job", {"job": f"j{step}", "round": 0}),
            (0.5, "Call", {"caller": user, "round": 0}),
            (0.5, "Poll", {"round": 0}),
            (0.5, "Asked", {"about": random.choice(["big", LONG_KEY])}),
        ]
        [(_, kind, data)] = random.choices(kinds, [weight for weight, _, _ in kinds])
        events.append((START + step * 5 * SECOND, 2 if kind in ("Gas", "Spark") else random.randrange(2), kind, data))
    events.append((START + SECOND, 0, "Note", {"about": "big", "text": "x" * 600_000}))  # a row in pieces
    events.append((START + SECOND, 1, "Note", {"about": LONG_KEY, "text": "short"}))
    events.append((START + 39 * MINUTE + SECOND, 0, "Note", {"about": "big", "text": "y" * 700_000}))  # and a batch
    return sorted(events, key=lambda event: event[0])


def main():
    from confluent_kafka.admin import ConfigResource
    from records import APP, DELIVERIES, NO_ENDPOINT, RESPONSES, Copy, Record, Topic, write_copy
    from rejoinder_agents.local_kafka.choice import local_kafka
    from rejoinder_agents.runtime.probe import END
    from rejoinder_agents.versions.store import Versions

    from rejoinder.compiler.build import compile_folder
    from rejoinder.model.times import format_time
    from tests.adapters.servers import Endpoint
    from tests.kafka.service import Service, canonical

    events, reached = traffic(), dict.fromkeys(range(3), START - 1)

    def envelope(time, kind, data):
        return json.dumps({"type": kind, "time": format_time(time), "id": f"{kind}-{time}", "data": data}).encode()

    def up_to(minutes, others):
        """The next records of each lane, and of the other sources. Gives those for topics, and appends to the log."""
        records = []
        for lane, minute in minutes.items():
            end = START + minute * MINUTE
            lines = [envelope(t, kind, data) for t, at, kind, data in events if at == lane and reached[lane] < t <= end]
            lines.append(envelope(end, "Tick", {}))
            reached[lane] = end
            if lane == 2:
                with (app / "followed.log").open("ab") as log:
                    log.writelines(line + b"\n" for line in lines)
            else:
                records += [Record(SHOP, lane, line) for line in lines]
        for minute in others:
            time, user = START + minute * MINUTE, USERS[minute % 3]
            row = json.dumps({"user": user, "team": f"team {minute}"}).encode()
            records.append(Record(PEOPLE, 0, row, user.encode(), timestamp=time // 1000))
            records += [Record(PLANS, 0, envelope(time, "Tick", {}))] * (minute <= 38)
        return records

    def send(records):
        producer = service.producer(message_max_bytes=10**7)
        for r in records:
            producer.produce(r.topic, r.value, r.key, r.partition, timestamp=r.timestamp)
        assert producer.flush(30) == 0

    def wait_until_read():
        def read():
            found = [source for report in service.reports().values() for source in report.get("sources", ())]
            ends = service.probe.offsets([(SHOP, 0), (SHOP, 1), (PLANS, 0)], END)
            positions = {tuple(source.values() if isinstance(source, dict) else source)[:3] for source in found}
            return all((topic.removeprefix("pinned."), n, end) in positions for (topic, n), end in ends.items())

        worker.until(read, "the sources to be read")

    def deploy(base, edits):
        text = (app / "app.yaml").read_text()
        for old, new in edits.items():
            assert old in text
            text = text.replace(old, new)
        (app / "app.yaml").write_text(text)
        versions.deploy(compile_folder(app).files, base, "release")
        worker.until(lambda: versions.history()[base].instant is not None, "the instant")

    def copy_of(topic):
        [answer] = service.admin.describe_configs([ConfigResource("topic", topic)]).values()
        settings = {name: entry.value for name, entry in answer.result().items() if entry.source == 1}  # its own
        ends = service.probe.offsets([(topic, n) for n in range(service.probe.partitions(topic))], END)
        records = [
            Record(topic, m.partition(), m.value(), m.key(), m.headers() or [], m.offset(), m.timestamp()[1])
            for m in service.records(topic)
        ]
        if "compact" in settings.get("cleanup.policy", "") and topic != PEOPLE:
            records = [r for r in {(r.partition, r.key): r for r in records}.values() if r.value is not None]
        return Topic(settings, [end for _, end in sorted(ends.items())], records)

    given = os.environ.get("REJOINDER_TEST_BROKERS")
    kafka = nullcontext(given) if given else local_kafka()
    with tempfile.TemporaryDirectory() as folder, kafka as brokers, Endpoint() as hook:
        app = shutil.copytree(APP, Path(folder) / "pinned")
        (app / "app.yaml").write_text((APP / "app.yaml").read_text().replace(NO_ENDPOINT, hook.url))
        service = Service(brokers, Path(folder), app)
        try:
            for topic, partitions in {SHOP: 2, LOG: 1, PLANS: 1}.items():
                service.create(topic, partitions)
            service.create(PEOPLE, 1, cleanup_policy="compact")
            versions = Versions(service.settings, service.compiled)
            send(up_to({0: 15, 1: 15, 2: 15}, [0, 1, 2, 15]))
            worker = service.start("--partitions=2").ready()
            service.wait_for_time(START + 14 * MINUTE)
            deploy(1, SECOND_VERSION)
            worker.until(lambda: hook.requests, "a delivery")
            hook.answer = lambda request: 503  # the rest stays in the outbox
            send(up_to({0: 40, 1: 37, 2: 38}, [25, 38]))
            service.wait_for_time(START + 36 * MINUTE)
            wait_until_read()
            deploy(2, THIRD_VERSION)  # lane 1 has not reached its instant, so it stays under way
            send([*up_to({0: 45}, []), Record(PLANS, 0, envelope(4_102_444_800 * SECOND, "Poll", {"round": 0}))])
            wait_until_read()
            assert worker.stop() == 0
            names = [t for t in service.admin.list_topics(timeout=30).topics if t.startswith("pinned.")]
            topics = {name: copy_of(name) for name in sorted(names)}
            before = {(r.partition, r.offset) for r in topics.pop("pinned.said").records}

            unread, until = up_to({0: 120, 1: 120, 2: 120}, [39, 50, 120]), START + 120 * MINUTE - SECOND
            texts = {path.name: path.read_text() for path in sorted(app.iterdir()) if path.is_file()}
            files = {name: text.replace(hook.url, NO_ENDPOINT) for name, text in texts.items()}
            write_copy(Copy(topics, files, unread, until))

            hook.requests.clear()
            hook.answer = lambda request: 200
            send(unread)
            worker = service.start()
            service.wait_for_time(until - 1)

            ends = service.probe.offsets([("pinned.pager.outbox", n) for n in (0, 1)], END)

            def delivered():
                rows = {m.key(): json.loads(m.value())[1] for m in service.records("pinned.respond.changelog")}
                return all(rows[f"pager/{n}".encode()] >= end - 1 for (_, n), end in ends.items())

            worker.until(delivered, "the deliveries")
            assert not service.records(service.topics.dead_letters)
            said = [m.value() for m in service.records("pinned.said") if (m.partition(), m.offset()) not in before]
            for path, lines in {RESPONSES: said, DELIVERIES: [request.body for request in hook.requests]}.items():
                path.write_text("".join(line + "\n" for line in canonical(map(json.loads, lines))))
        finally:
            print(*(each.log for each in service.workers), sep="\n")
            service.close(keep_topics=True)
            ours = [t for t in service.admin.list_topics(timeout=30).topics if t.startswith("pinned.")]
            for done in service.admin.delete_topics(ours).values():
                done.result()


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    paths = os.pathsep.join(str(release / part) for part in ("app", "agents", "."))
    if os.environ.get("PYTHONPATH") != paths:
        env = os.environ | {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1"}
        sys.exit(subprocess.run([sys.executable, __file__, release], env=env).returncode)
    main()
