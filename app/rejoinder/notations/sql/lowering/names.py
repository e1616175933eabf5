"""What the names in a SQL expression mean: columns and functions, whatever their case."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rejoinder.expressions import checker
from rejoinder.expressions.aggregates.arguments import Aggregation, check_aggregate
from rejoinder.expressions.aggregates.table import AGGREGATES
from rejoinder.expressions.conversions import convert
from rejoinder.expressions.functions import FUNCTIONS
from rejoinder.expressions.scope import Scope
from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, const
from rejoinder.expressions.values import fixed_duration
from rejoinder.expressions.working_time import CALENDAR_FUNCTIONS, call_with_calendar
from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.types import DURATION, LONG, STRING, Type
from rejoinder.notations.sql.lowering.rows import Column, aggregated, read
from rejoinder.notations.sql.operators.groups import AggregateCall
from rejoinder.notations.sql.parser.special_calls import ZonedName
from rejoinder.notations.sql.parser.tree import SPELLINGS, is_aggregate
from rejoinder.sections.context import Context

OF_GROUPS = list(AGGREGATES)
OF_MATCHES = ("prev", "next", "first", "last", "classifier", "match_number", "array_agg", "collect")
_SURE_OF_ONE_VALUE = ("sum", "avg", "min", "max")  # a group is never empty
RANKS = ("row_number", "rank", "dense_rank")
NAMES = ("name", "quoted")
_UNSUPPORTED = {
    name: hint
    for names, hint in {
        "now time current_timestamp": "ROWTIME is the event's time",
        "tumble hop cumulate session": "write it in FROM, as in TUMBLE(TABLE Stream, DESCRIPTOR(ROWTIME), 1 HOUR)",
        "istream dstream rstream": "put it around the query, as in ISTREAM(SELECT …)",
        "rollup cube grouping": "",
    }.items()
    for name in names.split()
}
_MISPLACED = {
    "over": ("OVER cannot be used here", "it belongs in SELECT or QUALIFY, over a stream without a window in brackets"),
    "star": ("`*` can stand only in SELECT and in COUNT", ""),
    "distinct": ("DISTINCT belongs in an aggregate", ""),
    "months": ("a month has no one length", "it can only be added to a time, or taken from one"),
    **{
        word: (f"{word.upper()} belongs before FIRST, LAST or an aggregate in MEASURES", "")
        for word in ("running", "final")
    },
}


class Names:
    """Checks expressions over rows with these columns. `aliases` are read where no column has the name."""

    def __init__(self, context: Context, columns: Sequence[Column], aliases: Mapping[str, Syntax] | None = None):
        self.context, self.columns, self.aliases = context, columns, dict(aliases or {})
        self.scope = Scope(context, objects=False, hook=lambda syntax, _: self.resolve(syntax))
        self.places: dict[int, Syntax] = {}  # where each column was last read
        self.over: Callable[[Names, Syntax], Expr] | None = None  # where OVER can stand

    def value(self, syntax: Syntax) -> Expr:
        return checker.check(syntax, self.scope)

    def condition(self, syntax: Syntax) -> Expr:
        return checker.check_condition(syntax, self.scope)

    def whole(self, expr: Expr) -> Expr:
        """The last word on a checked expression that is part of no other."""
        return expr

    def duration(self, syntax: Syntax, clause: str, positive: bool = False) -> int:
        span = fixed_duration(convert(self.value(syntax), DURATION, syntax.place), syntax.place, clause)
        if positive and not span:
            raise Mistake(f"{clause} cannot be zero", syntax.place)
        return span

    def resolve(self, syntax: Syntax) -> Expr | None:
        """None leaves the node to the shared checker."""
        parts, place = syntax.parts, syntax.place
        match syntax.kind:
            case "checked":
                expr: Expr = syntax.value
                return expr
            case "name" | "quoted":
                return self._name(syntax)
            case "member":
                if parts[0].kind in NAMES and self.qualifies(parts[0].value):
                    return self.column(syntax, parts[0].value.casefold())
                return self._member(syntax)
            case "index" if parts[0].kind in NAMES and parts[0].value not in self.context.objects:
                return self._index(syntax)
            case "call":
                return self.call(syntax)
            case "over" if self.over:
                return self.over(self, syntax)
        if syntax.kind in _MISPLACED:
            raise Mistake(_MISPLACED[syntax.kind][0], place, _MISPLACED[syntax.kind][1])
        return None

    def qualifies(self, name: str) -> bool:
        """Whether this is the name of an entry of FROM."""
        return any(column.is_of(name) for column in self.columns)

    def qualifiers(self) -> list[str]:
        return [column.table for column in self.columns if column.table]

    def find(self, name: str, table: str | None) -> list[int]:
        """An exact spelling wins among the columns of one table."""
        columns = self.columns
        found = [at for at, c in enumerate(columns) if c.name.casefold() == name.casefold() and c.is_of(table)]
        exact = [at for at in found if columns[at].name == name]
        return (exact[-1:] or found) if len({columns[at].table for at in found}) == 1 else found

    def column(self, syntax: Syntax, table: str | None) -> Expr:
        name, found = syntax.value, self.find(syntax.value, table)
        if not found:
            known = [column.name for column in self.columns if column.name and column.is_of(table)]
            hint = f"did you mean `${name}`?" if name in self.context.params else nearest(name, known)
            if not hint.startswith("did") and name.isupper() and not table:
                hint = f"a text needs single quotes, as in '{name}'; otherwise {hint}"
            raise Mistake(f"there is no column `{name}`", syntax.place, hint)
        if len(found) > 1 and not self.are_same(found):
            choices = " or ".join(f"{self.columns[at].table}.{self.columns[at].name}" for at in found)
            raise Mistake(f"more than one column is named `{name}`", syntax.place, f"write {choices}")
        self.places[found[0]] = syntax
        return read(found[0], self.columns[found[0]].type)

    def are_same(self, positions: list[int]) -> bool:
        """Whether USING has made one column of these."""
        return sum(not self.columns[at].merged for at in positions) == 1

    def _name(self, syntax: Syntax) -> Expr:
        name = syntax.value
        if self.find(name, None):
            return self.column(syntax, None)
        if aliased := self.aliases.pop(name.casefold(), None):
            try:
                return self.value(aliased)
            finally:
                self.aliases[name.casefold()] = aliased
        if syntax.kind == "quoted":
            message = f'there is no column "{name}", so this is read as a text'
            self.context.problems.warn(message, syntax.place, f"write '{name}'")
            return const(name, STRING)
        return self.column(syntax, None)

    def _index(self, syntax: Syntax) -> Expr:
        owner, *indexes = syntax.parts
        if owner.value.upper() == "ARRAY" and not self.find(owner.value, None):
            return self.value(Syntax("list", syntax.place, None, tuple(indexes)))
        return self.value(replace(syntax, parts=(Syntax("checked", syntax.place, self.value(owner)), *indexes)))

    def _member(self, syntax: Syntax) -> Expr | None:
        first, name = syntax.parts[0], syntax.value
        if first.kind in NAMES and not self.find(first.value, None):
            records = [column.name for column in self.columns if not column.type.is_scalar]
            hint = nearest(first.value, [*self.qualifiers(), *records])
            raise Mistake(f"there is no stream, variable or column `{first.value}` here", first.place, hint)
        owner = self.value(first)
        spellings = owner.type.record.attributes if owner.type.record else {}
        if name not in spellings:
            name = next((spelling for spelling in spellings if spelling.casefold() == name.casefold()), name)
        return checker.member(owner, name, syntax.place)

    def call(self, syntax: Syntax) -> Expr:
        name, place = syntax.value, syntax.place
        if name in (*RANKS, "lag", "lead"):
            raise Mistake(f"{name.upper()} needs OVER", place, "write OVER (PARTITION BY … ORDER BY ROWTIME) after it")
        if is_aggregate(syntax):
            hint = "it belongs in SELECT or HAVING, and not inside another"
            raise Mistake(f"the aggregate {name.upper()} cannot be used here", place, hint)
        if name in OF_MATCHES:
            raise Mistake(f"{name.upper()} is supported only in MEASURES and DEFINE", place)
        if name in _UNSUPPORTED:
            raise Mistake(f"{name.upper()} is not supported", place, _UNSUPPORTED[name])
        if name in CALENDAR_FUNCTIONS:
            return call_with_calendar(syntax, self.scope, self.value)
        if not (function := FUNCTIONS.get(name) or self.context.functions.get(name)):
            known = map(
                str.upper, [*FUNCTIONS, *self.context.functions, *CALENDAR_FUNCTIONS, *OF_MATCHES, *RANKS, "lag"]
            )
            raise Mistake(f"there is no function `{name}`", place, nearest(name, known))
        zone = name.zone if isinstance(name, ZonedName) else "UTC"
        return function.call(str(name), [self.value(part) for part in syntax.parts], place, zone)

    def aggregate(self, call: Syntax) -> tuple[AggregateCall, Expr, Type]:
        """The aggregate, its argument over these columns, and its result's type if it has any value to go by."""
        name, parts = SPELLINGS.get(call.value, call.value), list(call.parts)
        distinct = bool(parts) and parts[0].kind == "distinct"
        if distinct and AGGREGATES[name].second == "key":
            raise Mistake(f"{name.upper()} takes no DISTINCT", call.place)
        if distinct:
            parts[0] = parts[0].parts[0]
        arguments = [const(1, LONG) if (part.kind, name) == ("star", "count") else self.value(part) for part in parts]
        checked = check_aggregate(name, arguments, call.place, call.value.upper())
        return (
            AggregateCall(checked.function, checked.value.type, distinct),
            aggregated(checked.value),
            _result(checked),
        )


def _result(checked: Aggregation) -> Type:
    result, of = checked.result, checked.value.type
    if checked.function not in _SURE_OF_ONE_VALUE:
        return result
    result = result.required()
    if checked.function == "sum" and of.kind == "decimal" and of.precision:
        result = replace(of.required(), precision=max(of.precision, 38))
    # Infinities are skipped, and a sum of doubles can overflow.
    return result.or_null(of.optional or of.kind in ("float", "double"))
