"""One place in a query, and how an operator is added there."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b

from rejoinder.expressions.tree import Expr, const, operation
from rejoinder.kernel.state import OperatorId
from rejoinder.model.problems import Mistake, Place
from rejoinder.model.times import format_duration
from rejoinder.model.types import DURATION, STRING, TIMESTAMP, Type
from rejoinder.notations.sql.lowering.parts import Feed, Producer, Stream
from rejoinder.notations.sql.lowering.rows import Code, Column, position_of, stored_key
from rejoinder.notations.sql.lowering.standard.senders import Sifting, sender
from rejoinder.notations.sql.migration import SavedTable
from rejoinder.notations.sql.operators.standard.keyed import table_of
from rejoinder.notations.sql.parser.tree import TTL, QuerySettings
from rejoinder.planner.carrying import fingerprint
from rejoinder.planner.operators import ANY, KEY, ONE
from rejoinder.planner.past import Past
from rejoinder.sections.context import Context

SET_TTL = f"write SET '{TTL}' = '1 d'; before the query"


@dataclass(frozen=True)
class Site:
    context: Context
    code: Code
    path: str  # the statement's name, and those of the entries of FROM that lead here
    settings: QuerySettings
    events_of: Callable[[str, Stream, Code], Stream]
    _taken: Counter[tuple[str, str]] = field(default_factory=Counter)

    def inside(self, label: str) -> "Site":
        return replace(self, path=f"{self.path}/{label}")

    def new_id(self, part: str) -> OperatorId:
        self._taken[self.path, part] += 1
        number = self._taken[self.path, part]
        return OperatorId("query", self.path, part if number == 1 else f"{part} {number}")

    def plain(self, stream: Stream) -> Stream:
        """As the events of a type, which windows in brackets and row patterns need."""
        stream = stream.visible(self.code)
        return self._as_events(stream) if stream.producer else stream

    def _as_events(self, stream: Stream) -> Stream:
        return self.events_of(f"{self.path}/{self.new_id('rows').part}", stream, self.code)

    def feed(
        self,
        stream: Stream,
        key: Sequence[Expr] | None,
        values: Sequence[Expr] | None = None,
        sifting: Sifting | None = None,
    ) -> Feed:
        """The operator gets `values` in place of each row, if they are given. Without a key it keeps nothing."""
        route = ANY if key is None else KEY if key else ONE
        return self.routed(stream, route, [stored_key(part) for part in key or ()], values, sifting)

    def routed(
        self,
        stream: Stream,
        route: str,
        key: Sequence[Expr],
        values: Sequence[Expr] | None = None,
        sifting: Sifting | None = None,
    ) -> Feed:
        """As `feed`, for a key that is already as it is stored."""
        stream = self._as_events(stream) if stream.matching else stream
        return Feed(stream, sender(self.code, stream, key, values, sifting), route)

    def idle_bound(self, kept: str) -> str:
        ttl = self.settings.ttl
        return f"{kept}, until {format_duration(ttl)} after the key's last row" if ttl else f"{kept}, for every key"

    def warn_if_unbounded(self, what: str, place: Place) -> None:
        if self.settings.ttl is None:
            message = f"nothing bounds the state of this {what}: it keeps something for every key that it has seen"
            self.context.problems.warn(message, place, f"to forget idle keys, {SET_TTL}")


def produced(producer: Producer, columns: Iterable[Column], updating: bool = False) -> Stream:
    columns = tuple(replace(column, attribute=None) for column in columns)
    return Stream(producer.feeds[0].stream.kind, (), columns, producer=producer, updating=updating)


def need_lasting_rows(stream: Stream, what: str, place: Place) -> None:
    if stream.updating:
        hint = "put ISTREAM(…) around its query, or group its rows by a window"
        raise Mistake(f"{what} needs rows that stay, but these can be taken back", place, hint)


def untimed(columns: Iterable[Column]) -> list[Column]:
    return [replace(column, timing=None) for column in columns]


def timed_among(exprs: Sequence[Expr], columns: Sequence[Column]) -> dict[int, Column]:
    """Those that are columns whose rows come in bounded time, by their places among the expressions."""
    found = {index: columns[at] for index, expr in enumerate(exprs) if (at := position_of(expr)) is not None}
    return {index: column for index, column in found.items() if column.timing and column.type == TIMESTAMP}


def past_of_windows(timed: dict[int, Column]) -> Past:
    """For what is kept until the last row with these values can have come. An end does not tell a window's length."""
    timings = (column.timing for column in timed.values())
    delays = [timing.delay for timing in timings if timing and timing.edge not in ("end", "last")]
    return Past(min(delays, default=None), slides=True)


def last_arrival(exprs: Sequence[Expr], timed: dict[int, Column]) -> Expr:
    """When the last row with these values can come."""
    times = [
        operation("+", TIMESTAMP, exprs[index], const(column.timing.delay, DURATION))
        for index, column in timed.items()
        if column.timing
    ]
    return Expr("apply", TIMESTAMP, tuple(times), min) if times[1:] else times[0]


def once_ended(column: Column, timed: dict[int, Column]) -> Column:
    """One of the `timed` columns, in rows that are sent when their window ends."""
    assert column.timing
    by_windows = all(other.timing and other.timing.edge for other in timed.values())
    in_order = len(timed) == 1 or (by_windows and column.timing.edge != "first")
    return replace(column, timing=column.timing._replace(in_order=in_order))


def describe(exprs: Sequence[Expr], columns: Sequence[Column]) -> str:
    names = (columns[at].name for expr in exprs for part in expr.walk() if (at := position_of(part)) is not None)
    return ", ".join(dict.fromkeys(filter(None, names)))


def labelled(values: Iterable[tuple[str, Type]]) -> dict[str, Type]:
    """A label that comes again gets a number."""
    shown, taken = {}, Counter[str]()
    for label, kind in values:
        taken[label] += 1
        shown[label if taken[label] == 1 else f"{label} #{taken[label]}"] = kind
    return shown


def call_label(function: str, argument: Expr, columns: Sequence[Column]) -> str:
    return f"{function}({describe([argument], columns) or '*' * (function == 'count')})"


def meaning(expr: Expr, columns: Sequence[Column]) -> str:
    """The same in every version in which the expression works out the same from columns of the same names."""

    def by_name(part: Expr) -> Expr | None:
        at = position_of(part)
        return None if at is None else const(f"{columns[at].name}: {part.type.kind}", STRING)

    digest = blake2b(repr(fingerprint(expr.rewrite(by_name))).encode(), digest_size=6).hexdigest()
    return f"{describe([expr], columns)} {digest}"


def saved_rows(owner: OperatorId, number: int, columns: Sequence[Column], first: int) -> tuple[SavedTable, list[str]]:
    """A table whose logs hold whole rows, and the columns that those cannot do without."""
    names = [f"{column.table}.{column.name}: {column.type}" for column in columns]
    layout = tuple((name, column.default) for name, column in zip(names, columns, strict=True))
    needed = (name for name, c in zip(names, columns, strict=True) if not c.type.optional and c.default is None)
    return SavedTable(table_of(owner, number), layout, first), sorted(needed)
