"""What the page sends: edits, each with the text that it began from, and choices where they clash with the files."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from rejoinder.console.openness import OpenSection
from rejoinder.console.spans import Value

_MOST_CHARACTERS = 1_000_000


class _Edit(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Change(_Edit):
    base: str | None = Field(
        default=None,
        max_length=_MOST_CHARACTERS,
        description="The `saved` text that this was made from; empty for something new. What others have changed "
        "since then is kept. Without it, this replaces whatever is there.",
    )


class SetValue(_Change):
    """Adds or changes a declaration; null removes it. Every scalar is text."""

    section: OpenSection
    name: str = Field(min_length=1)
    value: Value | None


class SetYaml(_Change):
    """Adds or changes a declaration, written as YAML that begins with its name."""

    section: OpenSection
    name: str = Field(min_length=1)
    yaml: str


class SetText(_Change):
    """Adds or changes a CEDL, SQL or Dura file; null removes it."""

    file: str
    text: str | None = Field(max_length=_MOST_CHARACTERS)


class Rename(_Edit):
    """Renames a declaration, one of its attributes or a text file, with all that uses it.

    The `base` of a later edit is the text as this has left it.
    """

    section: OpenSection | Literal["files"]
    name: str
    attribute: str = ""
    to: str = Field(min_length=1, max_length=200)


class Choose(_Edit):
    """Settles one of the outline's `clashes`."""

    clash: str
    keep: Literal["mine", "theirs"]


Edit = SetValue | SetYaml | SetText | Rename | Choose
Changes = list[SetValue | SetYaml | SetText]


class Subject(NamedTuple):
    section: str  # "files" for a CEDL, SQL or Dura file
    name: str


def in_turn(edits: Iterable[Edit]) -> list[tuple[Subject, Changes] | Rename]:
    """The changes between two renames are gathered by their subjects.

    It leaves out those that a later one makes void, so that what was only typed on the way leaves no trace.
    """
    turns: list[tuple[Subject, Changes] | Rename] = []
    found: dict[Subject, Changes] = {}
    for edit in (edit for edit in edits if not isinstance(edit, Choose)):
        if isinstance(edit, Rename):
            turns, found = [*turns, *found.items(), edit], {}
            continue
        subject = Subject("files", edit.file) if isinstance(edit, SetText) else Subject(edit.section, edit.name)
        earlier = found.get(subject, []) if isinstance(edit, SetValue) else []
        if earlier and isinstance(earlier[-1], SetValue) and earlier[-1].base == edit.base:
            earlier = earlier[:-1]
        found[subject] = [*earlier, edit]
    return [*turns, *found.items()]
