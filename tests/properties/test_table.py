"""A table beside a dictionary, through random steps, checkpoints and restores."""

import gc
import weakref
from decimal import Decimal
from random import Random

import pytest

from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import pack
from rejoinder.kernel.progress import Progress
from rejoinder.kernel.stage import Stage
from rejoinder.kernel.store import Store
from rejoinder.kernel.stored_rows import StoredRows
from rejoinder.kernel.table import WAKE, Table
from tests.properties.cases import seeds
from tests.properties.disks import Disk

KEYS = [None, "", "é" * 11, "é" * 12, "x" * 22, "x" * 23, b"x", -1, -2, 2**63, 2**70, 1.5, Decimal("2.5"), ("a", 1)]
KEYS += [*range(20), *(f"k{n}" for n in range(20))]


def let_out(handler, item, event, why):
    raise why


class Task:
    """Just enough of one for a table."""

    def __init__(self, changelog=(), now=0, disk=None):
        self.disk = disk
        self.store = Store(disk.restored() if disk else dict(changelog))
        self.stage, self.woken = Stage(now, let_out), []
        self.table = Table(self.store, "t", self.stage, self.wake, mostly_idle=True)

    def wake(self, time, key, row):
        assert row[WAKE] == NEVER
        self.woken.append((time, repr(key)))

    def save_to(self, changelog):
        changes = self.store.changes(Progress())
        if self.disk:
            self.disk.commit(changes)
        for key, value in changes:
            if value is None:
                del changelog[key]  # so a needless tombstone fails
            else:
                changelog[key] = value


def step(random, table, expected, now):
    key = random.choice(KEYS)
    row = table.get(key)
    assert row == expected.get(key)
    if row and random.random() < 0.4:
        table.drop(key)
        del expected[key]
        return
    row = row or table.create(key, [NEVER, 0])
    row[1] += 1
    table.set_wake(key, row, random.choice([NEVER, NEVER + 2**63, 2**40, now, now + random.randrange(30)]))
    expected[key] = row.copy()


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("seed", seeds(10))
def test_a_table_holds_and_wakes_what_a_dictionary_would(seed, on_disk):
    random, expected, changelog = Random(seed), {}, {}
    task = Task(disk=Disk({}, random) if on_disk else None)
    for now in range(0, 600, 3):
        for _ in range(random.choice([0, 2, 60])):
            step(random, task.table, expected, now)
        due = [(row[WAKE], key) for key, row in expected.items() if row[WAKE] < now + 3]
        task.woken.clear()
        task.stage.advance(now + 3, NEVER)
        assert sorted(task.woken) == sorted((time, repr(key)) for time, key in due)
        assert task.woken == sorted(task.woken, key=lambda pair: pair[0])
        for _, key in due:
            expected[key][WAKE] = NEVER
        if random.random() < 0.3:
            task.save_to(changelog)
            task = Task(changelog, now + 3, task.disk) if random.random() < 0.3 else task
        assert (len(task.table), dict(task.table.scan())) == (len(expected), expected)


@pytest.mark.parametrize(("key", "equal"), [(1, 1.0), (True, 1), (7, Decimal(7)), ("a", LateId("a")), ((1,), (1.0,))])
def test_keys_are_equal_when_python_says_so(key, equal):
    for first, second in ((key, equal), (equal, key)):
        table = Task().table
        row = table.create(first, [NEVER])
        assert table.get(second) is row


EQUAL_KEYS = [(1, 1.0), (True, 1), (0.0, -0.0), (Decimal("700"), Decimal("7E+2")), (Decimal("-0.00"), 0)]
EQUAL_KEYS += [(Decimal("-2.50"), Decimal("-2.5")), ("a", LateId("a")), (("a", 1, None), ("a", 1.0, None))]


@pytest.mark.parametrize(("key", "equal"), [*EQUAL_KEYS, *(pair[::-1] for pair in EQUAL_KEYS)])
def test_a_row_on_disk_is_found_by_an_equal_key_and_keeps_its_own(key, equal):
    former, changelog = Task(disk=Disk({}, Random(1))), {}
    former.table.set_wake(key, former.table.create(key, [NEVER, "found"]), 5)
    former.table.create(Decimal("0.25"), [NEVER, "another"])
    former.save_to(changelog)
    task = Task(disk=former.disk)
    assert task.table.get(equal) == [5, "found"]
    task.stage.advance(9, NEVER)
    assert task.woken == [(5, repr(key))]
    task.table.drop(equal)
    task.table.create(equal, [NEVER, "new"])
    task.save_to(changelog)
    assert [len(Task(changelog).table), Task(disk=task.disk).table.get(key), len(changelog)] == [2, [NEVER, "new"], 3]


def test_a_restore_from_disk_loads_rows_only_as_they_are_about_to_wake():
    former = Task(disk=Disk({}, Random(1)))
    for key in range(5000):
        former.table.set_wake(key, former.table.create(key, [NEVER]), 5000 - key)
    former.save_to({})
    task = Task(disk=former.disk)
    assert len(task.table) == 5000 and task.table.rows.on_disk > 4500
    task.stage.advance(2001, NEVER)
    assert task.woken == [(time, repr(5000 - time)) for time in range(1, 2001)]
    assert task.table.rows.on_disk > 2500 and len(dict(task.table.scan())) == 5000


def test_a_dropped_row_cannot_move_the_wake_time_of_the_next_of_its_key():
    task = Task()
    dropped = task.table.create("a", [NEVER])
    task.table.drop("a")
    task.table.set_wake("a", task.table.create("a", [NEVER]), 5)
    task.table.set_wake("a", dropped, 9)
    task.stage.advance(20, NEVER)
    assert task.woken == [(5, "'a'")]


def test_only_a_row_that_was_read_can_be_dropped():
    """The logs of any other would stay in the changelog."""
    task = Task()
    task.table.create("a", [NEVER])
    task.save_to({})
    with pytest.raises(KeyError):
        task.table.drop("a")


def test_a_sample_spreads_over_the_rows_that_are_left():
    table = Task().table
    for number in range(3000):
        table.create(number, [NEVER, number])
    for number in range(0, 3000, 2):
        table.drop(number)
    assert [number for _, number in table.sample(3)] == [1, 1001, 2001]


def test_the_collector_frees_a_task_that_has_gone():
    task = Task()
    task.table.create("a", [NEVER, task])
    alive = weakref.ref(task)
    del task
    gc.collect()
    assert alive() is None


def test_a_restore_gives_other_threads_their_turn_between_slices():
    restored = {key: pack([key]) for key in range(12_000)}
    rows = StoredRows("t", None, 0).keyed
    rows.restore_some(restored)
    assert 0 < len(rows) == 12_000 - len(restored) < 12_000


def test_a_table_of_several_slices_is_restored_whole():
    former, changelog = Task(), {}
    for key in range(12_000):
        former.table.set_wake(key, former.table.create(key, [NEVER]), key)
    former.save_to(changelog)
    task = Task(changelog)
    task.stage.advance(NEVER, NEVER)
    assert task.woken == [(key, repr(key)) for key in range(12_000)]
