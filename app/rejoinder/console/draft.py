"""A draft: the files as they would be after some edits. The page holds the edits, so a restart loses none.

An edit can name only what `openness` allows. The rest may hold credentials, so its text never leaves the server.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from rejoinder.compiler.build import Compiled, compile_context
from rejoinder.compiler.withholding import secret_params
from rejoinder.console.clashes import Clash, Overlay
from rejoinder.console.edits import Changes, Choose, Edit, Rename, SetText, SetValue, Subject, in_turn
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import Folder
from rejoinder.console.openness import require_open
from rejoinder.console.renaming import Renamer
from rejoinder.console.spans import Value, read_spans
from rejoinder.console.splicing import TESTS, find_declaration, sections_in, set_declaration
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

    def __init__(
        self,
        draft: "Draft",
        tracing: bool = False,
        overrides: Mapping[Scalar, Node] | None = None,
        texts: Mapping[Path, str] | None = None,
    ) -> None:
        """`texts` stand in for the draft's own."""
        changed = draft.changes_to(draft.texts if texts is None else texts)
        self.context: Context | None = None
        self.compiled: Compiled | None = None
        self.problems: list[Problem]
        try:
            self.context = draft.folder.context(draft.saved, changed, tracing)
            self.compiled = compile_context(self.context, draft.folder.params, overrides)
            self.problems = self.compiled.warnings
        except InvalidApplication as invalid:
            self.problems = invalid.problems

    def require(self) -> Compiled:
        if not self.compiled:
            first = next((problem.message for problem in self.problems if problem.severity == "error"), "")
            raise CannotMeet(f"Mend the application's errors first: {first}")
        return self.compiled


class _Progress(NamedTuple):
    texts: dict[Path, str]
    bases: dict[Path, str]
    clashes: list[Clash]


class Draft:
    """`texts` has the tests too. `bases` are those that the next edit begins from: as saved, or as last renamed."""

    def __init__(self, folder: Folder, edits: Sequence[Edit] = ()) -> None:
        self.folder, self.saved = folder, folder.read()
        self.before = {**self.saved.texts, **self.saved.tests}
        self.texts, self.bases = dict(self.before), self.before
        self.clashes: list[Clash] = []
        if edits and not self.saved.texts:
            raise CannotMeet("A file of the application cannot be read. Mend it on disk first.", 409)
        self._apply_all(edits)
        if (
            edits
            and self.secret_params
            and (read := self.secret_params - _secret_params(self._of_application(self.texts)))
        ):
            raise CannotMeet(
                f"The parameter {min(read)} belongs to a sink, so a rule can read it only in the files", 403
            )

    def _apply_all(self, edits: Sequence[Edit]) -> None:
        """Each request brings all the edits so far, so this goes on from the longest run that was made before."""
        choices = {edit.clash: edit.keep for edit in edits if isinstance(edit, Choose)}
        turns = in_turn(edits)
        digests = [ascii((self.saved.revision, choices)).encode()]
        for turn in turns:
            own = [turn] if isinstance(turn, Rename) else turn[1]
            digests.append(blake2b(digests[-1] + ascii([edit.model_dump() for edit in own]).encode()).digest())
        with self.folder.lock:
            done = max((count for count, digest in enumerate(digests) if digest in self.folder.drafts), default=0)
            if done:
                known: _Progress = self.folder.drafts[digests[done]]
                self.texts, self.bases, self.clashes = dict(known.texts), known.bases, list(known.clashes)
        for turn, digest in zip(turns[done:], digests[done + 1 :], strict=True):
            if isinstance(turn, Rename):
                self._rename(turn)
                self.bases = dict(self.texts)
            else:
                self._lay_over(Overlay(turn[0], choices), *turn)
            with self.folder.lock:
                self.folder.drafts[digest] = _Progress(dict(self.texts), self.bases, list(self.clashes))

    def require_no_clash(self) -> None:
        for clash in self.clashes:
            raise CannotMeet(f"Someone else has changed `{clash.name}` in the same place. Choose what stays.", 409)

    @property
    def changed(self) -> dict[Path, str | None]:
        """None for a file that is removed."""
        paths = {**self.before, **self.texts}
        return {path: self.texts.get(path) for path in paths if self.texts.get(path) != self.before.get(path)}

    def changes_to(self, texts: Mapping[Path, str]) -> dict[Path, str | None]:
        """From the application's saved files."""
        paths = {**self.saved.texts, **self._of_application(texts)}
        return {path: texts.get(path) for path in paths if texts.get(path) != self.saved.texts.get(path)}

    def _of_application(self, texts: Mapping[Path, str]) -> dict[Path, str]:
        return {path: text for path, text in texts.items() if not self.folder.is_test(path)}

    @property
    def yaml_texts(self) -> dict[Path, str]:
        """Less the tests, and those that YAML cannot read, of which `check` tells."""
        texts = {path: text for path, text in self.texts.items() if path.suffix.lower() in YAML_SUFFIXES}
        return {path: text for path, text in self._of_application(texts).items() if _is_readable(path, text)}

    @property
    def test_texts(self) -> dict[Path, str]:
        return {path: text for path, text in self.texts.items() if self.folder.is_test(path)}

    def texts_with(self, section: str) -> dict[Path, str]:
        """The readable files in which such declarations can stand."""
        if section != TESTS:
            return self.yaml_texts
        return {path: text for path, text in self.test_texts.items() if _is_readable(path, text)}

    @cached_property
    def secret_params(self) -> set[str]:
        return _secret_params(self.saved.texts)

    @cached_property
    def checked(self) -> Checked:
        return Checked(self)

    def compiled_as_saved(self) -> Compiled | None:
        with self.folder.lock:
            if self.saved.revision not in self.folder.compiled:
                self.folder.compiled[self.saved.revision] = Checked(self, texts=self.before).compiled
            compiled: Compiled | None = self.folder.compiled[self.saved.revision]
        return compiled

    def apply(self, edit: SetValue) -> None:
        subject = Subject(edit.section, edit.name)
        self._lay_over(Overlay(subject, {}), subject, [edit])

    def _lay_over(self, overlay: Overlay, subject: Subject, edits: Changes) -> None:
        section, name = subject
        if isinstance(edits[-1], SetText):
            path = self._notation_file(name)
            self._put(path, overlay.file(self.texts.get(path, ""), edits[-1]))
        else:
            path = self._file_for(section, name)
            before = self.texts.get(path, "")
            self._require_open(subject, before, before)
            after = overlay.declaration(before, [edit for edit in edits if not isinstance(edit, SetText)])
            self._require_open(subject, before, after)
            if after != before:
                self._put(path, after if after or section != TESTS else None)
                if section == "rules" and not find_declaration(after, section, name):
                    self._leave_services(name)
        self.clashes += overlay.clashes

    def _put(self, path: Path, text: str | None) -> None:
        if text is None:
            self.texts.pop(path, None)
        else:
            self.texts[path] = text

    def _require_open(self, subject: Subject, before: str, after: str) -> None:
        section, name = subject
        if section == "params" and name in self.secret_params:
            raise CannotMeet(f"The parameter {name} belongs to a sink, so it can be changed only in the files", 403)
        old, new = (
            item.content.value if (item := find_declaration(text, *subject)) else None for text in (before, after)
        )
        require_open(section, name, old, new, self.folder.opens_sources)

    def _rename(self, edit: Rename) -> None:
        if edit.section == "files":
            old, new = self._notation_file(edit.name), self._notation_file(edit.to)
            new = old.with_name(new.name)
            if old not in self.texts or new in self.texts:
                raise CannotMeet(f"{edit.name} is gone, or there is a file {edit.to} already", 409)
            self.texts[self._own(new)] = self.texts.pop(old)
            return
        home, texts = self._file_for(edit.section, edit.name), self.texts_with(edit.section)
        self._require_open(Subject(edit.section, edit.name), texts.get(home, ""), texts.get(home, ""))
        if not edit.attribute and any(find_declaration(text, edit.section, edit.to) for text in texts.values()):
            raise CannotMeet(f"The name `{edit.to}` is taken", 409)
        renamer = Renamer(edit, home, self._check, self.folder.owns)
        renamer.declaration_in(texts.get(home, ""))
        if edit.section == TESTS:
            self.texts[home] = renamer.declaration_in(texts[home])
            return
        context, tests = self._check(self.texts)[0], self.texts_with(TESTS)
        self.texts |= renamer.in_application(self._of_application(self.texts))
        self.texts |= {path: renamer.in_tests(text, context) for path, text in tests.items()}

    def _check(self, texts: Mapping[Path, str]) -> tuple[Context | None, list[Problem]]:
        checked = Checked(self, texts=texts)
        return checked.context, checked.problems

    def _file_for(self, section: str, name: str) -> Path:
        """Where it is declared; else the application's own file with the most of its kind."""
        texts = self.texts_with(section)
        if home := next((path for path, text in texts.items() if find_declaration(text, section, name)), None):
            return self._own(home)
        if section == TESTS and not self.folder.saves:
            raise CannotMeet("Tests are not deployed, so they can be changed only in the files", 409)

        def count(path: Path, section: str) -> int:
            return sum(len(entries.items) for entries in sections_in(texts[path], section))

        if own := [path for path in texts if self.folder.owns(path)]:
            return max(own, key=lambda path: (count(path, section), count(path, "patterns"), count(path, "rules")))
        new = self.folder.path_of("tests/cases.yaml" if section == TESTS else "rules.yaml")
        if not new or new in self.texts:
            raise CannotMeet("The application has no YAML file for this that can be read. Mend it on disk first.", 409)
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
