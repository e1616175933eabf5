"""State and batches that were written with the optimiser on open with it off, and the other way round."""

from collections import Counter
from unittest.mock import patch

import pytest

from rejoinder.compiler.build import compile_files, compile_folder
from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.context import Emitted, Failure
from rejoinder.kernel.service import ServiceTask
from rejoinder.model.files import Files
from rejoinder.notations.rules.migration import state
from rejoinder.notations.rules.nodes.join import JoinNode
from rejoinder.notations.rules.patterns.layout import Layout
from tests.deploy.shop import SHOP, edited
from tests.properties.cases import case_for, seeds, with_special_seeds
from tests.properties.simulation import Cluster
from tests.properties.test_distribution import comparable
from tests.properties.test_meaning import drive


class Mixed(Cluster):
    """Each time that a task is restored, a worker of any kind may get it."""

    def __init__(self, programs, *arguments, **settings):
        self.programs = programs
        super().__init__(programs[0], *arguments, **settings)

    def _restore(self, name):
        self.program = self.random.choice(self.programs)
        return super()._restore(name)


def in_another_order(folder):
    """As a release might compile it whose ports and timers keep their groups and fields the other way round."""
    find_needs = Layout._find_needs

    def reversing(layout, pattern):
        find_needs(layout, pattern)
        if pattern.node is None:
            joins = {node.binder for node in pattern.all_nodes(JoinNode)}
            fields = (paths for binder, paths in layout.fields.items() if binder not in joins)
            for kept in (*fields, *layout.carried.values()):
                kept.reverse()

    with patch.object(Layout, "_find_needs", reversing):
        return compile_folder(folder).program


def run_mixed(seed, folder):
    case = case_for(seed)
    (folder / "app.yaml").write_text(case.text)
    programs = [case.compiled.program, compile_folder(folder, optimising=False).program, in_another_order(folder)]
    topics = {name: case.events(*name) for name in case.partitions}
    return Mixed(programs, topics, case.until, 2, seed, restless=True, crashes=0.02).run()


@pytest.mark.parametrize("seed", with_special_seeds(seeds(20)))
def test_workers_that_optimise_differently_give_the_same_responses(seed, tmp_path):
    print(case_for(seed).text)
    outputs = drive(case_for(seed))
    expected = comparable(*([output for output in outputs if isinstance(output, kind)] for kind in (Emitted, Failure)))
    cluster = run_mixed(seed, tmp_path)
    assert comparable(cluster.responses, cluster.failures) == expected


def test_those_runs_take_twins_apart_and_move_slots_both_ways(tmp_path, monkeypatch):
    seen, relayout = Counter(), state.relayout

    def watched(stored, own):
        rewrite = relayout(stored, own)

        def counting(session):
            before = {rule: len(slots) for rule, slots in session[3].items()}
            seen["twins"] += any(isinstance(rule, int) for rule in before)
            for rule, slots in rewrite(session)[3].items():
                seen["wider"] += len(slots) > before.get(rule, len(slots))
                seen["narrower"] += len(slots) < before.get(rule, len(slots))
            return session

        return counting

    monkeypatch.setattr(state, "relayout", watched)
    for seed in (0, 1, 2, -1, -2, -3):
        run_mixed(seed, tmp_path)
    assert min(seen[what] for what in ("twins", "wider", "narrower")) > 0, seen


def test_state_of_other_nodes_is_refused():
    texts = SHOP, edited(SHOP, "promise", "pledge")
    first, second = (compile_files(Files({"app.yaml": text})).program for text in texts)
    rows = dict(ServiceTask(first, "rules", 0, 1, {}).checkpoint().changes)
    with pytest.raises(
        Incompatible, match="`sessions Order in rules` cannot be opened: it was written for other rules"
    ):
        ServiceTask(second, "rules", 0, 1, rows)
