"""OVER. Each call stands for a column that an operator adds to the rows, before SELECT works out its items."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rejoinder.expressions.syntax import Syntax
from rejoinder.expressions.tree import Expr, conjuncts, const
from rejoinder.model.problems import Mistake
from rejoinder.model.times import format_duration
from rejoinder.model.types import LONG
from rejoinder.notations.sql.lowering.names import NAMES, RANKS, Names
from rejoinder.notations.sql.lowering.parts import Producer, Stream
from rejoinder.notations.sql.lowering.rows import Column, position_of, read, reads
from rejoinder.notations.sql.lowering.standard.groups import argument_of, slot_name
from rejoinder.notations.sql.lowering.standard.over_calls import OverCall, check_over
from rejoinder.notations.sql.lowering.standard.ranks import ranked
from rejoinder.notations.sql.lowering.standard.sites import (
    Site,
    call_label,
    describe,
    labelled,
    meaning,
    need_lasting_rows,
    produced,
)
from rejoinder.notations.sql.migration import QueryState, SavedTable
from rejoinder.notations.sql.operators.groups import AggregateCall
from rejoinder.notations.sql.operators.standard.keyed import table_of
from rejoinder.notations.sql.operators.standard.over import Lag, OverPartitions, OverPlan, RowNumber
from rejoinder.notations.sql.operators.standard.totals import Total
from rejoinder.planner.past import Past
from rejoinder.sections.context import Context

Limits = Mapping[str, int]  # the greatest rank that is wanted, by the folded name of its column
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}


class OverCalls:
    """Those of one SELECT."""

    def __init__(self) -> None:
        self._calls: list[OverCall] = []
        self._limits: dict[int, int] = {}  # by the numbers of the calls, as are the positions of their columns
        self._positions: dict[int, int] = {}

    def check(self, names: Names, syntax: Syntax) -> Expr:
        """Gives a stand-in, which `resolved` replaces."""
        names.over = None
        try:
            call = check_over(names, syntax)
        finally:
            names.over = self.check
        if call not in self._calls:
            self._calls.append(call)
        return Expr("local", call.type, value=("over", self._calls.index(call)))

    def limit(self, expr: Expr, most: int) -> None:
        """Says that no row is wanted in which the expression is greater."""
        if (number := _number_of(expr)) is not None and self._calls[number].function in RANKS:
            self._limits[number] = min(most, self._limits.get(number, most))

    def limit_by(self, condition: Expr) -> None:
        for test in (test for test in conjuncts(condition) if test.op in _MIRRORED):
            left, right = test.args
            for value, most in ((left, _most(test.op, right)), (right, _most(_MIRRORED[test.op], left))):
                if most is not None:
                    self.limit(value, most)

    def add_to(self, site: Site, stream: Stream, shift: int) -> Stream:
        """`shift` says how much further on the stream has the columns that the calls read."""
        calls = dict(enumerate(call.shifted(shift) for call in self._calls))
        alike: dict[object, list[int]] = defaultdict(list)
        for number, call in calls.items():
            if _is_in_order_of_time(call, stream):
                alike[repr((call.partition_by, call.counts_rows, call.span))].append(number)
        for numbers in alike.values():
            self._positions |= {number: at for at, number in enumerate(numbers, len(stream.columns))}
            stream = _in_order_of_time(site, stream, [calls.pop(number) for number in numbers])
        if len(calls) > 1 and self._limits.keys() & calls:
            raise Mistake(
                "the top rows can go by only one rank", calls[max(calls)].place, "put the other in a subquery"
            )
        for number, call in calls.items():
            self._positions[number] = len(stream.columns)
            stream = ranked(site, stream, call, self._limits.get(number))
        return stream

    def resolved(self, expr: Expr) -> Expr:
        def column(part: Expr) -> Expr | None:
            number = _number_of(part)
            return None if number is None else read(self._positions[number], part.type, self._calls[number].function)

        return expr.rewrite(column)


def _number_of(expr: Expr) -> int | None:
    return expr.value[1] if expr.op == "local" and isinstance(expr.value, tuple) else None


def limits_on(context: Context, where: Syntax | None, label: str) -> Limits:
    """What a condition such as `place <= 3` says of the columns of one entry of FROM."""
    limits: dict[str, int] = {}
    for symbol, value, bound in _comparisons(where) if where else ():
        is_ours = value.kind == "member" and str(value.parts[0].value).casefold() == label.casefold()
        if (is_ours or value.kind in NAMES) and bound.kind in ("literal", "input"):
            known = context.params.get(bound.value) if bound.kind == "input" else Names(context, ()).value(bound)
            if known and (most := _most(symbol, known)) is not None:
                limits[value.value.casefold()] = min(most, limits.get(value.value.casefold(), most))
    return limits


def _comparisons(condition: Syntax) -> Iterator[tuple[str, Syntax, Syntax]]:
    """Those that must hold, each from both of its sides."""
    if condition.kind == "and":
        for part in condition.parts:
            yield from _comparisons(part)
    elif condition.kind == "binary" and condition.value in _MIRRORED:
        left, right = condition.parts
        yield from ((condition.value, left, right), (_MIRRORED[condition.value], right, left))


def _most(symbol: str, bound: Expr) -> int | None:
    if symbol not in ("<", "<=", "==") or bound.op != "const" or type(bound.value) is not int:
        return None
    return max(bound.value - 1 if symbol == "<" else bound.value, 1)


def _is_in_order_of_time(call: OverCall, stream: Stream) -> bool:
    """Raises Mistake for a call that has to be, and is not."""
    position = position_of(call.order_by[0])
    by_time = position is not None and stream.columns[position].is_time and not call.directions[0].descending
    by_time = by_time and not call.order_by[1:]
    if call.worked_out is None:
        in_windows = any(stream.columns[at].timing for key in call.partition_by if (at := position_of(key)) is not None)
        return by_time and call.function == "row_number" and not in_windows
    need_lasting_rows(stream, call.function.upper(), call.place)
    if not by_time:
        hint = "write ORDER BY ROWTIME, or the attribute that the `time` of its type or source names"
        raise Mistake(f"{call.function.upper()} goes through a stream in the order of its time only", call.place, hint)
    return True


def _in_order_of_time(site: Site, stream: Stream, alike: Sequence[OverCall]) -> Stream:
    first, owner, columns = alike[0], site.new_id("over"), stream.columns
    duration = None if first.counts_rows else first.span
    keep = site.settings.ttl if duration is None else duration
    if keep is None and first.partition_by:
        site.warn_if_unbounded("OVER", first.place)
    ways, arguments, slots = zip(*(_way(call, columns) for call in alike), strict=True)
    plan = OverPlan(ways, first.counts_rows, first.span, keep)
    kept = "the aggregates and earlier values" if first.span is None else f"the values of {first.span + 1} rows"
    needs = [[meaning(key, columns) for key in first.partition_by], first.counts_rows, first.span is None]
    producer = Producer(
        owner,
        (site.feed(stream, first.partition_by, [*reads(columns), *arguments]),),
        lambda post: [OverPartitions(plan, post).take],
        describe(first.partition_by, columns),
        site.idle_bound(kept) if duration is None else f"the values of {format_duration(duration)}",
        QueryState(needs, [SavedTable(table_of(owner), (), 0, slots)], Past(keep, duration is not None, [first.span])),
        shown=labelled((call_label(call.function, call.argument, columns), call.type) for call in alike),
    )
    return produced(producer, [*columns, *(Column(call.function, call.type, starred=False) for call in alike)])


def _way(call: OverCall, columns: Sequence[Column]) -> tuple[Total | Lag | RowNumber, Expr, str]:
    """How it is worked out, from which value, and the name of its state."""
    how = call.worked_out
    if isinstance(how, AggregateCall):
        return Total(how, call.span), argument_of(how, call.argument), slot_name(how, call.argument, columns)
    if isinstance(how, Lag):
        return how, call.argument, f"lag {how.offset} {meaning(call.argument.args[0], columns)}"
    return RowNumber(), const(0, LONG), "row_number"
