"""Turns Protobuf's own JSON spelling of a value into Rejoinder's. Anything else is left as it is."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from rejoinder.model.proto.well_known import JSON_MESSAGES, WELL_KNOWN, fill_from_json

ANY = "google.protobuf.Any"
_NUMBER = re.compile(r"-?(\d{1,400}(\.\d{1,400})?([eE][-+]?\d{1,3})?|Infinity)|NaN", re.ASCII)
_SECONDS = re.compile(r"-?\d{1,12}(\.\d{1,9})?s", re.ASCII)
_FROM_URL_SAFE = str.maketrans("-_", "+/")


def number(value: Any) -> Any:
    return Decimal(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value


def base64(value: Any) -> Any:
    return value.translate(_FROM_URL_SAFE) + "=" * (-len(value) % 4) if isinstance(value, str) else value


def symbol(enum: Any, value: Any) -> Any:
    """An enum's value may be given as its number, or by an alias."""
    if isinstance(value, str) and value.isascii() and value in enum.values_by_name:
        value = enum.values_by_name[value].number
    return next((one.name for one in enum.values if one.number == value), value) if type(value) is int else value


def well_known(descriptor: Any, value: Any) -> Any:
    name = descriptor.full_name
    if value is None:
        return None
    if name in JSON_MESSAGES:
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
    elif name == "google.protobuf.Duration":
        return Decimal(value[:-1]) if isinstance(value, str) and _SECONDS.fullmatch(value) else value
    elif not isinstance(value, str if name == "google.protobuf.FieldMask" else dict):
        return value
    return WELL_KNOWN[name].read(_parse(descriptor, value))


def any_message(descriptor: Any, value: Any) -> Any:
    if not (isinstance(value, dict) and "@type" in value):
        return value
    message = _parse(descriptor, value)
    return {"type_url": message.type_url, "value": message.value}


def _parse(descriptor: Any, value: Any) -> Any:
    message = GetMessageClass(descriptor)()
    fill_from_json(message, value)
    return message
