"""The difference between two sets of files, without the text of the sections that may hold credentials."""

from collections.abc import Callable, Collection, Mapping
from difflib import SequenceMatcher
from functools import partial
from typing import Literal

from pydantic import BaseModel

from rejoinder.console.draft import YAML_SUFFIXES
from rejoinder.console.errors import CannotMeet
from rejoinder.console.openness import OPEN_SECTIONS, is_open
from rejoinder.console.spans import Item, line_end, read_spans
from rejoinder.model.application import NOTATIONS, SCHEMA_SUFFIXES
from rejoinder.model.calendars.declaring import ICALENDAR_SUFFIXES

_SHOWN = (*OPEN_SECTIONS, "functions", "include", "name", "time")


class DiffLine(BaseModel):
    change: Literal["same", "added", "removed"]
    number: int
    text: str | None  # null where it is withheld


class FileDifference(BaseModel):
    file: str
    hunks: list[list[DiffLine]]


def compare(
    before: Mapping[str, str],
    after: Mapping[str, str],
    secret_params: Collection[str] = (),
    opens_sources: bool = False,
) -> list[FileDifference]:
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    show = partial(_shown_lines, secret_params=secret_params, opens_sources=opens_sources)
    return [
        FileDifference(file=name, hunks=_hunks(before.get(name, ""), after.get(name, ""), partial(show, name)))
        for name in names
    ]


def _hunks(before: str, after: str, show: Callable[[str], list[str | None]]) -> list[list[DiffLine]]:
    old, new = show(before), show(after)
    hunks = []
    for group in SequenceMatcher(None, _lines(before), _lines(after), False).get_grouped_opcodes(2):
        lines = []
        for tag, first, last, new_first, new_last in group:
            if tag != "equal":
                lines += [DiffLine(change="removed", number=n + 1, text=old[n]) for n in range(first, last)]
            change: Literal["same", "added"] = "same" if tag == "equal" else "added"
            lines += [DiffLine(change=change, number=n + 1, text=new[n]) for n in range(new_first, new_last)]
        hunks.append(lines)
    return hunks


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shown_lines(name: str, text: str, secret_params: Collection[str], opens_sources: bool) -> list[str | None]:
    shown: list[str | None] = [*_lines(text)]
    if name.lower().endswith((*SCHEMA_SUFFIXES, *NOTATIONS, *ICALENDAR_SUFFIXES)) or name.startswith("tests/"):
        return shown
    try:
        roots = read_spans(text) if name.lower().endswith(YAML_SUFFIXES) else None
    except CannotMeet:
        roots = None
    if roots is None:  # Python, or whatever else a version holds
        return [None] * len(shown)
    for root in roots:
        closed = [item for item in root.items if item.name not in _SHOWN]
        if params := root.item("params"):
            closed += [item for item in params.content.items if item.name in secret_params]
        if sources := root.item("sources"):
            hidden = [item for item in sources.content.items if not is_open("sources", item.content.value, True)]
            closed += hidden if opens_sources and sources.content.items else [sources]
        for item in closed:
            for number in _lines_with_comments(item, text):
                if shown[number] and shown[number] != f"{item.name}:":
                    shown[number] = None
    return shown


def _lines_with_comments(item: Item, text: str) -> range:
    """An item's lines, and the comments above and below it."""
    lines = _lines(text)
    first, last = text.count("\n", 0, item.start), text.count("\n", 0, line_end(text, item.content.end))
    while first > 0 and lines[first - 1].lstrip()[:1] in ("", "#"):
        first -= 1
    while last + 1 < len(lines) and lines[last + 1].lstrip()[:1] in ("", "#"):
        last += 1
    return range(first, min(last + 1, len(lines)))
