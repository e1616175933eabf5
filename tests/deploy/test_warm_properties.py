"""Versions of random applications that start warm, on simulated clusters that crash."""

from collections import Counter
from functools import cache
from random import Random

import pytest

from rejoinder.compiler.migration import StateMigration
from rejoinder.kernel import journal, warm_shares
from rejoinder.kernel.order import NEVER
from rejoinder.planner.rehearsal import Ancestry, holders_in
from tests.deploy import edits
from tests.deploy.test_properties import CLUSTERS, comparable, drive
from tests.deploy.warm_simulation import ForgetfulCluster, WarmingCluster
from tests.properties.cases import case_for, seeds, with_special_seeds
from tests.properties.test_distribution import tiny_sizes  # noqa: F401

USUAL = 3


def simulate(case, versions, resets, seed, kind=WarmingCluster):
    logs = [edits.logs_for(case, version) for version in versions]
    settings = CLUSTERS[seed % len(CLUSTERS)] | {"delays": 0.3 * (seed % 4 > 0)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(warm_shares, "MOST_BYTES", 1000)
        patch.setattr(journal, "MOST_ROWS", 3)
        return kind(versions, resets, logs, case.until, seed=seed, **settings).run()


def outputs_of(cluster, versions):
    return comparable(cluster.responses + cluster.failures, lambda response: versions[response.version - 1])


@cache
def with_resets(seed):
    case, random = case_for(seed), Random(seed)
    versions = edits.in_turn([edits.compiled(edits.text_of(case, edits.without_python(case.application)))] * 3)
    holders = sorted(holders_in(versions[0].plan))
    bounded = [name for name in holders if Ancestry(versions[0].plan, [name]).back() < NEVER]
    resets = [[name for name in holders if random.random() < 0.5], random.sample(bounded or holders, bool(holders))]
    return case, versions, simulate(case, versions, resets, seed)


@pytest.mark.parametrize("seed", with_special_seeds(seeds(USUAL)))
def test_what_is_reset_and_warmed_goes_on_as_if_nothing_had_happened(seed, request):
    if seed % 2:
        request.getfixturevalue("tiny_sizes")
    case, versions, cluster = with_resets(seed)
    print(versions[0].files.texts["app.yaml"], cluster.resets, [p.since for p in cluster.programs.values()])
    expected = comparable(drive(case, versions, [versions[0].program], cluster.handled_at), lambda _: versions[0])
    assert outputs_of(cluster, versions) == expected


def only_reports(then):
    """Without the steps that other rules could notice."""
    if isinstance(then, dict):
        return {signal: only_reports(steps) for signal, steps in then.items()}
    return [step for step in then if step.get("emit") == "Out"] or [{"emit": "Out", "with": {"tag": "copy"}}]


def with_copies(application, random):
    rules = dict(application["rules"])
    chosen = [name for name in rules if random.random() < 0.6]
    rules |= {f"copy-{name}": rules[name] | {"then": only_reports(rules[name]["then"])} for name in chosen}
    services = {
        name: service | {"rules": [*service["rules"], *(f"copy-{rule}" for rule in service["rules"] if rule in chosen)]}
        for name, service in application.get("services", {}).items()
    }
    return application | {"rules": rules} | ({"services": services} if services else {})


def copies_deployed(seed, kind):
    case = case_for(seed)
    application = edits.without_python(case.application)
    texts = [edits.text_of(case, each) for each in (application, with_copies(application, Random(seed)))]
    print(texts[1])
    versions = edits.in_turn([*map(edits.compiled, texts)])
    return case, versions, simulate(case, versions, [list(StateMigration(*versions).losses)], seed, kind)


@pytest.mark.parametrize("seed", with_special_seeds(seeds(USUAL)))
def test_from_its_instant_on_a_new_rule_responds_as_if_it_had_always_been_there(seed):
    case, versions, cluster = copies_deployed(seed, WarmingCluster)
    instant = cluster.programs[2].since
    before, after = (drive(case, [version], [version.program], cluster.handled_at) for version in versions)
    expected = [each for each in before if each.order[0] < instant] + [e for e in after if e.order[0] >= instant]
    assert outputs_of(cluster, versions) == comparable(expected, lambda _: versions[1])


@pytest.mark.parametrize("seed", with_special_seeds(seeds(USUAL)))
def test_a_short_history_does_not_disturb_the_other_rules(seed):
    case, versions, cluster = copies_deployed(seed, ForgetfulCluster)
    others = [response for response in cluster.responses if not (response.rule or "").startswith("copy-")]
    expected = drive(case, versions[:1], [versions[0].program], cluster.handled_at)
    assert comparable(others, lambda _: versions[0])[0] == comparable(expected, lambda _: versions[0])[0]


@pytest.mark.parametrize("seed", with_special_seeds(seeds(USUAL)))
def test_after_any_edits_a_replay_of_the_warm_versions_gives_what_the_cluster_gave(seed):
    case, random = case_for(seed), Random(seed)
    text = edits.text_of(case, edits.without_python(case.application))
    versions = edits.in_turn([edits.mutated(text, random), edits.compiled(text), edits.mutated(text, random)])
    print(*(version.files.texts["app.yaml"] for version in versions), sep="\n---\n")
    resets = [list(StateMigration(*versions[at : at + 2]).losses) for at in (0, 1)]
    cluster = simulate(case, versions, resets, seed)
    replayed = drive(case, versions, list(cluster.programs.values()), cluster.handled_at)
    assert outputs_of(cluster, versions) == comparable(replayed, lambda response: versions[response.version - 1])


def test_the_simulation_warms_in_the_middle_of_things():
    clusters = [with_resets(seed)[2] for seed in with_special_seeds(range(6))]
    seen = sum((cluster.seen for cluster in clusters), Counter())
    wanted = "crashes while handing out", "replays of a part", "replays that go further back", "late"
    assert min(seen[what] for what in wanted) >= 1, seen
