"""Lets pytest collect the given/expect cases of applications: the YAML files in an application's `tests` folder."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from rejoinder.model.problems import InvalidApplication

if TYPE_CHECKING:
    from rejoinder.local.case_run import CaseRunner


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml") or "tests" not in file_path.parts:
        return None
    text = file_path.read_text(encoding="utf-8", errors="replace")
    holds_cases = all(re.search(rf"[\s{{]{key}:", text) for key in ("given", "expect"))  # others' YAML is left alone
    return _CaseFile.from_parent(parent, path=file_path) if holds_cases else None


@cache
def _runner(folder: Path) -> CaseRunner:
    from rejoinder.compiler.build import compile_folder
    from rejoinder.local.case_run import CaseRunner

    return CaseRunner(folder, None, lambda: compile_folder(folder))


class _CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from rejoinder.local.cases import read_cases

        folder = next(parent for parent in self.path.parents if parent.name == "tests").parent
        try:
            cases = read_cases(self.path)
        except InvalidApplication as invalid:
            raise self.CollectError(str(invalid)) from None
        for name, declared in cases.items():
            run = partial(lambda case: _runner(folder).run(case), declared)
            yield _Case.from_parent(self, name=name.text, line=name.place.line, run=run)


class _Case(pytest.Item):
    def __init__(self, *, line: int, run: Callable[[], list[str]], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._line, self._run = line, run

    def runtest(self) -> None:
        try:
            differences = self._run()
        except InvalidApplication as invalid:
            differences = [str(invalid)]
        if differences:
            pytest.fail("\n".join(differences), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.name
