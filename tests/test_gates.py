"""Events that concern no rule are not sent, and yet keep their sessions alive."""

from random import Random

import pytest

from rejoinder.compiler.build import compile_folder
from rejoinder.kernel.context import Failure
from rejoinder.local.driver import Driver
from rejoinder.model.times import SECOND
from tests.properties.simulation import Cluster

START = 1_767_225_600 * SECOND
APP = """
time: {lateness: 20s}
events:
  Reading: {fields: {site: string, pump: long, level: long}}
  Found: {fields: {site: string, level: long}}
correlations:
  Site: {match: {Reading: site}, expire: 4s}
  Pump: {match: {Reading: [site, pump]}, expire: 9s}
rules:
  high-again:
    event: Reading
    correlation: Site
    when: level > 8 and count(Reading where level > 8) > 1
    then: [{emit: Found}]
  low-again:
    event: Reading
    correlation: Pump
    when: level == 0 and count(Reading where level == 0) > 1
    then: [{emit: Found}]
"""


def readings(seed):
    random, time, events = Random(seed), START, []
    for number in range(300):
        time += random.choice([0, 0, 1, 1, 2]) * SECOND
        events.append(("Reading", time, f"e{number}", random.choice("ab"), random.randrange(2), random.randrange(10)))
    return events


def by_hand(events):
    found = []
    for key_of, expire, levels in ((lambda e: e[3], 4, [9]), (lambda e: e[3:5], 9, [0])):
        sessions = {}
        for event in events:
            last, count = sessions.get(key_of(event), (0, 0))
            count = count * (event[1] - last <= expire * SECOND) + (event[5] in levels)
            sessions[key_of(event)] = event[1], count
            found += [(event[1], event[3], event[5])] * (event[5] in levels and count > 1)
    return sorted(found)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates")
    (folder / "app.yaml").write_text(APP)
    return compile_folder(folder)


@pytest.mark.parametrize("seed", range(8))
def test_sessions_expire_as_if_every_event_had_come(compiled, seed):
    events, random = readings(seed), Random(seed)
    arrived = sorted(events, key=lambda event: event[1] + random.randrange(15) * SECOND * (seed % 2))
    driver = Driver(compiled.program, [compiled.envelopes], partitions=1 + seed % 3)
    driver.feed(0, range(len(events)), arrived, events[-1][1])
    (source,) = compiled.program.sources
    topics = {(source, number): arrived[number::2] for number in range(2)}
    cluster = Cluster(compiled.program, topics, events[-1][1], 2, seed, crashes=0.02).run()
    for responses in (list(driver.close()), cluster.responses):
        assert sorted((r.event[1], *r.event[3:]) for r in responses) == by_hand(events) != []


def test_few_of_the_events_that_concern_no_rule_travel(compiled):
    events = [("Reading", START + n * 1000, f"e{n}", "a", 0, 5) for n in range(3000)]
    driver = Driver(compiled.program, [compiled.envelopes])
    driver.feed(0, range(len(events)), events, events[-1][1])
    assert not list(driver.close())
    assert driver.counts["steps"] == 4  # the first and the last, for each set


def test_a_test_that_can_fail_is_not_passed_over(tmp_path):
    when = " * ".join(["level"] * 20) + " * 1.5 > 0 and pump == 1"
    (tmp_path / "app.yaml").write_text(APP + f"  huge: {{event: Reading, when: {when}, then: [{{emit: Found}}]}}\n")
    compiled = compile_folder(tmp_path)
    driver = Driver(compiled.program, [compiled.envelopes])
    driver.feed(0, [0], [("Reading", START, "e", "a", 0, 2**62)], START)
    assert [(type(output), output.rule) for output in driver.close()] == [(Failure, "huge")]
