"""A task with many running actions, groups or joined rows starts without reading them, and finds each when it must."""

from random import Random

import pytest

from rejoinder.kernel.store import Store
from rejoinder.kernel.stored_rows import StoredRows
from rejoinder.model.times import SECOND
from rejoinder.notations.dura.operators.lines import Line, Lines
from tests.dura.harness import compiled
from tests.properties.simulation import Cluster
from tests.sql.harness import START, TYPES, compile_sql, native, plain

KEYS = 400
LOADED_AHEAD = 256  # the rows of a table that wake first
ON_DISK = 1  # a seed
LATER = 100  # seconds


def job(ending):
    return compiled(
        f"ACTION job{{ k{{string}} }} {ending} END ON event t{{ var K }} DO action job{{ var K }} END", JOBS
    )


def query(text):
    return compile_sql(f"CREATE STREAM Q AS {text}")


JOBS = TYPES.replace("optional<string>", "string")
# The application, the event that comes after a restart, and what that gives.
CASES = {
    "groups": (
        lambda: query("SELECT k, SUM(v) AS s FROM T [RANGE 1 HOUR] GROUP BY k"),
        ("T", "k7", 1, 0),
        ("Q", "k7", 8),
    ),
    "groups of partitions": (
        lambda: query("SELECT k, SUM(v) AS s FROM T [PARTITION BY w, k ROWS 1] GROUP BY k"),
        ("T", "k7", 1, 1),
        ("Q", "k7", 8),
    ),
    "a join": (
        lambda: query("SELECT k, a.v FROM T [RANGE 1 HOUR] a JOIN U [NOW] b USING (k)"),
        ("U", "k7", 1, 0),
        ("Q", "k7", 7),
    ),
    "actions that wait for feedback": (
        lambda: job("timeout 1 hour"),
        ("JobFeedback", "k7", True, None, None),
        ("JobSucceeded", "k7"),
    ),
    "actions that wait for events": (
        lambda: job("timeout 1 hour succeeds on { event u{ var K } }"),
        ("U", "k7", 1, 0),
        ("JobSucceeded", "k7"),
    ),
}


def in_memory(store):
    return sum(len(rows) - rows.keyed.on_disk for rows in store.generations.all_rows())


@pytest.mark.parametrize("case", CASES)
def test_a_restart_reads_only_the_rows_that_it_needs(case, monkeypatch):
    application, later, response = CASES[case]
    program = application().program
    events = native([*((1, "T", f"k{n}", n, 0) for n in range(KEYS)), (LATER, *later)])
    cluster = Cluster(program, {("events", 0): events}, START + 2 * SECOND, 1, ON_DISK).run()
    monkeypatch.setattr(StoredRows, "scan", lambda rows: pytest.fail(f"`{rows.name}` is scanned"))

    name = cluster.names[-1]
    task = cluster.tasks[name] = cluster._restore(name)
    assert sum(map(len, task.store.generations.all_rows())) >= KEYS
    assert in_memory(task.store) <= LOADED_AHEAD and task.store.logs.memory == 0

    cluster.until, cluster.responses = START + LATER * SECOND, []
    assert [said[: 1 + len(response)] for said in plain(cluster.run().responses)] == [(LATER, *response)]
    assert in_memory(task.store) <= LOADED_AHEAD + 3


def test_groups_count_towards_the_budget_and_are_evicted():
    events = native([(1, "T", f"k{n}", n, 0) for n in range(100)])
    program = CASES["groups"][0]().program

    def memory(seed):
        cluster = Cluster(program, {("events", 0): events}, START + 2 * SECOND, 1, seed).run()
        return cluster.tasks[cluster.names[-1]].store.logs.memory

    assert memory(ON_DISK) <= 5000 and memory(ON_DISK + 1) > 100_000


@pytest.mark.parametrize("seed", range(5))
def test_lines_keep_their_order_whoever_leaves(seed):
    random, lines, waiting = Random(seed), Lines(Store({}), "actions"), {}
    for number in range(200):
        if waiting and random.random() < 0.45:
            member = random.choice(list(waiting))
            lines.leave(member, waiting.pop(member))
        else:
            own = waiting[f"m{number}"] = [Line(place, "job", random.randrange(2)) for place in range(2)]
            lines.join(f"m{number}", own)
        for line in (Line(place, "job", key) for place in range(2) for key in range(2)):
            assert list(lines.members(line)) == [member for member, own in waiting.items() if line in own]
        assert lines.count_members() == len(waiting)
