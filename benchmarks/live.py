"""A worker that has caught up: how soon it responds, and what it costs when nothing happens."""

import threading
import time
import uuid
from collections import Counter
from typing import NamedTuple

from confluent_kafka import Producer

from benchmarks.encodings import envelope
from benchmarks.inputs import PARTITIONS, Cluster
from benchmarks.runs import Running, judge, started
from benchmarks.streams import STREAMS, Answer, Event
from benchmarks.workloads import WORKLOADS

RATE = 1000  # events a second; at most one to a millisecond
WARM_UP = 10  # seconds, in which the worker starts
TAIL = 3  # seconds that are sent and not timed: the last events of a stream also wait for `idle`
REST = 5  # seconds, after which it counts as idle


class Live(NamedTuple):
    median: float  # seconds from sending an event to reading its committed response
    percentile_99: float
    idle: float  # cores


def live(cluster: Cluster, workload: str, seconds: int) -> Live:
    """For workloads whose responses name the job that caused them."""
    topic = f"bench-live-{uuid.uuid4().hex[:10]}"
    cluster.create(topic)
    sent: list[Event] = []
    sending = WARM_UP + seconds + TAIL
    read: list[tuple[Answer, float]] = []
    try:
        with started(cluster, "rejoinder", workload, topic) as running:
            sender = threading.Thread(target=_send, args=(cluster, topic, workload, sending, sent))
            sender.start()
            quiet_at = time.monotonic() + sending + REST
            while sender.is_alive() or time.monotonic() < quiet_at:
                if (message := running.responses.poll(0.1)) is not None and not message.error():
                    read.append((WORKLOADS[workload].answer_in(message.value() or b""), time.time()))
            idle = _cores(running, seconds / 4)
    finally:
        cluster.delete(topic.__eq__)
    judge(f"rejoinder on {workload}", Counter(answer for answer, _ in read), set(WORKLOADS[workload].answers(sent)))
    times = {data["jobId"]: at / 1000 for at, _, data in sent[WARM_UP * RATE : -TAIL * RATE]}
    delays = sorted(at - times[job] for (job, _), at in read if job in times)
    return Live(delays[len(delays) // 2], delays[len(delays) * 99 // 100], idle)


def _send(cluster: Cluster, topic: str, workload: str, seconds: int, sent: list[Event]) -> None:
    producer = Producer(cluster.settings | {"linger.ms": 5, "enable.idempotence": True})
    began, first = time.monotonic(), int(time.time() * 1000)
    for number, (_, kind, data) in enumerate(STREAMS[WORKLOADS[workload].stream](seconds * RATE)):
        time.sleep(max(0, began + number / RATE - time.monotonic()))
        # The planned time: by the clock two events may tie, and then go by partition and not in the order of sending.
        sent.append((first + number * 1000 // RATE, kind, data))
        producer.produce(topic, envelope(number, sent[-1]), partition=number % PARTITIONS)
    producer.flush(30)


def _cores(running: Running, seconds: float) -> float:
    before = running.usage()[0]
    time.sleep(seconds)
    return (running.usage()[0] - before) / seconds
