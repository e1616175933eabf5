"""JSON on the general path: exact fractions, and errors that say where."""

import json
from decimal import Decimal
from typing import Any

from rejoinder.formats.json_readings import holds_records, loosened, with_own_keys
from rejoinder.formats.limits import check_nesting, too_deep
from rejoinder.model import values
from rejoinder.model.types import Type
from rejoinder.model.values import BadValue

_decode = json.JSONDecoder(parse_float=Decimal).decode


def parse(data: bytes | str) -> Any:
    """Bytes that are not UTF-8 are kept as lone surrogates, so they spoil only an attribute that holds them."""
    text = data if isinstance(data, str) else data.decode("utf-8", "surrogateescape")
    try:
        return _decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise BadValue(f"not JSON: {cause[0].lower()}{cause[1:]} at character {error.pos + 1}") from None
    except RecursionError:
        raise too_deep() from None
    except (ValueError, ArithmeticError):
        raise BadValue("a number in the record has too many digits") from None


def read(kind: Type, value: Any) -> Any:
    if not kind.is_scalar:
        check_nesting(value)
        value = with_own_keys(kind, value) if holds_records(kind) else value
    try:
        return values.read(kind, value)
    except BadValue:
        return values.read(kind, loosened(kind, value))
