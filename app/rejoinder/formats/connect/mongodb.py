"""MongoDB's documents, which Debezium writes as text in extended JSON."""

import re
from decimal import Decimal
from typing import Any
from uuid import UUID

from rejoinder.formats.connect import temporal
from rejoinder.formats.connect.described import DescribedField, Meant
from rejoinder.formats.connect.meanings import BINARY, DECIMAL, JSON, Meaning, parse_column
from rejoinder.model import values
from rejoinder.model.types import BYTES
from rejoinder.model.values import BadValue

_TEXT = Meaning(JSON)
_UUID_SUBTYPES = ("04", "4")
_WHOLE = re.compile(r"-?\d{1,19}", re.ASCII)


def document(text: str) -> Meant | None:
    """None unless the text is that of an object. Its `_id` is also its `id`, as in the key."""
    if not text.startswith("{"):
        return None
    try:
        fields = _marked(parse_column(text))
    except BadValue as error:
        return Meant(_TEXT, text, error)
    if type(fields) is dict and "_id" in fields:
        if type(fields["_id"]) is int:  # as in the key, it may be read as text or as a number
            fields["_id"] = Meant(_TEXT, str(fields["_id"]))
        fields.setdefault("id", fields["_id"])
    return Meant(_TEXT, text, fields)


def key(text: Any) -> DescribedField | None:
    """For a key whose one field, `id`, holds that text. None if it is no document's id."""
    if type(text) is not str:
        return None
    if _WHOLE.fullmatch(text):
        identity = Meant(_TEXT, text)
    elif text.startswith(('"', '{"')):
        try:
            identity = _marked(parse_column(text))
        except BadValue:
            return None
    else:
        return None
    return DescribedField({"id": identity, "_id": identity})


def _marked(value: Any) -> Any:
    if type(value) is list:
        return list(map(_marked, value))
    if type(value) is not dict:
        return value
    if len(value) <= 2 and (name := next((name for name in value if name in _TYPES), None)):
        try:
            return _TYPES[name](value[name], value)
        except (ValueError, TypeError, LookupError, ArithmeticError):
            raise BadValue(f"the document has a `{name}` that is not extended JSON") from None
    return {name: _marked(part) for name, part in value.items()}


def _date(written: Any, whole: dict[str, Any]) -> Meant:
    if type(written) is str:
        return Meant(Meaning(temporal.ZONED_TIMESTAMP), written)
    return Meant(Meaning(temporal.TIMESTAMP), _marked(written))


def _decimal(written: Any, whole: dict[str, Any]) -> Meant | None:
    number = Decimal(str(written))
    return Meant(Meaning(DECIMAL), number) if number.is_finite() else None


def _binary(written: Any, whole: dict[str, Any]) -> Meant | str:
    is_legacy = type(written) is str
    text, subtype = (written, whole.get("$type")) if is_legacy else (written["base64"], written["subType"])
    return str(UUID(bytes=values.read(BYTES, text))) if subtype in _UUID_SUBTYPES else Meant(Meaning(BINARY), text)


_TYPES: dict[str, Any] = {
    **dict.fromkeys(("$oid", "$uuid", "$symbol", "$code", "$regex"), lambda written, whole: written),
    **dict.fromkeys(("$numberInt", "$numberLong"), lambda written, whole: int(str(written))),
    "$numberDouble": lambda written, whole: float(written),
    "$numberDecimal": _decimal,
    "$date": _date,
    "$timestamp": lambda written, whole: Meant(Meaning(temporal.TIMESTAMP), int(str(written["t"])) * 1000),
    "$binary": _binary,
    "$regularExpression": lambda written, whole: written["pattern"],
    "$undefined": lambda written, whole: None,
}
