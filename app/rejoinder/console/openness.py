"""Which declarations the page may see and change. The others say where data goes and which code runs."""

from collections.abc import Iterator
from typing import Literal, get_args

from rejoinder.console.errors import CannotMeet
from rejoinder.console.spans import Value
from rejoinder.model.calendars.declaring import ICALENDAR_SUFFIXES

OpenSection = Literal[
    "rules",
    "patterns",
    "actions",
    "correlations",
    "events",
    "measures",
    "entities",
    "params",
    "calendars",
    "sources",
    "tests",
]
OPEN_SECTIONS: tuple[OpenSection, ...] = get_args(OpenSection)


def is_open(section: str, value: Value, opens_sources: bool) -> bool:
    """A source is closed if it names a file, takes POSTs or reads the environment."""
    if section != "sources":
        return section in OPEN_SECTIONS
    texts = [text for _, text in _scalars(value)]
    has_adapter = isinstance(value, dict) and not value.keys().isdisjoint(("file", "http"))
    return opens_sources and not has_adapter and not any("${" in text for text in texts)


def require_open(section: str, name: str, before: Value | None, after: Value | None, opens_sources: bool) -> None:
    if section == "sources" and not opens_sources:
        raise CannotMeet("A console that people sign in to changes no source. Edit the file itself.", 403)
    if not all(is_open(section, value, opens_sources) for value in (before, after) if value is not None):
        raise CannotMeet(f"`{name}` has `file`, `http` or `${{env:…}}`, so it can be changed only in the files", 403)
    if section == "calendars" and (added := _files_in(after or "") - _files_in(before or "")):
        raise CannotMeet(f"A calendar's file, such as {min(added)}, can be named only in the files", 403)


def _files_in(calendar: Value) -> set[str]:
    holidays = calendar.get("holidays", "") if isinstance(calendar, dict) else ""
    return {text for key, text in _scalars(holidays) if key == "file" or text.lower().endswith(ICALENDAR_SUFFIXES)}


def _scalars(value: Value, key: str = "") -> Iterator[tuple[str, str]]:
    """Each with the key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for inner in value:
            yield from _scalars(inner, key)
    else:
        for name, inner in value.items():
            yield from _scalars(inner, name)
