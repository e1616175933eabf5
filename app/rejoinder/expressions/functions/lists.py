"""The functions of lists and maps. Those of Flink that count items begin at 1."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from rejoinder.expressions import primitives
from rejoinder.expressions.aggregates.arguments import check_aggregate
from rejoinder.expressions.aggregates.table import AGGREGATES, fold
from rejoinder.expressions.calls import Call, count_arguments, ordered
from rejoinder.expressions.conversions import as_text, convert, describe, unify
from rejoinder.expressions.functions.table import generic
from rejoinder.expressions.functions.texts import join
from rejoinder.expressions.operations import binary
from rejoinder.expressions.tree import NOTHING, Expr, apply, const, each
from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.types import BOOLEAN, LONG, STRING, Type, list_of


@generic("distinct array_distinct")
def _distinct(call: Call) -> Expr:
    if call.first.type.kind != "list":
        raise call.refusal()
    return apply(primitives.distinct, call.first.type, call.first)


@generic("any all")
def _quantifier(call: Call) -> Expr:
    item = _item_of_list(call)
    if item.kind not in ("boolean", "null"):
        raise Mistake(f"`{call.name}` needs conditions, but these are {describe(item)}", call.place)
    return apply(any_in if call.name == "any" else all_in, BOOLEAN.or_null(item.optional), call.first)


def any_in(conditions: list[bool | None]) -> bool | None:
    return primitives.any_of(*conditions)


def all_in(conditions: list[bool | None]) -> bool | None:
    return primitives.all_of(*conditions)


@generic(" ".join(AGGREGATES), 1, 2)
def _aggregate(call: Call) -> Expr:
    function, item = AGGREGATES[call.name], _item_of_list(call)
    count_arguments(call.name, call.arguments, *function.arguments, call.place)
    if function.second == "key":
        best = _top if function.name == "max_by" else _bottom
        found = best(replace(call, arguments=[call.first, const(1, LONG), call.arguments[1]]))
        return apply(primitives.item_at, item.or_null(), found, const(0, LONG))
    variable = Expr("local", item, value=call.name)
    name, value, result = check_aggregate(call.name, [variable, *call.arguments[1:]], call.place)
    values = call.first if value is variable else each(variable, value, call.first)
    return apply(fold, result, const(name, STRING), const(value.type.kind, STRING), values)


generic("array_min array_max array_sum")(lambda call: _aggregate(replace(call, name=call.name.removeprefix("array_"))))


def _item_of_list(call: Call) -> Type:
    kind = call.first.type
    if kind.kind != "list":
        hint = {"min": "`least` takes several values", "max": "`greatest` takes several values"}.get(call.name, "")
        wanted = "a list or an event type" if call.name in (*AGGREGATES, "any", "all") else "a list"
        raise Mistake(f"`{call.name}` needs {wanted}, but this is {describe(kind)}", call.place, hint)
    return kind.item


# Order


@generic("sort sorted sort_by", 1, 2)
def _sort(call: Call) -> Expr:
    return _in_order(call, call.arguments[1:], descending=False)


def _in_order(call: Call, by: list[Expr], descending: bool) -> Expr:
    """`by` may hold the name of an attribute of the items, or a list with a key for each."""
    item, keys = _item_of_list(call), by[0] if by else NOTHING
    if not by:
        key = item
    elif keys.type.kind == "list":
        key = keys.type.item
    elif keys.op == "const" and item.record and isinstance(keys.value, str):
        if keys.value not in item.record.attributes:
            hint = nearest(keys.value, item.record.attributes)
            raise Mistake(f"{item.record.name} has no attribute `{keys.value}`", call.place, hint)
        key = item.record.attributes[keys.value].type
    else:
        hint = 'as in sort(items, "price") or sort(items, [i.price * i.count for i in items])'
        raise Mistake(f"`{call.name}` goes by the name of an attribute, or by a list of keys", call.place, hint)
    ordered(call.name, key, call.place)
    return apply(in_order, call.first.type.or_null(bool(by)), call.first, const(descending, BOOLEAN), *by)


def in_order(items: list[Any], descending: bool, by: str | list[Any] | None = None) -> list[Any] | None:
    """Equal items keep their order, and those without a key come last."""
    keys = [item and item[by] for item in items] if isinstance(by, str) else items if by is None else by
    if len(keys) != len(items):
        return None
    known = [at for at, key in enumerate(keys) if key is not None and key == key]
    others = [item for item, key in zip(items, keys, strict=True) if key is None or key != key]
    return [items[at] for at in sorted(known, key=keys.__getitem__, reverse=descending)] + others


def _leading(call: Call, descending: bool) -> Expr:
    items = _in_order(call, call.arguments[2:], descending)
    return apply(take, items.type, items, convert(call.arguments[1], LONG, call.place))


_top = generic("top top_n", 2, 3)(lambda call: _leading(call, descending=True))
_bottom = generic("bottom bottom_n", 2, 3)(lambda call: _leading(call, descending=False))


@generic("take", 2, 2)
def _take(call: Call) -> Expr:
    return apply(take, list_of(_item_of_list(call)), call.first, convert(call.arguments[1], LONG, call.place))


def take(items: list[object], count: int) -> list[object]:
    return items[: max(count, 0)]


@generic("array_sort", 1, 3)
def _array_sort(call: Call) -> Expr:
    ordered(call.name, _item_of_list(call), call.place)
    return apply(array_sort, call.first.type, *call.converted(call.first.type, BOOLEAN, BOOLEAN))


def array_sort(items: list[object], ascending: bool = True, nulls_first: bool | None = None) -> list[object]:
    present = in_order([item for item in items if item is not None], not ascending) or []
    nulls = [None] * (len(items) - len(present))
    return [*nulls, *present] if (ascending if nulls_first is None else nulls_first) else [*present, *nulls]


@generic("reverse array_reverse")
def _reverse(call: Call) -> Expr:
    return apply(reverse, STRING if call.first.type.kind == "string" else list_of(_item_of_list(call)), call.first)


def reverse(items: Sequence[object]) -> Sequence[object]:
    return items[::-1]


# Items and parts


def _with_item(call: Call, list_at: int = 0) -> tuple[Expr, Expr]:
    """The list, and the other argument as a list of one, both of one type."""
    items, item = call.arguments[list_at], call.arguments[1 - list_at]
    _item_of_list(replace(call, arguments=[items]))
    (items, one), _ = unify([items, Expr("list", list_of(item.type), (item,))], call.place, f"`{call.name}` cannot mix")
    return items, one


def _like_lists(call: Call) -> tuple[list[Expr], Type]:
    _item_of_list(call)
    return unify(call.arguments, call.place, f"`{call.name}` cannot mix")


generic("array_contains", 2, 2)(lambda call: apply(overlap, BOOLEAN, *_with_item(call)))
generic("arrays_overlap", 2, 2)(lambda call: apply(overlap, BOOLEAN, *_like_lists(call)[0]))
generic("array_position", 2, 2)(lambda call: apply(position_in, LONG.or_null(), *_with_item(call)))
generic("array_append", 2, 2)(lambda call: binary("+", *_with_item(call), call.place))


@generic("array_prepend", 2, 2)
def _prepend(call: Call) -> Expr:
    items, one = _with_item(call, 0 if call.first.type.kind == "list" else 1)
    return binary("+", one, items, call.place)


@generic("array_remove", 2, 2)
def _remove(call: Call) -> Expr:
    items, one = _with_item(call)
    return apply(without, items.type, items, one)


@generic("array_concat", 1, 100)
def _concat(call: Call) -> Expr:
    parts, _ = _like_lists(call)
    return reduce(lambda first, second: binary("+", first, second, call.place), parts)


@generic("array_union", 2, 2)
def _union(call: Call) -> Expr:
    return _distinct(replace(call, arguments=[_concat(call)]))


@generic("array_except array_intersect", 2, 2)
def _compare(call: Call) -> Expr:
    parts, kind = _like_lists(call)
    return apply(less if call.name == "array_except" else shared, kind, *parts)


def overlap(items: list[object], others: list[object]) -> bool:
    return others[0] in items if len(others) == 1 else bool(shared(items, others))


def position_in(items: list[object], one: list[object]) -> int | None:
    return None if one[0] is None else items.index(one[0]) + 1 if one[0] in items else 0


def without(items: list[object], one: list[object]) -> list[object]:
    return [item for item in items if item != one[0]]


def less(items: list[object], others: list[object]) -> list[object]:
    known = set(map(primitives.frozen, others))
    return primitives.distinct(item for item in items if primitives.frozen(item) not in known)


def shared(items: list[object], others: list[object]) -> list[object]:
    known = set(map(primitives.frozen, others))
    return primitives.distinct(item for item in items if primitives.frozen(item) in known)


@generic("array_slice slice", 2, 3)
def _slice(call: Call) -> Expr:
    return apply(array_slice, list_of(_item_of_list(call)), *call.converted(call.first.type, LONG, LONG))


def array_slice(items: list[object], first: int, last: int = -1) -> list[object]:
    """With both ends. A negative number counts from the end."""
    return items[max(first - 1, 0) if first >= 0 else first : max(last, 1) if last >= 0 else last + 1 or None]


@generic("element_at", 2, 2)
def _element_at(call: Call) -> Expr:
    return apply(element_at, _item_of_list(call).or_null(), *call.converted(call.first.type, LONG))


def element_at(items: list[object], number: int) -> object:
    return primitives.item_at(items, number - 1 if number > 0 else number) if number else None


@generic("array_join join", 1, 3)
def _join(call: Call) -> Expr:
    variable = Expr("local", _item_of_list(call), value="join")
    texts = call.first if variable.type.kind == "string" else each(variable, as_text(variable), call.first)
    return apply(join, STRING, texts, *(convert(text, STRING, call.place) for text in call.arguments[1:]))


@generic("map_keys map_values")
def _of_map(call: Call) -> Expr:
    if call.first.type.kind != "map":
        raise call.refusal()
    key, value = call.first.type.members
    return (
        apply(sorted, list_of(key), call.first)
        if call.name == "map_keys"
        else apply(map_values, list_of(value), call.first)
    )


def map_values(entries: dict[Any, object]) -> list[object]:
    return [entries[key] for key in sorted(entries)]
