"""Reads a time by a source's `format`: `strptime`, but for years, zones and fractions as logs have them."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import lru_cache

from rejoinder.model import zones
from rejoinder.model.time_spellings import LEAP_YEAR, NoYear

_LONGEST = 200
_BEYOND_MICROSECONDS = re.compile(r"(?<=[.,]\d{6})\d+", re.ASCII)
_YEARS = frozenset("cGxyY")
_WORD = re.compile(r"[A-Za-z]+")


def parse(text: str, pattern: str, zone: tzinfo, year: int | None = None) -> datetime:
    """As `parse_datetime` does for a text without a format."""
    used = _directives(pattern)
    lacks_year = used.isdisjoint(_YEARS)
    whole = _BEYOND_MICROSECONDS.sub("", text[:_LONGEST]) if "f" in used else text[:_LONGEST]
    layout = pattern
    if lacks_year:
        whole, layout = f"{year or LEAP_YEAR:04} {whole}", f"%Y {pattern}"
    try:
        moment, abbreviation = (
            _with_abbreviation(whole, layout) if "Z" in used else (datetime.strptime(whole, layout), "")
        )
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not a time in the format {pattern!r}") from None
    if lacks_year and not year:
        raise NoYear(text, moment.replace(tzinfo=None))
    if abbreviation and not moment.tzinfo:
        return moment.replace(tzinfo=zones.from_abbreviation(abbreviation, moment, zone))
    return moment


@lru_cache(256)
def _directives(pattern: str) -> frozenset[str]:
    return frozenset(re.findall("%(.?)", pattern))


def _with_abbreviation(text: str, layout: str) -> tuple[datetime, str]:
    for word in filter(zones.is_abbreviation, _WORD.findall(text)):
        with suppress(ValueError):
            return datetime.strptime(text, _with_zone(layout, word)), word
    raise ValueError(text)


def _with_zone(layout: str, abbreviation: str) -> str:
    """What `strptime` itself takes for `%Z` depends on the host."""
    return re.sub("%.", lambda found: abbreviation if found[0] == "%Z" else found[0], layout)
