"""The disks of a simulated cluster: real files, flushed at random, under a budget that holds a few rows at most."""

import shutil
import tempfile
import weakref
from pathlib import Path
from random import Random

from rejoinder.kernel.budget import Budget
from rejoinder.kernel.saved_rows import RowsOnDisk
from rejoinder.native import DiskTree

BUDGETS = [Budget(size) for size in (0, 0, 5000)]
QUICK = "/dev/shm" if Path("/dev/shm").is_dir() else None


class Disk:
    """One changelog's records, and their local copy."""

    def __init__(self, rows, random):
        self.records, self.random = list(rows.items()), random
        self.budget = random.choice(BUDGETS)
        self.folder = Path(tempfile.mkdtemp(prefix="rejoinder-", dir=QUICK))
        weakref.finalize(self, shutil.rmtree, self.folder)
        self.tree, self.rows = DiskTree(self.folder, self.budget.blocks), None

    def restored(self):
        """What was not flushed is gone. Like a standby, it may flush at any record."""
        if self.rows:
            self.rows.close()
        self.rows = RowsOnDisk(self.tree, self.budget)
        position = int(self.rows.note or 0)
        if self.random.random() < 0.2:
            middle = self.random.randint(position, len(self.records))
            self.rows.apply(self.records[position:middle])
            self.flush(position := middle)
        self.rows.apply(self.records[position:])
        return self.rows

    def commit(self, changes, flushes=0.5):
        """The task has applied them."""
        before = len(self.records)
        self.records += changes
        if len(changes) > 1 and self.random.random() < flushes:
            self.flush(before)

    def flush(self, position):
        self.rows.seal()
        self.rows.flush(b"%d" % position)
        self.tree.merge()


def evicted_in(store):
    return sum(rows.keyed.on_disk for rows in store.generations.all_rows())


def disks_for(changelogs, seed):
    random = Random(seed)
    return {name: Disk(rows, random) for name, rows in changelogs.items()}
