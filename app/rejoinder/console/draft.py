"""A draft: the files as they would be after some edits. The page holds the edits, so a restart loses none.

An edit can name only the sections in OPEN_SECTIONS. The others say where data goes and which code runs, and may hold
credentials, so their text never leaves the server.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

from rejoinder.compiler.build import Compiled, compile_context
from rejoinder.compiler.withholding import secret_params
from rejoinder.console.clashes import Clash, Overlay
from rejoinder.console.edits import Choose, Edit, SetText, SetValue, SetYaml, Subject, by_subject
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import Folder
from rejoinder.console.spans import Value, read_spans
from rejoinder.console.splicing import find_declaration, set_declaration
from rejoinder.model.application import NOTATIONS
from rejoinder.model.document import Node, Scalar
from rejoinder.model.problems import InvalidApplication, Problem
from rejoinder.sections.context import Context

YAML_SUFFIXES = (".yaml", ".yml")


def _is_readable(path: Path, text: str) -> bool:
    try:
        return path.suffix.lower() not in YAML_SUFFIXES or read_spans(text) is not None
    except CannotMeet:
        return False


def _secret_params(texts: Mapping[Path, str]) -> set[str]:
    return secret_params({str(path): text for path, text in texts.items() if _is_readable(path, text)})


class Checked:
    """What `check` makes of a draft. `context` is there unless a file is unreadable, `compiled` if nothing is wrong."""

    def __init__(self, draft: "Draft", tracing: bool = False, overrides: Mapping[Scalar, Node] | None = None) -> None:
        self.context: Context | None = None
        self.compiled: Compiled | None = None
        self.problems: list[Problem]
        try:
            self.context = draft.folder.context(draft.saved, draft.changed, tracing)
            self.compiled = compile_context(self.context, draft.folder.params, overrides)
            self.problems = self.compiled.warnings
        except InvalidApplication as invalid:
            self.problems = invalid.problems

    def require(self) -> Compiled:
        if not self.compiled:
            first = next((problem.message for problem in self.problems if problem.severity == "error"), "")
            raise CannotMeet(f"Mend the application's errors first: {first}")
        return self.compiled


class Draft:
    def __init__(self, folder: Folder, edits: Sequence[Edit] = ()) -> None:
        self.folder, self.saved = folder, folder.read()
        self.texts = dict(self.saved.texts)
        self.clashes: list[Clash] = []
        if edits and not self.texts:
            raise CannotMeet("A file of the application cannot be read. Mend it on disk first.", 409)
        self._apply_all(edits)
        if edits and self.secret_params and (read := self.secret_params - _secret_params(self.texts)):
            raise CannotMeet(
                f"The parameter {min(read)} belongs to a sink, so a rule can read it only in the files", 403
            )

    def _apply_all(self, edits: Sequence[Edit]) -> None:
        """Each request brings all the edits so far, so this goes on from the longest run that was made before."""
        choices = {edit.clash: edit.keep for edit in edits if isinstance(edit, Choose)}
        subjects = list(by_subject(edits).items())
        digests = [ascii((self.saved.revision, choices)).encode()]
        for _, own in subjects:
            digests.append(blake2b(digests[-1] + ascii([edit.model_dump() for edit in own]).encode()).digest())
        with self.folder.lock:
            done = max((count for count, digest in enumerate(digests) if digest in self.folder.drafts), default=0)
            if done:
                texts, clashes = self.folder.drafts[digests[done]]
                self.texts, self.clashes = dict(texts), list(clashes)
        for (subject, own), digest in zip(subjects[done:], digests[done + 1 :], strict=True):
            self._lay_over(Overlay(subject, choices), subject, own)
            with self.folder.lock:
                self.folder.drafts[digest] = dict(self.texts), list(self.clashes)

    def require_no_clash(self) -> None:
        for clash in self.clashes:
            raise CannotMeet(f"Someone else has changed `{clash.name}` in the same place. Choose what stays.", 409)

    @property
    def changed(self) -> dict[Path, str]:
        return {path: text for path, text in self.texts.items() if text != self.saved.texts.get(path)}

    @property
    def yaml_texts(self) -> dict[Path, str]:
        """Less those that YAML cannot read, of which `check` tells."""
        texts = {path: text for path, text in self.texts.items() if path.suffix.lower() in YAML_SUFFIXES}
        return {path: text for path, text in texts.items() if _is_readable(path, text)}

    @cached_property
    def secret_params(self) -> set[str]:
        return _secret_params(self.saved.texts)

    @cached_property
    def checked(self) -> Checked:
        return Checked(self)

    def apply(self, edit: SetValue) -> None:
        subject = Subject(edit.section, edit.name)
        self._lay_over(Overlay(subject, {}), subject, [edit])

    def _lay_over(self, overlay: Overlay, subject: Subject, edits: Sequence[SetValue | SetYaml | SetText]) -> None:
        section, name = subject
        if isinstance(edits[-1], SetText):
            path = self._notation_file(name)
            self.texts[path] = overlay.file(self.texts.get(path, ""), edits[-1])
        elif section == "params" and name in self.secret_params:
            raise CannotMeet(f"The parameter {name} belongs to a sink, so it can be changed only in the files", 403)
        else:
            path = self._file_for(section, name)
            before = self.texts.get(path, "")
            after = overlay.declaration(before, [edit for edit in edits if not isinstance(edit, SetText)])
            if after != before:
                self.texts[path] = after
                if section == "rules" and not find_declaration(after, section, name):
                    self._leave_services(name)
        self.clashes += overlay.clashes

    def _file_for(self, section: str, name: str) -> Path:
        """Where it is declared; else the application's own file with the most of its kind."""
        texts = self.yaml_texts
        if home := next((path for path, text in texts.items() if find_declaration(text, section, name)), None):
            return self._own(home)

        def count(path: Path, section: str) -> int:
            return sum(len(entry.content.items) for root in read_spans(texts[path]) if (entry := root.item(section)))

        if own := [path for path in texts if self.folder.owns(path)]:
            return max(own, key=lambda path: (count(path, section), count(path, "patterns"), count(path, "rules")))
        if not (new := self.folder.path_of("rules.yaml")) or new in self.texts:
            raise CannotMeet("The application has no YAML file that can be read. Mend it on disk first.", 409)
        return self._own(new)

    def _notation_file(self, label: str) -> Path:
        path = next((path for path in self.texts if self.folder.label(path) == label), None)
        if not path and re.fullmatch(r"\w[\w.-]{0,100}", label):
            path = self.folder.path_of(label)
        if not path or path.suffix.lower() not in NOTATIONS:
            raise CannotMeet("A file's name is letters, digits, `_` and `-`, and ends in .cedl, .sql or .dura")
        return self._own(path)

    def _own(self, path: Path) -> Path:
        if not self.folder.owns(path):
            raise CannotMeet(f"{self.folder.label(path)} is outside the application's folder, so it is read-only", 403)
        return path

    def _leave_services(self, rule: str) -> None:
        for path, text in self.yaml_texts.items():
            for entry in filter(None, (root.item("services") for root in read_spans(text))):
                for service in entry.content.items:
                    declared = service.content.value
                    if isinstance(declared, dict) and (listed := declared.get("rules")) and self.folder.owns(path):
                        names = listed if isinstance(listed, list) else [listed]
                        if rule in names:
                            left: Value = {**declared, "rules": [name for name in names if name != rule]}
                            self.texts[path] = set_declaration(self.texts[path], "services", service.name, left)
