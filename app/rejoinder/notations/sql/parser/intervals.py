"""Reads lengths of time."""

import re
from decimal import Decimal

from lark import Token

from rejoinder.expressions.syntax import Syntax
from rejoinder.model import times
from rejoinder.model.problems import Mistake, Place
from rejoinder.notations.sql.parser.tokens import MONTHS, UNITS

_FIELDS = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"]


def read_interval(tokens: list[Token], place: Place) -> Syntax:
    written = tokens[0].strip("' ")
    sign, written = -1 if written.startswith("-") else 1, re.sub("^[-+]", "", written)
    units = [token.upper() for token in tokens[1:] if token.type in ("UNIT", "NAME")]
    units, counts = _fields(units, written, place) if units[1:] else (units, [written])
    parts = list(zip(counts, units or [""], strict=True))
    if not units or units[0] not in MONTHS:
        return Syntax("duration", place, sign * sum(read_duration(f"{count} {unit}", place) for count, unit in parts))
    if not all(re.fullmatch("[0-9]{1,6}", count) for count in counts):
        raise Mistake("months and years are counted in whole numbers", place)
    return Syntax("months", place, sign * sum(int(count) * MONTHS[unit] for count, unit in parts))


def _fields(ends: list[str], written: str, place: Place) -> tuple[list[str], list[str]]:
    """The units and the counts of an interval such as '1:30' HOUR TO MINUTE."""
    first, last = (_FIELDS.index(unit) if unit in _FIELDS else -1 for unit in ends)
    units, counts = _FIELDS[first : last + 1], re.split("[ :-]", written)
    if first < 0 or len(units) != len(counts) or {"MONTH", "DAY"} <= set(units):
        raise Mistake("this is not a duration", place, "write INTERVAL '1:30' HOUR TO MINUTE")
    return units, counts


def read_duration(written: str, place: Place) -> int:
    found = re.fullmatch(r" *([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}) *([A-Za-z]+) *", written)
    if found and found[2].upper() in UNITS:
        if (duration := round(Decimal(found[1]) * UNITS[found[2].upper()])) > times.LONGEST:
            raise Mistake("this is longer than 10,000 years", place)
        return duration
    try:
        return times.parse_duration(written.replace(" ", ""))
    except ValueError:
        raise Mistake("this is not a duration", place, "write 10 MINUTES, INTERVAL '10' MINUTE or 10m") from None
