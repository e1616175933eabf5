"""Tests that a computed value fits the attribute that will hold it."""

from collections.abc import Callable
from math import isfinite
from typing import Any, NoReturn

from rejoinder.kernel.failures import CannotDo, check_size
from rejoinder.model import times, values
from rejoinder.model.types import Type

_GREATEST = {"float": 3.4028234663852886e38, "double": float("inf")}
_RANGES = values.WHOLE_RANGES | {
    "timestamp": range(times.FIRST, times.LAST + 1),
    "duration": range(-times.LONGEST, times.LONGEST + 1),
}


def missing(name: str) -> NoReturn:
    raise CannotDo(f"`{name}` is null")


def always_fits(kind: Type) -> bool:
    """Whether every value of its kind does, null apart."""
    plain = kind.kind in ("string", "bytes") and not (kind.symbols or kind.uuid or kind.size is not None)
    return plain or kind.kind in ("boolean", "date", "null")


def fit(value: Any, kind: Type, name: str, is_part: bool = False) -> Any:
    """The value, with a decimal rounded to the type's places. Raises CannotDo."""
    if value is None:
        return None if kind.optional else missing(name)
    of = kind.kind
    if of in _RANGES:
        if value not in _RANGES[of]:
            raise CannotDo(f"`{name}` overflows {of}")
    elif of in _GREATEST:
        if not isfinite(value) or abs(value) > _GREATEST[of]:
            raise CannotDo(f"`{name}` overflows {of}")
    elif of in ("list", "map", "union") or kind.record:
        if not is_part:
            check_size(value)
        return _fit_parts(value, kind, name)
    elif of == "decimal":
        return _or_cannot(values.fit_decimal, kind, value, name)
    elif not always_fits(kind):
        return _or_cannot(values.read, kind, value, name)
    return value


def _fit_parts(value: Any, kind: Type, name: str) -> Any:
    if kind.record:
        return {key: fit(value[key], a.type, f"{name}.{key}", True) for key, a in kind.record.attributes.items()}
    if kind.kind == "list":
        return [fit(item, kind.item, name, True) for item in value]
    if kind.kind == "map":
        return {fit(key, kind.members[0], name, True): fit(item, kind.item, name, True) for key, item in value.items()}
    return [value[0], fit(value[1], kind.members[value[0]], name, True)]


def _or_cannot(read: Callable[[Type, Any], Any], kind: Type, value: Any, name: str) -> Any:
    try:
        return read(kind, value)
    except values.BadValue as error:
        raise CannotDo(f"`{name}`: {error}") from None
    except ArithmeticError:
        raise CannotDo(f"`{name}` overflows {kind.required()}") from None
