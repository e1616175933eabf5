"""Standard streaming SQL gives what SQLite gives for the whole stream as a table, each row at the right time."""

import sqlite3
from collections import Counter
from random import Random

import pytest

from tests.sql.harness import START, assert_same_on_clusters, compile_sql, drive, plain, seeds

UNTIL = 90
SETTINGS = "SET 'table.exec.state.ttl' = '1 d';"
ORIGIN = START // 10**6


def second(column):
    return f"CAST(SECONDS({column}) AS BIGINT) - {ORIGIN}"


def windows(function, stream, *lengths):
    spans = ", ".join(f"INTERVAL '{length}' SECOND" for length in lengths)
    return f"TABLE({function}(TABLE {stream}, DESCRIPTOR(ROWTIME), {spans}))"


S, E = f"{second('window_start')} AS s", f"{second('window_end')} AS e"
BY_WINDOW = "GROUP BY window_start, window_end"
TUMBLE, HOP, CUMULATE = windows("TUMBLE", "T", 4), windows("HOP", "T", 4, 6), windows("CUMULATE", "T", 2, 6)
SESSION = windows("SESSION", "T PARTITION BY k", 2)
ALL = "COUNT(*) AS n, SUM(v) AS total, MIN(v) AS lo, AVG(v) AS mean, COUNT(DISTINCT v) AS kinds, SUM(DISTINCT v) AS d"
NEAR = "b.ROWTIME BETWEEN a.ROWTIME - INTERVAL '1' SECOND AND a.ROWTIME + INTERVAL '3' SECOND"
NEAR_T = "b.t BETWEEN a.t - 1 AND a.t + 3"
PAIR_TIME = "CASE WHEN b.t IS NULL THEN a.t + 3 WHEN a.t IS NULL THEN b.t + 1 ELSE MAX(a.t, b.t) END"
# In SQLite, `t` is a row's second, and `w` its number. These views give each row its windows, from `s` to `e`.
VIEWS = """
CREATE VIEW ticks AS WITH RECURSIVE c(n) AS (SELECT -12 UNION ALL SELECT n + 1 FROM c WHERE n < 60) SELECT n FROM c;
CREATE VIEW tumble AS SELECT *, t - t % 4 AS s, t - t % 4 + 4 AS e FROM T;
CREATE VIEW tumble_u AS SELECT *, t - t % 4 AS s, t - t % 4 + 4 AS e FROM U;
CREATE VIEW hop AS SELECT T.*, n AS s, n + 6 AS e FROM T, ticks WHERE n % 4 = 0 AND n <= t AND t < n + 6;
CREATE VIEW cumulate AS
  SELECT T.*, t - t % 6 AS s, n AS e FROM T, ticks WHERE n % 2 = 0 AND t < n AND n <= t - t % 6 + 6;
CREATE VIEW session AS
  SELECT *, MIN(t) OVER one AS s, MAX(t) OVER one + 2 AS e FROM (
    SELECT *, SUM(begins) OVER (PARTITION BY k ORDER BY w) AS number FROM (
      SELECT *, COALESCE(t - LAG(t) OVER (PARTITION BY k ORDER BY w) > 2, 1) AS begins FROM T))
  WINDOW one AS (PARTITION BY k, number);
"""


def top(columns, rows, order, rank="ROW_NUMBER", test="<= 2"):
    return f"SELECT {columns} FROM (SELECT *, {rank}() OVER ({order}) AS place FROM {rows}) WHERE place {test}"


# Each with the same question in SQLite, whose first column is the second at which the row is due.
LASTING = {
    **{
        f"SELECT k, {S}, {E}, {ALL} FROM {rows} WHERE w % 5 > 0 {BY_WINDOW}, k": (
            f"SELECT e, k, s, e, {ALL} FROM {view} WHERE w % 5 > 0 GROUP BY s, e, k"
        )
        for rows, view in ((TUMBLE, "tumble"), (HOP, "hop"), (CUMULATE, "cumulate"))
    },
    f"SELECT k, {S}, {ALL} FROM {SESSION} {BY_WINDOW}, k": f"SELECT e, k, s, {ALL} FROM session GROUP BY s, e, k",
    f"SELECT {S}, COUNT(*) AS n FROM {SESSION} {BY_WINDOW}": "SELECT e, s, COUNT(*) FROM session GROUP BY s, e",
    f"SELECT w, {S} FROM {SESSION}": "SELECT e, w, s FROM session",
    f"SELECT w, {S}, {E} FROM {HOP}": "SELECT t, w, s, e FROM hop",
    f"SELECT {E}, MAX({second('window_start')} + v) AS x FROM {HOP} {BY_WINDOW}": (
        "SELECT e, e, MAX(s + v) FROM hop GROUP BY s, e"
    ),
    f"SELECT {S}, COUNT(*) FILTER (WHERE v > 1) AS n FROM {HOP} {BY_WINDOW} HAVING COUNT(*) > 2": (
        "SELECT e, s, COUNT(*) FILTER (WHERE v > 1) FROM hop GROUP BY s, e HAVING COUNT(*) > 2"
    ),
    "SELECT k, COUNT(*) AS n FROM T GROUP BY k, SESSION(ROWTIME, INTERVAL '2' SECOND)": (
        "SELECT e, k, COUNT(*) FROM session GROUP BY s, e, k"
    ),
    f"SELECT k, FIRST_VALUE(w) AS a, LAST_VALUE(w) AS z FROM {CUMULATE} {BY_WINDOW}, k": (
        "SELECT e, k, MIN(w), MAX(w) FROM cumulate GROUP BY s, e, k"
    ),
    f"SELECT DISTINCT k, window_end FROM {TUMBLE}": (f"SELECT DISTINCT e, k, (e + {ORIGIN}) * 1000000 FROM tumble"),
    f"""WITH Fine AS (SELECT k, window_time AS t, COUNT(*) AS n FROM {TUMBLE} {BY_WINDOW}, window_time, k)
    SELECT SUM(n) AS n, MAX(n) AS most FROM TUMBLE(TABLE Fine, DESCRIPTOR(t), 8 SECONDS) {BY_WINDOW}""": (
        "SELECT s / 8 * 8 + 8, SUM(n), MAX(n) FROM (SELECT s, COUNT(*) n FROM tumble GROUP BY s, k) GROUP BY s / 8"
    ),
    top("w, place", TUMBLE, "PARTITION BY window_start, window_end, k ORDER BY v DESC"): (
        top("e, w, place", "tumble", "PARTITION BY s, k ORDER BY v DESC, w")
    ),
    **{
        top("k, n, place", f"(SELECT k, window_end, COUNT(*) n FROM {HOP} {BY_WINDOW}, k)", order, rank): (
            top(
                "e, k, n, place",
                "(SELECT k, e, COUNT(*) n FROM hop GROUP BY e, k)",
                order.replace("window_end", "e"),
                rank,
            )
        )
        for rank in ("RANK", "DENSE_RANK")
        for order in ["PARTITION BY window_end ORDER BY n DESC"]
    },
    f"""SELECT k, COUNT(*) AS n FROM {TUMBLE} {BY_WINDOW}, k
    QUALIFY ROW_NUMBER() OVER (PARTITION BY window_end ORDER BY COUNT(*) DESC, k NULLS LAST) = 1""": top(
        "e, k, n",
        "(SELECT k, e, COUNT(*) n FROM tumble GROUP BY e, k)",
        "PARTITION BY e ORDER BY n DESC, k NULLS LAST",
        test="= 1",
    ),
    top("w", "T", "PARTITION BY k, v ORDER BY ROWTIME", test="= 1"): "SELECT t, MIN(w) FROM T GROUP BY k, v",
    **{
        f"SELECT w, SUM(v) OVER x AS a, MAX(v) OVER x AS b, COUNT(v) OVER x AS c FROM T WINDOW x AS ({ours})": (
            f"SELECT t, w, SUM(v) OVER x, MAX(v) OVER x, COUNT(v) OVER x FROM T WINDOW x AS ({theirs})"
        )
        for ours, theirs in {
            "PARTITION BY k ORDER BY ROWTIME": "PARTITION BY k ORDER BY t",
            "ORDER BY ROWTIME ROWS UNBOUNDED PRECEDING": "ORDER BY w",
            "PARTITION BY k ORDER BY ROWTIME ROWS 2 PRECEDING": "PARTITION BY k ORDER BY w ROWS 2 PRECEDING",
            "PARTITION BY k ORDER BY ROWTIME RANGE BETWEEN INTERVAL '3' SECOND PRECEDING AND CURRENT ROW": (
                "PARTITION BY k ORDER BY t RANGE 3 PRECEDING"
            ),
        }.items()
    },
    """SELECT w - LAG(w) OVER (PARTITION BY k ORDER BY ROWTIME) AS a,
    LAG(v, 2, 9) OVER (PARTITION BY w % 2 ORDER BY ROWTIME) b,
    AVG(v) OVER (ORDER BY ROWTIME RANGE 1 SECOND PRECEDING) AS c FROM T""": (
        """SELECT t, w - LAG(w) OVER (PARTITION BY k ORDER BY w), LAG(v, 2, 9) OVER (PARTITION BY w % 2 ORDER BY w),
        AVG(v) OVER (ORDER BY t RANGE 1 PRECEDING) FROM T"""
    ),
    f"SELECT k, COUNT(*) - LAG(COUNT(*)) OVER (PARTITION BY k ORDER BY window_end) AS d FROM {TUMBLE} {BY_WINDOW}, k": (
        "SELECT e, k, COUNT(*) - LAG(COUNT(*)) OVER (PARTITION BY k ORDER BY e) FROM tumble GROUP BY e, k"
    ),
    **{
        f"SELECT a.w, b.w AS x FROM T a {kind} JOIN {other} b ON {test} AND {NEAR}": (
            f"SELECT {PAIR_TIME}, a.w, b.w FROM T a {kind} JOIN {other} b ON {test} AND {NEAR_T}"
        )
        for kind, other, test in (
            ("", "U", "a.k = b.k"),
            ("LEFT", "U", "a.k = b.k AND a.v < b.v AND a.k IS NOT NULL"),
            ("RIGHT", "T", "a.v = b.w % 4 AND a.w > 3"),
            ("FULL", "U", "a.v > b.v"),
            ("FULL", "T", "a.k = b.k AND a.v = b.v AND a.w <> b.w"),
        )
    },
    f"SELECT a.w FROM T a LEFT JOIN U b ON a.k = b.k AND {NEAR} WHERE b.w IS NULL AND a.v > 0": (
        f"SELECT a.t + 3, a.w FROM T a LEFT JOIN U b ON a.k = b.k AND {NEAR_T} WHERE b.w IS NULL AND a.v > 0"
    ),
    f"""SELECT a.w, b.w AS x, c.w AS y FROM T a, U b, T c WHERE a.k = b.k AND {NEAR} AND c.v = b.v
    AND c.ROWTIME - a.ROWTIME <= 2 SECONDS AND c.ROWTIME > a.ROWTIME""": (
        f"""SELECT MAX(a.t, b.t, c.t), a.w, b.w, c.w FROM T a, U b, T c WHERE a.k = b.k AND {NEAR_T} AND c.v = b.v
        AND c.t - a.t IN (1, 2)"""
    ),
    f"""WITH P AS (SELECT a.ROWTIME AS t FROM T a JOIN U b ON a.k = b.k AND {NEAR})
    SELECT COUNT(*) AS n FROM TUMBLE(TABLE P, DESCRIPTOR(t), 4 SECONDS) {BY_WINDOW}""": (
        f"SELECT a.e + 3, COUNT(*) FROM tumble a JOIN U b ON a.k = b.k AND {NEAR_T} GROUP BY a.e"
    ),
    f"""SELECT a.w, b.w AS x FROM (SELECT * FROM {TUMBLE}) a LEFT JOIN {windows("TUMBLE", "U", 4)} b
    ON a.v = b.v AND a.window_start = b.window_start AND a.window_end = b.window_end""": (
        "SELECT COALESCE(MAX(a.t, b.t), a.e), a.w, b.w FROM tumble a LEFT JOIN tumble_u b ON a.v = b.v AND a.e = b.e"
    ),
    f"""SELECT T.w FROM T JOIN (SELECT MAX(v) AS most, window_end AS e FROM {TUMBLE} {BY_WINDOW}) m ON T.v = m.most
    WHERE T.ROWTIME BETWEEN m.e - 4 SECONDS AND m.e""": (
        "SELECT e, w FROM T JOIN (SELECT MAX(v) most, e FROM tumble GROUP BY e) ON v = most WHERE t BETWEEN e - 4 AND e"
    ),
    "SELECT a.w FROM T a JOIN U b USING (k, v)": "SELECT MAX(a.t, b.t), a.w FROM T a JOIN U b USING (k, v)",
    "SELECT w, v FROM T WHERE v > 0 UNION ALL SELECT w, 0.5 FROM U UNION ALL SELECT w, v FROM T": (
        "SELECT t, w, v FROM T WHERE v > 0 UNION ALL SELECT t, w, 0.5 FROM U UNION ALL SELECT t, w, v FROM T"
    ),
    f"""WITH Both AS (SELECT k FROM T UNION ALL SELECT k FROM U)
    SELECT k, COUNT(*) AS n FROM {windows("TUMBLE", "Both", 4)} {BY_WINDOW}, k""": (
        "SELECT e, k, COUNT(*) FROM (SELECT k, e FROM tumble UNION ALL SELECT k, e FROM tumble_u) GROUP BY k, e"
    ),
    "SELECT DISTINCT k, v FROM T": "SELECT MIN(t), k, v FROM T GROUP BY k, v",
}
PER_KEY = "(SELECT k, v, COUNT(*) AS n, MAX(w) AS hi FROM T GROUP BY k, v)"
# Their rows can be taken back. SQLite takes the same text, but for ROWTIME.
UPDATING = [
    f"SELECT k, {ALL} FROM T GROUP BY k",
    "SELECT k, COUNT(*) AS n FROM T GROUP BY k HAVING COUNT(*) % 3 > 0",
    f"SELECT v, AVG(n) AS mean, MIN(hi) AS lo, COUNT(DISTINCT n) AS kinds FROM {PER_KEY} GROUP BY v",
    f"SELECT DISTINCT n FROM {PER_KEY}",
    top("k, w, place", "T", "PARTITION BY k ORDER BY v DESC, w"),
    top("k, v", "T", "PARTITION BY k ORDER BY v", "RANK"),
    top("v, place", "T", "ORDER BY v DESC", "DENSE_RANK"),
    top("k, w", "T", "PARTITION BY k ORDER BY ROWTIME DESC", test="= 1"),
    top("k, v, n, place", PER_KEY, "PARTITION BY k ORDER BY n DESC, hi"),
    f"SELECT v, COUNT(*) AS n FROM ({top('k, v', 'T', 'PARTITION BY k ORDER BY ROWTIME DESC')}) GROUP BY v",
    f"SELECT g.k, g.n, U.w FROM {PER_KEY} g JOIN U ON g.v = U.v AND g.n > 1",
    "SELECT a.k, MAX(b.w) AS hi FROM T a, U b WHERE a.k = b.k GROUP BY a.k UNION ALL SELECT k, v FROM U",
]


def random_events(random):
    seconds = sorted(random.choices([*range(14), *range(19, 30)], k=40))
    keys, values = ["a", "a", "b", "c", None], [0, 1, 2, 3, None]
    return [(at, random.choice("TTU"), random.choice(keys), random.choice(values), w) for w, at in enumerate(seconds)]


def in_sqlite(query, events):
    database = sqlite3.connect(":memory:")
    for name in "TU":
        database.execute(f"CREATE TABLE {name} (t INTEGER, k TEXT, v INTEGER, w INTEGER)")
        database.executemany(
            f"INSERT INTO {name} VALUES (?, ?, ?, ?)", [(e[0], *e[2:]) for e in events if e[1] == name]
        )
    database.executescript(VIEWS)
    rows = Counter(database.execute(query))
    database.close()
    return rows


@pytest.mark.parametrize("seed", seeds(2 * len(LASTING)))
def test_rows_that_stay_are_those_of_the_table(seed, tiny_chunks):
    query, events = list(LASTING)[seed % len(LASTING)], random_events(Random(seed))
    print(query, *events, sep="\n")
    compiled = compile_sql(f"{SETTINGS} CREATE STREAM Q AS {query}")
    found = Counter((at, *row) for at, _, *row in plain(drive(compiled, events, UNTIL)[0]))
    assert found == in_sqlite(LASTING[query], events) != Counter()
    assert_same_on_clusters(compiled, events, UNTIL, seed)


@pytest.mark.parametrize("seed", seeds(2 * len(UPDATING)))
def test_after_each_instant_what_was_not_taken_back_is_the_result_so_far(seed, tiny_chunks):
    query, events = UPDATING[seed % len(UPDATING)], random_events(Random(seed))
    print(query, *events, sep="\n")
    compiled = compile_sql(f"{SETTINGS} CREATE STREAM Gained AS {query}; CREATE STREAM Lost AS DSTREAM({query})")
    changes = plain(drive(compiled, events, UNTIL)[0])
    for now in range(30):
        held = Counter(tuple(row) for at, kind, *row in changes if at <= now and kind == "Gained")
        held.subtract(tuple(row) for at, kind, *row in changes if at <= now and kind != "Gained")
        assert held == in_sqlite(query.replace("ROWTIME", "w"), [event for event in events if event[0] <= now]), now
    assert_same_on_clusters(compiled, events, UNTIL, seed)
