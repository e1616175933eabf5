"""Reads the values of YAML: literals, `=` expressions, and lists and mappings of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rejoinder.expressions.checker import as_value, check, check_condition, literal
from rejoinder.expressions.conversions import convert, unify
from rejoinder.expressions.emitter import evaluate
from rejoinder.expressions.operations import mapping
from rejoinder.expressions.parser import parse_expression
from rejoinder.expressions.scope import Qualifier, Scope
from rejoinder.expressions.storing import stored
from rejoinder.expressions.tree import TRUE, Expr, const
from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.event_types import read_literal
from rejoinder.model.problems import AlreadyReported, Mistake, Place, nearest
from rejoinder.model.times import parse_duration
from rejoinder.model.types import DURATION, LONG, STRING, Attribute, Type, list_of


def read_expression(text: Scalar, scope: Scope) -> Expr:
    return check(parse_expression(text), scope)


def read_condition(text: Scalar | None, scope: Scope) -> Expr:
    if text is None:
        return TRUE
    syntax = parse_expression(text)
    try:
        return check_condition(syntax, scope)
    except Mistake:
        for part in syntax.parts if syntax.kind in ("and", "or") else ():  # the first mistake would hide the others
            with scope.context.problems.part():
                check_condition(part, scope)
        raise


def read_value(node: Node, scope: Scope, wanted: Type | None = None, name: str = "") -> Expr:
    """Without `wanted`, a literal takes its type where it is used."""
    if isinstance(node, Scalar) and node.startswith("="):
        expr = read_expression(node, scope)
        return convert(expr, wanted, node.place, name) if wanted else expr
    if isinstance(node, Scalar):
        _refuse_forgotten_equals(node, scope)
        if wanted:
            return spelt(_literal(wanted, node, name), wanted, node)
        return replace(literal(node.value), literal=node)
    if isinstance(node, Items) and (not wanted or wanted.kind == "list"):
        return _read_list(node, scope, wanted, name)
    if isinstance(node, Entries) and (not wanted or wanted.record or wanted.kind == "map"):
        return _read_mapping(node, scope, wanted, name)
    assert wanted
    return const(_literal(wanted, node, name), wanted)


def spelt(value: Any, kind: Type, text: str) -> Expr:
    """A duration remembers how it was written, since a calendar tells `1d` from `24h`."""
    return replace(const(value, kind), text=text[:] if kind.kind == "duration" else "")


def _read_list(node: Items, scope: Scope, wanted: Type | None, name: str) -> Expr:
    items = [read_value(item, scope, wanted.item if wanted else None, name) for item in node]
    if wanted:
        return convert(Expr("list", list_of(wanted.item.or_null()), tuple(items)), wanted, node.place, name)
    items, kind = unify(items, node.place, "a list cannot mix")
    return Expr("list", list_of(kind), tuple(items))


def _read_mapping(node: Entries, scope: Scope, wanted: Type | None, name: str) -> Expr:
    if wanted and wanted.record:
        parts = read_arguments(wanted.record.attributes, node, scope, node.place, wanted.record.name, "attribute")
        return mapping(wanted, parts, parts.values())
    items = [read_value(item, scope, wanted.item if wanted else None, name) for item in node.values()]
    items, kind = (items, wanted.item) if wanted else unify(items, node.place, "a mapping cannot mix")
    keys = [read_literal(wanted.members[0], key) if wanted else key.text for key in node]
    kind = kind.or_null(any(item.type.optional for item in items))
    return mapping(Type("map", members=(wanted.members[0] if wanted else STRING, kind)), keys, items)


def _literal(wanted: Type, node: Node, name: str) -> Any:
    try:
        return read_literal(wanted, node)
    except Mistake as mistake:
        problem = mistake.problem
        raise Mistake(
            f"`{name}`: {problem.message}" if name else problem.message, problem.place, problem.hint
        ) from None


def _refuse_forgotten_equals(text: Scalar, scope: Scope) -> None:
    if not isinstance(text.value, str) or len(text) > 200 or not _could_name_something(text, scope):
        return
    try:
        syntax = parse_expression(text)
        check(syntax, replace(scope, hook=None))
    except (Mistake, AlreadyReported):
        return
    hint = f'write ={text} for its value, or ="{text}" for the text'
    if not any(part.kind in ("name", "input", "call") for part in syntax.walk()):
        return
    if "." in text or "$" in text:
        raise Mistake(f"`{text}` is text here, but reads like an expression", text.place, hint)
    scope.context.problems.warn(f"`{text}` is text here, but is also a name", text.place, hint)


def _could_name_something(text: str, scope: Scope) -> bool:
    """Spares most literals the parser."""
    return not text.isidentifier() or scope.bare_name(text) is not None


def fixed(expr: Expr, place: Place, what: str) -> Any:
    """The value of an expression that may read only inputs and parameters."""
    if any(part.op == "unknown" for part in expr.walk()):
        return 1
    if not expr.is_fixed:
        raise Mistake(f"{what} must be known before any event", place, "it can read inputs and parameters")
    return evaluate(expr, place)


def folded(expr: Expr, place: Place) -> Expr:
    return const(evaluate(expr, place), expr.type) if expr.op != "const" and expr.is_fixed else expr


def read_setting(node: Node, scope: Scope, kind: Type, key: str) -> Any:
    """A value that is the same for all events."""
    if isinstance(node, Scalar) and node.startswith("="):
        return fixed(stored(read_value(node, scope, kind, key), kind, key, node.place), node.place, f"`{key}`")
    if isinstance(node, Scalar):
        _refuse_forgotten_equals(node, scope)
    return _literal(kind, node, key)


def read_count(text: Scalar, scope: Scope, key: str) -> int:
    count: int = read_setting(text, scope, LONG, key)
    if count < 1:
        raise Mistake(f"expected a whole number from 1 up, not `{count}`", text.place)
    return count


def read_duration(node: Node, scope: Scope, key: str) -> int:
    """A duration that is the same for all events."""
    if isinstance(node, Scalar) and not node.startswith("="):
        _refuse_forgotten_equals(node, scope)
        return duration_literal(node)
    return fixed_duration(read_value(node, scope, DURATION, key), node.place, key)


def fixed_duration(expr: Expr, place: Place, key: str) -> int:
    span: int | None = fixed(expr, place, f"`{key}`")
    if span is None or span < 0:
        raise Mistake(f"`{key}` cannot be {'null' if span is None else 'negative'}", place)
    return span


def duration_literal(text: Scalar) -> int:
    try:
        return 0 if text == "0" else parse_duration(text)
    except ValueError as error:
        raise Mistake(str(error), text.place) from None


def _of_same_name(attribute: Attribute, name: str, scope: Scope) -> Expr | Qualifier | None:
    """What stands further off is taken only if the value would be missing."""
    near = scope.bare_name(name) or scope.inputs.get(name)
    return near or ((scope.spare.get(name) or scope.input(name)) if attribute.required else None)


def read_arguments(
    declared: Mapping[str, Attribute],
    given: Mapping[Scalar, Node],
    scope: Scope,
    place: Place,
    owner: str,
    noun: str,
    offered: str = "never",
) -> dict[str, Expr]:
    """A value for each attribute or input. `offered` says when one is taken from the name or input of the same name:
    "never", "first" (before its default), or "last" (only if it would be missing)."""
    problems, failures = scope.context.problems, scope.context.problems.failures
    for key in given:
        if key not in declared:
            problems.error(f"{owner} has no {noun} `{key}`", key.place, nearest(key, declared))
    misspelt, found = problems.failures > failures, {}
    for name, attribute in declared.items():
        with problems.part():
            wanted = offered == "first" or (offered == "last" and attribute.required)
            if (key := Scalar(name)) in given:
                found[name] = read_value(given[key], scope, attribute.type, name)
            elif wanted and (same := _of_same_name(attribute, name, scope)):
                found[name] = convert(as_value(same, place), attribute.type, place, name)
                scope.context.taken_by_name[place, name] = same is scope.input(name)
            elif not attribute.required:
                found[name] = spelt(attribute.default, attribute.type, attribute.default_text)
            elif scope.out_of_reach.get(name) == "" or misspelt:
                raise AlreadyReported
            else:
                raise Mistake(f"{owner} needs a value for its {noun} `{name}`", place, "give it in `with`")
    if problems.failures > failures:
        raise AlreadyReported
    return found
