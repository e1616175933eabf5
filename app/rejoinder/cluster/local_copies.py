"""The local copies under one data folder, which other workers may share.

Each is `state/TOPIC/PARTITION-ID-NAME`. The id stands for that of the topic, so the copy of a topic that was made
again, or that is on another cluster, is never opened. The name is random, and tells several copies apart.
"""

import hashlib
import logging
import os
import secrets
import shutil
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

from rejoinder.cluster.copy_folder import CopyFolder, lock, remove, words_for_lack_of_room
from rejoinder.cluster.local_copy import ChangelogFacts, LocalCopy
from rejoinder.kernel.budget import Budget
from rejoinder.native import DiskDamaged

log = logging.getLogger(__name__)
UNUSED_FOR = 7 * 86_400  # seconds, after which a copy is deleted
_LAYOUT = "2"  # of a copy's files. A release that changes it restores from Kafka
_NO_ID = "A" * 22  # as a cluster without topic ids gives it


class DiskUsage(NamedTuple):
    used: int  # bytes, by all copies in the folder
    free: int


class LocalCopies:
    """Its methods block, and threads may share it."""

    def __init__(self, data_dir: Path, budget: Budget) -> None:
        self.folder, self._budget = data_dir / "state", budget
        self._held = WeakValueDictionary[tuple[str, int], CopyFolder]()  # a merge may outlast its copy
        self._open = WeakValueDictionary[tuple[str, int], LocalCopy]()
        self._turns: dict[tuple[str, int], Lock] = defaultdict(Lock)
        self._own_id = secrets.token_hex(8)
        self._make_private()
        self.delete_unused()

    def _make_private(self) -> None:
        """State holds what events do."""
        with words_for_lack_of_room(self.folder):
            self.folder.resolve().mkdir(0o700, parents=True, exist_ok=True)

    def _id_for(self, topic_id: str) -> str:
        known = topic_id if topic_id not in ("", _NO_ID) else self._own_id
        return hashlib.blake2b(f"{_LAYOUT} {known}".encode(), digest_size=8).hexdigest()

    def open(self, facts: ChangelogFacts, partition: int) -> LocalCopy:
        """Closes the one that it gave for that partition before. Without a sound copy, it gives an empty one."""
        place, beginning = (facts.topic, partition), f"{partition}-{self._id_for(facts.id)}-"
        with self._turns[place], words_for_lack_of_room(self.folder):
            if former := self._open.get(place):
                former.close()
            held = self._held.get(place)
            if held and not held.is_discarded and held.path.name.startswith(beginning):
                with suppress(DiskDamaged):
                    return self._opened(place, held, facts)
            if held:
                held.discard()
            for path in self._copies_of(*place):
                if not path.name.startswith(beginning):
                    _remove_unless_held(path)
                elif copy := self._reopened(place, path, facts):
                    return copy
            return self._opened(place, self._new_folder(facts.topic, beginning), facts)

    def _reopened(self, place: tuple[str, int], path: Path, facts: ChangelogFacts) -> LocalCopy | None:
        if (locked := lock(path)) is None:
            return None
        try:
            return self._opened(place, CopyFolder(path, locked, self._budget.blocks), facts)
        except DiskDamaged as damage:
            log.warning("the state in %s is restored from Kafka, since it is damaged: %s", path, damage)
            remove(path)
            return None

    def _new_folder(self, topic: str, beginning: str) -> CopyFolder:
        self._make_private()
        while True:
            path = self.folder / topic / f"{beginning}{secrets.token_hex(4)}"
            path.mkdir(parents=True)
            if (locked := lock(path)) is not None:  # or else another worker has found it first
                return CopyFolder(path, locked, self._budget.blocks)

    def _opened(self, place: tuple[str, int], folder: CopyFolder, facts: ChangelogFacts) -> LocalCopy:
        self._open[place] = copy = LocalCopy(folder, facts, self._budget)
        self._held[place] = folder
        return copy

    def _copies_of(self, topic: str, partition: int) -> list[Path]:
        """The latest first."""
        return sorted((self.folder / topic).glob(f"{partition}-*"), key=_changed_at, reverse=True)

    def held(self, facts: ChangelogFacts) -> set[int]:
        """The partitions that have a copy here, perhaps an old one, or one that another worker uses."""
        found = (self.folder / facts.topic).glob(f"*-{self._id_for(facts.id)}-*")
        return {int(path.name.partition("-")[0]) for path in found}

    def discard(self, topic: str, partition: int) -> None:
        """Deletes that partition's copies, but for those that other workers use."""
        place = topic, partition
        with self._turns[place]:
            held = self._held.get(place)
            if copy := self._open.get(place):
                copy.close()
            if held:
                held.discard()
            for path in self._copies_of(*place):
                _remove_unless_held(path)

    def delete_unused(self) -> None:
        for path in self.folder.glob("*/*-*-*"):
            if time.time() - _changed_at(path) > UNUSED_FOR:
                _remove_unless_held(path)

    def usage(self) -> DiskUsage:
        used = 0
        for folder, _, names in os.walk(self.folder):
            for name in names:
                with suppress(FileNotFoundError):
                    used += os.stat(os.path.join(folder, name)).st_size
        with suppress(FileNotFoundError):
            return DiskUsage(used, shutil.disk_usage(self.folder).free)
        return DiskUsage(used, 0)


def _changed_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


def _remove_unless_held(path: Path) -> None:
    if (locked := lock(path)) is not None:
        remove(path)
        os.close(locked)
