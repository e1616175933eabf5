"""Seeded inputs, the same for Rejoinder and for every peer. An event is (milliseconds, type, attributes)."""

import heapq
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any, TypeAlias

Event: TypeAlias = tuple[int, str, dict[str, Any]]
Stream: TypeAlias = Callable[[int], Iterator[Event]]
Answer: TypeAlias = tuple[str | int, ...]  # the values of a response that are checked

START = 1_767_225_600_000
ALLOWED = 60_000  # milliseconds in which an order must be shipped
# The dimensions of SARI's complex rules, with how many values each has. A job has about ten events.
DIMENSIONS = {"job": 0, "host": 50, "agent": 500, "client": 100, "plan": 200, "jobType": 30, "agentType": 10}
DIMENSIONS |= {"hostGroup": 8}
FIELDS = {
    "OrderPlaced": {"orderId": "string", "customer": "string", "region": "string", "items": "int", "amount": "double"},
    "OrderShipped": {"orderId": "string", "carrier": "string", "depot": "string", "parcels": "int", "weight": "double"},
    "End": {"orderId": "string"},
}


def _dice() -> Callable[[int], int]:
    random = Random(1).random
    return lambda sides: int(random() * sides)


def jobs(count: int) -> Iterator[Event]:
    """Ten types of five attributes, one event a millisecond."""
    roll = _dice()
    for n in range(count):
        data = {"jobId": f"j{n}", "host": f"h{roll(50)}", "agent": f"a{roll(500)}", "value": roll(1000)}
        yield START + n, f"T{roll(10)}", data | {"load": roll(10_000) / 100}


def steps(count: int) -> Iterator[Event]:
    """Ten types with eight dimensions and five measurements, one event a millisecond."""
    roll = _dice()
    for n in range(count):
        data: dict[str, Any] = {name: f"{name[0]}{roll(values)}" for name, values in DIMENSIONS.items()}
        data |= {"job": f"j{n // 10 + roll(1000)}", "jobId": f"s{n}", "value": roll(1000), "code": roll(20)}
        yield START + n, f"T{roll(10)}", data | {"load": roll(100), "retries": roll(5), "seconds": roll(600)}


def _placed(order: str, roll: Callable[[int], int], regions: int) -> dict[str, Any]:
    data = {"orderId": order, "customer": f"c{roll(100_000)}", "region": f"r{roll(regions)}"}
    return data | {"items": 1 + roll(8), "amount": roll(50_000) / 100}


def _shipped(order: str, roll: Callable[[int], int]) -> dict[str, Any]:
    data = {"orderId": order, "carrier": f"k{roll(5)}", "depot": f"d{roll(40)}"}
    return data | {"parcels": 1 + roll(3), "weight": roll(3000) / 100}


def orders(count: int, each_millisecond: int = 1, regions: int = 1000) -> Iterator[Event]:
    """Half are orders and half shipments. One order in a hundred is shipped late, and one never."""
    roll = _dice()
    due: list[tuple[int, str]] = []

    def shipments(until: float) -> Iterator[Event]:
        while due and due[0][0] <= until:
            at, order = heapq.heappop(due)
            yield at, "OrderShipped", _shipped(order, roll)

    for n in range(count // 2):
        now, luck = START + n // each_millisecond, roll(100)
        yield from shipments(now)
        yield now, "OrderPlaced", _placed(f"o{n}", roll, regions)
        if luck:
            heapq.heappush(due, (now + (61_000 + roll(29_000) if luck == 1 else 1000 + roll(58_000)), f"o{n}"))
    yield from shipments(float("inf"))


def unshipped(count: int) -> Iterator[Event]:
    """Orders that are all open at once."""
    roll = _dice()
    for n in range(count):
        yield START + n * (ALLOWED // 2) // count, "OrderPlaced", _placed(f"o{n}", roll, 1000)


def scattered(count: int) -> Iterator[Event]:
    """All orders are placed, and then shipped in a random order, but for one in a hundred. None is shipped late."""
    roll, half, span = _dice(), count // 2, ALLOWED // 2 - 1000
    for n in range(half):
        yield START + n * span // half, "OrderPlaced", _placed(f"o{n}", roll, 1000)
    for n, order in enumerate(Random(1).sample(range(half), half - half // 100)):
        yield START + span + n * span // half, "OrderShipped", _shipped(f"o{order}", roll)


STREAMS: dict[str, Stream] = {
    "jobs": jobs,
    "steps": steps,
    "orders": orders,
    "crowded": partial(orders, each_millisecond=10),
    "unshipped": unshipped,
    "scattered": scattered,
}
