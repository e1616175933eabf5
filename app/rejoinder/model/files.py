"""Where an application's files are read from: a disk, or a stored version of them."""

from __future__ import annotations

import codecs
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, Place


@dataclass(frozen=True)
class Files:
    """All that a compile reads, but Python. A path is relative to the folder; an empty folder's ends with `/`."""

    texts: dict[str, str]
    params: str | None = None  # the text of the file that gives values to `params`
    entry: str = "."  # for an application that is one file, its name
    origin: str = field(default="/", compare=False)  # where the folder lay; it gives the default `name`
    # By operator: the service and the home that it had in the version before, and keeps if the planner has a choice.
    places: dict[str, tuple[str, str]] = field(default_factory=dict, compare=False)
    # Rules that hear the subtypes which they emit, because they did when they were deployed in format 1.
    hearing_themselves: tuple[str, ...] = ()

    def edited(self, texts: Mapping[str, str | None]) -> Files:
        """None deletes a file."""
        return replace(self, texts={path: text for path, text in {**self.texts, **texts}.items() if text is not None})


def read_text(path: Path) -> str:
    """Reads UTF-8, or what a byte order mark announces. Raises Mistake."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except OSError as error:
        raise Mistake(f"cannot read this file: {error.strerror}", Place(str(path))) from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Mistake("this file is not UTF-8", Place(str(path), line), "save it as UTF-8") from None


class Disk:
    """Keeps a copy of what is read. `drafts` stand in for files, whether those exist or not; None for one
    that is to be deleted."""

    def __init__(self, root: Path, drafts: Mapping[Path, str | None] | None = None) -> None:
        whole = Path(os.path.abspath(root))
        self.root, self._drafts = root, drafts or {}
        self.files = Files({}, None, *((whole.name, str(whole.parent)) if root.is_file() else (".", str(whole))))

    @property
    def title(self) -> str:
        return self.root.resolve().stem if self.root.is_file() else self.root.resolve().name

    def identity(self, path: Path) -> str:
        """Equal for two paths that lead to one file."""
        return str(path.resolve())

    def is_file(self, path: Path) -> bool:
        return path.is_file() or self._drafts.get(path) is not None

    def is_folder(self, path: Path) -> bool:
        return path.is_dir()

    def children(self, path: Path) -> list[Path]:
        found = {*path.iterdir(), *(draft for draft in self._drafts if draft.parent == path)}
        return sorted(child for child in found if self._drafts.get(child, "") is not None)

    def read(self, path: Path) -> str:
        draft = self._drafts.get(path)
        text = self.files.texts[self.key_of(path)] = read_text(path) if draft is None else draft
        return text

    def read_named(self, written: Scalar) -> str:
        """A file beside the one that names it, or else in the application's folder."""
        for path in (Path(written.place.file).parent / written, self.root / written):
            if self.is_file(path):
                return self.read(path)
        raise Mistake(f"there is no file `{written}`", written.place)

    def keep(self, path: Path) -> None:
        """Makes sure that a path which is included is there in the copy, even if it gave nothing."""
        key = self.key_of(path)
        if key != "." and not any(known == key or known.startswith(key + "/") for known in self.files.texts):
            self.files.texts[key + "/"] = ""

    def key_of(self, path: Path | str) -> str:
        return os.path.relpath(path, self.files.origin)


class StoredDisk(Disk):
    """Gives nothing but the version's own files, whatever they include."""

    def __init__(self, files: Files) -> None:
        self.root, self.files = Path(files.entry), files
        self._children: dict[str, set[str]] = {".": set()}
        for key in files.texts:
            whole = Path(os.path.normpath(os.path.join(files.origin, key)))
            if key.endswith("/"):
                self._children.setdefault(self.key_of(whole), set())
            for child in (whole, *whole.parents)[:-1]:
                self._children.setdefault(self.key_of(child.parent), set()).add(child.name)

    @property
    def title(self) -> str:
        return self.root.stem or Path(self.files.origin).name

    def identity(self, path: Path) -> str:
        return self.key_of(path)

    def is_file(self, path: Path) -> bool:
        return self.key_of(path) in self.files.texts

    def is_folder(self, path: Path) -> bool:
        return self.key_of(path) in self._children

    def children(self, path: Path) -> list[Path]:
        return [path / name for name in sorted(self._children[self.key_of(path)])]

    def read(self, path: Path) -> str:
        return self.files.texts[self.key_of(path)]

    def keep(self, path: Path) -> None:
        pass

    def key_of(self, path: Path | str) -> str:
        return os.path.relpath(os.path.join(self.files.origin, path), self.files.origin)
