"""What DEFINE and MEASURES see of a match so far: FIRST, LAST, PREV, NEXT and aggregates.

Each is a fold over the rows of some variables. Its state holds values, not positions, is None at first, and can be
hashed. So two threads that no condition can tell apart have equal states.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeAlias

from rejoinder.kernel.logs import Log
from rejoinder.kernel.packing import pack, unpack
from rejoinder.model.types import Type
from rejoinder.notations.sql.operators.groups import AggregateCall
from rejoinder.notations.sql.operators.rows import Function, Row

EVENT_ID, HANDLED = -2, -1
SHARED = object()  # in place of a value in which the starts of a cohort differ
Add: TypeAlias = Callable[[Any, Any], Any]
Result: TypeAlias = Callable[[Any], Any]


class Seen:
    """What conditions and measures are worked out on."""

    __slots__ = ("entries", "log", "number", "sample", "signs")

    def __init__(self, log: Log, number: int) -> None:
        # A partition's latest rows, each followed by its event's id and the time at which it was handled.
        self.log, self.entries = log, log.entries
        self.number = number  # of the match
        self.sample: Any = None  # the value that is tried for SHARED
        self.signs: list[Any] | None = None  # meanwhile, how the comparisons with it turn out

    def sampled(self, signs_of: Function, entry: Row, read: Row) -> Row:
        """What a condition reads, with the sample in place of SHARED. Notes how its comparisons turn out."""
        assert self.signs is not None
        read = tuple([self.sample if value is SHARED else value for value in read])
        self.signs.append(signs_of((*entry[:EVENT_ID], *read)))
        return read


class Tracker(NamedTuple):
    variables: frozenset[int]
    value: Function  # of an entry; or, if it `classifies`, of the match's number, the variable's name and the entry
    classifies: bool
    back: int  # the value is that of the row so many before; for NEXT it is below zero
    add: Add
    result: Result
    forgets: bool  # whether a row of its variables replaces the whole state
    deferred: bool = False  # NEXT in a condition: it follows the row's position, since the row may not have come

    def value_at(self, seen: Seen, at: int, variable: str | None) -> Any:
        if self.back:
            at -= self.back
            if self.deferred:
                return seen.log.head + at
            if not 0 <= at < len(seen.entries):
                return None
        return self.value((seen.number, variable, *seen.entries[at]) if self.classifies else seen.entries[at])

    def value_of(self, seen: Seen, position: int | None) -> Any:
        """For one that is `deferred`."""
        if position is None or position - seen.log.head >= len(seen.entries):
            return None
        entry = seen.entries[position - seen.log.head]
        return self.value((seen.number, None, *entry) if self.classifies else entry)

    def following(self, state: Any, seen: Seen, at: int, variable: str | None) -> Any:
        return self.add(state, self.value_at(seen, at, variable))


def shifted_classifier(chosen: Collection[str], back: int, pick: Add, picked: Result) -> tuple[Add, Result]:
    """For PREV or NEXT of CLASSIFIER in a condition. It is given the variable of every row, and picks among the rows
    of the `chosen`. A state is the latest variables and what was picked."""

    def add(state: Any, name: str) -> Any:
        recent, inner = state or ((None,) * abs(back), None)
        row, shifted = (name, recent[0]) if back > 0 else (recent[0], name)
        return (*recent[1:], name), pick(inner, shifted) if row in chosen else inner

    def result(state: Any) -> Any:
        recent, inner = state or ((), None)
        for name in recent if back < 0 else ():  # the rows that these lead to have no variable yet
            inner = pick(inner, None) if name in chosen else inner
        return picked(inner)

    return add, result


def fold(function: str, of: Type, offset: int, distinct: bool) -> tuple[Add, Result]:
    """`offset` is that of FIRST and LAST."""
    if function not in ("first", "last", "array_agg", "collect"):
        accumulator = AggregateCall(function, of, distinct).accumulator(rows_leave=False)
        return _of_values(lambda state, value: accumulator.add(state, value, 1)), accumulator.result
    add, result = _pick(function == "first", offset) if function in ("first", "last") else _collect(distinct)
    if not of.is_scalar:
        add, result = _of_packed(add, result)
    return _of_values(add) if function == "collect" else add, result


def _of_packed(add: Add, result: Result) -> tuple[Add, Result]:
    return lambda state, value: add(state, pack(value)), lambda state: _unpacked(result(state))


def _of_values(add: Add) -> Add:
    return lambda state, value: state if value is None else add(state, value)


def _unpacked(packed: bytes | list[bytes] | None) -> Any:
    return packed and (unpack(packed) if isinstance(packed, bytes) else [unpack(item) for item in packed])


def _pick(first: bool, offset: int) -> tuple[Add, Result]:
    if not first:
        return (
            lambda state, value: (*state[-offset:], value) if state and offset else (value,),
            lambda state: state[0] if state and len(state) > offset else None,
        )

    def add(state: Any, value: Any) -> Any:
        """The state counts the rows passed over, until it is the value in a tuple."""
        return state if type(state) is tuple else (value,) if (state or 0) == offset else (state or 0) + 1

    return add, lambda state: state[0] if type(state) is tuple else None


def _collect(distinct: bool) -> tuple[Add, Result]:
    return (
        lambda state, value: state if distinct and state and value in state else (*(state or ()), value),
        lambda state: state and list(state),
    )
