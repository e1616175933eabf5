"""Checks session aggregates."""

from dataclasses import replace

from rejoinder.expressions import calls, operations
from rejoinder.expressions.aggregates.table import AGGREGATES, fold
from rejoinder.expressions.aggregates.windows import aggregator
from rejoinder.expressions.checker import check, check_condition, counted_type
from rejoinder.expressions.conversions import convert
from rejoinder.expressions.scope import Hook, Record, Scope
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import NOTHING, TRUE, Binder, Expr, apply, const, each, local, operation
from rejoinder.expressions.values import fixed_duration
from rejoinder.kernel.order import NEVER
from rejoinder.kernel.packing import pack
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.times import format_duration
from rejoinder.model.types import BYTES, DURATION, LONG, STRING, EventType, Type, list_of
from rejoinder.notations.rules.patterns.graph import Aggregate, Pattern

_ONE = const(1, LONG)


class Aggregates:
    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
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
        clauses = {part.kind: part.parts[0] for part in syntax.parts if part.kind in ("where", "within")}
        calls.count_arguments(function, syntax.parts[len(clauses) :], 1, 1, place)
        if function in ("any", "all"):
            raise Mistake(f"`{function}` goes through a list", place, f"for events, compare count({kind.name} where …)")
        counted = Record(self._counted.setdefault(kind, Binder.of_event(kind)))
        variables = {name: e for name, e in scope.names.items() if isinstance(e, Expr) and e.op == "local"}
        nodes = {**scope.nodes, named.value: counted}
        inside = replace(scope, at_hand=counted, bare=counted, names=variables, nodes=nodes, hook=None, spare={})
        where = check_condition(clauses["where"], inside) if "where" in clauses else TRUE
        value = _ONE if function == "count" and syntax.parts[0] is named else check(syntax.parts[0], inside)
        span = self._span(clauses["within"], scope) if "within" in clauses else None
        result = AGGREGATES[function].gives(function, value.type, place)
        function = AGGREGATES[function].name
        if function == "count" and value is not _ONE:
            value = Expr("if", LONG.or_null(), (operations.is_null(value), NOTHING, _ONE))
        elif function == "count_distinct" and not value.type.is_scalar:
            value = apply(pack, BYTES, value)
        own = (
            e.rewrite(lambda p: TRUE if p.op == "field" and p.value[0] is counted.binder else None)
            for e in (where, value)
        )
        if all(expr.is_fixed for expr in own):
            return self._kept(function, counted.binder, takes, where, value, span, result)
        return self._scanned(function, counted.binder, takes, where, value, span, result)

    def _span(self, syntax: Syntax, scope: Scope) -> int:
        span = fixed_duration(convert(check(syntax, scope), DURATION, syntax.place), syntax.place, "within")
        warn_of_long_span(self._pattern, span, syntax.place, scope)
        return span

    def _kept(
        self,
        function: str,
        counted: Binder,
        takes: list[EventType],
        where: Expr,
        value: Expr,
        span: int | None,
        result: Type,
    ) -> Expr:
        identity = function, counted, where, value, span
        found = next((other for other in self._pattern.aggregates if other.identity == identity), None)
        if found is None:
            binder = Binder(f"{function} of {counted.label}", {("result",): result})
            keeper = aggregator(function, value.type.kind, span)
            found = Aggregate(binder, counted, takes, where, value, keeper, identity, slides=span is not None)
            self._pattern.aggregates.append(found)
        return found.binder.read("result")

    def _scanned(
        self,
        function: str,
        counted: Binder,
        takes: list[EventType],
        where: Expr,
        value: Expr,
        span: int | None,
        result: Type,
    ) -> Expr:
        """It reads what changes from step to step, so the events' fields are kept and gone through each time."""
        paths = list(dict.fromkeys(path for e in (where, value) for binder, path in e.fields() if binder is counted))
        fields = Expr("tuple", STRING, tuple(counted.read(*path) for path in paths))
        rows, row = self._kept("collect", counted, takes, TRUE, fields, span, list_of(STRING).or_null()), local(STRING)

        def from_row(part: Expr) -> Expr | None:
            is_counted = part.op == "field" and part.value[0] is counted
            return operation("item", part.type, row, const(paths.index(part.value[1]), LONG)) if is_counted else None

        values = each(row, value.rewrite(from_row), rows, where.rewrite(from_row))
        return Expr("call", result, (const(function, STRING), const(value.type.kind, STRING), values), fold)


def warn_of_long_span(pattern: Pattern, span: int, place: Place, scope: Scope) -> None:
    expire = pattern.correlation.lifetime.expire if pattern.correlation else NEVER
    if pattern.correlation and span > expire:
        cause = f"`within` is {format_duration(span)}, but a session of {pattern.correlation.name} expires"
        scope.context.problems.warn(f"{cause} after {format_duration(expire)}", place, "raise `expire`")
