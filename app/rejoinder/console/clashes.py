"""Lays one person's edits of a declaration or a file over what others have made of it since."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import chain, repeat
from typing import Literal

from pydantic import BaseModel

from rejoinder.console.edits import SetText, SetValue, SetYaml, Subject
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import with_plain_line_ends
from rejoinder.console.merging import Sides, merge_lines, merge_values
from rejoinder.console.spans import Value, has_alias, read_spans
from rejoinder.console.splicing import declaration_text, find_declaration, set_declaration, set_declaration_text
from rejoinder.console.writing import write_flow


class Clash(BaseModel):
    """Both sides have changed one place. Until there is a choice, the draft has `mine` there, and cannot be saved."""

    id: str
    section: str
    name: str
    path: list[str]
    mine: str | None  # null where that side has removed it
    theirs: str | None


class Overlay:
    """For one subject. A declaration's text begins with its name, and is empty if there is none."""

    def __init__(self, subject: Subject, choices: Mapping[str, Literal["mine", "theirs"]]) -> None:
        self._subject, self._choices = subject, choices
        self.clashes: list[Clash] = []

    def _decide(self, path: list[str], sides: Sides[Value | None]) -> Value | None:
        identity = blake2b(ascii((self._subject, path, sides.base, sides.theirs)).encode(), digest_size=8).hexdigest()
        if identity not in self._choices:
            mine, theirs = (side if side is None or isinstance(side, str) else write_flow(side) for side in sides[1:])
            self.clashes.append(Clash(id=identity, path=path, mine=mine, theirs=theirs, **self._subject._asdict()))
        return sides.theirs if self._choices.get(identity) == "theirs" else sides.mine

    def file(self, saved: str, edit: SetText) -> str | None:
        """None if it is removed."""
        if edit.text is None:
            kept = None if edit.base in (None, saved) or not saved else self._decide([], Sides(edit.base, None, saved))
            return None if kept is None else saved
        text = with_plain_line_ends(edit.text)
        return text if edit.base is None else merge_lines(Sides(edit.base, text, saved), self._decide)

    def declaration(self, file: str, edits: Sequence[SetValue | SetYaml]) -> str:
        """Gives the whole text of the YAML file."""
        section, name = self._subject
        found = find_declaration(file, section, name)
        saved = declaration_text(file, found) if found else ""
        if all(edit.base in (None, saved) for edit in edits):
            return self._applied(file, edits)
        base = edits[-1].base or ""
        sides = Sides(base, self._own_text(edits), saved)
        values = Sides(_value_in(sides.base), _value_in(sides.mine), found.content.value if found else None)
        if (value := merge_values(values, [], self._decide)) is None:
            return set_declaration(file, section, name, None) if found else file
        if isinstance(edits[0], SetValue) and found:
            return self._set_from_form(file, value)
        return set_declaration_text(file, section, name, self._with_comments(sides, value))

    def _applied(self, file: str, edits: Sequence[SetValue | SetYaml]) -> str:
        section, name = self._subject
        for edit in edits:
            if isinstance(edit, SetYaml):
                file = set_declaration_text(file, section, name, with_plain_line_ends(edit.yaml))
            elif edit.value is not None:
                file = self._set_from_form(file, edit.value)
            elif find_declaration(file, section, name):
                file = set_declaration(file, section, name, None)
        return file

    def _set_from_form(self, file: str, value: Value) -> str:
        """A form puts a field that is cleared and typed again last, which would part it from its comments."""
        section, name = self._subject
        found = find_declaration(file, section, name)
        return set_declaration(file, section, name, _in_order_of(found.content.value, value) if found else value)

    def _own_text(self, edits: Sequence[SetValue | SetYaml]) -> str:
        """Where the base moves on, the page has shown both sides merged, and the next edit has both."""
        base = text = edits[0].base or ""
        for edit in edits:
            if isinstance(edit, SetYaml):
                text = self._cut_out(self._applied("", [edit]))
            elif edit.value is None:
                text = ""
            else:
                text = self._with_comments(Sides(base, text, edit.base or ""), edit.value)
            base = edit.base or ""
        return text

    def _with_comments(self, sides: Sides[str], value: Value) -> str:
        """Written with one value, the three differ only in their comments and their layout."""
        alike = Sides(*(self._holding(text or sides.mine or sides.theirs, value) for text in sides))
        before = len(self.clashes)
        merged = merge_lines(alike, self._decide)
        if _is_written_as(merged, value):
            return merged
        del self.clashes[before:]
        return str(self._decide(["comments"], Sides(*alike)))

    def _holding(self, text: str, value: Value) -> str:
        section, name = self._subject
        file = set_declaration_text("", section, name, text) if text else ""
        return self._cut_out(set_declaration(file, section, name, value))

    def _cut_out(self, file: str) -> str:
        found = find_declaration(file, *self._subject)
        return declaration_text(file, found) if found else ""


def _in_order_of(old: Value | None, new: Value) -> Value:
    """The keys that both have change places until they stand as in `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        shared = (key for key in old if key in new)
        keys = [next(shared) if key in old else key for key in new]
        return {key: _in_order_of(old.get(key), new[key]) for key in keys}
    if isinstance(old, list) and isinstance(new, list):
        return [_in_order_of(before, item) for before, item in zip(chain(old, repeat(None)), new, strict=False)]
    return new


def _value_in(text: str) -> Value | None:
    documents = read_spans(text + "\n")
    if documents and (not documents[0].items or has_alias(text)):
        raise CannotMeet("This was changed on disk meanwhile, and cannot be merged here. Undo the edit.", 409)
    return documents[0].items[0].content.value if documents else None


def _is_written_as(text: str, value: Value) -> bool:
    try:
        return _value_in(text) == value
    except CannotMeet:
        return False
