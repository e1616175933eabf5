"""Brings stored values and events from the types of one version to those of the next."""

from collections.abc import Callable
from typing import Any, TypeAlias

from rejoinder.expressions.tree import Binder, Expr
from rejoinder.model.types import FIRST_ATTRIBUTE, Event, EventType, Type

Convert: TypeAlias = Callable[[Any], Any]
_WIDER = {"int": ("long", "float", "double"), "long": ("double",), "float": ("double",)}


class Unfit(Exception):
    """What is stored cannot be carried over. The message says why, for users."""


def same(value: Any) -> Any:
    return value


def converter(old: Type, new: Type, around: tuple[str, ...] = ()) -> Convert:
    """Gives `same` itself where nothing needs doing. Null stays null. Raises Unfit."""
    convert = _converter(old, new, around)
    return same if convert is same else lambda value: None if value is None else convert(value)


def _converter(old: Type, new: Type, around: tuple[str, ...]) -> Convert:
    if old.kind == "null":
        return same
    if new.kind in _WIDER.get(old.kind, ()):
        return float if old.is_whole and not new.is_whole else same
    if old.kind != new.kind or _is_narrower(new, old):
        raise Unfit(f"{old} becomes {new}")
    if old.record and new.record:
        return _record_converter(old.record, new.record, around)
    parts = [_strict(*pair, around) for pair in zip(old.members, new.members, strict=False)]
    if all(part is same for part in parts):
        return same
    if old.kind == "list":
        return lambda items: list(map(parts[0], items))
    if old.kind == "map":
        return lambda entries: {parts[0](key): parts[1](value) for key, value in entries.items()}
    return lambda union: [union[0], parts[union[0]](union[1])]


def _is_narrower(new: Type, old: Type) -> bool:
    fewer_digits = new.scale < old.scale or new.precision - new.scale < old.precision - old.scale
    return len(new.members) < len(old.members) or bool(new.precision and fewer_digits)


def _strict(old: Type, new: Type, around: tuple[str, ...] = ()) -> Convert:
    if old.optional and not new.optional:
        raise Unfit(f"{old} becomes {new}")
    return converter(old, new, around)


def _record_converter(old: EventType, new: EventType, around: tuple[str, ...]) -> Convert:
    if old.name in around:  # a record that holds its own kind
        if {n: str(a.type) for n, a in old.attributes.items()} == {n: str(a.type) for n, a in new.attributes.items()}:
            return same
        return lambda record: _record_converter(old, new, ())(record)
    parts = _attribute_converters(old, new, (*around, old.name))
    if list(old.attributes) == list(new.attributes) and all(part is same for part in parts.values()):
        return same
    return lambda record: {n: parts[n](record[n]) if n in parts else a.default for n, a in new.attributes.items()}


def _attribute_converters(old: EventType, new: EventType, around: tuple[str, ...] = ()) -> dict[str, Convert]:
    parts = {}
    for name, attribute in new.attributes.items():
        if name in old.attributes:
            try:
                parts[name] = _strict(old.attributes[name].type, attribute.type, around)
            except Unfit as why:
                raise Unfit(f"in {new.name}.{name}, {why}") from None
        elif attribute.required:
            raise Unfit(f"{new.name} gains `{name}`, which is neither optional nor has a default")
    return parts


def event_converter(old: EventType, new: EventType) -> Callable[[Event], Event]:
    """Raises Unfit."""
    parts = _attribute_converters(old, new)
    steps = [(parts.get(n), old.position(n) if n in parts else 0, a.default) for n, a in new.attributes.items()]
    return lambda event: (*event[:FIRST_ATTRIBUTE], *(part(event[at]) if part else value for part, at, value in steps))


def fingerprint(expr: Expr) -> tuple[Any, ...]:
    """Equal for expressions of two versions that work out the same from the same fields."""
    value: Any = expr.value
    if expr.op == "field":
        binder: Binder = value[0]
        value = "" if binder.event_type else binder.label, value[1]
    elif expr.op == "object":
        value = value[0].name, value[1]
    elif expr.op in ("local", "each"):
        value = None
    elif callable(value):
        value = getattr(value, "__name__", type(value).__name__)
    return expr.op, value, "long" if expr.type.is_whole else expr.type.kind, [fingerprint(part) for part in expr.args]
