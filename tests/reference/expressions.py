"""Expressions that know both their source text and their value, so that no parser is needed."""

import json
import math
import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Decimal

from tests.reference.calendars import NoCalendar
from tests.reference.events import SECOND, Bound, Duration
from tests.reference.statistics import BY_A_KEY, OF_VALUES, WITH_A_SHARE


@dataclass
class Scope:
    now: int
    objects: object
    seen: Counter
    inputs: dict = field(default_factory=dict)
    names: dict = field(default_factory=dict)  # bare names
    at_hand: Bound | None = None
    nodes: dict = field(default_factory=dict)  # `cause` too
    events: list = field(default_factory=list)  # the session's, since the last reset
    rule: str = ""
    lag: int = 0  # of the step
    calendar: object = field(default_factory=NoCalendar)  # of the node
    step: int | None = None  # its number

    def with_names(self, **names):
        return replace(self, names={**self.names, **names})


@dataclass(frozen=True)
class Expression:
    source: str
    value: Callable[[Scope], object]

    def __repr__(self):
        return self.source


def value_of(written, scope):
    return written.value(scope) if isinstance(written, Expression) else written


def values_of(written, scope):
    return {key: value_of(value, scope) for key, value in written.items()}


def literal(value):
    if isinstance(value, list):
        source = f"[{', '.join(literal(item).source for item in value)}]"
    else:
        source = str(value) if isinstance(value, Duration | Decimal) else json.dumps(value)
    return Expression(source, lambda scope: value)


def name(attribute):
    return Expression(attribute, lambda scope: scope.names[attribute])


def given(input_name):
    return Expression(f"${input_name}", lambda scope: scope.inputs[input_name])


def _follow(scope, path):
    """`a` or `join.a`; None where that branch was not taken."""
    node, *operand = path.split(".")
    bound = scope.nodes.get(node)
    return bound.data[operand[0]] if bound and operand else bound


def bound(path, attribute):
    return Expression(f"{path}.{attribute}", lambda scope: (b := _follow(scope, path)) and b.data[attribute])


def time_of(path=""):
    return Expression(f"time({path})", lambda scope: (b := _follow(scope, path) if path else scope.at_hand) and b.time)


NOW = Expression("now()", lambda scope: scope.now)
TYPE = Expression("type()", lambda scope: scope.at_hand.event.type)
ID = Expression("id()", lambda scope: scope.at_hand.event.id)


def _strict(source, function, operands):
    """Null if any operand is."""

    def value(scope):
        values = [operand.value(scope) for operand in operands]
        return None if any(v is None for v in values) else function(*values)

    return Expression(source, value)


def _add(left, right):
    return f"{left}{right}" if isinstance(left, str) or isinstance(right, str) else left + right


_OPERATORS = {
    "+": _add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if b else None,
    "%": lambda a, b: int(math.fmod(a, b)) if b else None,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda a, b: a in b,
    "not in": lambda a, b: a not in b,
}
_FUNCTIONS = {
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "round": lambda x: int(Decimal(x).to_integral_value(ROUND_HALF_UP)),
    "len": len,
    "lower": str.lower,
    "upper": str.upper,
    "string": str,
    "double": float,
    "seconds": lambda duration: duration / SECOND,
    "starts_with": str.startswith,
    "distinct": lambda items: list(dict.fromkeys(items)),
}


def binary(left, symbol, right):
    return _strict(f"({left} {symbol} {right})", _OPERATORS[symbol], (left, right))


def call(function, *arguments):
    return _strict(f"{function}({', '.join(map(str, arguments))})", _FUNCTIONS[function], arguments)


def index(items, place):
    return _strict(f"{items}[{place}]", lambda found: found[place] if place < len(found) else None, (items,))


def negation(operand):
    return _strict(f"(not {operand})", operator.not_, (operand,))


def logical(left, word, right):
    decisive = word == "or"

    def value(scope):
        both = left.value(scope), right.value(scope)
        return decisive if decisive in both else None if None in both else not decisive

    return Expression(f"({left} {word} {right})", value)


def is_null(operand, symbol="=="):
    return Expression(f"({operand} {symbol} null)", lambda scope: (operand.value(scope) is None) == (symbol == "=="))


def coalesce(first, second):
    return Expression(
        f"coalesce({first}, {second})", lambda scope: second.value(scope) if (v := first.value(scope)) is None else v
    )


def choice(condition, yes, no):
    return Expression(
        f"(if {condition} then {yes} else {no})", lambda scope: (yes if condition.value(scope) else no).value(scope)
    )


_FOLDS = {
    "count": len,
    "count_distinct": lambda values: len(set(values)),
    "sum": sum,
    "any": any,
    "all": all,
}
_FOLDS_OF_SOMETHING = {
    "avg": lambda values: sum(values) / len(values),
    "min": min,
    "max": max,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "collect": list,
    **OF_VALUES,
}


def _fold(function, values):
    values = [value for value in values if value is not None]
    if function in _FOLDS:
        return _FOLDS[function](values)
    return _FOLDS_OF_SOMETHING[function](values) if values else None


def over_list(function, element, items, condition=None):
    """`function(element for i in items if condition)`."""

    def value(scope):
        if (found := items.value(scope)) is None:
            return None
        inner = [scope.with_names(i=item) for item in found]
        return _fold(function, [element.value(s) for s in inner if not condition or condition.value(s)])

    return Expression(f"{function}({element} for i in {items}{f' if {condition}' if condition else ''})", value)


def _fold_events(function, events, attribute, second):
    if function in BY_A_KEY:
        keyed = [e.data for e in events if e.data[second] is not None]
        return BY_A_KEY[function](keyed, key=lambda data: data[second])[attribute] if keyed else None
    values = [e.data[attribute] if attribute else e for e in events]
    if function in WITH_A_SHARE:
        present = [value for value in values if value is not None]
        return WITH_A_SHARE[function](present, second) if present else None
    return _fold(function, values)


def aggregate(function, event_type, attribute=None, where=None, within=None, second=None, excluding=False):
    """`second` is the attribute that is the key, or a share in hundredths."""

    def value(scope):
        events = [e for e in scope.events if e.is_for(scope.rule, event_type)]
        if excluding:
            scope.seen["aggregate excluding"] += len(events) > 1 and events[-1].serial == scope.step
            events = [e for e in events if e.serial != scope.step]
        recent = [e for e in events if within is None or scope.now <= scope.calendar.end(e.handled, within)]
        if within is not None:
            held, end = recent, scope.now - scope.lag
            recent = sorted((e for e in held if e.own <= end <= scope.calendar.end(e.own, within)), key=lambda e: e.own)
            scope.seen["calendar aggregate"] += any(end - e.own > within for e in recent)
            scope.seen["aggregate by own times"] += recent != held
        counted = [e for e in recent if not where or where.value(replace(scope, names=e.data))]
        if len(counted) > 1:
            scope.seen[f"aggregate {function}"] += 1
            scope.seen["aggregate where"] += len(counted) < len(recent)
            scope.seen["aggregate within"] += len(recent) < len(events)
        return _fold_events(function, counted, attribute, second)

    clauses = (f" where {where}" if where else "") + (f" within {within}" if within else "")
    arguments = f"{event_type}.{attribute}" if attribute else event_type
    if second is not None:
        arguments += f", {event_type}.{second}" if function in BY_A_KEY else f", {second / 100}"
    return Expression(f"{function}({arguments}{clauses}{' excluding current' * excluding})", value)


def read(object_name, key, attribute="value"):
    def value(scope):
        instance = tuple(part.value(scope) for part in key)
        scope.seen["object read"] += scope.objects.exists(object_name, instance)
        return None if None in instance else scope.objects.read(object_name, instance)[attribute]

    suffix = "" if attribute == "value" else f".{attribute}"
    return Expression(f"{object_name}[{', '.join(map(str, key))}]{suffix}", value)


def exists(object_name, key):
    return Expression(
        f"exists({object_name}[{', '.join(map(str, key))}])",
        lambda scope: scope.objects.exists(object_name, tuple(part.value(scope) for part in key)),
    )
