"""A changelog's copy on disk: what it keeps, and when it is not trusted. No broker is needed."""

import gc
import os
import resource
import shutil
import time
from random import Random
from typing import NamedTuple

import pytest

from rejoinder.cluster import local_copies
from rejoinder.cluster.beats import Freshness
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_copies import LocalCopies
from rejoinder.cluster.local_copy import ChangelogFacts, Outdated
from rejoinder.cluster.reader import Fetched
from rejoinder.cluster.table import ASIDE
from rejoinder.kernel.batches import Incompatible
from rejoinder.kernel.budget import Budget, Pool
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import pack
from rejoinder.kernel.progress import Progress
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.table import Table
from rejoinder.native import DiskDamaged
from rejoinder_agents.runtime import memory, standbys

FACTS = ChangelogFacts("shop.rules.changelog", "an id", 3600)
ROWS = {pack(("t", number)): pack([number, f"row {number}" * 5]) for number in range(3000)}
ROWS[pack(("progress", None))] = pack(Progress())


class Record(NamedTuple):
    at: int
    name: bytes
    content: bytes | None

    def offset(self):
        return self.at

    def key(self):
        return self.name

    def value(self):
        return self.content

    def timestamp(self):
        return 1, time.time() * 1000


def follow(copy, rows):
    copy.follow([Record(at, *row) for at, row in enumerate(rows.items(), copy.position)])


def worker(folder):
    return LocalCopies(folder, Budget(2**26))


@pytest.fixture
def folder(tmp_path):
    """A worker has left a copy with ROWS there."""
    copy = worker(tmp_path).open(FACTS, 0)
    follow(copy, ROWS | {ASIDE + b"claim": b"mine"})
    copy.flush()
    copy._folder._merge.result()
    copy.close()
    return tmp_path


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_copy_comes_back_as_of_its_last_flush(folder):
    copies = worker(folder)
    copy = copies.open(FACTS, 0)
    follow(copy, {pack(("t", 0)): None, ASIDE + b"claim": None})
    assert (copy.get(pack(("t", 0))), copy.asides) == (None, {})
    again = copies.open(FACTS, 0)
    assert (again.position, list(again.asides)) == (len(ROWS) + 1, [ASIDE + b"claim"])
    assert {row: again.get(row) for row in ROWS} == ROWS
    with pytest.raises(DiskDamaged, match="closed"):
        copy.get(pack(("t", 1)))
    assert copies.held(FACTS) == {0} and copies.usage().used > 100_000
    assert (folder / "state").stat().st_mode & 0o077 == 0


def test_a_row_that_comes_and_goes_between_flushes_takes_no_memory_and_one_on_disk_is_deleted(folder):
    copy, new, flushed, sealed = worker(folder).open(FACTS, 0), pack(("t", "new")), pack(("t", 1)), pack(("t", "s"))
    copy.rows.apply([(sealed, pack([1]))])
    copy.seal()
    copy.rows.apply([(new, pack([1])), (new, None)])
    assert copy.rows.disk.buffered == 0
    copy.rows.apply([(flushed, pack([1])), (flushed, None), (sealed, pack([2])), (sealed, None)])
    copy.flush()
    assert [copy.get(row) for row in (new, flushed, sealed)] == [None] * 3


def test_changes_wait_in_the_memory_that_rows_leave(tmp_path):
    copy = LocalCopies(tmp_path, Budget(2**20)).open(FACTS, 0)
    copy.rows.apply(ROWS.items())
    assert not copy.is_flush_due()
    copy.rows.excess(2**21)
    assert copy.is_flush_due()


def test_a_standby_is_current_although_steady_traffic_never_lets_it_see_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(standbys, "SETTLING", -1)
    standby, freshness = standbys._Standby(worker(tmp_path).open(FACTS, 0), 0, range(4)), []
    for at in (0, 2, 4):  # each checkpoint is a record and a marker
        record = Record(at, pack(("t", at)), pack([at]))
        standby.apply(Fetched(standby.cursor, standby.cursor.taken, at + 1, [record], end=at + 4))
        freshness.append(standby.freshness())
    assert freshness == [Freshness.BEHIND, Freshness.BEHIND, Freshness.CURRENT]


def test_two_workers_with_one_folder_have_a_copy_each(folder):
    first, second = worker(folder).open(FACTS, 0), worker(folder).open(FACTS, 0)
    assert (first.position, second.position) == (len(ROWS) + 1, 0) and first.path != second.path
    worker(folder).discard(FACTS.topic, 0)
    assert first.path.exists() and second.path.exists()


@pytest.mark.parametrize("facts", [FACTS._replace(id="made again"), FACTS._replace(topic="other.rules.changelog")])
def test_the_copy_of_another_topic_is_not_used(folder, facts):
    copies = worker(folder)
    assert copies.held(facts) == set() and copies.open(facts, 0).position == 0
    assert copies.held(FACTS) == (set() if facts.topic == FACTS.topic else {0})


def test_without_topic_ids_a_copy_does_not_outlive_its_worker(tmp_path):
    facts = FACTS._replace(id="A" * 22)
    copy = worker(tmp_path).open(facts, 0)
    follow(copy, ROWS)
    copy.flush()
    copy._folder._merge.result()
    copy.close()
    assert worker(tmp_path).open(facts, 0).position == 0


@pytest.mark.parametrize("offsets", [(0, len(ROWS)), (len(ROWS) + 2, 10**6)])
def test_a_copy_beyond_the_ends_of_its_changelog_is_dropped(folder, offsets):
    copies = worker(folder)
    with pytest.raises(Outdated, match="stands at offset"):
        copies.open(FACTS, 0).check_within(*offsets)
    assert copies.open(FACTS, 0).position == 0


def test_a_copy_older_than_the_tombstones_lasts_only_while_nothing_has_changed(folder, monkeypatch):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 1801)
    copies = worker(folder)
    copy = copies.open(FACTS, 0)
    follow(copy, dict(list(ROWS.items())[-2:]) | {ASIDE + b"claim": None})
    copy.reached(copy.position)
    follow(copy, {pack(("t", 0)): None})
    with pytest.raises(Outdated, match="older than"):
        follow(copies.open(FACTS, 0), {pack(("t", 0)): None})
    assert copies.open(FACTS, 0).position == 0


def test_a_restore_ends_however_short_lived_tombstones_are(tmp_path):
    copies, facts = worker(tmp_path), FACTS._replace(tombstones_last=0)
    follow(copy := copies.open(facts, 0), ROWS)
    assert copy.position == len(ROWS)
    with pytest.raises(Outdated):
        follow(copies.open(facts, 0), {pack(("t", 0)): None})


def test_a_copy_that_nobody_has_used_for_a_week_is_deleted(folder):
    (path,) = (folder / "state" / FACTS.topic).iterdir()
    assert worker(folder).held(FACTS) == {0}
    os.utime(path, (0, time.time() - local_copies.UNUSED_FOR - 1))
    assert worker(folder).held(FACTS) == set()


def spoil(random, path):
    content = bytearray(path.read_bytes())
    at = random.randrange(len(content))
    content[at] ^= 1 << random.randrange(8)
    return random.choice([path.unlink, lambda: os.truncate(path, at), *[lambda: path.write_bytes(content)] * 3])()


def test_damage_to_any_file_is_noticed_or_harmless(folder, tmp_path_factory):
    random, noticed = Random(1), 0
    for _ in range(60):
        spoilt = shutil.copytree(folder, tmp_path_factory.mktemp("spoilt"), dirs_exist_ok=True)
        spoil(random, random.choice(files_in(spoilt)))
        copies = worker(spoilt)
        copy = copies.open(FACTS, 0)
        try:
            found = {row: copy.get(row) for row in ROWS}
        except DiskDamaged:
            copy = copies.open(FACTS, 0)
            assert copy.position == 0
        assert copy.position == 0 or found == ROWS
        noticed += copy.position == 0
    assert noticed > 30


def test_a_task_that_could_not_read_a_row_commits_nothing(folder):
    copy, failures = worker(folder).open(FACTS, 0), []
    store, stage = Store(copy.rows), Stage(0, lambda *failure: failures.append(failure))
    table = Table(store, "t", stage, lambda *_: None)
    os.truncate(max(files_in(folder), key=lambda path: path.stat().st_size), 10)
    stage.schedule((0, 0, 0, b""), lambda *_: table.get(2000))
    stage.advance(1, NEVER)
    assert [type(failure[-1]) for failure in failures] == [DiskDamaged]
    with pytest.raises(DiskDamaged):
        store.changes(Progress())
    copy.close()
    assert not files_in(folder)


def test_a_full_disk_gives_a_clear_error_and_leaves_the_copy_as_it_was(folder):
    copy, limits = worker(folder).open(FACTS, 0), resource.getrlimit(resource.RLIMIT_FSIZE)
    follow(copy, {row: value + b"x" for row, value in ROWS.items()})
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(CannotRun, match=r"cannot write state to .*: File too large\. Nothing is lost"):
            copy.flush()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    copy.close()
    gc.collect()
    again = worker(folder).open(FACTS, 0)
    assert again.position == len(ROWS) + 1 and {row: again.get(row) for row in ROWS} == ROWS


@pytest.mark.parametrize("key", [b"", b"junk", b"x" * 70_000])
def test_a_row_that_rejoinder_did_not_write_is_refused(folder, key):
    copy = worker(folder).open(FACTS, 0)
    follow(copy, {key: b"value"})
    assert copy.get(key) == b"value"
    with pytest.raises(Incompatible, match="did not write"):
        Store(copy.rows)


def test_a_task_may_take_the_memory_that_others_leave_and_its_share_in_any_case():
    pool, large, small = Pool(100), Budget(0), Budget(0)
    assert [pool.excess(large, 90), pool.excess(small, 40), pool.excess(large, 90)] == [0, 0, 30]
    pool.leave(small)
    assert pool.excess(large, 110) == 10


@pytest.mark.parametrize(
    ("limit", "megabytes"), [("max", 512), (str(2**40), 512), (str(400 * 2**20), 300), (None, 512)]
)
def test_the_usual_memory_follows_the_limit_of_the_container(tmp_path, monkeypatch, limit, megabytes):
    monkeypatch.setattr(memory, "_LIMITS", [tmp_path / "limit"])
    if limit:
        (tmp_path / "limit").write_text(f"{limit}\n")
    assert memory.usual_size() == megabytes * 2**20


def test_a_size_needs_its_unit():
    assert [memory.read_size(text) for text in ("512MB", "512Mi", "0.5 gb")] == [2**29] * 3
    for text in ("512", "0MB", "-1GB", "lots"):
        with pytest.raises(CannotRun, match=f"a size such as 512MB or 2GB, not `{text}`"):
            memory.read_size(text)
