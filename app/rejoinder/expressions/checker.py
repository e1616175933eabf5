"""Resolves the names of an expression and works out its types."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from rejoinder.expressions import calls, operations, primitives
from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.conversions import as_key, convert, describe, narrow, unify
from rejoinder.expressions.functions import FUNCTIONS
from rejoinder.expressions.scope import Qualifier, Scope
from rejoinder.expressions.syntax import CLAUSES, Syntax
from rejoinder.expressions.tree import NOTHING, NOW, TRUE, Expr, apply, const, each, local, operation
from rejoinder.expressions.working_time import CALENDAR_FUNCTIONS, call_with_calendar
from rejoinder.model.problems import AlreadyReported, Mistake, Place, nearest
from rejoinder.model.types import BOOLEAN, DOUBLE, DURATION, ID, LONG, STRING, TIME, TYPE, Type, list_of

_FACTS = {"time": TIME, "id": ID, "type": TYPE}
FUNCTION_NAMES = (*FUNCTIONS, *CALENDAR_FUNCTIONS, *_FACTS, "now", "exists")


def check(syntax: Syntax, scope: Scope) -> Expr:
    """Raises Mistake."""
    return as_value(resolve(syntax, scope), syntax.place)


def check_condition(syntax: Syntax, scope: Scope) -> Expr:
    return operations.condition(check(syntax, scope), syntax.place)


def as_value(found: Expr | Qualifier, place: Place) -> Expr:
    """A bound event is a record of its attributes."""
    if isinstance(found, Expr):
        return found
    kind = None if found.prefix else found.binder.event_type
    if not kind:
        raise Mistake("this is not a value; name one of its attributes", place, nearest("", found.names))
    parts = [found.binder.read(name, optional=found.optional) for name in kind.attributes]
    whole = operations.mapping(Type("record", record=kind), kind.attributes, parts)
    bound = operations.is_null(found.binder.read(TIME, optional=True))
    return Expr("if", whole.type.or_null(), (bound, NOTHING, whole)) if found.optional else whole


def resolve(syntax: Syntax, scope: Scope, before_dot: bool = False) -> Expr | Qualifier:
    found = scope.hook(syntax, scope) if scope.hook else None
    if found is None:
        found = _name(syntax, scope, before_dot) if syntax.kind == "name" else _node(syntax, scope)
    if isinstance(found, Expr) and found.op in ("field", "object") and not found.text:
        return replace(found, text=_written(syntax))
    return found


def _written(syntax: Syntax) -> str:
    """A read as it was written, more or less; `explain` shows its value under this name."""
    inner = [_written(part) for part in syntax.parts]
    match syntax.kind:
        case "member":
            return f"{inner[0]}.{syntax.value}"
        case "index":
            return f"{inner[0]}[{', '.join(inner[1:])}]"
        case "call":
            return f"{syntax.value}({' '.join(inner)})"
        case "where" | "within":
            return f"{syntax.kind} {inner[0]}"
        case "excluding":
            return "excluding current"
    return syntax.place.source[syntax.place.column - 1 :][: syntax.place.width]


def _node(syntax: Syntax, scope: Scope) -> Expr | Qualifier:
    if syntax.kind not in _CHECKS:
        example = "count(Login where not ok within 5m)"
        raise Mistake(f"`{syntax.kind}` belongs in a session aggregate, such as {example}", syntax.place)
    return _CHECKS[syntax.kind](syntax, scope)


def _input(syntax: Syntax, scope: Scope) -> Expr:
    if found := scope.input(syntax.value):
        return found
    if syntax.value in scope.context.application.params.broken:
        raise AlreadyReported
    hint = nearest("$" + syntax.value, ("$" + name for name in (*scope.inputs, *scope.context.params)))
    raise Mistake(f"there is no input or parameter `${syntax.value}`", syntax.place, hint)


def _logical(syntax: Syntax, scope: Scope) -> Expr:
    return operations.logical(syntax.kind, [check_condition(part, scope) for part in syntax.parts])


def _conditional(syntax: Syntax, scope: Scope) -> Expr:
    condition, *branches = syntax.parts
    test = check_condition(condition, scope)
    values, kind = unify([check(branch, scope) for branch in branches], syntax.place, "`then` and `else` give")
    return Expr("if", kind, (test, *values))


def _list(syntax: Syntax, scope: Scope) -> Expr:
    items, kind = unify([check(part, scope) for part in syntax.parts], syntax.place, "a list cannot mix")
    return Expr("list", list_of(kind), tuple(items))


def literal(value: object) -> Expr:
    if isinstance(value, Decimal | float):
        return replace(const(float(value), DOUBLE), text=str(value))
    return NOTHING if value is None else const(value, {bool: BOOLEAN, int: LONG, str: STRING}[type(value)])


def _name(syntax: Syntax, scope: Scope, before_dot: bool) -> Expr | Qualifier:
    name, place = syntax.value, syntax.place
    node, bare = scope.nodes.get(name), scope.bare_name(name)
    node_wins = before_dot and not (isinstance(bare, Expr) and bare.op == "local")
    if found := (node or bare) if node_wins else (bare or node):
        return found
    if name in scope.out_of_reach:
        if not scope.out_of_reach[name]:
            raise AlreadyReported
        raise Mistake(f"`{name}` cannot be read here", place, scope.out_of_reach[name])
    if kind := scope.context.objects.get(name):
        if kind.key or before_dot:
            raise Mistake(f"`{name}` needs a key", place, f"write {name}[{', '.join(kind.key)}]")
        return _index(Syntax("index", place, None, (syntax,)), scope)
    if name in scope.spare and not scope.input(name):  # beside an input, it is more likely a forgotten `$`
        return scope.spare[name]
    raise _unknown_name(name, place, scope, before_dot)


def _unknown_name(name: str, place: Place, scope: Scope, before_dot: bool) -> Mistake:
    known = [*scope.names, *(scope.bare.names if scope.bare else ()), *(scope.nodes if before_dot else ())]
    hint = f"did you mean `${name}`?" if scope.input(name) else nearest(name, known)
    if owner := next((n for n, record in scope.nodes.items() if n != "cause" and name in record.names), None):
        hint = f"did you mean `{owner}.{name}`?"
    if scope.bare and not before_dot:
        return Mistake(f"{scope.bare.binder.label} has no attribute `{name}`", place, hint)
    return Mistake(f"there is no {'node or attribute' if before_dot else 'name'} `{name}` here", place, hint)


def _member(syntax: Syntax, scope: Scope) -> Expr | Qualifier:
    name, place = syntax.value, syntax.place
    if instance := _instance(syntax.parts[0], scope):
        kind, _ = instance.value
        if name not in kind.attributes:
            raise Mistake(f"{kind.name} has no attribute `{name}`", place, nearest(name, kind.attributes))
        return attribute_of(instance, name)
    owner = resolve(syntax.parts[0], scope, before_dot=True)
    return owner.find(name, place) if isinstance(owner, Qualifier) else member(owner, name, place)


def member(owner: Expr, name: str, place: Place) -> Expr:
    """An attribute of a record, or of whichever branch of a union has it."""
    if owner.type.kind == "union":
        records = [b for b in owner.type.members if b.record and name in b.record.attributes]
        if options := [member(branch, name, place) for b in records if (branch := narrow(owner, b))]:
            options, kind = unify(options, place, f"`{name}` is both")
            return Expr("coalesce", kind.or_null(), tuple(options))
    if owner.type.kind == "map" and owner.type.members[0].kind == "string":
        return operation("get", owner.type.item.or_null(), owner, const(name, STRING))
    if not (record := owner.type.record):
        raise Mistake(f"{describe(owner.type)} has no attribute `{name}`", place)
    if name not in record.attributes:
        raise Mistake(f"{record.name} has no attribute `{name}`", place, nearest(name, record.attributes))
    return operation("item", record.attributes[name].type, owner, const(name, STRING))


def _instance(syntax: Syntax, scope: Scope) -> Expr | None:
    """`Object[key]`, as the test whether it exists."""
    if syntax.kind != "index" or syntax.parts[0].kind != "name" or scope.bare_name(name := syntax.parts[0].value):
        return None
    if scope.context.is_broken_object(name):
        raise AlreadyReported
    if not (kind := scope.context.objects.get(name)):
        return None
    if not scope.objects:
        raise Mistake("a business object cannot be read here", syntax.place)
    if len(syntax.parts) - 1 != len(kind.key):
        noun = "part" if len(kind.key) == 1 else "parts"
        raise Mistake(f"the key of {name} has {len(kind.key)} {noun}", syntax.place)
    key = [
        as_key(convert(check(part, scope), wanted, part.place, field), part.place)
        for part, (field, wanted) in zip(syntax.parts[1:], kind.key.items(), strict=True)
    ]
    return Expr("object", BOOLEAN, tuple(key), (kind, None))


def attribute_of(instance: Expr, name: str) -> Expr:
    kind, _ = instance.value
    result = kind.attributes[name].type.or_null(any(part.type.optional for part in instance.args))
    return Expr("object", result, instance.args, (kind, list(kind.attributes).index(name)))


def _index(syntax: Syntax, scope: Scope) -> Expr:
    place = syntax.place
    if instance := _instance(syntax, scope):
        kind, _ = instance.value
        if list(kind.attributes) != ["value"]:
            raise Mistake(f"name an attribute of {kind.name}", place, nearest("", kind.attributes))
        return attribute_of(instance, "value")
    first = syntax.parts[0]
    if first.kind == "name" and not scope.bare_name(first.value) and first.value[:1].isupper():
        raise Mistake(
            f"there is no business object `{first.value}`", place, nearest(first.value, scope.context.objects)
        )
    owner = check(first, scope)
    if owner.type.kind == "union":
        owner = next((n for b in owner.type.members if b.members and (n := narrow(owner, b))), owner)
    if owner.type.kind not in ("list", "map") or len(syntax.parts) != 2:
        raise Mistake(f"{describe(owner.type)} cannot be indexed like this", place)
    index, item = check(syntax.parts[1], scope), owner.type.item.or_null()
    if owner.type.kind == "list":
        return apply(primitives.item_at, item, owner, convert(index, LONG, syntax.parts[1].place))
    return operation("get", item, owner, convert(index, owner.type.members[0], syntax.parts[1].place))


def _call(syntax: Syntax, scope: Scope) -> Expr:
    name, parts, place = syntax.value, syntax.parts, syntax.place
    if name == "now":
        calls.count_arguments(name, parts, 0, 0, place)
        return NOW
    if name in _FACTS:
        return _fact(syntax, scope)
    if name == "exists":
        if len(parts) != 1 or not (instance := _instance(parts[0], scope)):
            raise Mistake("`exists` takes an instance of a business object, as in exists(Account[id])", place)
        return instance
    if name in CALENDAR_FUNCTIONS:
        return call_with_calendar(syntax, scope, lambda part: check(part, scope))
    if counted_type(syntax, scope):
        raise Mistake("a session aggregate cannot be used here", place, "it needs a pattern with a `correlation`")
    arguments = [check(part, scope) for part in parts]
    if not (function := FUNCTIONS.get(name) or scope.context.functions.get(name.casefold())):
        known = (*FUNCTION_NAMES, *scope.context.application.functions)
        raise Mistake(f"there is no function `{name}`", place, nearest(name, known))
    return function.call(name, arguments, place)


def _fact(syntax: Syntax, scope: Scope) -> Expr:
    name, parts, place = syntax.value, syntax.parts, syntax.place
    calls.count_arguments(name, parts, 0, 1, place)
    record = resolve(parts[0], scope, before_dot=True) if parts else scope.at_hand
    if isinstance(record, Qualifier) and isinstance(fact := record.get(_FACTS[name]), Expr):
        return fact
    if name == "time" and not parts:
        return NOW
    raise Mistake(f"`{name}` needs an event, and {'this is none' if parts else 'none is at hand here'}", place)


def counted_type(call: Syntax, scope: Scope) -> Syntax | None:
    """The name of the event type in `count(Login)` or `sum(Payment.amount)`; None for any other call."""
    is_aggregate = call.value in AGGREGATES or call.value in ("any", "all")
    if not is_aggregate or not call.parts or call.parts[0].kind == "each":
        return None
    argument = call.parts[0]
    owners = [part.parts[0] for part in argument.walk() if _reads_of_owner(part)]
    return next((part for part in (argument, *owners) if _names_a_type(part, call, scope)), None)


def _names_a_type(part: Syntax, call: Syntax, scope: Scope) -> bool:
    """Or is meant to, so that the error can say that there is no such type."""
    if part.kind != "name" or scope.bare_name(part.value) or part.value in scope.nodes:
        return False
    if scope.context.types.get(part.value):
        return True
    looks_so = any(other.kind in CLAUSES for other in call.parts) or part.value[:1].isupper()
    return looks_so and part.value not in scope.context.objects and call.parts[0].kind in ("name", "member")


def _reads_of_owner(syntax: Syntax) -> bool:
    return syntax.kind == "member" or (syntax.kind == "call" and syntax.value in _FACTS and bool(syntax.parts))


def _binary(syntax: Syntax, scope: Scope) -> Expr:
    first, second = syntax.parts
    if syntax.value in ("==", "!=") and (_is_null(first) or _is_null(second)):
        other = second if _is_null(first) else first
        found = resolve(other, scope)
        test = operations.is_null(
            as_value(found.get(TIME) or found if isinstance(found, Qualifier) else found, other.place)
        )
        return test if syntax.value == "==" else operations.negation(test)
    return operations.binary(syntax.value, check(first, scope), check(second, scope), syntax.place)


def _is_null(syntax: Syntax) -> bool:
    return syntax.kind == "literal" and syntax.value is None


def _each(syntax: Syntax, scope: Scope) -> Expr:
    element, listed, *condition = syntax.parts
    items = check(listed, scope)
    if items.type.kind == "map":
        items = apply(sorted, list_of(items.type.members[0]), items)
    if items.type.kind != "list":
        raise Mistake(f"`for` needs a list, but this is {describe(items.type)}", listed.place)
    variable = local(items.type.item)
    inner = scope.with_names(**{syntax.value: variable})
    return each(variable, check(element, inner), items, check_condition(condition[0], inner) if condition else TRUE)


_CHECKS: dict[str, Callable[[Syntax, Scope], Expr | Qualifier]] = {
    "literal": lambda syntax, scope: literal(syntax.value),
    "duration": lambda syntax, scope: replace(const(syntax.value, DURATION), text=_written(syntax)),
    "input": _input,
    "member": _member,
    "index": _index,
    "call": _call,
    "binary": _binary,
    "and": _logical,
    "or": _logical,
    "not": lambda syntax, scope: operations.negation(check_condition(syntax.parts[0], scope)),
    "negative": lambda syntax, scope: operations.negative(check(syntax.parts[0], scope), syntax.place),
    "conditional": _conditional,
    "list": _list,
    "each": _each,
}
