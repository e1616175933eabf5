"""What a query costs in work and state, counted and never timed; and over what it is spread."""

from collections import Counter

import pytest

from rejoinder.kernel.packing import unpack
from rejoinder.model.times import SECOND
from rejoinder.notations.sql.operators.matcher import RowMatcher
from tests.properties.simulation import Cluster
from tests.sql.harness import START, compile_sql, drive, native


def recognizing(clauses):
    return compile_sql(f"CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE (PARTITION BY k {clauses})")


def steps_of_last_row(definitions, values, monkeypatch, pattern="A B+ C"):
    calls, advance = Counter(), RowMatcher.advance

    def counting(matcher, threads, seen, at, *rest, **more):
        calls[seen.log.head + at] += 1
        return advance(matcher, threads, seen, at, *rest, **more)

    monkeypatch.setattr(RowMatcher, "advance", counting)
    clauses = f"MEASURES A.v AS first AFTER MATCH SKIP TO NEXT ROW PATTERN ({pattern}) WITHIN 1 HOUR"
    assert drive(recognizing(f"{clauses} DEFINE {definitions}"), [(1, "T", "a", v, 0) for v in values])[0] == []
    return calls[len(values) - 1]


@pytest.mark.parametrize(
    ("definitions", "steps"),
    [
        ("C AS v < 0", 3),
        ("B AS v > PREV(v), C AS v < LAST(B.v)", 3),
        ("B AS v > COALESCE(LAST(B.v, 1), -1), C AS v < 0 * A.w", 4),  # all have the same A.w
        ("C AS v < A.v", 4),
        ("B AS v >= A.v, C AS A.v * 0.9 - v > 5 OR v = A.v", 4),
        ("C AS v < FIRST(v)", 4),
        ("C AS v < A.v % 1000", 300),  # no order tells how this turns out
    ],
)
def test_starts_take_a_row_together_unless_a_condition_tells_them_apart(definitions, steps, monkeypatch):
    assert steps_of_last_row(definitions, range(300), monkeypatch) == steps


def test_a_comparison_that_parts_the_starts_is_found_by_halving(monkeypatch):
    assert steps_of_last_row("C AS v < A.v", [*range(1000), 500], monkeypatch) < 20


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM T MATCH_RECOGNIZE (PARTITION BY k PATTERN (A B+ C) WITHIN 3 SECONDS DEFINE C AS v < PREV(v))",
        "SELECT * FROM T MATCH_RECOGNIZE (PARTITION BY k PATTERN (A B*) DURATION 3 SECONDS)",
        "RSTREAM(SELECT k, MAX(v) AS v FROM T [RANGE 3 SECONDS SLIDE 2 SECONDS] GROUP BY k)",
        "SELECT a.k FROM T [PARTITION BY k ROWS 5 RANGE 3 SECONDS] a JOIN T [NOW] b USING (k)",
    ],
)
def test_no_state_outlives_its_window(query, tiny_chunks):
    program = compile_sql(f"CREATE STREAM Q AS {query}").program
    events = native([(n // 8, "T", "ab"[n % 2], n, 0) for n in range(40)])

    def tables(until):
        cluster = Cluster(program, {(*program.sources, 0): events}, START + until * SECOND, 2, seed=1).run()
        return {unpack(row)[0] for (role, _), rows in cluster.changelogs.items() if role != "sense" for row in rows}

    assert "chunk" in tables(4)
    assert tables(20) == {"progress", "spec"}


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("SELECT * FROM T [PARTITION BY k ROWS 1]", ("k",)),
        ("SELECT v FROM T [PARTITION BY k ROWS 1]", None),  # equal rows of two keys could cancel
        ("SELECT k, v, COUNT(*) AS n FROM T [RANGE 1 DAY] GROUP BY k, v", ("k", "v")),
        ("SELECT k, COUNT(*) AS n FROM T [ROWS 9] GROUP BY k", None),
        ("SELECT b.k, a.v FROM T [NOW] a JOIN U [NOW] b ON a.k = b.k", ("k",)),
        ("SELECT a.v FROM T [NOW] a JOIN T [NOW] b ON a.v = b.w", None),  # one event would need two partitions
        ("RSTREAM(SELECT k FROM T [RANGE 1 DAY])", None),
        ("RSTREAM(SELECT k FROM T [RANGE 1 DAY SLIDE 1 HOUR])", ("k",)),
        (
            "SELECT n FROM (SELECT k AS name FROM T) MATCH_RECOGNIZE (PARTITION BY name MEASURES 1 n PATTERN (A))",
            ("k",),
        ),
    ],
)
def test_the_key(query, key):
    (operator,) = [o for o in compile_sql(f"CREATE STREAM Q AS {query}").plan.operators if o.rules == ["Q"]]
    assert {intake.route.attributes for intake in operator.intakes} == {key}


def test_a_filter_has_no_state():
    assert compile_sql("CREATE STREAM Q AS SELECT * FROM T [NOW] WHERE v > 1").program.services == []
