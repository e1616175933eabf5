"""Time zones as people and logs name them."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_BY_MINUTES = {
    -600: "HST",
    -540: "AKST HDT",
    -480: "PST AKDT",
    -420: "MST PDT",
    -360: "MDT",
    -300: "EST CDT",
    -240: "EDT",
    -210: "NST",
    -180: "ADT BRT ART",
    -150: "NDT",
    0: "Z UT UTC GMT WET",
    60: "CET MET MEZ WEST BST WAT",
    120: "CEST MEST MESZ EET SAST CAT",
    180: "EEST MSK EAT IDT TRT",
    300: "PKT",
    345: "NPT",
    420: "WIB ICT",
    480: "HKT SGT AWST PHT MYT WITA",
    540: "JST KST WIT",
    570: "ACST",
    600: "AEST CHST",
    630: "ACDT",
    660: "AEDT",
    720: "NZST",
    780: "NZDT",
}
_OFFSETS = {name: timedelta(minutes=minutes) for minutes, names in _BY_MINUTES.items() for name in names.split()}
_AMBIGUOUS = {
    "CST": "America/Chicago or Asia/Shanghai",
    "IST": "Asia/Kolkata, Europe/Dublin or Asia/Jerusalem",
    "AST": "America/Halifax or Asia/Riyadh",
    "GST": "Asia/Dubai or Atlantic/South_Georgia",
    "SST": "Pacific/Pago_Pago or Asia/Singapore",
}
# The time zone database gives these zones a number in place of the abbreviation that their people write.
_UNNAMED = {"AST": (3,), "GST": (4, -2), "SST": (8,)}
_OFFSET = re.compile(r"([-+])(\d\d?)(?::?([0-5]\d)(?::([0-5]\d))?)?", re.ASCII)


class UnclearZone(ValueError):
    pass


def find_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UnclearZone(f"`{name}` is not a time zone such as Europe/Vienna") from None


def from_offset(text: str) -> tzinfo:
    """Reads `+01:00`, `+0100`, `+01` and `+1`."""
    found = _OFFSET.fullmatch(text)
    if not found:
        raise ValueError(text)
    hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
    offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return timezone(-offset if found[1] == "-" else offset)


def is_abbreviation(word: str) -> bool:
    return word.upper() in _OFFSETS or word.upper() in _AMBIGUOUS


def from_abbreviation(word: str, moment: datetime, zone: tzinfo) -> tzinfo:
    """What `zone` means by it in that year, else what it means everywhere."""
    name = word.upper()
    for local in (moment, moment.replace(fold=1), datetime(moment.year, 1, 15), datetime(moment.year, 7, 15)):
        offset = zone.utcoffset(local)
        is_unnamed = any(offset == timedelta(hours=hours) for hours in _UNNAMED.get(name, ()))
        if offset is not None and (is_unnamed or (zone.tzname(local) or "").upper() == name):
            return timezone(offset)
    if name in _OFFSETS:
        return timezone(_OFFSETS[name])
    if name in _AMBIGUOUS:
        raise UnclearZone(f"`{name}` is ambiguous; give the source's `time` a `zone` such as {_AMBIGUOUS[name]}")
    raise UnclearZone(f"`{name}` is not a known abbreviation of a time zone")
