"""Standard streaming SQL where a table has no answer: zones, lateness, forgetting, objects, deploys and evidence."""

from datetime import datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from rejoinder.compiler.migration import StateMigration
from rejoinder.kernel.packing import unpack
from rejoinder.model.times import DAY, HOUR, MINUTE, from_datetime, parse_time
from rejoinder.notations.sql.operators.standard.borders import Borders
from tests import commands
from tests.deploy.shop import Play, versions_of
from tests.properties.simulation import Cluster
from tests.sql.harness import START, TYPES, assert_same_on_clusters, compile_sql, drive, native, plain, run, seeds
from tests.sql.test_standard_against_sqlite import BY_WINDOW, HOP, LASTING, SETTINGS, TUMBLE, UPDATING, random_events

TTL = "SET 'table.exec.state.ttl' = '10 s';"


def rows(*events):
    return [(second, "T", key, value, 0) for second, key, value in events]


@pytest.mark.parametrize(
    ("size", "time", "start", "end"),
    [
        (DAY, "2026-03-29T12:00:00+02:00", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"),
        (DAY, "2026-10-25T23:30:00+01:00", "2026-10-25T00:00:00+02:00", "2026-10-26T00:00:00+01:00"),
        (2 * HOUR, "2026-03-29T01:30:00+01:00", "2026-03-29T00:00:00+01:00", "2026-03-29T03:00:00+02:00"),
        (2 * HOUR, "2026-10-25T02:30:00+01:00", "2026-10-25T02:00:00+02:00", "2026-10-25T04:00:00+01:00"),
        (10 * MINUTE, "2026-10-25T02:15:00+01:00", "2026-10-25T02:10:00+01:00", "2026-10-25T02:20:00+01:00"),
    ],
)
def test_windows_follow_the_local_clock(size, time, start, end):
    borders = Borders(size, size, False, 0, "Europe/Berlin")
    assert borders.windows_at(parse_time(time)) == [(parse_time(start), parse_time(end))]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"])
@pytest.mark.parametrize(("size", "step"), [(DAY, HOUR), (DAY, DAY), (3 * HOUR, 30 * MINUTE), (HOUR, 20 * MINUTE)])
def test_around_clock_changes_each_time_lies_in_its_slice_and_its_windows(zone, size, step):
    days = [datetime(2026, 1, 1, tzinfo=ZoneInfo(zone)) + timedelta(days) for days in range(365)]
    changes = [day for day in days if day.utcoffset() != (day + timedelta(1)).utcoffset()] or days[:1]
    for cumulates in (False, True):
        borders = Borders(size, step, cumulates, 0, zone)
        for time in (from_datetime(day) + minutes * MINUTE for day in changes for minutes in range(-60, 1620, 25)):
            start, end = borders.slice_at(time)
            windows = borders.windows_at(time)
            assert start <= time < end and windows == borders.windows_at(start) != []
            assert all(first <= time < last <= first + borders.longest for first, last in windows)


def test_a_local_day_answers_at_its_midnight_and_an_offset_moves_windows():
    count = "SELECT COUNT(*) AS n FROM TUMBLE(DATA => TABLE T, TIMECOL => DESCRIPTOR(ROWTIME), SIZE => 1 DAY{})"
    sql = f"""CREATE STREAM Shift AS {count.format(", OFFSET => -INTERVAL '2' HOUR")} {BY_WINDOW};
    SET 'table.local-time-zone' = 'Europe/Berlin'; CREATE STREAM Day AS {count.format("")} {BY_WINDOW}"""
    found = run(sql, rows((0, "a", 1), (22.5 * 3600, "a", 1)), until=86400)
    assert found == [(22 * 3600, "Shift", 1), (23 * 3600, "Day", 2)]


def test_a_late_row_counts_in_its_windows_that_are_still_open():
    sql = f"CREATE STREAM Q AS SELECT SUM(v) AS n FROM {HOP} {BY_WINDOW}"
    events = [(at, "T", {"v": v, "w": 0}) for at, v in (("5s", 1), ("8s", 10), ("8s", 0), ("12s", 0), ("13s", 0))]
    events[3:3] = [("5s", "T", {"v": 100, "w": 0})]
    events.append(("1s", "T", {"v": 1000, "w": 0}))
    yaml = TYPES + "time: {lateness: 0s, idle: 1s}"
    done = commands.run(yaml, events, "--as-arrived", "--until=+1m", "--why", files={"q.sql": sql})
    assert [(e["data"]["n"], e["why"].get("late")) for e in done.envelopes[:2]] == [(1, None), (111, True)]
    assert "1 left out by a query" in done.err


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT SUM(v) AS n FROM T GROUP BY k", [(0, 1), (10, 3), (21, 4)]),
        ("SELECT LAG(v) OVER (PARTITION BY k ORDER BY ROWTIME) AS n FROM T", [(0, None), (10, 1), (21, None)]),
        ("SELECT v FROM T QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) = 1", [(0, 1), (21, 4)]),
        ("SELECT b.v FROM T a LEFT JOIN T b ON a.k = b.k AND a.v < b.v", [(10, 2), (20, None), (31, None)]),
    ],
)
def test_the_time_to_live_is_inclusive_and_goes_by_event_time(query, expected):
    found = run(f"{TTL} CREATE STREAM Q AS {query}", rows((0, "a", 1), (10, "a", 2), (21, "a", 4)), until=60)
    assert [(at, value) for at, _, value in found] == expected


@pytest.mark.parametrize("query", [*LASTING, *UPDATING], ids=range(len(LASTING) + len(UPDATING)))
def test_all_state_goes_in_the_end(query, tiny_chunks):
    compiled = compile_sql(f"{TTL} CREATE STREAM Q AS {query}")
    topics = {(*compiled.program.sources, 0): native(random_events(Random(1)))}
    cluster = Cluster(compiled.program, topics, START + 2 * MINUTE, 2, seed=1).run()
    kept = {unpack(key)[0] for (role, _), rows in cluster.changelogs.items() if role != "sense" for key in rows}
    assert cluster.responses and kept <= {"progress", "spec"}


def test_a_row_can_bound_its_own_partners():
    sql = "CREATE STREAM Q AS SELECT b.w FROM T a LEFT JOIN U b ON b.ROWTIME BETWEEN a.ROWTIME AND a.ROWTIME + a.v * 1s"
    events = [(0, "T", "a", 5, 0), (5, "U", "a", 0, 1), (6, "U", "a", 0, 2), (7, "T", "a", 3, 0)]
    assert run(sql, events, until=60) == [(5, "Q", 1), (10, "Q", None)]


OBJECTS = (
    TYPES
    + """
entities: {Level: {key: {k: string, v: long}, attributes: {w: {type: long, initial: 0}}}}
rules: {set: {event: U, when: k != null and v != null, then: [{update: Level, key: {k: =k, v: =v}, set: {w: =w}}]}}
"""
)


@pytest.mark.parametrize("seed", seeds(6))
def test_an_object_is_joined_as_it_was_at_the_rows_time(seed):
    events, kind = random_events(Random(seed)), ["", "LEFT"][seed % 2]
    join = f"{kind} JOIN level FOR SYSTEM_TIME AS OF T.ROWTIME o ON o.v = T.v AND T.k = o.k AND o.w > 1"
    compiled, levels, expected = compile_sql(f"CREATE STREAM Q AS SELECT T.w, o.w AS x FROM T {join}", OBJECTS), {}, []
    for at, name, key, value, number in events:
        if name == "U" and None not in (key, value):
            levels[key, value] = number if number > 1 else None
        elif name == "T" and (levels.get((key, value)) or kind):
            expected.append((at, "Q", number, levels.get((key, value))))
    assert plain(drive(compiled, events, 40)[0]) == expected
    assert_same_on_clusters(compiled, events, 40, seed)


def test_unnest_gives_a_row_for_each_item():
    yaml = "events: {Line: {fields: {sku: string, n: long}}, Cart: {fields: {tags: list<string>, lines: list<Line>}}}"
    sql = (
        "CREATE STREAM Q AS SELECT tag, sku FROM Cart CROSS JOIN UNNEST(tags) AS t (tag), UNNEST(lines) l WHERE l.n > 1"
    )
    cart = (1, "Cart", ["x", "y"], [{"sku": "a", "n": 2}, {"sku": "b", "n": 1}])
    assert run(sql, [cart], yaml) == [(1, "Q", "x", "a"), (1, "Q", "y", "a")]


def test_insert_into_goes_by_a_list_by_name_or_by_position():
    sql = f"""INSERT INTO U (w, k) SELECT 1, 'listed' FROM T;
    INSERT INTO u SELECT 2 AS w, k FROM T;
    INSERT INTO U SELECT 'counted', SUM(v), COUNT(*) FROM {TUMBLE} {BY_WINDOW};
    INSERT INTO U SELECT k, v, v FROM T"""
    outputs = drive(compile_sql(sql), rows((1, "a", None)), until=9)[0]
    assert sorted(plain(outputs), key=str) == [
        (1, "U", "a", None, 2),
        (1, "U", "listed", None, 1),
        (1, "dead letter", "`w` is null"),
        (4, "U", "counted", None, 1),
    ]
    assert sorted(output.rule for output in outputs) == ["U", "U_2", "U_3", "U_4"]
    assert len({output.event[2] for output in outputs if hasattr(output, "event")}) == 3


def test_the_time_attribute_passes_through_a_star_and_a_stream_keeps_its_windows():
    yaml = "events: {B: {time: at, fields: {at: timestamp, v: long}}}"
    sql = f"""CREATE STREAM Sums AS SELECT window_start, window_end, v, COUNT(*) AS n
    FROM TUMBLE((SELECT * FROM B WHERE v > 0), DESCRIPTOR(at), 4 SECONDS) {BY_WINDOW}, v;
    CREATE STREAM Most AS SELECT MAX(n) AS n FROM Sums {BY_WINDOW};
    CREATE STREAM Rising AS SELECT * FROM (SELECT window_end, SUM(n) AS n FROM Sums GROUP BY window_end)
    MATCH_RECOGNIZE (ORDER BY window_end MEASURES Up.n AS n PATTERN (Low Up) DEFINE Up AS n > Low.n)"""
    events = [(at, "B", START + at * 10**6, v) for at, v in ((1, 1), (5, 1), (6, 1), (7, 2))]
    assert [row for row in run(sql, events, yaml, until=9) if row[1] != "Sums"] == [
        (4, "Most", 1),
        (8, "Most", 2),
        (8, "Rising", 3),
    ]


def test_a_row_that_cannot_be_worked_out_is_a_dead_letter_and_the_others_count():
    sql = f"CREATE STREAM Q AS SELECT SUM(LEN(REPLACE(k, 'a', k))) AS n FROM {TUMBLE} {BY_WINDOW}"
    found = run(sql, rows((1, "a" * 5000, 0), (2, "aa", 0)), until=9)
    assert [row[:2] for row in found] == [(1, "dead letter"), (4, "Q")] and found[1][2] == 4


def application(query, more=""):
    return {
        "app.yaml": TYPES.replace("w: long}}", f"w: long{more}}}}}"),
        "q.sql": f"{SETTINGS} CREATE STREAM Q AS {query}",
    }


TEN = f"FROM TUMBLE(TABLE T, DESCRIPTOR(ROWTIME), 10 SECONDS) {BY_WINDOW}, k"
SO_FAR = "OVER (PARTITION BY k ORDER BY ROWTIME)"
BEST = "FROM T QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) = 1"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (f"SELECT MIN(v) a, SUM(v) b {TEN}", f"SELECT SUM(v) b, COUNT(*) c {TEN}", [(10, 14, 1)]),
        ("SELECT MIN(v) a, SUM(v) b FROM T GROUP BY k", "SELECT SUM(v) + 1 b FROM T GROUP BY k", [(7, 15)]),
        (f"SELECT SUM(v) {SO_FAR} a FROM T", f"SELECT COUNT(*) {SO_FAR} b, SUM(v) {SO_FAR} a FROM T", [(7, 1, 14)]),
        (f"SELECT v {BEST}", f"SELECT v, extra {BEST}", []),
        (
            "SELECT a.v FROM T a JOIN T b ON a.k = b.k AND a.v > 99",
            "SELECT b.v, b.extra FROM T a JOIN T b ON a.k = b.k AND a.v = 2",
            [(7, 4, 6), (7, 8, 6), (7, 2, 6)],
        ),
        (
            "SELECT a.v FROM T a JOIN T b ON a.v = b.v * 2",
            "SELECT a.v, a.extra FROM T a JOIN T b ON a.v = b.v * 2",
            [(7, 4, 6)],
        ),
    ],
)
def test_a_deploy_keeps_the_state(old, new, expected):
    events = [(at, "T", {"k": "a", "v": v, "w": 0}) for at, v in ((1, 4), (2, 8), (7, 2))]
    play = Play(application(old), {5: application(new, ", extra: {type: long, default: 6}")}, events)
    assert [said for said in play.said if said[0] > 5] == expected


@pytest.mark.parametrize("seed", seeds(len(LASTING) + len(UPDATING)))
def test_no_operator_notices_that_its_events_gain_an_attribute(seed):
    random, queries = Random(seed), [*LASTING, *UPDATING]
    query = queries[seed % len(queries)]
    events = [(at, kind, {"k": k, "v": v, "w": w}) for at, kind, k, v, w in random_events(random)]
    later = {random.randrange(3, 27): application(query, ", extra: {type: long, default: 6}")}
    assert Play(application(query), later, events).said == Play(application(query), {}, events).said != []


def test_a_deploy_says_what_starts_empty_and_what_is_lost():
    def deploy(new):
        return StateMigration(*versions_of(application(f"SELECT SUM(v) a {TEN}"), application(new)))

    assert "a new aggregate" in deploy(f"SELECT MAX(v) a {TEN}").notes["Q"][0]
    assert not deploy(f"SELECT SUM(v) b {TEN} HAVING SUM(v) > 1").losses
    assert list(deploy(f"SELECT SUM(v) a {TEN.replace('10', '20')}").losses) == ["Q"]
    assert list(deploy(f"SELECT SUM(v) a {TEN}, w").losses) == ["Q"]


def test_causes_are_the_events_that_were_counted_and_explain_shows_each_step(tmp_path):
    sql = f"""CREATE STREAM Q AS SELECT k, COUNT(*) AS n FROM {TUMBLE} {BY_WINDOW}, k
    QUALIFY ROW_NUMBER() OVER (PARTITION BY window_end ORDER BY COUNT(*) DESC) = 1"""
    events = [("1s", "T", {"k": key, "w": 0}) for key in "aba"]
    file = commands.write_application(tmp_path, TYPES, events, {"q.sql": sql})
    [response] = commands.rejoinder("run", tmp_path, file, "--until=+1m", "--why").envelopes
    assert response["why"]["causes"] == ["e1", "e3"]
    told = commands.rejoinder("explain", tmp_path, "Q", file, "--key=a", "--until=+1m")
    print(told.out, told.err)
    assert (told.out.count("counts a row"), told.out.count("the window ends (n = 2)")) == (2, 1)
    assert "Q responded 1 time" in told.out
    assert "until its window ends" in commands.rejoinder("plan", tmp_path).out


@pytest.mark.parametrize(
    ("query", "line"),
    [
        (f"SELECT MAX(ROWTIME) AS latest {TEN} HAVING COUNT(*) > 5", 'ends (count(*) = 2, latest = "20'),
        ("SELECT SUM(v) + SUM(v * 2) AS n FROM T GROUP BY k", "the group changes (sum(v) = 7, sum(v) #2 = 14)"),
        (f"SELECT MAX(ROWTIME + 9000 * 365d) > MIN(ROWTIME) AS b {TEN}", "a time out of range"),
        (f"SELECT LAG(v) {SO_FAR} AS n FROM T", "over: works out the row (lag(v) = null)"),
        (f"SELECT v {BEST}", "ranks: the row is not in the top 1"),
        ("SELECT v FROM SESSION(TABLE T PARTITION BY k, DESCRIPTOR(ROWTIME), 5s)", "the session from 20"),
        ("SELECT T.v FROM T JOIN U ON T.k = U.k", "join: a row on the left gives 1 row, and waits"),
        (
            "SELECT o.w FROM T JOIN Level FOR SYSTEM_TIME AS OF T.ROWTIME o ON o.k = T.k AND o.v = T.v",
            "lookup: finds a partner in Level (w = 9)",
        ),
    ],
)
def test_explain_tells_what_each_operator_did_and_names_its_values(tmp_path, query, line):
    sent = ("1s", "U", 4), ("2s", "T", 4), ("3s", "T", 3)
    events = [(at, kind, {"k": "a", "v": v, "w": 9}) for at, kind, v in sent]
    file = commands.write_application(tmp_path, OBJECTS, events, {"q.sql": f"{SETTINGS} CREATE STREAM Q AS {query}"})
    assert line in commands.rejoinder("explain", tmp_path, "Q", file, "--until=+1m").out
