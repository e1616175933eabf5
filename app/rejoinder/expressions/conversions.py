"""Which types go together, and how a value of one becomes a value of another."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from rejoinder.expressions import primitives
from rejoinder.expressions.tree import Expr, apply, const, each, local, operation
from rejoinder.model import values
from rejoinder.model.event_types import read_literal
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.times import DAY
from rejoinder.model.types import DECIMAL, DOUBLE, DURATION, LONG, NULL, STRING, TIMESTAMP, Type, list_of

_WRITTEN_AS_TEXT = ("timestamp", "duration", "date", "decimal")
_REAL = ("float", "double")


def describe(kind: Type) -> str:
    return "text" if kind.kind == "string" else str(kind.required())


def common_type(a: Type, b: Type) -> Type | None:
    """The type that holds the values of both."""
    if "null" in (a.kind, b.kind):
        return (b if a.kind == "null" else a).or_null()
    found = a if a.required() == b.required() else _wider(a, b)
    return found and found.required().or_null(a.optional or b.optional)


def _wider(a: Type, b: Type) -> Type | None:
    kinds = {a.kind, b.kind}
    if a.is_number and b.is_number:
        return LONG if a.is_whole and b.is_whole else DOUBLE if kinds.intersection(_REAL) else DECIMAL
    if kinds == {"date", "timestamp"}:
        return TIMESTAMP
    if a.record and b.record:
        return Type("record", record=next(kind for kind in a.record.lineage() if b.record.is_a(kind)))
    if kinds == {"list"}:
        item = common_type(a.item, b.item)
        return item and list_of(item)
    return Type(a.kind) if kinds == {a.kind} and a.is_scalar else None


def adapt(expr: Expr, other: Type, place: Place) -> Expr:
    """Lets a constant or a union take the type of what stands beside it."""
    if expr.type.kind == "union" and other.kind not in ("union", "null"):
        return narrow(expr, other) or expr
    if expr.op == "const" and expr.value is not None:
        if expr.type.kind == "string" and other.kind in _WRITTEN_AS_TEXT:
            return convert(expr, Type(other.kind), place)
        if expr.type.kind in _REAL and other.kind == "decimal":
            return convert(expr, DECIMAL, place)
    return expr


def unify(exprs: Sequence[Expr], place: Place, what: str) -> tuple[list[Expr], Type]:
    """The expressions in their common type."""
    telling = [e.type for e in exprs if e.type.kind in _WRITTEN_AS_TEXT]
    telling += [e.type for e in exprs if e.type.kind not in ("union", "null")]
    adapted = [adapt(expr, telling[0], place) if telling else expr for expr in exprs]
    kind = adapted[0].type if adapted else NULL
    for expr in adapted[1:]:
        if not (wider := common_type(kind, expr.type)):
            raise Mistake(f"{what} {describe(kind)} and {describe(expr.type)}", place)
        kind = wider
    return [convert(expr, kind, place) for expr in adapted], kind


def narrow(expr: Expr, wanted: Type) -> Expr | None:
    """A union's value where its branch goes with the type, and otherwise null."""
    branches = {index: branch for index, branch in enumerate(expr.type.members) if branch.kind != "null"}
    if wanted.record:
        fitting = {i: b for i, b in branches.items() if b.record and b.record.is_a(wanted.record)}
    else:
        fitting = {i: b for i, b in branches.items() if common_type(b, wanted)}
    if not fitting:
        return None
    parts = [apply(primitives.branch, b.or_null(), expr, const((i,), LONG)) for i, b in fitting.items()]
    parts, kind = unify(parts, Place(""), "this union mixes")
    return parts[0] if len(parts) == 1 else Expr("coalesce", kind, tuple(parts))


def convert(expr: Expr, target: Type, place: Place, name: str = "") -> Expr:
    """Keeps the expression's own nullability. Whether the value fits a range is tested where it is stored."""
    if converted := _converted(expr, target, place):
        return converted
    hint = ""
    if target.is_whole and expr.type.is_number:
        hint = "use `round`, `floor`, `ceil` or `int`"
    elif target.kind == "string":
        hint = "`string(…)` makes text of it"
    wanted, found = (
        f"a number ({describe(each)})" if each.is_number else describe(each) for each in (target, expr.type)
    )
    subject = f"`{name}` is {wanted}" if name else f"expected {wanted}"
    raise Mistake(f"{subject}, but this is {found}", place, hint)


def _converted(expr: Expr, target: Type, place: Place) -> Expr | None:
    kind = expr.type
    if expr.literal is not None:
        return const(read_literal(target.or_null(), expr.literal), target)
    if kind.kind == "null" or target.kind == "null":
        return const(None, target) if kind.kind == "null" else None
    if kind.required() == target.required():
        return expr
    if target.kind == "union":
        return _into_union(expr, target, place)
    if kind.kind == "union":
        return (narrowed := narrow(expr, target)) and _converted(narrowed, target, place)
    return _scalar(expr, target, place) if kind.is_scalar else _compound(expr, target, place)


def _scalar(expr: Expr, target: Type, place: Place) -> Expr | None:
    kind = expr.type
    if kind.is_number and target.is_number:
        return _number(expr, target)
    if expr.op == "const" and kind.kind == "string" and target.kind in (*_WRITTEN_AS_TEXT, "string", "bytes"):
        try:
            return const(values.read(target.or_null(), expr.value), target)
        except values.BadValue as error:
            raise Mistake(str(error), place) from None
    if kind.kind == "date" and target.kind == "timestamp":
        return operation("*", TIMESTAMP, expr, const(DAY, DURATION))
    return expr if kind.kind == target.kind else None


def _compound(expr: Expr, target: Type, place: Place) -> Expr | None:
    kind = expr.type
    if kind.kind != target.kind:
        return None
    if kind.kind == "list":
        return _list(expr, target, place)
    if kind.kind == "map":
        same = [local(member) for member in kind.members]
        fits = all(
            (c := _converted(v, t, place)) and c.op == "local" for v, t in zip(same, target.members, strict=True)
        )
        return expr if fits else None
    return expr if not kind.record or (target.record and kind.record.is_a(target.record)) else None


def _number(expr: Expr, target: Type) -> Expr | None:
    kind = expr.type
    fixed = expr.op == "const" and expr.value is not None
    if target.is_whole:
        return expr if kind.is_whole else apply(primitives.as_count, LONG, expr) if kind.may_count else None
    if target.kind in _REAL:
        if kind.kind in _REAL:
            return expr
        return const(float(expr.value), DOUBLE) if fixed else apply(float, DOUBLE, expr)
    if kind.kind == "decimal":
        return expr
    if fixed:
        return const(Decimal(expr.text if kind.kind in _REAL and expr.text else repr(expr.value)), DECIMAL)
    return apply(Decimal, DECIMAL, expr) if kind.is_whole else apply(primitives.to_decimal, DECIMAL.or_null(), expr)


def _list(expr: Expr, target: Type, place: Place) -> Expr | None:
    if expr.op == "list":
        items = [_converted(item, target.item, place) for item in expr.args]
        parts = tuple(item for item in items if item)
        kind = list_of(target.item.required().or_null(any(part.type.optional for part in parts)))
        return replace(expr, type=kind, args=parts) if all(items) else None
    variable = local(expr.type.item)
    element = _converted(variable, target.item, place)
    return element and (expr if element.op == "local" else each(variable, element, expr))


def _into_union(expr: Expr, target: Type, place: Place) -> Expr | None:
    by_fit = sorted(
        enumerate(target.members), key=lambda m: (m[1] != expr.type.required(), m[1].kind != expr.type.kind)
    )
    for index, branch in by_fit:
        if expr.type.kind != "union" and (inner := _converted(expr, branch, place)):
            return operation("union", target.required(), const(index, LONG), inner)
    return None


def as_text(expr: Expr) -> Expr:
    if expr.type.kind in ("string", "null"):
        return expr.as_type(STRING)
    if expr.type.is_whole:
        return apply(str, STRING, expr)
    return apply(primitives.to_text, STRING.or_null(), expr, const(expr.type, STRING))


def as_key(expr: Expr, place: Place) -> Expr:
    """Equal values of the result pack alike, so they meet on one partition."""
    if not expr.type.is_scalar:
        raise Mistake(f"{describe(expr.type)} cannot be a key", place)
    if expr.type.kind == "decimal":
        return apply(primitives.decimal_key, expr.type, expr)
    return apply(primitives.real_key, expr.type, expr) if expr.type.kind in _REAL else expr
