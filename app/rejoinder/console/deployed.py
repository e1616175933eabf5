"""The files of the latest version, in place of a folder's. It is for a console whose folder is read-only, as in a
container: an edit must build on what others have deployed since, and is kept by deploying it."""

from collections.abc import Mapping
from pathlib import Path

from rejoinder.compiler.build import stored_context
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import Folder, Snapshot, with_plain_line_ends
from rejoinder.console.service import Service
from rejoinder.model.application import NOTATIONS, SCHEMA_SUFFIXES
from rejoinder.sections.context import Context

_LOADED = (".yaml", ".yml", *SCHEMA_SUFFIXES, *NOTATIONS)


class DeployedFolder(Folder):
    saves = False

    def __init__(self, service: Service) -> None:
        super().__init__(service.folder.root)
        self._service = service

    def read(self) -> Snapshot:
        versions = self._service.versions
        latest = versions.latest()
        files = latest.files if latest else versions.own.files
        texts = {Path(name): text for name, text in files.texts.items() if name.lower().endswith(_LOADED)}
        plain = {path: with_plain_line_ends(text) for path, text in texts.items()}
        return Snapshot(plain, f"version {latest.number if latest else 0}", files)

    def context(self, saved: Snapshot, drafts: Mapping[Path, str | None], tracing: bool) -> Context:
        assert saved.files
        edited = saved.files.edited({str(path): text for path, text in drafts.items()})
        return stored_context(edited, self._service.versions.own, tracing)

    def label(self, path: Path) -> str:
        return str(path)

    def path_of(self, name: str) -> Path | None:
        return Path(name) if self.root.is_dir() else None

    def owns(self, path: Path) -> bool:
        return ".." not in path.parts

    def write(self, texts: Mapping[Path, str | None]) -> None:
        raise CannotMeet(
            "This console works on the deployed version, and writes no file. Deploy the edits instead.", 409
        )
