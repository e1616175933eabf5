"""A look-up by key in a running task finds what a reading of the whole changelog finds."""

from decimal import Decimal

import pytest

from rejoinder.cluster.lookups import Question
from rejoinder.compiler.build import compile_folder
from rejoinder.inquiry import lookups, stored
from rejoinder.inquiry.showing import texts_in
from rejoinder.kernel.store import Store
from rejoinder.model.times import DAY, SECOND
from tests.properties.cases import START, case_for, seeds, with_special_seeds
from tests.properties.simulation import Cluster
from tests.properties.test_distribution import tiny_sizes  # noqa: F401

KEYS = """
events:
  Seen:
    fields:
      {name: string, number: long, share: double, price: "decimal(9,2)", moment: timestamp, born: date, fine: boolean}
  Gone: {fields: {name: string}}
  Over: {fields: {name: string}}
sources:
  feed: {topic: feed, format: json}
correlations:
  Plain: {match: {Seen: name, Gone: name}, complete: {Gone: 1}, expire: 1d}
  Mixed: {match: {Seen: [name, number, share, price, moment, born, fine, name]}, expire: 1d}
  Linked: {bands: [{match: {Seen: name}}, {match: {Seen: number}}], expire: 1d}
  Parted: {bands: [{match: {Seen: name}}, {match: {Seen: number}}], partition_by: fine, expire: 1d}
measures:
  Totals: {key: {}}
  Parts:
    key: {name: string, share: double, price: "decimal(9,2)", moment: timestamp, born: date, fine: boolean}
rules:
  total: {event: Seen, then: [{update: Totals, add: 1}]}
  part:
    event: Seen
    then:
      - update: Parts
        key: {name: =name, share: =share, price: =price, moment: =moment, born: =born, fine: =fine}
        add: 1
"""
WAITING = """
  waits{0}:
    pattern:
      correlation: {0}
      nodes:
        seen: {{event: Seen}}
        clock: {{timer: 1h, start: seen}}
        over: {{after: clock, signal: {{name: =seen.name}}}}
    then: [{{emit: Over}}]
"""


class Stopped:
    """A cluster whose tasks have just committed."""

    def __init__(self, compiled, topics, until, seed):
        self.compiled, self.cluster = compiled, Cluster(compiled.program, topics, until, 2, seed).run()
        for name, task in self.cluster.tasks.items():
            self.cluster._commit(name, task)

    def stores(self, service):
        changelogs = (rows for (role, _), rows in self.cluster.changelogs.items() if role == service)
        return [(Store(dict(rows)), self.compiled) for rows in changelogs]

    def ask(self, question):
        tasks = (task for (role, _), task in self.cluster.tasks.items() if role == question.service)
        answers = [lookups.look_up(question, task.store, self.compiled) for task in tasks]
        return None if None in answers else [found for answer in answers for found in answer]

    def compare(self):
        """Gives the sessions and instances that were looked up."""
        compiled, asking = self.compiled, Asking(self.ask)
        sessions = list(stored.sessions(compiled, self.stores, None, None))
        for key in {"nobody", *(key for session in sessions for key in session["keys"])}:
            expected = [session for session in sessions if key in session["keys"]]
            assert in_order(lookups.sessions(asking, compiled, None, key)) == in_order(expected), key
        instances = []
        for kind in compiled.context.objects.values():
            instances += (every := list(stored.instances(compiled, self.stores, kind, None)))
            for key in {"nobody", *map(text_of, every)}:
                expected = [instance for instance in every if text_of(instance) == key]
                assert in_order(lookups.instances(asking, compiled, kind, key)) == in_order(expected), key
        return sessions, instances


class Asking:
    """A service whose changelogs cannot be read."""

    def __init__(self, ask):
        self.ask = ask


def text_of(instance):
    return ",".join(texts_in(instance["key"]))


def in_order(found):
    return sorted(found, key=repr)


@pytest.mark.parametrize("seed", with_special_seeds(seeds(12)))
def test_in_random_applications(seed, tiny_sizes):  # noqa: F811
    case = case_for(seed)
    Stopped(case.compiled, {name: case.events(*name) for name in case.partitions}, case.until, seed).compare()


@pytest.fixture
def with_every_key(tmp_path):
    rules = "".join(map(WAITING.format, ("Plain", "Mixed", "Linked", "Parted")))
    (tmp_path / "app.yaml").write_text(KEYS + rules)
    values = [("a,b", 1, 2.0, Decimal("1.50")), ("c", 1, -0.25, Decimal(100)), ("7", 2, 1e20, Decimal(0))]
    events = [("Seen", START + n, f"e{n}", *each, START + DAY, 20_000, n < 2) for n, each in enumerate(values)]
    events.append(("Gone", START + SECOND, "gone", "c"))
    return Stopped(compile_folder(tmp_path), {("feed", 0): events}, START + 2 * SECOND, seed=1)


def test_by_keys_of_every_type_and_by_those_of_merged_and_closed_sessions(with_every_key):
    sessions, instances = with_every_key.compare()
    assert (len(sessions), len(instances)) == (3 + 3 + 2 + 2, 1 + 3)
    assert [session["key"] for session in sessions if session["state"] == "closed"] == ["c"]


def test_a_task_declines_to_go_through_a_large_table(with_every_key, monkeypatch):
    monkeypatch.setattr(lookups, "MOST_SCANNED", 0)
    answers = {name: with_every_key.ask(Question("rules", "sessions", name, "c")) for name in ("Plain", "Linked")}
    assert answers["Plain"] is None and len(answers["Linked"]) == 1
