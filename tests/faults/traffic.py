"""Seeded events for `app.yaml`, sent while faults go on, and written to a file in the order that the service takes."""

import heapq
import itertools
import json
import random
import threading

from rejoinder.model.times import HOUR, MILLISECOND, SECOND, format_time, parse_time

START = parse_time("2024-01-01T00:00:00Z")
PARTITIONS = 6  # so that some tasks of sense read two
TICK = 50 * MILLISECOND  # all times are multiples of it, which makes many ties


def instants(seed):
    """Never ends. Gives each time with its events, as (partition, type, attributes) in the order of partitions."""
    rng, later = random.Random(seed), []
    for order in itertools.count():
        now, depot, parcel = START + order * TICK, rng.randrange(16), f"p{order}"
        placed = {"order": order, "customer": f"c{rng.randrange(200)}", "total": rng.randrange(100)}
        # A parcel may be delivered before it is known to be this order's: the bridge then merges two sessions.
        plan = [(0, "Placed", placed), (rng.randrange(300), "Packed", {"order": order, "parcel": parcel})]
        if rng.random() < 0.9:
            plan.append((rng.randrange(1, 480), "Delivered", {"parcel": parcel}))
        for ticks, kind, data in plan:
            heapq.heappush(later, (now + ticks * TICK, rng.randrange(PARTITIONS), order, kind, data | {"depot": depot}))
        events = []
        while later and later[0][0] == now:
            _, partition, _, kind, data = heapq.heappop(later)
            events.append((partition, kind, data))
        yield now, events


class Traffic:
    """Event time runs five times as fast as the wall clock: about 300 events a second."""

    def __init__(self, service, seed):
        self._service, self._instants, self._stop = service, instants(seed), threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self.file, self.time, self.events, self.bad, self._errors = service.folder / "events.jsonl", START, 0, 0, []
        service.create(service.source, PARTITIONS, retention_ms=-1)
        self._producer = service.producer(message_timeout_ms=0, queue_buffering_max_messages=0)
        self._thread.start()

    def _send(self):
        with self.file.open("w") as self._lines:
            while not self._stop.wait(0.05):
                for now, events in itertools.islice(self._instants, 5):
                    self.time = now
                    for partition, kind, data in events:
                        self._event(partition, kind, self.time, data)
                self._produce(self.bad % PARTITIONS, f"bad record {self.bad}")
                self.bad += 1
                self._producer.poll(0)
            for partition in range(PARTITIONS):
                self._event(partition, "End", self.time + HOUR, {})

    def _event(self, partition, kind, time, data):
        line = json.dumps({"type": kind, "time": format_time(time), "id": f"e{self.events}", "data": data})
        self._lines.write(line + "\n")
        self._produce(partition, line)
        self.events += 1

    def _produce(self, partition, value):
        def delivered(error, _):
            if error:
                self._errors.append(error)

        self._producer.produce(self._service.source, value, partition=partition, on_delivery=delivered)

    def stop(self):
        self._stop.set()
        self._thread.join()

    def end(self):
        """Closes every partition, and returns a time that is past every response."""
        self.stop()
        assert self._producer.flush(180) == 0 and not self._errors, f"the input was not all written: {self._errors[:1]}"
        return self.time + HOUR - 2 * SECOND
