"""Random queries give what SQLite gives when each window is cut afresh, and the query run again, at every step."""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from random import Random

import pytest

from rejoinder.model.times import SECOND
from tests.properties.simulation import Cluster
from tests.sql.harness import START, assert_same_on_clusters, compile_sql, drive, native, plain, seeds

UNTIL = 30
# In these, {0}, {1} and {2} are windows.
QUERIES = [
    "SELECT k, v FROM {0}",
    "SELECT v + 1 AS x FROM {0} WHERE v BETWEEN 1 AND 2 OR k IS NULL",
    "SELECT DISTINCT k, v FROM {0} WHERE w % 3 <> 0",
    "SELECT DISTINCT CASE WHEN v > 1 THEN 'high' WHEN v = 0 THEN k END AS x FROM {0}",
    "SELECT k, COUNT(*) AS n, SUM(v) AS s, MIN(v) AS lo, MAX(w) AS hi FROM {0} GROUP BY k",
    "SELECT COUNT(v) AS n FROM {0} WHERE v NOT IN (0) GROUP BY k",
    "SELECT k, v, COUNT(*) AS n FROM {0} GROUP BY k, v HAVING COUNT(*) > 1 OR v = 0",
    "SELECT AVG(v) AS mean, COUNT(DISTINCT k) AS ks, SUM(DISTINCT v) AS s FROM {0} HAVING COUNT(*) > 0",
    "SELECT v % 2 AS odd, MAX(k) AS k, SUM(w * 0.25) AS s FROM {0} GROUP BY v % 2",
    "SELECT k, MAX(n) AS most FROM (SELECT k, v, COUNT(*) AS n FROM {0} GROUP BY k, v) AS g GROUP BY k",
    "SELECT a.k, a.v, b.v AS other FROM {0} AS a JOIN {1} AS b ON a.k = b.k",
    "SELECT a.v FROM {0} AS a, {1} AS b WHERE a.k = b.k AND a.v <= b.v AND b.v > 0",
    "SELECT a.v, b.w FROM {0} AS a JOIN {1} AS b ON a.v = b.w % 4",
    "SELECT a.w, b.k FROM {0} AS a JOIN {1} AS b ON a.w = b.v",
    "SELECT k, COUNT(*) AS n, MAX(b.v) AS hi FROM {0} AS a JOIN {1} AS b USING (k) GROUP BY k",
    "SELECT DISTINCT b.v FROM {0} AS a JOIN {1} AS b ON a.k = b.k AND b.v = a.v",
    "SELECT c.k, a.v, b.v AS other FROM {0} AS a, {1} AS b, {2} AS c WHERE a.k = c.k AND b.k = c.k AND c.v > 1",
    "SELECT a.k, a.v FROM {0} AS a JOIN (SELECT k, AVG(v) AS m FROM {1} GROUP BY k) AS b ON a.k = b.k WHERE v > m",
    "SELECT a.w FROM {0} AS a, (SELECT MAX(v) AS hi FROM {1} HAVING COUNT(*) > 0) AS b WHERE a.v >= b.hi",
]


@dataclass
class Window:
    kind: str
    partitioned: bool
    rows: int | None
    range: int | None
    slide: int | None

    def __str__(self):
        parts = ["PARTITION BY k"] * self.partitioned + [f"ROWS {self.rows}"] * bool(self.rows)
        if self.range is not None:
            parts.append(f"RANGE {self.range} SECONDS" if self.range or self.rows else "NOW")
        return f"{self.kind} [{' '.join(parts + [f'SLIDE {self.slide} SECONDS'] * bool(self.slide))}]"

    def holds(self, seen, ended):
        """`ended` is the latest instant whose window ends have been done."""
        events = [event for event in seen if event[1] == self.kind]
        if self.slide:
            step = ended - ended % self.slide
            return [event for event in events if step - self.range < event[0] <= step]
        if self.rows:
            alike = [[e for e in events if not self.partitioned or e[2] == event[2]] for event in events]
            events = [event for event, group in zip(events, alike, strict=True) if event in group[-self.rows :]]
        return [event for event in events if self.range is None or event[0] + self.range > ended]

    def is_due(self, seen, now):
        return now % self.slide == 0 if self.slide else self.holds(seen, now) != self.holds(seen, now - 1)


def random_window(random, slides):
    form = random.choice(["slide"] if slides else ["now", "rows", "rows", "range", "range", "both", "slide"])
    return Window(
        random.choice("TTU"),
        random.random() < 0.6,
        random.randint(1, 3) if form in ("rows", "both") else None,
        0 if form == "now" else None if form == "rows" else random.randint(1, 6),
        random.randint(1, 4) if form == "slide" else None,
    )


def recomputed(query, windows, operator, events):
    database, seen, before, output = sqlite3.connect(":memory:"), [], Counter(), Counter()
    for index in range(len(windows)):
        database.execute(f"CREATE TABLE w{index} (k TEXT, v INTEGER, w INTEGER)")

    def step(now, ended):
        nonlocal before
        for index, window in enumerate(windows):
            database.execute(f"DELETE FROM w{index}")
            database.executemany(f"INSERT INTO w{index} VALUES (?, ?, ?)", [e[2:] for e in window.holds(seen, ended)])
        after = Counter(database.execute(query.format("w0", "w1", "w2")))
        rows = {"ISTREAM": after - before, "DSTREAM": before - after, "RSTREAM": after}[operator]
        output.update((now, "Q", *row) for row in rows.elements())
        before = after

    for now in range(UNTIL + 1):
        for event in (event for event in events if event[0] == now):
            seen.append(event)
            if any(window.kind == event[1] and not window.slide for window in windows):
                step(now, now - 1)
        if any(window.is_due(seen, now) for window in windows):
            step(now, now)
    database.close()
    return output


@pytest.mark.parametrize("seed", seeds(152))
def test_a_query_gives_what_recomputing_gives(seed, tiny_chunks):
    random, query = Random(seed), QUERIES[seed % len(QUERIES)]
    operator, slides = random.choice(["ISTREAM", "DSTREAM", "RSTREAM"]), random.random() < 0.2
    windows = [random_window(random, slides) for _ in range(query.count("{"))]
    events = [
        (time, random.choice("TTU"), random.choice(["a", "a", "b", "c", None]), random.choice([0, 1, 2, 3, None]), w)
        for w, time in enumerate(sorted(random.choices([*range(10), *range(17, 26)], k=36)))
    ]
    sql = f"CREATE STREAM Q AS {operator}({query.format(*windows)})"
    print(sql, *events, sep="\n")
    compiled = compile_sql(sql)
    assert Counter(plain(drive(compiled, events, UNTIL)[0])) == recomputed(query, windows, operator, events)
    assert_same_on_clusters(compiled, events, UNTIL, seed)


@pytest.mark.parametrize("seed", range(3))
def test_late_rows_count_for_their_key_until_their_own_time_is_up(seed):
    random, span = Random(seed), 6 * SECOND
    events = native([(second, "T", random.choice("ab"), 0, 0) for second in range(40)])
    compiled = compile_sql("CREATE STREAM Q AS SELECT k, COUNT(*) AS n FROM T [RANGE 6 SECONDS] GROUP BY k")
    faults = {"restless": True, "crashes": 0.03, "delays": 0.7}
    cluster = Cluster(compiled.program, {("events", 0): events}, START + 60 * SECOND, 2, seed, **faults).run()
    handled, held, expected = cluster.handled_at["events", 0], {"a": [], "b": []}, Counter()
    for now in sorted({*handled.values(), *(event[1] + span for event in events)}):
        for offset, (_, time, _, key, *_) in enumerate(events):
            if handled[offset] == now <= time + span:
                held[key].append(time)
                expected[now, key, len(held[key])] += 1
        for key, times in held.items():
            held[key] = [time for time in times if time + span > now]
            expected[now, key, len(held[key])] += 0 < len(held[key]) < len(times)
    assert cluster.seen["late"]
    assert Counter((response.event[1], *response.event[3:]) for response in cluster.responses) == +expected


def test_rows_whose_partition_cannot_be_worked_out_push_out_only_those_of_their_key():
    window = "T [PARTITION BY k, ROUND(w * 1e300) * w + 0.5 ROWS 1]"
    compiled = compile_sql(f"CREATE STREAM Q AS DSTREAM(SELECT k, v FROM {window})")
    events = [(1, "T", "a", 1, 10**8), (2, "T", "b", 2, 10**8), (3, "T", "a", 3, 10**8)]
    outputs = plain(drive(compiled, events, UNTIL)[0])
    assert sum(output[1] == "dead letter" for output in outputs) == len(events)
    assert [output for output in outputs if output[1] == "Q"] == [(3, "Q", "a", 1)]
    assert_same_on_clusters(compiled, events, UNTIL, 1)
