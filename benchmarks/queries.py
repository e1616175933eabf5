"""The SQL workloads. Rejoinder and Flink get the same text, and plain Python computes the right rows."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

from benchmarks.streams import Answer, Event

_MINUTE = 60_000


class Query(NamedTuple):
    stream: str
    text: str
    columns: tuple[str, ...]
    answers: Callable[[Iterable[Event]], Iterable[Answer]]

    def answer_in(self, row: dict[str, Any]) -> Answer:
        """The engines write a time differently after its seconds."""
        return tuple(row[name][:19] if name == "window_start" else row[name] for name in self.columns)


def _by_minute(events: Iterable[Event], key: str) -> Iterator[tuple[str, str, list[dict[str, Any]]]]:
    """Each minute's start, each value of the key in it, and their jobs."""
    for minute, jobs in groupby(events, lambda event: event[0] // _MINUTE):
        groups = defaultdict(list)
        for _, _, job in jobs:
            groups[job[key]].append(job)
        start = datetime.fromtimestamp(60 * minute, UTC).isoformat()[:19]
        yield from ((start, value, group) for value, group in groups.items())


_TUMBLE = """
SELECT agent, window_start, COUNT(*) AS jobs, SUM(`value`) AS total, MAX(`value`) AS highest
FROM TABLE(TUMBLE(TABLE Job, DESCRIPTOR(ROWTIME), INTERVAL '1' MINUTE))
GROUP BY agent, window_start, window_end"""


def _totals(events: Iterable[Event]) -> Iterator[Answer]:
    for start, agent, jobs in _by_minute(events, "agent"):
        values = [job["value"] for job in jobs]
        yield agent, start, len(values), sum(values), max(values)


_JOIN = """
SELECT p.orderId, p.items, s.parcels
FROM OrderPlaced p JOIN OrderShipped s
ON p.orderId = s.orderId AND s.ROWTIME BETWEEN p.ROWTIME AND p.ROWTIME + INTERVAL '1' MINUTE
WHERE s.parcels > p.items + 1"""


def _split_orders(events: Iterable[Event]) -> Iterator[Answer]:
    placed: dict[str, tuple[int, int]] = {}
    for at, kind, data in events:
        if kind == "OrderPlaced":
            placed[data["orderId"]] = at, data["items"]
            continue
        placed_at, items = placed.pop(data["orderId"])
        if at - placed_at <= _MINUTE and data["parcels"] > items + 1:
            yield data["orderId"], items, data["parcels"]


_TOP = """
SELECT host, window_start, jobId, place FROM (
  SELECT host, window_start, jobId,
    ROW_NUMBER() OVER (PARTITION BY host, window_start, window_end ORDER BY `value` DESC, jobId) AS place
  FROM TABLE(TUMBLE(TABLE Job, DESCRIPTOR(ROWTIME), INTERVAL '1' MINUTE)))
WHERE place <= 3"""


def _highest(events: Iterable[Event]) -> Iterator[Answer]:
    for start, host, jobs in _by_minute(events, "host"):
        best = heapq.nsmallest(3, jobs, lambda job: (-job["value"], job["jobId"]))
        yield from ((host, start, job["jobId"], place) for place, job in enumerate(best, 1))


_PATTERN = """
SELECT agent, peak, trough, steps FROM Job MATCH_RECOGNIZE (
  PARTITION BY agent
  ORDER BY ROWTIME
  MEASURES A.jobId AS peak, C.jobId AS trough, COUNT(B.jobId) AS steps
  ONE ROW PER MATCH
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B+ C) WITHIN INTERVAL '1' MINUTE
  DEFINE A AS A.`value` >= 900, B AS B.`value` >= 100 AND B.`value` < A.`value`, C AS C.`value` < 100)"""


class _Peak(NamedTuple):
    job: str
    value: int
    at: int
    row: int  # among those of its agent


def _falls(events: Iterable[Event]) -> Iterator[Answer]:
    peaks: dict[str, list[_Peak]] = defaultdict(list)
    rows: dict[str, int] = defaultdict(int)
    for at, _, job in events:
        agent, value = job["agent"], job["value"]
        rows[agent] += 1
        standing = [peak for peak in peaks.pop(agent, ()) if value < peak.value and at - peak.at <= _MINUTE]
        if value >= 100:
            peaks[agent] = [*standing, _Peak(job["jobId"], value, at, rows[agent])] if value >= 900 else standing
        elif standing and (steps := rows[agent] - standing[0].row - 1):
            yield agent, standing[0].job, job["jobId"], steps


QUERIES = {
    "sql-tumble": Query("jobs", _TUMBLE, ("agent", "window_start", "jobs", "total", "highest"), _totals),
    "sql-join": Query("orders", _JOIN, ("orderId", "items", "parcels"), _split_orders),
    "sql-top": Query("jobs", _TOP, ("host", "window_start", "jobId", "place"), _highest),
    "sql-pattern": Query("jobs", _PATTERN, ("agent", "peak", "trough", "steps"), _falls),
}
