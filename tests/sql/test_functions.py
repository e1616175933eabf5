"""What the comparison with Flink cannot show: errors, names that look like keywords, and what Flink lacks."""

import pytest

from rejoinder.model.times import parse_time
from tests.sql.harness import assert_same_on_clusters, compile_sql, problems_of, run

BERLIN = "SET 'table.local-time-zone' = 'Europe/Berlin';"
NOON = "TIMESTAMP '2026-03-29 12:00:00'"  # the clocks have changed that night


def value_of(expression, settings=""):
    [(_, _, value)] = run(f"{settings} CREATE STREAM Q AS SELECT {expression} AS x FROM T", [(1, "T", "a", None, 3)])
    return value


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"FLOOR({NOON} TO DAY)", "2026-03-28T23:00:00Z"),
        (f"CEIL({NOON} TO DAY)", "2026-03-29T22:00:00Z"),
        (f"CEIL({NOON} TO WEEK)", "2026-04-04T22:00:00Z"),
        (f"DATE_TRUNC('week', {NOON})", "2026-03-22T23:00:00Z"),
        (f"DATE_TRUNC(DAY, {NOON}, 'UTC')", "2026-03-29T00:00:00Z"),
        (f"START_OF_DAY({NOON})", "2026-03-28T23:00:00Z"),
        (f"{NOON} - INTERVAL '1' MONTH", "2026-02-28T11:00:00Z"),
        (f"FLOOR({NOON} + INTERVAL '1' HOUR TO DAY)", "2026-03-28T23:00:00Z"),
        ("CAST(DATE '2026-03-29' AS TIMESTAMP(3) WITH LOCAL TIME ZONE)", "2026-03-28T23:00:00Z"),
        ("FLOOR(TIMESTAMP '2026-10-25T01:30:00Z' TO HOUR)", "2026-10-25T01:00:00Z"),  # the second 02:30
    ],
)
def test_times_follow_the_zone(expression, expected):
    assert value_of(expression, BERLIN) == parse_time(expected)


def test_a_zone_holds_from_its_statement_on_and_not_for_dates():
    query = "CREATE STREAM {} AS SELECT HOUR(ROWTIME) AS h, DAYOFMONTH(DATE '2026-03-01') AS d FROM T;"
    text = query.format("A") + "SET 'table.local-time-zone' = 'America/New_York';" + query.format("B")
    assert run(text, [(1, "T", "a", 1, 1)]) == [(1, "A", 0, 1), (1, "B", 19, 1)]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("TIMESTAMPDIFF(MONTH, TIMESTAMP '2026-01-15 10:00:00', TIMESTAMP '2025-11-15 11:00:00')", -1),
        ("EXTRACT(HOUR FROM INTERVAL '1 02:03' DAY TO MINUTE)", 2),
        ("TIMESTAMPADD(YEAR, w * 100000, ROWTIME)", None),
        ("CAST('1e999999999' AS DECIMAL(5, 2))", None),
        ("CAST(NULL AS BIGINT)", None),
        ("CAST(NULL AS VARCHAR)", None),
        ("CAST(NULL AS DATE)", None),
        ("IF(v > 1, 'a', 'b')", "b"),
        ("REGEXP_EXTRACT(k, k || '(')", None),
        ("SUBSTITUTE(k, '(a)', '$$$1$')", "$a$"),
        ("JSON_VALUE(REPEAT('[', 100000), '$')", None),
        ("IN_CIDR('10.1.2.3', '::ffff:10.0.0.0/104')", True),
        ("IN_CIDR('10.1.2.3', '::/0') OR IN_CIDR('::1', '0.0.0.0/0')", False),
    ],
)
def test_values(expression, expected):
    assert value_of(expression) == expected


def test_nulls_can_be_an_alias_without_as():
    assert run("CREATE STREAM Q AS SELECT w nulls FROM T", [(1, "T", "a", None, 3)]) == [(1, "Q", 3)]


def test_the_new_keywords_are_still_names():
    types = "events: {T: {fields: {array: list<long>, date: string, position: long, both: string}}}"
    query = "CREATE STREAM Q AS SELECT array[0] month, date, position returning, TRIM(both) placing, 1 year FROM T date"
    assert run(query, [(1, "T", [7], "d", 2, " b")], types) == [(1, "Q", 7, "d", 2, "b", 1)]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("EXTRACT(HUOR FROM ROWTIME)", "has no unit `huor`"),
        ("DATE_FORMAT(ROWTIME, '%Y')", "Java's patterns"),
        ("DATE_FORMAT(ROWTIME, 'yyyy-MM-ddTHH')", "`T` is no field"),
        ("REGEXP_EXTRACT(k, '(a)', 2)", "has no group 2"),
        ("JSON_VALUE(k, 'a.b')", "a path is written as"),
        ("INTERVAL '1' MONTH", "a month has no one length"),
        ("CAST(w AS DECIMAL(2, 3))", "a decimal has"),
        ("LOWER(k FROM 1)", "FROM cannot stand"),
        ("ARRAY_SORT(k)", "needs a list"),
        ("PERCENTILE(w, 95)", "a share from 0 to 1"),
        ("PERCENTILE(w, v)", "must be known before any event"),
        ("MAX_BY(w)", "takes 2 arguments"),
        ("LISTAGG(k) WITHIN GROUP (ORDER BY w)", "WITHIN GROUP is not supported here"),
    ],
)
def test_errors(expression, message):
    (problem,) = problems_of(f"CREATE STREAM Q AS SELECT {expression} AS x FROM T [ROWS 3]")
    assert message in problem.message


EVENTS = [(1, "T", "b", 5, 1), (1, "T", "a", 5, 2), (2, "T", "b", None, 9), (3, "T", "c", 1, 4), (4, "T", None, 7, 8)]


@pytest.mark.parametrize(
    ("query", "last"),
    [
        ("COLLECT(k) AS x FROM T [ROWS 5]", ["a", "b", "b", "c"]),
        ("LISTAGG(DISTINCT k, '') AS x FROM T [ROWS 4]", "abc"),
        ("FIRST_VALUE(w) AS x FROM T [PARTITION BY k ROWS 1]", 2),
        ("MAX_BY(k, v) FILTER (WHERE w < 8) AS x FROM T GROUP BY TUMBLE(ROWTIME, 5s)", "b"),
        ("MAX_BY(k, v) AS x FROM T GROUP BY TUMBLE(ROWTIME, 5s)", None),
        ("PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY w) AS x FROM T GROUP BY SESSION(ROWTIME, 1s)", 4),
        ("MEDIAN(DISTINCT v) AS x FROM T GROUP BY TUMBLE(ROWTIME, 5s)", 5.0),
        ("MEDIAN(total) AS x FROM (SELECT k, SUM(w) AS total FROM T GROUP BY k)", 6.0),
        ("MAX_BY(k, total) AS x FROM (SELECT k, SUM(w) AS total FROM T GROUP BY k)", "b"),
        ("LISTAGG(total) AS x FROM (SELECT k, SUM(w) AS total FROM T GROUP BY k)", "10,2,4,8"),
        (
            "COUNT(*) AS x FROM TUMBLE((SELECT *, PROCTIME() AS p FROM T), DESCRIPTOR(p), 5s)"
            " GROUP BY window_start, window_end",
            5,
        ),
    ],
)
def test_aggregates_survive_crashes(query, last):
    text = f"SET 'table.exec.state.ttl' = '1 h'; CREATE STREAM Q AS SELECT {query}"
    assert run(text, EVENTS, until=10)[-1][2] == last
    assert_same_on_clusters(compile_sql(text), EVENTS, until=10, seed=3)


def test_the_first_of_rows_without_a_time_is_refused():
    (problem,) = problems_of("CREATE STREAM Q AS SELECT FIRST(T.w) AS x FROM T [ROWS 2], U [ROWS 2]")
    assert "needs rows in the order of time" in problem.message
