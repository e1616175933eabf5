"""Renames a declaration or an attribute, with all that uses it.

The compiler knows best what a use is, in every notation. So the declaration is renamed first, and then each place at
which the compiler misses the old name, until there is none left.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from rejoinder.console.edits import Rename
from rejoinder.console.errors import CannotMeet
from rejoinder.console.spans import Item, Span, Value, index_of, read_spans
from rejoinder.console.splicing import find_declaration, set_declaration
from rejoinder.console.writing import write_scalar
from rejoinder.model.application import NOTATIONS
from rejoinder.model.problems import Place, Problem
from rejoinder.sections.context import Context

Texts: TypeAlias = dict[Path, str]
Check: TypeAlias = Callable[[Mapping[Path, str]], tuple[Context | None, list[Problem]]]
_MOST_ROUNDS = 100
_NAME, _DASHED_NAME = re.compile(r"[^\W\d]\w*"), re.compile(r"[^\W\d][\w-]*")
_DASHED = ("rules", "sources", "actions")
_IN_CASES = {"params": "params", "measures": "objects", "entities": "objects"}  # the key for each section


class _Step(NamedTuple):
    """Where a step of a rule or an action is written."""

    file: Path
    path: tuple[str, ...]


class Renamer:
    """`home` declares it. `check` compiles texts, and `owns` says whether a file may be changed."""

    def __init__(self, edit: Rename, home: Path, check: Check, owns: Callable[[Path], bool]) -> None:
        self._edit, self._home, self._check, self._owns = edit, home, check, owns
        self._old, self._new = edit.attribute or edit.name, edit.to

    def in_application(self, texts: Texts) -> Texts:
        is_dashed = self._edit.section in _DASHED and not self._edit.attribute
        if not (_DASHED_NAME if is_dashed else _NAME).fullmatch(self._new):
            raise CannotMeet(f"`{self._new}` is no name: use letters, digits and `_`, with a letter first")
        before, problems = self._check(texts)
        renamed, after = self._with_uses(texts, problems)
        if _new_errors(problems, self._check(renamed)[1], self._new) or self._captures(texts, renamed):
            raise CannotMeet(f"`{self._new}` already means something else where `{self._old}` is used", 409)
        return self._passing_on(renamed, self._taken(before, texts), before, after) if before and after else renamed

    def _with_uses(self, texts: Texts, problems: list[Problem]) -> tuple[Texts, Context | None]:
        texts = {**texts, self._home: self.declaration_in(texts[self._home])}
        known = {_identity(problem) for problem in problems}
        for _ in range(_MOST_ROUNDS):
            context, found = self._check(texts)
            places = {
                problem.place for problem in found if problem.severity == "error" and _identity(problem) not in known
            }
            before = dict(texts)
            for place in sorted(places, key=lambda place: (place.line, place.column), reverse=True):
                if (path := Path(place.file)) in texts and place.line and self._owns(path):
                    texts[path] = self._mended(texts[path], place, path.suffix.lower() in NOTATIONS)
            if texts == before:
                break
        return texts, context

    def declaration_in(self, text: str) -> str:
        edit = self._edit
        item = find_declaration(text, edit.section, edit.name)
        if item and edit.attribute:
            parts = filter(None, map(item.content.item, ("fields", "attributes", "key")))
            item = next(filter(None, (part.content.item(edit.attribute) for part in parts)), None)
        if not item:
            raise CannotMeet(f"There is no `{self._old}` any more that could be renamed", 409)
        return _with_keys(text, [item], self._new)

    def _mended(self, text: str, place: Place, is_notation: bool) -> str:
        """The notations take a name in any letter case, and Dura also with dashes."""
        written = "-?".join(map(re.escape, self._old.replace("_", ""))).replace("-?", "[-_]?")
        name = f"(?i:{written})" if is_notation else re.escape(self._old)
        edge = r"[\w-]" if self._edit.section in _DASHED else r"\w"
        start = index_of(text, place.line, place.column)
        found = re.compile(f"(?<!{edge}){name}(?!{edge})").search(text, start)
        if not found or found.start() >= start + place.width:
            return text
        return text[: found.start()] + self._new + text[found.end() :]

    def _captures(self, texts: Texts, renamed: Texts) -> bool:
        """Whether a use has come to mean something else of the new name. Renaming it back then leaves it behind."""
        if not any(re.search(rf"\b{re.escape(self._new)}\b", text) for text in texts.values()):
            return False
        edit = self._edit
        named = {"attribute": self._new} if edit.attribute else {"name": self._new}
        back = Renamer(edit.model_copy(update={**named, "to": self._old}), self._home, self._check, self._owns)
        restored, _ = back._with_uses(renamed, self._check(renamed)[1])
        return any(_folded(text) != _folded(restored[path]) for path, text in texts.items())

    def _taken(self, context: Context, texts: Texts) -> dict[_Step, bool]:
        """The steps that take a value by the old or the new name, and whether that is an input or a parameter."""
        found = {}
        for (place, name), is_input in context.taken_by_name.items():
            if name in (self._old, self._new) and (file := Path(place.file)).suffix.lower() not in NOTATIONS:
                index = index_of(texts[file], place.line, place.column)
                path = next(filter(None, (root.path_to(index) for root in read_spans(texts[file]))))
                found[_Step(file, tuple(path[:-1]))] = is_input
        return found

    def _passing_on(self, texts: Texts, steps: dict[_Step, bool], before: Context, after: Context) -> Texts:
        """A step that took the value by its name is told the other name."""
        if not self._edit.attribute and self._edit.section != "params":
            return texts
        for step in sorted(steps.keys() - self._taken(after, texts)):
            file, (section, name, *inside) = step
            if self._owns(file) and (item := find_declaration(texts[file], section, name)):
                value = _changed_at(
                    item.content.value, inside, partial(self._told, before, "=$" if steps[step] else "=")
                )
                texts[file] = set_declaration(texts[file], section, name, value)
        return texts

    def _told(self, context: Context, sign: str, step: dict[str, Value]) -> Value:
        made, owner = context.types.get(str(step.get("emit"))), context.types.get(self._edit.name)
        if self._edit.attribute and made and owner and made.is_a(owner):
            given: dict[str, Value] = {self._new: sign + self._old}
        else:
            given = {self._old: sign + self._new}
        earlier = step.get("with")
        return {**step, "with": {**earlier, **given} if isinstance(earlier, dict) else given}

    def in_tests(self, text: str, context: Context | None) -> str:
        """`context` is that from before. No compiler reads the tests, so this knows where they have names."""
        cases = [item.content for root in read_spans(text) for item in root.items]
        edit = self._edit
        events = [item.content for case in cases for item in _items_in(case, "given") + _items_in(case, "expect")]
        if edit.section == "events" and not edit.attribute:
            named = [item.content for event in events if (item := event.item("type"))]
            return _spliced(text, [span for span in named if span.value == self._old], self._new)
        if edit.section == "events":
            keys = [
                item for event in events if self._is_of_the_type(event, context) for item in _items_in(event, "data")
            ]
        else:
            keys = [item for case in cases for item in _items_in(case, _IN_CASES.get(edit.section, ""))]
        if edit.attribute and edit.section != "events":
            keys = [inner for item in keys if item.name == edit.name for inner in _items_below(item.content)]
        return _with_keys(text, [item for item in keys if item.name == self._old], self._new)

    def _is_of_the_type(self, event: Span, context: Context | None) -> bool:
        name = str(item.content.value) if (item := event.item("type")) else ""
        kind = context.types.get(name) if context else None
        return self._edit.name in ([each.name for each in kind.lineage()] if kind else [name])


def _identity(problem: Problem) -> tuple[str, int, str]:
    """A rename moves columns, but no lines."""
    return problem.place.file, problem.place.line, problem.message


def _new_errors(before: list[Problem], after: list[Problem], name: str) -> bool:
    """Whether the name is now declared twice."""
    known = set(map(_identity, before))
    found = (problem.message for problem in after if _identity(problem) not in known)
    return any(name in message and re.search("twice|already", message) for message in found)


def _folded(text: str) -> str:
    return re.sub("[-_]", "", text.casefold())


def _items_in(span: Span, key: str) -> list[Item]:
    return item.content.items if key and (item := span.item(key)) else []


def _items_below(span: Span) -> Iterator[Item]:
    for item in span.items:
        yield item
        yield from _items_below(item.content)


def _with_keys(text: str, items: list[Item], name: str) -> str:
    return _spliced(text, [item.key for item in items if item.key], name)


def _spliced(text: str, spans: list[Span], name: str) -> str:
    for span in sorted(spans, key=lambda span: span.start, reverse=True):
        text = text[: span.start] + write_scalar(name, True) + text[span.end :]
    return text


def _changed_at(value: Value, path: list[str], change: Callable[[dict[str, Value]], Value]) -> Value:
    if isinstance(value, list) and path:
        return [_changed_at(each, path[1:], change) if str(at) == path[0] else each for at, each in enumerate(value)]
    if isinstance(value, dict):
        return {**value, path[0]: _changed_at(value[path[0]], path[1:], change)} if path else change(value)
    return value
