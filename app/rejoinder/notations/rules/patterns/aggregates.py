"""Checks session aggregates."""

from dataclasses import replace
from typing import NamedTuple

from rejoinder.expressions import operations
from rejoinder.expressions.aggregates.arguments import check_aggregate
from rejoinder.expressions.aggregates.table import fold
from rejoinder.expressions.aggregates.windows import aggregator
from rejoinder.expressions.checker import check, check_condition, counted_type
from rejoinder.expressions.scope import Hook, Qualifier, Scope
from rejoinder.expressions.syntax import CLAUSES, Syntax
from rejoinder.expressions.tree import NOTHING, TRUE, Binder, Expr, apply, const, each, local, operation
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import pack
from rejoinder.model.calendars.calendar import Calendar
from rejoinder.model.calendars.lengths import Span
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.times import format_duration
from rejoinder.model.types import BYTES, LONG, STRING, EventType, Type, list_of
from rejoinder.notations.rules.patterns.graph import Aggregate, Pattern
from rejoinder.notations.rules.patterns.spans import fixed_span, usual_longest

_ONE = const(1, LONG)


class _Covered(NamedTuple):
    """The events that an aggregate is taken of."""

    counted: Binder
    takes: list[EventType]
    where: Expr
    span: Span | None
    excludes_current: bool


class Aggregates:
    def __init__(self, pattern: Pattern, calendar: Calendar | None = None) -> None:
        self._pattern, self._calendar = pattern, calendar
        self._counted: dict[EventType, Binder] = {}

    @property
    def hook(self) -> Hook | None:
        return self._read if self._pattern.correlation else None

    def _read(self, syntax: Syntax, scope: Scope) -> Expr | None:
        if syntax.kind != "call" or not (named := counted_type(syntax, scope)):
            return None
        assert self._pattern.correlation
        function, place = syntax.value, syntax.place
        kind = scope.context.types.find(named.value, named.place)
        takes = self._pattern.correlation.family(kind, named.place)
        given, clauses = _arguments_and_clauses(syntax)
        if function in ("any", "all"):
            raise Mistake(f"`{function}` goes through a list", place, f"for events, compare count({kind.name} where …)")
        counted = Qualifier(self._counted.setdefault(kind, Binder.of_event(kind)))
        inside = _inside(scope, named.value, counted)
        where = check_condition(clauses["where"].parts[0], inside) if "where" in clauses else TRUE
        arguments = [_ONE if function == "count" and part is named else check(part, inside) for part in given]
        span = self._span(clauses["within"].parts[0], scope) if "within" in clauses else None
        function, value, result = check_aggregate(function, arguments, place)
        value = _as_kept(function, value)
        lower = self._kept if _reads_only(counted.binder, where, value) else self._scanned
        return lower(function, _Covered(counted.binder, takes, where, span, "excluding" in clauses), value, result)

    def _span(self, syntax: Syntax, scope: Scope) -> Span:
        span = fixed_span(check(syntax, scope), syntax.place, "within", self._calendar)
        warn_of_long_span(self._pattern, span, syntax.place, scope)
        return span

    def _kept(self, function: str, covered: _Covered, value: Expr, result: Type) -> Expr:
        counted, takes, where, span, excludes_current = covered
        identity = function, counted, where, value, excludes_current, span
        found = next((other for other in self._pattern.aggregates if other.identity == identity), None)
        if found is None:
            # Without its share or separator, so that a deploy can change those and keep the values.
            binder = Binder(f"{function.partition(' ')[0]} of {counted.label}", {("result",): result})
            keeper = aggregator(function, value.type.kind, span)
            found = Aggregate(binder, counted, takes, where, value, keeper, identity, span, excludes_current)
            self._pattern.aggregates.append(found)
        return found.binder.read("result")

    def _scanned(self, function: str, covered: _Covered, value: Expr, result: Type) -> Expr:
        """It reads what changes from step to step, so the events' fields are kept and gone through each time."""
        counted, where = covered.counted, covered.where
        paths = list(dict.fromkeys(path for e in (where, value) for binder, path in e.fields() if binder is counted))
        fields = Expr("tuple", STRING, tuple(counted.read(*path) for path in paths))
        rows = self._kept("collect", covered._replace(where=TRUE), fields, list_of(STRING).or_null())
        row = local(STRING)

        def from_row(part: Expr) -> Expr | None:
            is_counted = part.op == "field" and part.value[0] is counted
            return operation("item", part.type, row, const(paths.index(part.value[1]), LONG)) if is_counted else None

        values = each(row, value.rewrite(from_row), rows, where.rewrite(from_row))
        return Expr("call", result, (const(function, STRING), const(value.type.kind, STRING), values), fold)


def _arguments_and_clauses(call: Syntax) -> tuple[list[Syntax], dict[str, Syntax]]:
    clauses = {part.kind: part for part in call.parts if part.kind in CLAUSES}
    arguments = [part for part in call.parts if part.kind not in CLAUSES]
    if len(clauses) + len(arguments) < len(call.parts):
        raise Mistake(f"`{call.value}` takes each of `where`, `within` and `excluding` once", call.place)
    return arguments, clauses


def _inside(scope: Scope, type_name: str, counted: Qualifier) -> Scope:
    variables = {name: e for name, e in scope.names.items() if isinstance(e, Expr) and e.op == "local"}
    nodes = {**scope.nodes, type_name: counted}
    return replace(scope, at_hand=counted, bare=counted, names=variables, nodes=nodes, hook=None, spare={})


def _as_kept(function: str, value: Expr) -> Expr:
    if function == "count" and value is not _ONE:
        return Expr("if", LONG.or_null(), (operations.is_null(value), NOTHING, _ONE))
    return apply(pack, BYTES, value) if function == "count_distinct" and not value.type.is_scalar else value


def _reads_only(counted: Binder, *exprs: Expr) -> bool:
    def without_own_fields(part: Expr) -> Expr | None:
        return TRUE if part.op == "field" and part.value[0] is counted else None

    return all(expr.rewrite(without_own_fields).is_fixed for expr in exprs)


def warn_of_long_span(pattern: Pattern, span: Span, place: Place, scope: Scope) -> None:
    expire = pattern.correlation.lifetime.expire if pattern.correlation else NEVER
    if pattern.correlation and (longest := usual_longest(span)) > expire:
        verb = "is" if isinstance(span, int) else "can last"
        cause = f"`within` {verb} {format_duration(longest)}, but a session of {pattern.correlation.name} expires"
        scope.context.problems.warn(f"{cause} after {format_duration(expire)}", place, "raise `expire`")
