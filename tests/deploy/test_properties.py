"""Deploys in the middle of random applications, on simulated clusters that crash."""

from collections import Counter
from functools import cache
from itertools import pairwise
from random import Random

import pytest

from rejoinder.compiler.migration import StateMigration
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.local.driver import Driver
from tests.deploy import edits
from tests.deploy.simulation import ChangingCluster, MixedCluster
from tests.properties.cases import case_for, seeds, with_special_seeds
from tests.properties.test_distribution import tiny_sizes  # noqa: F401

CLUSTERS = [{"partitions": 1, "restless": True}, {"partitions": 3, "crashes": 0.05}, {"partitions": 2, "crashes": 0.1}]
USUAL = 10


def drive(case, versions, programs, handled_at):
    """One process, which takes each event in at the time that the cluster did."""
    names = sorted(case.partitions)
    logs = {
        program.version: edits.logs_for(case, version) for version, program in zip(versions, programs, strict=False)
    }
    driver = Driver(programs[0], [programs[0].sources[source] for source, _ in names], later=programs[1:])
    for index, name in enumerate(names):
        for offset, (time, _) in enumerate(case.partitions[name]):
            if handled_at[name][offset] > time:
                driver.raise_time(index, handled_at[name][offset])
            readings = {number: [log[name][offset]] for number, log in logs.items()}
            assert driver.feed_versions(index, [offset], readings, case.until) == []
    return list(driver.close(case.until))


def simulate(case, versions, seed, harmless=False):
    logs = [edits.logs_for(case, version) for version in versions]
    settings = CLUSTERS[seed % len(CLUSTERS)] | {"delays": 0.3 * (seed % 4 > 0)}
    kind = MixedCluster if harmless and seed % 2 else ChangingCluster
    return kind(versions, logs, case.until, seed=seed, **settings).run()


def comparable(outputs, version_of):
    """`version_of` gives the application whose types a response has."""

    def plain(response):
        names = version_of(response).application.types[response.event[0]].attributes
        data = {name: value for name, value in zip(names, response.event[3:], strict=True) if name != "gained"}
        return *response.event[:3], data, response.sinks, response.rule

    responses = sorted((output for output in outputs if isinstance(output, Emitted)), key=lambda r: r.order)
    failures = Counter((f.order[0], f.rule, f.reason, f.cause) for f in outputs if isinstance(f, Failure))
    return [*map(plain, responses)], failures


@cache
def harmless_deploys(seed):
    """Three versions that differ in what they store and in rules that store nothing, and the union of those rules."""
    case, random = case_for(seed), Random(seed)
    application = edits.without_python(case.application)
    readers = edits.reader_rules(application, random)
    chosen = [{name: rule for name, rule in readers.items() if random.random() < 0.5} for _ in range(3)]
    applications = [edits.with_probes(edits.with_rules(application, rules), random) for rules in chosen]
    applications.append(edits.with_rules(application, readers))
    *versions, union = [edits.compiled(edits.text_of(case, each)) for each in applications]
    versions = edits.in_turn(versions)
    return case, versions, union, simulate(case, versions, seed, harmless=True)


@pytest.mark.parametrize("seed", with_special_seeds(seeds(USUAL)))
def test_a_deploy_changes_nothing_but_what_was_changed(seed, request):
    if seed % 2:
        request.getfixturevalue("tiny_sizes")
    case, versions, union, cluster = harmless_deploys(seed)
    print(*(version.files.texts["app.yaml"] for version in versions), sep="\n---\n")
    assert [StateMigration(*pair).losses for pair in pairwise(versions)] == [{}, {}]

    def number_at(time):
        return max(number for number, program in cluster.programs.items() if program.since <= time)

    def is_deployed(output):
        rules = versions[number_at(output.order[0]) - 1].application.rules
        return not (output.rule or "").startswith("reader") or output.rule in rules

    outputs = drive(case, [union], [union.program], cluster.handled_at)
    expected = comparable([*filter(is_deployed, outputs)], lambda _: union)
    assert comparable(cluster.responses + cluster.failures, lambda r: versions[r.version - 1]) == expected
    assert all(response.version == number_at(response.order[0]) for response in cluster.responses)


@pytest.mark.parametrize("seed", with_special_seeds(seeds(USUAL)))
def test_after_any_edits_a_cluster_gives_what_one_process_gives_with_the_same_instants(seed, request):
    if seed % 2:
        request.getfixturevalue("tiny_sizes")
    case, random = case_for(seed), Random(seed)
    text = edits.text_of(case, edits.without_python(case.application))
    versions = edits.in_turn([edits.mutated(text, random), edits.compiled(text), edits.mutated(text, random)])
    print(*(version.files.texts["app.yaml"] for version in versions), sep="\n---\n")
    cluster = simulate(case, versions, seed)
    outputs = drive(case, versions, list(cluster.programs.values()), cluster.handled_at)
    found, expected = (
        comparable(each, lambda r: versions[r.version - 1]) for each in (cluster.responses + cluster.failures, outputs)
    )
    assert found == expected


def test_the_simulation_deploys_in_the_middle_of_things():
    clusters = [harmless_deploys(seed)[3] for seed in range(9)]
    seen = sum((cluster.seen for cluster in clusters), Counter())
    assert min(seen[what] for what in ("crashes", "changes", "late", "read for several versions")) >= 20, seen
    assert seen["changes while looking ahead"] >= 5, seen
    assert sum(len({response.version for response in cluster.responses}) == 3 for cluster in clusters) >= 3
