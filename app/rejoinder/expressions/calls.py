"""The types of functions."""

from collections.abc import Callable
from typing import Any

from rejoinder.expressions import functions as f
from rejoinder.expressions.conversions import adapt, as_text, convert, describe, unify
from rejoinder.expressions.tree import Expr, apply, const, operation
from rejoinder.model.problems import Mistake, Place, nearest
from rejoinder.model.times import SECOND
from rejoinder.model.types import BOOLEAN, DECIMAL, DOUBLE, DURATION, LONG, STRING, TIMESTAMP, Type, list_of

FOLDS = ("count", "sum", "avg", "min", "max", "first", "last", "count_distinct", "collect", "any", "all")
# By name: the function, its result, its parameters, and how many of those may be left out.
_PLAIN: dict[str, tuple[Callable[..., Any], Type, tuple[Type, ...], int]] = {
    "sqrt": (f.sqrt, DOUBLE.or_null(), (DOUBLE,), 0),
    "lower": (str.lower, STRING, (STRING,), 0),
    "upper": (str.upper, STRING, (STRING,), 0),
    "trim": (str.strip, STRING, (STRING,), 0),
    "split": (f.split, list_of(STRING), (STRING, STRING), 0),
    "replace": (f.replaced, STRING, (STRING, STRING, STRING), 0),
    "starts_with": (str.startswith, BOOLEAN, (STRING, STRING), 0),
    "ends_with": (str.endswith, BOOLEAN, (STRING, STRING), 0),
    "matches": (f.matches, BOOLEAN.or_null(), (STRING, STRING), 0),
    "in_cidr": (f.in_cidr, BOOLEAN.or_null(), (STRING, STRING), 0),
    "distance_km": (f.distance_km, DOUBLE.or_null(), (DOUBLE,) * 4, 0),
    "hour": (f.hour, LONG.or_null(), (TIMESTAMP, STRING), 1),
    "weekday": (f.weekday, LONG.or_null(), (TIMESTAMP, STRING), 1),
    "format_time": (f.format_time, STRING.or_null(), (TIMESTAMP, STRING, STRING), 1),
}
# Constant arguments that can be tried out now: by name, the argument's place and what tries it.
_TRIED: dict[str, tuple[int, Callable[[str], Any]]] = {
    "matches": (1, f.pattern),
    "in_cidr": (1, f.network),
    "hour": (1, f.zone),
    "weekday": (1, f.zone),
    "format_time": (2, f.zone),
}
_OF_ONE = ("abs", "floor", "ceil", "len", "string", "int", "double", "timestamp", "seconds", "distinct")
NAMES = (*_PLAIN, *_OF_ONE, *FOLDS, "round", "least", "greatest", "coalesce", "contains")
NAMES += ("time", "id", "type", "now", "exists")  # the checker's own


def call(name: str, arguments: list[Expr], place: Place) -> Expr:
    """A function of values. A fold here is of a list, not of a session."""
    if name in _PLAIN:
        return _plain(name, arguments, place)
    if name in _OF_ONE or name in FOLDS:
        count_arguments(name, arguments, 1, 1, place)
        return _fold(name, arguments[0], place) if name in FOLDS else _of_one(name, arguments[0], place)
    if name == "round":
        count_arguments(name, arguments, 1, 2, place)
        number = _number(name, arguments[0], place)
        if len(arguments) == 1:
            return apply(f.round_whole, LONG.or_null(), number)
        return apply(f.round_to, _widened(number.type).or_null(), number, convert(arguments[1], LONG, place))
    if name in ("least", "greatest", "coalesce"):
        count_arguments(name, arguments, 2, 100, place)
        parts, kind = unify(arguments, place, f"`{name}` cannot mix")
        if name == "coalesce":
            return Expr("coalesce", kind.required().or_null(all(part.type.optional for part in parts)), tuple(parts))
        return apply(min if name == "least" else max, _ordered(name, kind, place), *parts)
    if name == "contains":
        from rejoinder.expressions.operations import binary

        count_arguments(name, arguments, 2, 2, place)
        return binary("in", arguments[1], arguments[0], place)
    raise Mistake(f"there is no function `{name}`", place, nearest(name, NAMES))


def count_arguments(name: str, arguments: Any, least: int, most: int, place: Place) -> None:
    if not least <= len(arguments) <= most:
        wanted = f"{least}" if least == most else f"{least} or {most}" if most == least + 1 else f"{least} or more"
        raise Mistake(f"`{name}` takes {wanted} argument{'s' * (wanted != '1')}, not {len(arguments)}", place)


def _plain(name: str, arguments: list[Expr], place: Place) -> Expr:
    function, result, parameters, spare = _PLAIN[name]
    count_arguments(name, arguments, len(parameters) - spare, len(parameters), place)
    arguments = [convert(argument, kind, place) for argument, kind in zip(arguments, parameters, strict=False)]
    at, attempt = _TRIED.get(name, (len(arguments), str))
    if at < len(arguments) and arguments[at].op == "const" and arguments[at].value is not None:
        try:
            attempt(arguments[at].value)
        except ValueError as error:
            raise Mistake(f"`{name}` cannot use `{arguments[at].value}`: {error}", place) from None
    return apply(function, result, *arguments)


def _number(name: str, argument: Expr, place: Place) -> Expr:
    argument = adapt(argument, DOUBLE, place)
    if not argument.type.is_number:
        raise Mistake(f"`{name}` needs a number, but this is {describe(argument.type)}", place)
    return argument


def _widened(kind: Type) -> Type:
    return (
        LONG if kind.is_whole else DECIMAL if kind.kind == "decimal" else DOUBLE if kind.is_number else kind.required()
    )


def _ordered(name: str, kind: Type, place: Place) -> Type:
    if not kind.is_scalar:
        raise Mistake(f"`{name}` needs values that have an order, but this is {describe(kind)}", place)
    return kind


def _of_one(name: str, value: Expr, place: Place) -> Expr:
    kind = value.type
    if name == "string":
        return as_text(value)
    if name == "seconds":
        value = convert(value, TIMESTAMP if kind.kind in ("timestamp", "date") else DURATION, place)
        return operation("/", DOUBLE, value, const(SECOND, DURATION))
    if name == "len" and kind.kind in ("string", "bytes", "list", "map"):
        return apply(len, LONG, value)
    if name == "distinct" and kind.kind == "list":
        return apply(f.distinct, kind, value)
    if name == "timestamp" and kind.kind in ("timestamp", "date"):
        return convert(value, TIMESTAMP, place)
    if name in ("int", "double", "timestamp") and (kind.is_number or kind.kind in ("string", "boolean", "union")):
        function, result = {"int": (f.to_whole, LONG), "double": (f.to_double, DOUBLE)}.get(
            name, (f.to_timestamp, TIMESTAMP)
        )
        return apply(function, result.or_null(), as_text(value) if kind.kind == "union" else value)
    if name == "abs":
        value = value if kind.kind == "duration" else _number(name, value, place)
        return apply(f.exact_abs if kind.kind == "decimal" else abs, _widened(value.type), value)
    if name in ("floor", "ceil"):
        return apply(f.floor if name == "floor" else f.ceil, LONG.or_null(), _number(name, value, place))
    hint = "`seconds(…)` makes a number of it" if kind.kind in ("duration", "timestamp") else ""
    raise Mistake(f"`{name}` does not work on {describe(kind)}", place, hint)


def fold_type(name: str, item: Type, place: Place) -> Type:
    """What an aggregate of such values gives."""
    if name in ("count", "count_distinct"):
        return LONG
    if name in ("any", "all"):
        if item.kind not in ("boolean", "null"):
            raise Mistake(f"`{name}` needs conditions, but these are {describe(item)}", place)
        return BOOLEAN.or_null(item.optional)
    if name in ("sum", "avg"):
        if not item.is_number and item.kind not in ("duration", "null"):
            raise Mistake(f"`{name}` needs numbers or durations, but these are {describe(item)}", place)
        total = LONG if item.kind == "null" else _widened(item)
        return total if name == "sum" else (DOUBLE if total.is_whole else total).or_null()
    if name == "collect":
        return list_of(item.required()).or_null()
    return (_ordered(name, item, place) if name in ("min", "max") else item).or_null()


def _fold(name: str, items: Expr, place: Place) -> Expr:
    if items.type.kind != "list":
        hint = {"min": "`least` takes several values", "max": "`greatest` takes several values"}.get(name, "")
        raise Mistake(f"`{name}` needs a list or an event type, but this is {describe(items.type)}", place, hint)
    item = items.type.item
    return apply(f.fold, fold_type(name, item, place), const(name, STRING), const(item.kind, STRING), items)
