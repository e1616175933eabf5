"""Each workload is an application, an input, and a plain computation of the right responses."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import complex_rules
from benchmarks.encodings import ENCODINGS
from benchmarks.queries import QUERIES, Query
from benchmarks.streams import ALLOWED, FIELDS, Answer, Event

_JOB = {"jobId": "string", "host": "string", "agent": "string", "value": "int", "load": "double"}
_ALERT = {"Alert": {"fields": {"jobId": "string", "rule": "int"}}}
_END = {"End": {"fields": FIELDS["End"]}}
_JOBS = {"Job": {"fields": _JOB}, **{f"T{n}": {"extends": "Job"} for n in range(10)}, **_ALERT, **_END}
_ORDERS = {name: {"fields": fields} for name, fields in FIELDS.items()}


@dataclass(frozen=True)
class Workload:
    stream: str
    application: dict[str, Any]
    answers: Callable[[Iterable[Event]], Iterable[Answer]]
    encoding: str = "json"
    partitions: int = 4  # of its topic
    query: Query | None = None

    def answer_in(self, response: bytes) -> Answer:
        """A query's row, or else the job or order that a response names and the number of its rule."""
        record = msgspec.json.decode(response)
        data = record.get("data", record)
        if self.query:
            return self.query.answer_in(data)
        return data.get("jobId") or data["orderId"], data.get("rule", 0)

    def write(self, folder: Path, name: str, source: str, sink: str) -> Path:
        """Everything that it does not say here has the default setting."""
        response = "Result" if self.query else "Overdue" if "Overdue" in self.application["events"] else "Alert"
        channels = {
            "name": name,
            "sources": {"input": {"topic": source, **ENCODINGS[self.encoding].source}},
            "sinks": {"output": {"topic": sink, "types": [response]}},
        }
        folder.mkdir(parents=True)
        (folder / "app.yaml").write_text(json.dumps(self.application | channels, indent=1))
        if self.query:
            (folder / "query.sql").write_text(f"CREATE STREAM Result AS {self.query.text};")
        return folder


def _simple() -> Workload:
    """SARI's simple rules."""
    rules = {
        f"rule-{n}": {"event": f"T{n}", "when": 'value > 990 and host != "h0"', "then": [_alert(n)]} for n in range(10)
    }

    def answers(events: Iterable[Event]) -> Iterator[Answer]:
        return ((d["jobId"], int(kind[1])) for _, kind, d in events if d["value"] > 990 and d["host"] != "h0")

    return Workload("jobs", {"events": _JOBS, "rules": rules}, answers)


def _alert(number: int) -> dict[str, Any]:
    return {"emit": "Alert", "with": {"rule": number}}


def _deadlines(lengths: list[int], by_region: bool = False, stream: str = "orders") -> Workload:
    """Rule n answers an order that is not shipped within its length; `by_region`, the rules share the regions out."""
    shares = [[f"r{region}" for region in range(n, 1000, len(lengths))] for n in range(len(lengths))]
    nodes: dict[str, Any] = {
        "placed": {"event": "OrderPlaced"} | ({"when": "region in $regions"} if by_region else {}),
        "shipped": {"event": "OrderShipped", "after": "placed"},
        "late": {"timer": "=$allowed", "start": "placed", "stop": "shipped"},
        "overdue": {"signal": {"orderId": "=placed.orderId"}, "after": "late"},
    }
    inputs = {"allowed": "duration"} | ({"regions": "list<string>"} if by_region else {})
    order = {"match": {"OrderPlaced": "orderId", "OrderShipped": "orderId"}, "complete": {"OrderShipped": 1}}
    application = {
        "events": _ORDERS | {"Overdue": {"fields": {"orderId": "string", "rule": "int"}}},
        "correlations": {"Order": order | {"expire": "10m"}},
        "patterns": {"Deadline": {"inputs": inputs, "correlation": "Order", "nodes": nodes}},
        "rules": {
            f"rule-{n}": {
                "pattern": "Deadline",
                "with": {"allowed": f"{length}ms"} | ({"regions": shares[n]} if by_region else {}),
                "then": [{"emit": "Overdue", "with": {"rule": n}}],
            }
            for n, length in enumerate(lengths)
        },
    }
    return Workload(stream, application, partial(_overdue, lengths, by_region))


def _overdue(lengths: list[int], by_region: bool, events: Iterable[Event]) -> Iterator[Answer]:
    placed: dict[str, tuple[int, int]] = {}

    def judged(order: str, shipped: float) -> Iterator[Answer]:
        at, region = placed.pop(order)
        rules = [region % len(lengths)] if by_region else range(len(lengths))
        return ((order, n) for n in rules if shipped - at > lengths[n])

    for at, kind, data in events:
        if kind == "OrderPlaced":
            placed[data["orderId"]] = at, int(data["region"][1:])
        else:
            yield from judged(data["orderId"], at)
    for order in list(placed):
        yield from judged(order, float("inf"))


def _window(seconds: int) -> Workload:
    """A sliding sum for each of 50 hosts, read at every event. Its last digits decide, so it must be exact."""
    when = f"sum(Job.value within {seconds}s) % 100 == 0"
    application = {
        "events": _JOBS,
        "correlations": {"Host": {"match": {"Job": "host"}, "expire": "1h"}},
        "rules": {"rule-0": {"event": "Job", "correlation": "Host", "when": when, "then": [_alert(0)]}},
    }

    def answers(events: Iterable[Event]) -> Iterator[Answer]:
        windows: dict[str, deque[tuple[int, int]]] = defaultdict(deque)
        sums: dict[str, int] = defaultdict(int)
        for at, _, data in events:
            host, window = data["host"], windows[data["host"]]
            window.append((at, data["value"]))
            sums[host] += data["value"]
            while window[0][0] < at - 1000 * seconds:
                sums[host] -= window.popleft()[1]
            if sums[host] % 100 == 0:
                yield data["jobId"], 0

    return Workload("jobs", application, answers)


def _complex(count: int, sets: int) -> Workload:
    rules = complex_rules.make(count, sets)
    application = complex_rules.application(rules)
    application["events"] |= _ALERT | _END
    return Workload("steps", application, partial(complex_rules.answers, rules))


def _sql(query: Query) -> Workload:
    return Workload(query.stream, {"events": _JOBS if query.stream == "jobs" else _ORDERS}, query.answers, query=query)


WORKLOADS = {
    "simple": _simple(),
    "deadline": _deadlines([ALLOWED]),
    "deadline-avro": replace(_deadlines([ALLOWED]), encoding="avro"),
    "deadline-protobuf": replace(_deadlines([ALLOWED]), encoding="protobuf"),
    "deadline-debezium": replace(_deadlines([ALLOWED]), encoding="debezium"),
    "deadline-missed": _deadlines([900]),  # no order is shipped within a second
    "deadline-wide": replace(_deadlines([ALLOWED]), partitions=8),
    "deadline-crowded": _deadlines([ALLOWED], stream="crowded"),
    "deadline-open": _deadlines([ALLOWED], stream="unshipped"),
    "deadline-scattered": _deadlines([ALLOWED], stream="scattered"),
    "lengths10": _deadlines([59_100 + 200 * n for n in range(10)]),
    "regions10": _deadlines([ALLOWED] * 10, by_region=True),
    "regions1000": _deadlines([ALLOWED] * 1000, by_region=True),
    "complex10": _complex(10, sets=5),
    "complex100": _complex(100, sets=8),
    "window200": _window(10),
    "window2000": _window(100),
    **{name: _sql(query) for name, query in QUERIES.items()},
}
