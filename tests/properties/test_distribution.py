"""Partitions, schedules, flow control and crashes change nothing in the output, not even an id."""

from collections import Counter

import pytest

from rejoinder.formats.provenance import facts
from rejoinder.kernel.context import Emitted, Failure
from tests.properties.cases import case_for, seeds, with_special_seeds
from tests.properties.simulation import Cluster
from tests.properties.test_meaning import drive, without_ids

TINY = {"logs.CHUNK": 2, "logs._SHORT": 2, "table._WORTH_COOLING": 1, "stage._BETWEEN_PAUSES": 2}
TINY |= {"parcels.MOST_BYTES": 150, "parcels._MOST_MARKS": 2, "handover._MOST_ITEMS": 2, "pieces.MOST_BYTES": 200}
TINY |= {"store._MOST_HOT": 1}
TINY |= {"batches.MOST_ITEMS": 3, "batches.MOST_BYTES": 200, "store.SWEPT": 1, "sense.look_ahead.MOST_EVENTS": 6}
CLUSTERS = {
    "one partition, restored after every commit": {"partitions": 1, "restless": True},
    "five partitions, with tight flow control": {"partitions": 5, "budget": 2},
    "two partitions that crash": {"partitions": 2, "crashes": 0.08, "budget": 20},
    "from four partitions to seven to two": {"partitions": 4, "rescales": (7, 2)},
}
DELAYED = {"partitions": 3, "crashes": 0.03, "delays": 0.3}


@pytest.fixture
def tiny_sizes(monkeypatch):
    """Short runs reach what only large ones would: logs in chunks, records in pieces, and rows packed early."""
    for name, size in TINY.items():
        monkeypatch.setattr(f"rejoinder.kernel.{name}", size)


def simulate(seed, settings):
    case = case_for(seed)
    topics = {name: case.events(*name) for name in case.partitions}
    return Cluster(case.compiled.program, topics, case.until, seed=seed, **settings).run()


def comparable(responses, failures):
    return (
        [(list(r.event), r.sinks, r.rule, facts(r)) for r in sorted(responses, key=lambda response: response.order)],
        Counter((f.order[0], f.rule, f.reason, f.cause) for f in failures),
    )


@pytest.mark.parametrize("seed", with_special_seeds(seeds(30)))
def test_every_cluster_gives_what_the_local_driver_gives(seed, request):
    print(case_for(seed).text)
    outputs = drive(case_for(seed))
    expected = comparable(*([output for output in outputs if isinstance(output, kind)] for kind in (Emitted, Failure)))
    if seed % 3:
        request.getfixturevalue("tiny_sizes")
    for name, settings in CLUSTERS.items():
        cluster = simulate(seed, settings)
        assert comparable(cluster.responses, cluster.failures) == expected, name


@pytest.mark.parametrize("seed", with_special_seeds(seeds(30)))
def test_late_events_do_what_the_reference_does_at_the_times_that_they_were_handled(seed):
    print(case_for(seed).text)
    cluster = simulate(seed, DELAYED)
    case = case_for(seed).as_handled(cluster.handled_at)
    responses = sorted(cluster.responses, key=lambda response: response.order)
    assert without_ids(responses) == case.expected()
    assert Counter((f.order[0], f.rule) for f in cluster.failures) == Counter(case.reference.dead_letters)


def test_the_simulation_crashes_pauses_and_cuts_work_short():
    seen = sum((simulate(seed, each).seen for seed in range(5) for each in (*CLUSTERS.values(), DELAYED)), Counter())
    usual = ("crashes", "restores", "pauses", "slices", "late", "looking ahead", "rescales", "batches handed over")
    usual += ("evicted",)
    assert min(seen[what] for what in usual) >= 10 and seen["crashes in a handover"], seen
