"""What operators and conversions call. No argument is null, and what has no answer gives null rather than raising."""

import json
import math
from collections.abc import Callable, Iterable
from decimal import Context, Decimal
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from rejoinder.kernel.failures import MOST_SIZE, CannotDo, check_size, too_large
from rejoinder.kernel.packing import pack
from rejoinder.model import times, values
from rejoinder.model.types import Type
from rejoinder.model.values import EXACT

P = ParamSpec("P")
R = TypeVar("R")
_QUOTIENTS = Context(prec=34)

exact_add, exact_subtract, exact_multiply = EXACT.add, EXACT.subtract, EXACT.multiply
exact_negate = EXACT.minus


def or_null(function: Callable[P, R]) -> Callable[P, R | None]:
    @wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> R | None:
        try:
            return function(*arguments, **keywords)
        except (ValueError, ArithmeticError):
            return None

    return guarded


def all_of(*conditions: bool | None) -> bool | None:
    return False if False in conditions else None if None in conditions else True


def any_of(*conditions: bool | None) -> bool | None:
    return True if True in conditions else None if None in conditions else False


def is_in(value: Any, items: list[Any]) -> bool | None:
    return True if value in items else None if None in items else False


def divide(a: Any, b: Any) -> Any:
    try:
        return a / b
    except ArithmeticError:
        return None


def exact_divide(a: Any, b: Any) -> Decimal | None:
    return _QUOTIENTS.divide(a, b) if b else None


@or_null
def remainder(a: Any, b: Any) -> Any:
    """Takes the dividend's sign, as in SQL."""
    if isinstance(a, Decimal):
        return EXACT.remainder(a, b)
    return math.fmod(a, b) if isinstance(a, float) else a % abs(b) if a >= 0 else -(-a % abs(b))


@or_null
def scale_duration(duration: int, factor: Any) -> int | None:
    scaled: int = round(duration * factor)
    return scaled if abs(scaled) <= times.LONGEST else None


@or_null
def divide_duration(duration: int, divisor: Any) -> int | None:
    scaled: int = round(EXACT.create_decimal(duration) / divisor if type(divisor) is int else duration / divisor)
    return scaled if abs(scaled) <= times.LONGEST else None


def mean(total: Any, count: int, kind: str) -> Any:
    if kind == "duration":
        return (2 * total + count) // (2 * count)
    return exact_divide(total, count) if kind == "decimal" else divide(total, count)


def as_count(value: float) -> int:
    if not float(value).is_integer():
        raise CannotDo(f"a measure gives {value}, where a whole number is needed")
    return int(value)


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def to_decimal(value: float) -> Decimal | None:
    return Decimal(repr(value)) if math.isfinite(value) else None


def record(names: tuple[Any, ...], parts: list[Any]) -> dict[Any, Any]:
    return dict(zip(names, parts, strict=True))


@or_null
def to_text(value: Any, kind: Type) -> str:
    if kind.kind == "duration":
        return times.format_duration(value)
    if kind.kind == "union":
        return to_text(value[1], kind.members[value[0]]) or ""
    if kind.may_count and float(value).is_integer():
        return str(int(value))
    if not kind.is_scalar:
        check_size(value)
    plain = values.write(kind, value)
    return plain if isinstance(plain, str) else _as_json(plain)


def _as_json(plain: Any) -> str:
    """Only numbers that are very large or very small have an exponent."""
    if isinstance(plain, list):
        return f"[{', '.join(map(_as_json, plain))}]"
    if isinstance(plain, dict):
        return f"{{{', '.join(f'{_as_json(key)}: {_as_json(item)}' for key, item in plain.items())}}}"
    if isinstance(plain, float) and 1e-15 <= abs(plain) < 1e21:
        digits = format(Decimal(repr(plain)), "f")
        return digits if "." in digits else digits + ".0"
    return json.dumps(plain, ensure_ascii=False)


def joined(first: Any, second: Any) -> Any:
    """Two texts or two lists."""
    if len(first) + len(second) > MOST_SIZE:
        raise too_large()
    return first + second


def item_at(items: list[Any], index: int) -> Any:
    return items[index] if -len(items) <= index < len(items) else None


def branch(value: list[Any], indexes: tuple[int, ...]) -> Any:
    """A union's value, if it is in one of these branches."""
    return value[1] if value[0] in indexes else None


def distinct(items: Iterable[Any]) -> list[Any]:
    seen: dict[Any, Any] = {}
    for item in items:
        seen.setdefault(pack(item) if isinstance(item, list | dict) else item, item)
    return list(seen.values())


def frozen(value: Any) -> Any:
    """A value that can be hashed, sorted and stored, and is the very same for all values equal to this one."""
    kind = type(value)
    if kind is float:
        return value + 0.0 if value == value else "NaN"  # the sum drops the sign of a zero
    if kind is Decimal:
        return decimal_key(value)
    if kind is dict:
        return tuple(sorted((frozen(key), frozen(item)) for key, item in value.items()))
    return tuple(map(frozen, value)) if kind in (list, tuple) else value


def real_key(number: float) -> float:
    if number != number:
        raise CannotDo("a key is not a number (NaN)")
    return number + 0.0  # no negative zero


def decimal_key(number: Decimal) -> Decimal:
    """Equal decimals must pack alike."""
    return EXACT.plus(EXACT.normalize(number))
