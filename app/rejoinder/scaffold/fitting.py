"""Tries a draft on the records that it was made from, with the readers that the service uses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Protocol

from rejoinder.compiler.build import Compiled, compile_files
from rejoinder.model.times import NANOSECONDS, parse_time
from rejoinder.model.types import TIME, Event
from rejoinder.scaffold.drafts import ApplicationDraft, DraftAttribute
from rejoinder.scaffold.time_names import LIKELY, UNLIKELY, rank_of, suggests_a_time

_TRIED = 2000  # records, for each field that may be the time
_MOST_ROUNDS = 6
_PLAUSIBLE = range(parse_time("1900-01-01"), parse_time("2100-01-01"))
_OF_TIMES = ("timestamp", "date")


class Refusal(NamedTuple):
    where: str
    cause: str


class Records(Protocol):
    have_timestamps: bool  # of their own, beside their fields

    def read(self, compiled: Compiled) -> Iterator[Event | Refusal]:
        """As the one source of that application."""


def choose_time(draft: ApplicationDraft, records: Records) -> None:
    """The likeliest field by its name, among those that hold a time in nearly all records."""
    for candidate in sorted(_candidates(draft), key=_unlikeliness):
        if records.have_timestamps and (candidate.optional or rank_of(candidate.name) == UNLIKELY):
            continue
        may_count = candidate.type in ("int", "long", "double") and rank_of(candidate.name) < LIKELY
        for unit in (None, *NANOSECONDS) if may_count else (None,):
            if _holds_the_time(replace(draft, time=candidate, time_unit=unit), records):
                draft.time, draft.time_unit = candidate, unit
                draft.remarks += [f"The `unit` of `{candidate.path}` is a guess."] if unit else []
                return


def _unlikeliness(candidate: DraftAttribute) -> tuple[bool, int, bool]:
    return candidate.optional, rank_of(candidate.name), candidate.type != "timestamp"


def _holds_the_time(draft: ApplicationDraft, records: Records) -> bool:
    assert draft.time
    tried = list(islice(records.read(compile_files(draft.files)), _TRIED))
    missed = [one for one in tried if isinstance(one, Refusal) and one.cause.startswith(f"`{draft.time.path}`")]
    if draft.time_unit and any(one[TIME] not in _PLAUSIBLE for one in tried if not isinstance(one, Refusal)):
        return False
    return len(missed) <= max(len(tried) // 10, min(len(tried) // 3, 2)) and bool(tried or draft.time.type in _OF_TIMES)


def _candidates(draft: ApplicationDraft) -> list[DraftAttribute]:
    """Those that every type of the source has."""
    types = compile_files(draft.files).application.types
    kinds = [kind for name in draft.read.values() if (kind := types.get(name))]
    drafted = {attribute.name: attribute for attribute in draft.attributes()}
    found = []
    for name, attribute in kinds[0].attributes.items():
        of = attribute.type
        may_hold = of.kind in _OF_TIMES or (suggests_a_time(name) and (of.is_number or of.kind == "string"))
        if may_hold and all(name in kind.attributes for kind in kinds):
            declared = DraftAttribute(name, of.kind, False, name)
            found.append(drafted.get(name, declared))
    return found


def widen(draft: ApplicationDraft, records: Records) -> list[Refusal]:
    """Makes text of each attribute that refuses a value, or else leaves it out. Gives what is still refused."""
    for _ in range(_MOST_ROUNDS):
        refused = [one for one in records.read(compile_files(draft.files)) if isinstance(one, Refusal)]
        names = {found[1] for one in refused if (found := re.match(r"`(\w+)", one.cause))}
        blamed = [one for one in draft.attributes() if one.name in names and one != draft.time]
        if not blamed:
            break
        for attribute in blamed:
            _widen(draft, attribute)
    return refused


def _widen(draft: ApplicationDraft, attribute: DraftAttribute) -> None:
    if attribute.written_type != "optional<string>":
        attribute.type, attribute.optional, attribute.time_format = "string", True, None
        return
    for kind in draft.types.values():
        kind.attributes = [other for other in kind.attributes if other is not attribute]
    draft.remarks.append(f"`{attribute.path}` is left out, since no one type takes its values.")
