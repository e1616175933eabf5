"""Generates the one function that takes a stream's rows through its steps, and sends them to the next operator.

A column that a step only copies costs nothing, and no row is built before the one that is sent.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rejoinder.expressions.code import Generated, Unit, tuple_of
from rejoinder.expressions.emitter import Emitter
from rejoinder.expressions.listing import index
from rejoinder.expressions.tree import Expr
from rejoinder.kernel.late_ids import LateId
from rejoinder.kernel.order import consequence, ordinal
from rejoinder.model.types import FIRST_ATTRIBUTE, ID
from rejoinder.notations.sql.lowering.parts import Stream
from rejoinder.notations.sql.lowering.rows import ROW, Code
from rejoinder.notations.sql.operators.standard.flow import Link
from rejoinder.notations.sql.operators.standard.sieves import Sieve, no_sieve


class Sifting(NamedTuple):
    """Says that only the best rows of each partition count, if they come before it is `due`."""

    partition: Sequence[Expr]
    due: Expr
    value: Expr
    descending: bool
    limit: int


def sender(
    code: Code, stream: Stream, key: Sequence[Expr], values: Sequence[Expr] | None, sifting: Sifting | None
) -> Generated:
    """Bound to a `Link`, it is an `Outlet` of the stream's producer, or else a handler of its events."""
    writer = _SenderWriter(code, stream, key, values)
    generated = writer.of_changes() if stream.producer else writer.of_events(sifting)
    code.list_in_place_of(stream.steps, generated)
    return generated


class _SenderWriter:
    def __init__(self, code: Code, stream: Stream, key: Sequence[Expr], values: Sequence[Expr] | None) -> None:
        self._code, self._stream, self._key, self._values = code, stream, key, values
        self._unit = unit = Unit(code.place)
        self._publish = unit.wire("publish", lambda link: link.publish)
        self._kind = unit.wire("kind", lambda link: link.kind)
        self._columns: list[str] | None = None  # the source of each, or None while `row` holds them

    def of_events(self, sifting: Sifting | None) -> Generated:
        unit, names = self._unit, self._stream.kind.attributes
        self._columns = ["time", *(f"event[{index(at, name)}]" for at, name in enumerate(names, FIRST_ATTRIBUTE))]
        element = unit.wire("element", lambda link: link.rank + ordinal(0))
        from_root = unit.wire("from_root", lambda link: consequence(b"", link.rank + ordinal(0)))
        with unit.block("def enter(item, event)"):
            unit.line("time = now = item[0]", f"cause = event[{index(ID, 'event id')}]")
            with unit.block(f"if cause.__class__ is {unit.use(LateId)}"):
                unit.line("time -= cause.lag")
            with unit.block("try"):
                self._take_steps("return")
                if sifting:
                    self._sift(sifting)
                self._key_and_row()
            with unit.block("except Exception as why"):
                unit.line(f"{unit.wire('fail', lambda link: link.results.fail)}(item, cause, why)", "return")
            unit.line(f"path = {unit.use(consequence)}(item[3], {element}) if item[3] else {from_root}")
            unit.line(f"carried = {self._kind}, now, cause, key, sent, (cause,), 1")
            unit.line(f"{self._publish}(now, item[1], item[2], path, carried, None)")
        return unit.finish("enter")

    def of_changes(self) -> Generated:
        unit = self._unit
        with (
            unit.block("def send(item, cause, own_key, changes)"),
            unit.block("for place, (row, times, causes) in enumerate(changes)"),
        ):
            with unit.block("try"):
                self._take_steps("continue")
                self._key_and_row()
            with unit.block("except Exception as why"):
                unit.line(f"{unit.constant(self._code.faults.note, 'note')}(why, row)", "continue")
            element = f"{unit.wire('rank', lambda link: link.rank)} + {unit.use(ordinal)}(place)"
            unit.line(f"path = {unit.use(consequence)}(item[3], {element})")
            unit.line(f"carried = {self._kind}, item[0], cause, key, sent, causes, times")
            unit.line(f"{self._publish}(item[0], item[1], item[2], path, carried, None)")
        return unit.finish("send")

    def _emitter(self) -> Emitter:
        columns = self._columns
        return Emitter(self._unit, {ROW: lambda path: columns[int(path[0])] if columns else f"row[{path[0]}]"})

    def _take_steps(self, leave: str) -> None:
        for step in self._stream.steps:
            if step.filters:
                with self._unit.block(f"if not {self._emitter().holds(step.expr)}"):
                    self._unit.line(leave)
            else:
                self._columns = list(map(self._column, step.expr.args))

    def _column(self, expr: Expr) -> str:
        """It is worked out even if nothing reads it, since it may fail."""
        source = self._emitter().value(expr)
        if expr.op in ("field", "const"):
            return source
        name = self._unit.name("column")
        self._unit.line(f"{name} = {source}")
        return name

    def _sift(self, sifting: Sifting) -> None:
        def sieve(link: Link) -> Callable[[object, object], bool]:
            return Sieve(sifting.limit, sifting.descending).is_beaten if link.optimising else no_sieve

        unit, value = self._unit, self._emitter().value
        arguments = f"{tuple_of(list(map(value, sifting.partition)))}, {value(sifting.value)}"
        with unit.block(f"if now < {value(sifting.due)} and {unit.wire('is_beaten', sieve)}({arguments})"):
            unit.line("return")

    def _key_and_row(self) -> None:
        value = self._emitter().value
        key = list(map(value, self._key))
        self._unit.line(f"key = {key[0] if len(key) == 1 else tuple_of(key)}")
        columns = self._columns if self._values is None else list(map(value, self._values))
        self._unit.line(f"sent = {'row' if columns is None else tuple_of(columns)}")
