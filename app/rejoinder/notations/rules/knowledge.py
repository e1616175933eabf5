"""Knowledge: which keys mean the same."""

import csv
import io
from collections.abc import Callable, Iterable
from typing import Any

from rejoinder.kernel.failures import CannotDo, reason_of
from rejoinder.model.declarations import KnowledgeDeclaration
from rejoinder.model.document import Scalar
from rejoinder.model.files import Disk
from rejoinder.model.problems import Mistake
from rejoinder.sections.context import Context

Canonical = Callable[[Any], Any]


def read_knowledge(name: Scalar, declared: KnowledgeDeclaration, context: Context) -> Canonical:
    if len(declared.given) != 1:
        raise Mistake(f"`{name}` needs exactly one of `synonyms`, `file` and `python`", name.place)
    if declared.python:
        return _guarded(
            name.text, context.python.find(f"knowledge {name}", declared.python, context.application.folder)
        )
    return _synonyms(_rows(declared.file, context.application.disk) if declared.file else declared.synonyms or [])


def _rows(written: Scalar, disk: Disk) -> list[list[str]]:
    text = disk.read_named(written)
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=text.count)))
    except csv.Error as error:
        raise Mistake(f"`{written}` is not CSV: {error}", written.place) from None
    return [[cell.strip() for cell in row if cell.strip()] for row in rows]


def _synonyms(rows: Iterable[Iterable[str]]) -> Canonical:
    """Rows that share a word are one group, named by its first word."""
    leads: dict[str, str] = {}

    def first(word: str) -> str:
        while leads.setdefault(word, word) != word:
            word = leads[word]
        return word

    for row in rows:
        words = [word[:] for word in row]
        for word in words[1:]:
            leads[first(word)] = first(words[0])
    table = {word: first(word) for word in list(leads)}

    def canonical(key: str) -> str:
        return table.get(key, key)

    return canonical


def _guarded(name: str, function: Canonical) -> Canonical:
    def canonical(key: Any) -> Any:
        try:
            found = function(key)
            if isinstance(found, str):
                found.encode()  # half of a surrogate pair cannot be stored
        except (Exception, SystemExit) as error:  # whatever the user's code raises
            raise CannotDo(f"the knowledge {name} failed: {reason_of(error)}") from None
        if found is not None and type(found) not in (str, int):
            raise CannotDo(f"the knowledge {name} must give text, a whole number or None")
        return found

    return canonical
