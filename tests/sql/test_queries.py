"""Events in, events out. An event is (second, type, attribute, …)."""

from decimal import Decimal

import pytest

from tests.sql.harness import START, TYPES, assert_same_on_clusters, compile_sql, drive, plain, run


def ticks(*values):
    return [(second, "T", "a", value, second) for second, value in enumerate(values, 1)]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("7 / 2 + -7 % 3 + MOD(5, 3)", 4.5),
        ("K || '-' || W", "it's-3"),
        ("k || v", None),
        ("STARTS_WITH(k, 'it') AND LEN(SPLIT(k, 't')) = 2", True),
        ("k = 'it''s' AND t.w <> 4 AND w != 5", True),
        ("v > 1 OR w > 5", None),
        ("NOT v IS NULL", False),
        ("(v > 1) IS NOT TRUE", True),
        ("v IS NOT DISTINCT FROM NULLIF(w, 3)", True),
        ("w BETWEEN 1 AND 3 AND w NOT BETWEEN 4 AND 5", True),
        ("w NOT IN (1, NULL)", None),
        ("k LIKE 'i_''%' AND k NOT LIKE 'i.*' AND k NOT LIKE 't%'", True),
        ("'5%' LIKE '_!%' ESCAPE '!' AND '5x' NOT LIKE '_!%' ESCAPE '!'", True),
        ("'it''s so' LIKE k || '%'", True),
        ("CASE WHEN v > 1 THEN 'many' ELSE 'unknown' END", "unknown"),
        ("CASE w WHEN 1 THEN 10 END", None),
        (f"CASE w {' '.join(f'WHEN {n % 150} THEN {n}' for n in range(200, -1, -1))} END", 153),
        ("CAST('12' AS INTEGER) + CAST(w AS DOUBLE PRECISION)", 15.0),
        ("UPPER(SUBSTRING(k, 2, 2)) || LENGTH(k) || IFNULL(v, 9)", "T'49"),
        ("POWER(w, 2) + LN(1)", 9.0),
        ("LN(0)", None),
        ("ROWTIME + INTERVAL '1' MINUTE - 30 SECONDS - 29s", START + 2_000_000),
        ("rowtime > TIMESTAMP '2026-01-01 00:00:00' /* a comment */ -- and another\n", True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_expressions(expression, value):
    assert run(f"CREATE STREAM Q AS SELECT {expression} AS x FROM T", [(1, "T", "it's", None, 3)]) == [(1, "Q", value)]


def test_attributes_keep_the_spelling_given_and_the_star_leaves_out_the_time():
    yaml = "events: {Tick: {fields: {at: timestamp, lastBid: long, from: string, end: long, final: long}, time: at}}"
    sql = """create stream A as select * from tick;
    create stream B as select LASTBID, t.from, "from" as `the sender`, end + final total, At from Tick t"""
    types = compile_sql(sql, yaml).application.types
    assert list(types["A"].attributes) == ["lastBid", "from", "end", "final"]
    assert list(types["B"].attributes) == ["LASTBID", "from", "the sender", "total", "At"]


def test_a_query_over_a_type_reads_its_subtypes_and_parameters():
    yaml = TYPES + "  Sub: {extends: T, fields: {more: string}}\nparams: {span: {type: duration, default: 2s}}"
    events = [(1, "T", "a", 1, 1), (2, "Sub", "a", 1, 1, "x")]
    sql = "CREATE STREAM Q AS SELECT k, COUNT(*) AS n FROM T [RANGE $span] GROUP BY k"
    assert run(sql, events, yaml, until=9) == [(1, "Q", "a", 1), (2, "Q", "a", 2), (3, "Q", "a", 1)]


def test_an_event_leaves_after_those_of_its_last_instant():
    sql = "CREATE STREAM Q AS SELECT SUM(v) AS s FROM T [RANGE 1 SECOND]"
    assert run(sql, ticks(1, 10), until=9) == [(1, "Q", 1), (2, "Q", 11), (2, "Q", 10)]


def test_group_by_takes_names_and_numbers_from_select():
    sql = "CREATE STREAM Q AS SELECT v % 2 AS odd, k, COUNT(*) AS n FROM T [ROWS 9] GROUP BY odd, 2 HAVING n = 2"
    assert run(sql, ticks(1, 2, 3)) == [(3, "Q", 1, "a", 2)]


def test_spreads():
    sql = """CREATE STREAM Q AS SELECT VAR_POP(v) AS a, VARIANCE(v) AS b, STDDEV_POP(v * 0.5) AS c, STDDEV(v) AS d
    FROM T [ROWS 2]"""
    assert run(sql, ticks(10**12, 2, 6))[::2] == [(1, "Q", 0.0, None, 0.0, None), (3, "Q", 4.0, 8.0, 1.0, 8**0.5)]


def test_a_value_that_has_left_leaves_no_rounding_error():
    yaml = "events: {R: {fields: {x: double, p: 'decimal(6,2)'}}}"
    events = [(1, "R", 1e300, Decimal("0.10")), (2, "R", 0.1, Decimal("0.20")), (3, "R", 0.25, Decimal("0.30"))]
    (*_, last) = run("CREATE STREAM Q AS SELECT SUM(x) AS x, SUM(p) AS p, AVG(p) AS m FROM R [ROWS 2]", events, yaml)
    assert (last[2], str(last[3]), last[4]) == (0.35, "0.50", Decimal("0.25"))


def test_lists_and_records_can_be_compared_grouped_and_matched():
    yaml = "events: {P: {fields: {Name: string}}, R: {fields: {tags: list<string>, who: P, x: double}}}"
    sql = """CREATE STREAM New AS SELECT * FROM R [ROWS 1];
    CREATE STREAM Counted AS SELECT tags, who.name, COUNT(*) AS n FROM R [ROWS 9] GROUP BY tags, who HAVING n > 1;
    CREATE STREAM Same AS SELECT * FROM R MATCH_RECOGNIZE (
      PARTITION BY x MEASURES A.tags[0] AS tag, ARRAY_AGG(who) AS all_of PATTERN (A B) DEFINE B AS tags = A.tags)"""
    ann = {"Name": "Ann"}
    events = [(1, "R", ["x"], ann, 0.0), (2, "R", ["x"], ann, -0.0), (3, "R", [], ann, 0.0)]
    assert run(sql, events, yaml) == [
        (1, "New", ["x"], ann, 0.0),
        (2, "Counted", ["x"], "Ann", 2),
        (2, "Same", 0.0, "x", [ann, ann]),
        (3, "New", [], ann, 0.0),
    ]
    assert_same_on_clusters(compile_sql(sql, yaml), events, 5, seed=1)


def test_a_view_changes_in_the_same_step_as_its_reader():
    sql = """CREATE STREAM Top AS SELECT l.k FROM Latest l, Best b WHERE l.v = b.v;
    CREATE VIEW Best AS SELECT MAX(v) AS v FROM Latest;
    CREATE VIEW Latest AS SELECT k, v FROM Known [PARTITION BY k ROWS 1];
    CREATE VIEW Known AS SELECT * FROM T WHERE v IS NOT NULL;"""
    rows = [("a", 1), ("a", 2), ("b", 3), ("b", None), ("b", 0)]
    events = [(second, "T", *row, 0) for second, row in enumerate(rows, 1)]
    assert run(sql, events) == [(1, "Top", "a"), (3, "Top", "b"), (5, "Top", "a")]


def test_a_view_or_subquery_that_is_a_stream_goes_to_no_sink():
    sql = """CREATE VIEW Changed AS ISTREAM(SELECT v FROM T [ROWS 1]);
    CREATE STREAM A AS SELECT COUNT(*) AS n FROM Changed [ROWS 9];
    CREATE STREAM B AS SELECT v FROM (DSTREAM(SELECT v FROM Changed [ROWS 1]));
    CREATE STREAM C AS SELECT SUM(s) AS s FROM T MATCH_RECOGNIZE (MEASURES SUM(v) AS s PATTERN (A B)) [ROWS 9]"""
    found = run(sql, ticks(1, 1, 2, 2))
    assert sorted(found) == [(1, "A", 1), (2, "C", 2), (3, "A", 2), (3, "B", 1), (4, "C", 6)]


@pytest.mark.parametrize("between", ["Inner", "Copy"])
def test_a_window_ends_after_those_of_the_queries_that_it_reads(between):
    yaml = TYPES + "  Copy: {fields: {n: long}}\nrules: {copy: {event: Inner, then: [{emit: Copy}]}}"
    sql = f"""CREATE STREAM A AS RSTREAM(SELECT SUM(n) AS n FROM {between} [RANGE 4 SECONDS SLIDE 4 SECONDS]);
    CREATE STREAM Inner AS RSTREAM(SELECT COUNT(*) AS n FROM T [RANGE 2 SECONDS SLIDE 2 SECONDS])"""
    assert [event for event in run(sql, ticks(0, 0, 0, 0, 0), yaml, until=9) if event[1] == "A"] == [
        (4, "A", 4),
        (8, "A", 1),
    ]
    assert_same_on_clusters(compile_sql(sql, yaml), ticks(0, 0, 0, 0, 0), 9, seed=1)


def test_a_query_in_a_circle_with_a_rule():
    yaml = TYPES + "rules: {again: {event: Gone, when: v > 0, then: [{emit: T, with: {v: =v - 1}}]}}"
    sql = "CREATE STREAM Gone AS DSTREAM(SELECT * FROM T [RANGE 2 SECONDS])"
    assert [event[0] for event in run(sql, ticks(2), yaml, until=20) if event[1] == "Gone"] == [3, 5, 7]
    assert_same_on_clusters(compile_sql(sql, yaml), ticks(2, 1, 3), 20, seed=1)


def test_a_result_that_does_not_fit_is_a_dead_letter_and_the_query_goes_on():
    found = run("CREATE STREAM Q AS SELECT SUM(v) AS total FROM T [ROWS 2]", ticks(2**62, 2**62, 1))
    assert [event[:2] for event in found] == [(1, "Q"), (2, "dead letter"), (3, "Q")]
    assert "total" in found[1][2]


def test_a_row_that_cannot_be_worked_out_is_one_dead_letter():
    sql = "CREATE STREAM Huge AS SELECT MAX(ROUND(v * 1e300) * v + 0.5) > 0 AS x FROM T [ROWS 1]"
    found = [event[:2] for event in run(sql, ticks(10**8, 1, 10**8, 1))]
    assert found == [(1, "dead letter"), (2, "Huge"), (3, "dead letter"), (4, "Huge")]


def matches(clauses, *values, **options):
    found = run(f"CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE ({clauses})", ticks(*values), **options)
    return [(second, *rest) for second, _, *rest in found]


SPAN = "MEASURES FIRST(w) AS f, LAST(w) AS l"


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("PATTERN (A+ B) DEFINE A AS v > 0, B AS v = 2", [(5, 1, 3)]),  # the fourth row is given back
        ("PATTERN (A+? B) DEFINE A AS v > 0, B AS v = 2", [(2, 1, 2)]),
        ("PATTERN (A+) WITHIN 1 SECOND DEFINE A AS v > 0", [(2, 1, 2), (4, 3, 4)]),
        ("AFTER MATCH SKIP TO LAST B PATTERN (A B)", [(2, 1, 2), (3, 2, 3), (4, 3, 4), (5, 4, 5)]),
        ("ALL MATCHES PATTERN (A B+) DEFINE A AS v = 2, B AS v > 0", [(3, 2, 3), (4, 2, 4), (4, 3, 4)]),
        ("PATTERN (PERMUTE(A, B)) DEFINE A AS v = 2, B AS v = 1", [(2, 1, 2), (4, 3, 4)]),
        ("PATTERN (A B*) DURATION MULTIPLES OF 3 SECONDS DEFINE A AS v = 0", [(8, 5, 5), (11, 5, 5)]),
    ],
)
def test_when_a_match_is_certain(clauses, expected):
    assert matches(f"{SPAN} {clauses}", 1, 2, 2, 1, 0, until=12) == expected


def test_order_by_takes_the_attribute_that_a_source_reads_its_time_from():
    yaml = TYPES + "sources: {s: {topic: s, format: json, type: T, fields: {w: Stamp}, time: Stamp}}"
    assert matches("ORDER BY w MEASURES v AS v PATTERN (A)", 7, yaml=yaml) == [(1, 7)]


def test_all_rows_with_running_and_final_measures():
    clauses = """MEASURES CLASSIFIER() AS c, MATCH_NUMBER() AS m, SUM(v) AS so_far, FINAL SUM(Ends.v) AS ends
    ALL ROWS PER MATCH PATTERN (Start {- Flat* -} Up) SUBSET Ends = (Start, Up)
    DEFINE flat AS v = PREV(v), up AS v > PREV(v)"""
    assert matches(clauses, 1, 1, 5) == [(3, "a", 1, 1, "Start", 1, 1, 6), (3, "a", 5, 3, "Up", 1, 7, 6)]


def test_closing_settles_open_matches_where_the_run_stops_but_no_absence():
    assert matches(f"{SPAN} PATTERN (A+)", 1, 2, until=7) == []
    assert matches(f"{SPAN} PATTERN (A+)", 1, 2, until=7, close=True) == [(7, 1, 2)]
    assert matches(f"{SPAN} PATTERN (A+) DURATION 9 SECONDS", 1, 2, until=7, close=True) == []


def test_closing_goes_from_each_query_to_those_that_read_it():
    sql = """CREATE STREAM A AS SELECT * FROM B MATCH_RECOGNIZE (MEASURES SUM(n) AS n PATTERN (X+));
    CREATE STREAM B AS SELECT * FROM T MATCH_RECOGNIZE (PARTITION BY v MEASURES COUNT(*) AS n PATTERN (X+))"""
    assert run(sql, ticks(2, 1, 2), close=True, partitions=3) == [(3, "B", 1, 1), (3, "B", 2, 2), (3, "A", 3)]


def test_the_cap_ends_the_oldest_match_and_says_so(caplog):
    sql = f"""SET MAX_OPEN_MATCHES = 3;
    CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE ({SPAN} PATTERN (A+ B) DEFINE B AS v = 0, A AS v > 0)"""
    outputs, driver = drive(compile_sql(sql), ticks(1, 1, 1, 1, 1, 0))
    assert plain(outputs) == [(6, "Q", 3, 6)]
    assert driver.counts["matches_capped"] == 2
    assert caplog.text.count("Q reached its cap of 3 open matches") == 1


def test_starts_that_a_match_will_cover_do_not_count_against_the_cap():
    sql = f"SET MAX_OPEN_MATCHES = 2; CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE ({SPAN} PATTERN (A+))"
    assert run(sql, ticks(*[1] * 9), close=True) == [(9, "Q", 1, 9)]


def test_the_cap_also_bounds_the_threads_of_one_start():
    sql = f"""SET MAX_OPEN_MATCHES = 20; CREATE STREAM Q AS SELECT * FROM T MATCH_RECOGNIZE (
    {SPAN} PATTERN ((A | B)* C) DEFINE C AS SUM(A.v) < 0)"""
    assert drive(compile_sql(sql), ticks(*(2**n for n in range(60))))[1].counts["matches_capped"] > 40
