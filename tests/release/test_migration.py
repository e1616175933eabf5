"""Where format 2 differs from format 1."""

import json
import re
from collections import Counter
from dataclasses import replace

from rejoinder.cluster.versions import stored_files
from rejoinder.compiler.build import compile_after
from rejoinder.compiler.changes import describe
from rejoinder.format_1 import state as format_1
from rejoinder.inquiry import stored
from rejoinder.kernel.batches import Batch, read_batch
from rejoinder.kernel.history import read_history
from rejoinder.kernel.order import NEVER, Phase
from rejoinder.kernel.packing import pack, unpack
from rejoinder.kernel.store import Store
from tests.release.records import LAYOUTS
from tests.release.resumed import Resumed


def tables_of(resumed):
    """The number of rows in each table, whichever generation they are in."""
    names = (unpack(row)[0] for rows in resumed.changelogs.values() for row in rows)
    return Counter(re.sub(r" %\d$", "", name) for name in names if name not in ("spec", "generation"))


def test_all_that_is_written_has_a_format_which_the_release_refuses(copy, app):
    resumed = Resumed(copy, app).run()
    assert {Store(dict(rows)).progress.format for rows in resumed.changelogs.values()} == {2}
    assert {read_batch(batch).format for each in resumed.checkpoints for *_, batch in each.batches} == {2}


def test_rows_move_to_tables_with_escaped_names(copy, app):
    resumed = Resumed(copy, app)
    before = tables_of(resumed)
    for name in resumed.tasks:
        resumed.commit(name)
    after = tables_of(resumed)
    assert after["sessions Open%20orders closed"] == before["sessions Open orders closed"] > 0
    for ending in "%watchers", "%lines", "%members":
        assert sum(after.pop(table) for table in list(after) if table.endswith(ending)) > 0, "they are new"
    for window in "query Bar/Trade", "query Outlier/Mean/Trade":
        assert after.pop(window) > before.pop(window), "each key has a log of its own"
    del after["chunk"], before["chunk"], before["history"]
    assert {format_1.former_name(table): rows for table, rows in after.items()} == before


def test_rows_of_two_tables_that_had_one_name_are_told_apart():
    closed, other = [NEVER, 0, "a", {}, {0: 7}], [NEVER, 0, 8, {}, None]
    rows = {("sessions K closed", 7): closed, ("sessions K closed", 8): other, ("progress", None): {"format": 1}}
    rows |= {("sessions K aliases", (0, 0, (1,))): [0, 0, [1]], ("sessions K aliases", 9): other}
    store = Store({pack(row): pack(value) for row, value in rows.items()})
    found = [[*store.unclaimed(f"sessions K{space}{word}")] for word in ("closed", "aliases") for space in (" ", "%20")]
    assert found == [[7], [8], [(0, 0, (1,))], [9]]


def test_a_stored_rule_hears_its_own_subtypes_until_the_next_deploy(copy, app):
    stored = Resumed(copy, app).versions[3]
    assert stored.files.hearing_themselves == ("call again", "job again", "poll again")
    changes = describe(stored, compile_after(stored, replace(stored.files, hearing_themselves=())))
    assert [entry.name for entry in changes.entries if "no longer hears" in entry.note] == [
        "job again",
        "call again",
        "poll again",
    ]
    assert changes.losses == {"poll again": "it spreads from one partition to all"}
    assert stored_files.unpack(stored_files.pack(stored.files)) == stored.files  # as a rollback stores them


def test_a_keep_alive_and_a_snapshot_that_wait_together_are_handled(copy, app):
    task = Resumed(copy, app).tasks["rules", 0]
    stage, handled = task.stages[1], []
    time, stage.channels = stage.watermark + 1, {0: lambda item, key: handled.append(item[1])}
    for item in (time, Phase.SNAPSHOTS, b"x", b"", 0, ()), (time, Phase.SNAPSHOTS, 0, b"", 0, "key"):
        batch = Batch(1, task.program.shape, "sense", 0, 1, time, time, pack([item]), False, {}, task.program.version)
        task.feed(10**6, pack(batch))
    stage.advance(time + 1, 10)
    assert handled == [Phase.KEEP_ALIVES, Phase.SNAPSHOTS]


def test_history_leaves_the_changelogs_in_portions_and_is_whole_all_the_while(copy, app, monkeypatch):
    monkeypatch.setattr(format_1, "_MOST_ROWS", 1)
    resumed = Resumed(copy, app)
    compiled = resumed.versions[2]

    def stores(service):
        return [(Store(dict(rows)), compiled) for (role, _), rows in resumed.changelogs.items() if role == service]

    def history():
        records = [record for checkpoint in resumed.checkpoints for record in checkpoint.history]
        kinds = (compiled.context.objects[name] for name in ("Spent", "Person"))
        return [stored.history(compiled, stores, kind, None, read_history(records)) for kind in kinds]

    whole, left = history(), [tables_of(resumed)["history"]]
    assert len(whole[0]) > 30 and len(whole[1]) == 5
    assert left[0] > 12
    while left[-1]:
        for name in resumed.inboxes:
            resumed.commit(name)
        left.append(tables_of(resumed)["history"])
        assert 0 < left[-2] - left[-1] <= len(resumed.inboxes)
        assert history() == whole


def test_the_layouts_that_format_1_is_taken_to_have_are_the_releases(copy, app):
    """It stored none. If the optimiser comes to decide otherwise, `Plan.specs_in_format_1` must go on giving these."""
    for optimising in (True, False):
        specs = Resumed(copy, app, optimising=optimising).versions[3].plan.specs_in_format_1()
        pinned = dict(map(json.loads, LAYOUTS.read_text().splitlines()))
        assert json.loads(json.dumps({str(owner): spec.layout for owner, spec in specs.items()})) == pinned


def test_sessions_are_shown_alike_whatever_the_reader_would_have_decided(copy, app):
    def shown(optimising):
        resumed = Resumed(copy, app, optimising=optimising)

        def stores(service):
            found = (Store(dict(rows)) for (role, _), rows in resumed.changelogs.items() if role == service)
            return [(store, resumed.versions[store.progress.version]) for store in found]

        return list(stored.sessions(resumed.versions[3], stores, None, None))

    assert sorted(shown(False), key=str) == sorted(shown(True), key=str) != []
