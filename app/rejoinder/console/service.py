"""The way to the running service of the application in a folder."""

import threading
from dataclasses import dataclass

from rejoinder.cluster.settings import KafkaSettings
from rejoinder.cluster.versions.store import Versions
from rejoinder.compiler.build import Compiled
from rejoinder.console.draft import Draft
from rejoinder.console.folder import Folder
from rejoinder.inquiry.live import LiveService


@dataclass(frozen=True)
class _Way:
    versions: Versions
    live: LiveService


class Service:
    """The files give its name and its Python. While they have errors, the last that had none go on doing so."""

    def __init__(self, folder: Folder, settings: KafkaSettings) -> None:
        self.folder, self.settings = folder, settings
        self._lock, self._revision = threading.Lock(), ""
        self._way: _Way | None = None

    def _current(self) -> _Way:
        with self._lock:
            draft = Draft(self.folder)
            if not self._way or (draft.saved.revision != self._revision and draft.checked.compiled):
                self._way = self._way_of(draft.checked.require())
            self._revision = draft.saved.revision
            return self._way

    def _way_of(self, own: Compiled) -> _Way:
        return _Way(Versions(self.settings, own), LiveService(self.settings, own))

    @property
    def versions(self) -> Versions:
        return self._current().versions

    @property
    def live(self) -> LiveService:
        return self._current().live
