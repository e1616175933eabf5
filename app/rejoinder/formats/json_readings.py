"""Takes JSON as loggers write it to the form that a type has, wherever that leaves only one reading."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

from rejoinder.formats.json_keys import in_another_case, with_dotted_members
from rejoinder.model.types import EventType, Type
from rejoinder.model.values import BadValue

_NUMBER = re.compile(r"[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,3})?|NaN|[-+]?Inf(inity)?", re.ASCII)
_CLOCK = re.compile(r"(-?)(?:(\d{1,7})\.)?(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)", re.ASCII)
_ISO = re.compile(r"(-?)P(?=.*\d)(?:(\d{1,7})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:([\d]{1,12}(?:\.\d{1,9})?)S)?)?")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def seconds_in(text: str) -> Decimal | None:
    """Of `1:30:00`, .NET's `2.01:30:00` and ISO 8601's `PT1H30M`."""
    found = _CLOCK.fullmatch(text) or _ISO.fullmatch(text)
    if not found:
        return None
    days, hours, minutes, seconds = (Decimal(part or 0) for part in found.groups()[1:])
    total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return -total if found[1] else total


@lru_cache(1024)
def holds_records(kind: Type) -> bool:
    return bool(kind.record) or (kind.kind in ("list", "map") and holds_records(kind.item))


def with_own_keys(kind: Type, value: Any) -> Any:
    """The value, with the keys of each record in it spelt as its attributes are. Raises BadValue."""
    if kind.kind == "list" and type(value) is list:
        return [with_own_keys(kind.item, item) for item in value]
    if kind.kind == "list":
        return with_own_keys(kind.item, value)
    if kind.kind == "map" and type(value) is dict:
        return {key: with_own_keys(kind.item, item) for key, item in value.items()}
    return _record(kind.record, value) if kind.record and type(value) is dict else value


def with_field_names(kind: EventType, value: dict[str, Any]) -> dict[str, Any]:
    """Protobuf's JSON has `orderId` for the field `order_id`. This adds the latter, also in the records inside."""
    own = dict(value)
    for name, attribute in kind.attributes.items():
        if attribute.json_name and name not in value and attribute.json_name in value:
            own[name] = value[attribute.json_name]
        if attribute.type.record and type(own.get(name)) is dict:
            own[name] = with_field_names(attribute.type.record, own[name])
    return own


def _record(kind: EventType, value: dict[str, Any]) -> dict[str, Any]:
    attributes = kind.attributes
    if kind.has_json_names:
        value = with_field_names(kind, value)
    has_others = not value.keys() <= attributes.keys()
    own = dict(value)
    for name, attribute in attributes.items():
        held = attribute.type
        try:
            if has_others and name not in value and (found := in_another_case(value, (name,), attributes)):
                own[name] = found.value
            if has_others and takes_members(held) and (whole := with_dotted_members(own.get(name), value, [name])):
                own[name] = whole
            if name in own and not held.is_scalar:
                own[name] = with_own_keys(held, own[name])
        except BadValue as error:
            raise error.inside("." + name) from None
    return own


def takes_members(kind: Type) -> bool:
    return bool(kind.record) or kind.kind == "map"


def loosened(kind: Type, value: Any) -> Any:
    """What has no reading is left as it is, for `values.read` to word the error."""
    if value is None or kind.kind == "union":
        return value
    if kind.kind == "string":
        return str(value) if type(value) is int else value
    if value == "" and kind.optional and kind.kind != "bytes":
        return None
    if kind.kind == "list":
        if type(value) is list:
            return [loosened(kind.item, item) for item in value]
        is_one = (type(value) is dict) == takes_members(kind.item) and value != "" and kind.item.kind != "list"
        return [loosened(kind.item, value)] if is_one else value
    if type(value) is dict and kind.kind == "map":
        return {key: loosened(kind.item, item) for key, item in value.items()}
    if type(value) is dict and kind.record:
        known = kind.record.attributes
        return {name: loosened(known[name].type, part) for name, part in value.items() if name in known}
    if kind.kind == "boolean" and type(value) in (str, int):
        return _TRUTHS.get(str(value).strip().lower(), value)
    return _from_text(kind, value) if type(value) is str else value


def _from_text(kind: Type, text: str) -> Any:
    if (kind.is_number or kind.kind in ("duration", "timestamp")) and _NUMBER.fullmatch(text.strip()):
        return Decimal(text)
    seconds = seconds_in(text.strip()) if kind.kind == "duration" else None
    return text if seconds is None else seconds
