"""Seeded composites give what brute force gives, on any number of partitions and through restores."""

import pytest

from rejoinder.kernel.packing import unpack
from rejoinder.model.times import SECOND
from tests.cedl.random_composites import TYPES, composite_for
from tests.cedl.reference import Detector
from tests.cedl.running import START, compile_texts, native, outputs, shown
from tests.properties.cases import seeds
from tests.properties.simulation import Cluster

UNTIL = 200


def by_brute_force(made, events):
    found = Detector(made.root, made.continuous).play([(at, kind[-1], data) for at, kind, data in events], UNTIL)
    return [(at, "Out", *map(values.get, made.outputs)) for at, values in found]


@pytest.mark.parametrize("seed", seeds(60))
def test_a_composite_detects_what_brute_force_does(seed, monkeypatch):
    monkeypatch.setattr("rejoinder.notations.cedl.operators.open_detections.FEW", [0, 2, 12][seed % 3])
    made = composite_for(seed)
    print(made.text)
    compiled, events = compile_texts(yaml=TYPES, cedl=made.text), made.events()
    responses = outputs(compiled, events, UNTIL)
    assert shown(responses) == by_brute_force(made, events)
    assert len({response.event[2] for response in responses}) == len(responses)

    monkeypatch.setattr("rejoinder.kernel.logs.CHUNK", 2)
    monkeypatch.setattr("rejoinder.kernel.logs._SHORT", 2)
    topics = {(*compiled.program.sources, 0): native(events)}
    cluster = Cluster(compiled.program, topics, START + UNTIL * SECOND, 3, seed, crashes=0.03, restless=True).run()
    assert [list(r.event) for r in sorted(cluster.responses, key=lambda r: r.order)] == [
        list(r.event) for r in responses
    ]
    assert {unpack(row)[0] for rows in cluster.changelogs.values() for row in rows} <= {"progress", "spec"}


def test_most_seeds_detect_something():
    made = [composite_for(seed) for seed in range(60)]
    assert sum(bool(by_brute_force(one, one.events())) for one in made) > 40
