"""The application's files on disk: what they hold now, which of them may be written, and writing them."""

import codecs
import os
import shutil
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from rejoinder.console.errors import CannotMeet
from rejoinder.local.cases import case_files
from rejoinder.model.application import NOTATIONS, SCHEMA_SUFFIXES, load_application
from rejoinder.model.calendars.declaring import ICALENDAR_SUFFIXES
from rejoinder.model.files import Files, read_text
from rejoinder.model.problems import InvalidApplication, Mistake, Problems
from rejoinder.sections.context import Context

_WATCHED = (".yaml", ".yml", *SCHEMA_SUFFIXES, ".csv", ".jsonl", *NOTATIONS, *ICALENDAR_SUFFIXES)
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class Snapshot:
    texts: dict[Path, str]  # with `\n` for every line end; none if one of the files cannot be read
    revision: str
    files: Files | None = None  # of a deployed version
    tests: dict[Path, str] = field(default_factory=dict)


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Folder:
    saves = True
    opens_sources = False

    def __init__(self, root: Path, params: Path | None = None) -> None:
        self.root, self.params = root.resolve(), params
        self.lock = threading.RLock()
        self.drafts = LRUCache[bytes, Any](32)  # what edits have made of the files, by a digest of them
        self.compiled = LRUCache[str, Any](1)  # the saved files, by their revision
        self._snapshot, self._stamps = Snapshot({}, ""), [("", 0, 0)]

    def read(self) -> Snapshot:
        with self.lock:
            if (stamps := self._stamp()) != self._stamps:
                try:
                    files = load_application(self.root, Problems()).files
                    texts = {path: with_plain_line_ends(read_text(path)) for path in files}
                except (InvalidApplication, Mistake):
                    texts = {}
                tests = self._tests()
                revision = blake2b(repr((texts or stamps, tests)).encode(), digest_size=8).hexdigest()
                self._snapshot, self._stamps = Snapshot(texts, revision, tests=tests), stamps
            return self._snapshot

    def _tests(self) -> dict[Path, str]:
        found = {}
        for path in filter(self.owns, case_files(self.root)):
            with suppress(Mistake):
                found[path] = with_plain_line_ends(read_text(path))
        return found

    def is_test(self, path: Path) -> bool:
        return path.is_relative_to(self.root / "tests") and path not in self._snapshot.texts  # unless it is included

    def _stamp(self) -> list[tuple[str, int, int]]:
        paths = {*map(str, self._snapshot.texts), *(str(path.parent) for path in self._snapshot.texts), str(self.root)}
        for parent, folders, files in os.walk(self.root):
            folders[:] = [name for name in folders if not name.startswith((".", "__"))]
            paths.update(os.path.join(parent, name) for name in files if name.endswith(_WATCHED))
        stamps = []
        for path in sorted(paths):
            with suppress(OSError):
                stamps.append((path, (status := os.stat(path)).st_mtime_ns, status.st_size))
        return stamps

    def context(self, saved: Snapshot, drafts: Mapping[Path, str | None], tracing: bool) -> Context:
        """Raises InvalidApplication."""
        problems = Problems()
        return Context(load_application(self.root, problems, drafts), problems, tracing)

    def path_of(self, name: str) -> Path | None:
        """Of a new file; an application that is one file has no room for any."""
        return self.root / name if self.root.is_dir() else None

    def label(self, path: Path) -> str:
        return os.path.relpath(path, self.root.parent if self.root.is_file() else self.root)

    def owns(self, path: Path) -> bool:
        """Whether a file lies inside the application, wherever links lead."""
        return path.resolve().is_relative_to(self.root)

    def write(self, texts: Mapping[Path, str | None]) -> None:
        """None deletes a file. All are written aside before any replaces one, so a full disk changes nothing."""
        ready: dict[Path, Path] = {}
        try:
            for path, text in texts.items():
                if not self.owns(path):
                    raise CannotMeet(f"{self.label(path)} is outside the application's folder", 403)
                if text is None:
                    continue
                target = path.resolve()
                target.parent.mkdir(exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".saving-", delete=False) as file:
                    ready[target] = Path(file.name)
                    file.write(_encoded_like(target, text))
                    file.flush()
                    os.fsync(file.fileno())
                if target.exists():
                    shutil.copymode(target, file.name)
                else:
                    os.chmod(file.name, target.parent.stat().st_mode & 0o666)
            for target, written in ready.items():
                written.replace(target)
            for path in (path for path, text in texts.items() if text is None):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise CannotMeet(f"Cannot write to the application's folder: {error.strerror}", 409) from None
        finally:
            for written in ready.values():
                written.unlink(missing_ok=True)
            self._stamps = []


def _encoded_like(path: Path, text: str) -> bytes:
    old = path.read_bytes() if path.exists() else b""
    mark = next((mark for mark in _MARKS if old.startswith(mark)), b"")
    encoding = _MARKS.get(mark, "utf-8")
    return mark + text.replace("\n", "\r\n" if "\r\n".encode(encoding) in old else "\n").encode(encoding)
