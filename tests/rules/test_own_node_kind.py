"""A kind of node is one file. This one adds `{nth: 3, after: …}`, which lets each third trigger through."""

from dataclasses import replace
from operator import add
from typing import ClassVar

import pytest

from rejoinder.model.reading import Count
from rejoinder.notations.rules.nodes.kind import NodeDeclaration, NodeKind
from rejoinder.notations.rules.nodes.kinds import KINDS
from tests.commands import on_folder, rejoinder, responses, write_application


class NthDeclaration(NodeDeclaration):
    nth: Count


class Nth(NodeKind[NthDeclaration]):
    kind, key, declaration, needs = "counter", "nth", NthDeclaration, "after"
    port_names = ("reached",)
    passes_cause_on = acts_at_once = True
    sayings: ClassVar = {"counted": lambda note: f"has counted {note['count']}"}

    def check(self, checking, scope):
        self.binder = replace(self.after.cause)
        self.broken = False

    def add_slots(self, layout):
        layout.add(self, "count", add, self.pattern)

    def act(self, ports, held):
        count = ports.layout.at(self, "count")
        ports.unit.line(f"{count} = ({count} or 0) + 1")
        ports.note(self, "counted", count=count)
        with ports.unit.block(f"if {count} % {ports.unit.constant(self.declared.nth)} == 0"):
            ports.activate(self.ports["reached"], held.cause[self.after.cause], held)


APP = """
events:
  Visit: {fields: {user: string, page: string}}
  Regular: {fields: {page: string}}
correlations:
  User: {match: {Visit: user}, expire: 1h}
rules:
  regular:
    pattern:
      correlation: User
      nodes:
        visit: {event: Visit}
        third: {nth: 3, after: visit}
        tell: {after: third, signal: {page: =third.page}}
    then: [{emit: Regular}]
"""
VISITS = [(f"{n}s", "Visit", {"user": user, "page": f"p{n}"}) for n, user in enumerate("aabababaaa")]


@pytest.fixture(autouse=True)
def with_the_kind():
    KINDS.append(Nth)
    yield
    KINDS.remove(Nth)


def test_it_runs_with_state_for_each_session():
    assert responses(APP, VISITS) == [(3, "Regular", "p3"), (6, "Regular", "p6"), (8, "Regular", "p8")]


def test_it_is_checked():
    assert "expected a whole number from 1 up" in on_folder("check", APP.replace("nth: 3", "nth: 0")).err
    assert "the counter `third` needs `after`" in on_folder("check", APP.replace(", after: visit", "")).err
    assert (
        "`once` does not belong in this counter" in on_folder("check", APP.replace("nth: 3", "nth: 3, once: true")).err
    )


def test_it_is_explained(tmp_path):
    events = write_application(tmp_path, APP, VISITS)
    assert "third: has counted 3" in rejoinder("explain", tmp_path, "regular", events, "--key=b").out
