"""The columns of rows, and generated functions of one row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rejoinder.expressions.code import Generated, Unit
from rejoinder.expressions.emitter import Emitter
from rejoinder.expressions.primitives import finite, frozen
from rejoinder.expressions.tree import Binder, Expr, apply, operation
from rejoinder.model.problems import Place
from rejoinder.model.types import STRING, TIMESTAMP, Type
from rejoinder.notations.sql.operators.faults import Faults
from rejoinder.notations.sql.operators.rows import Function, RowStep

ROW = Binder("row")  # its fields are positions
REAL = ("float", "double")


class Timing(NamedTuple):
    """How a column of times follows the time of the steps in which its rows come."""

    delay: int = 0  # a row comes at most so long after its value
    in_order: bool = True  # it comes exactly so long after it, unless it is late
    edge: str = ""  # of a window: its `start`, its `end` or its `last` instant; `first` is a start that ends share


@dataclass(frozen=True)
class Column:
    name: str  # empty if it cannot be read
    type: Type
    starred: bool = True  # whether `*` includes it
    attribute: str | None = None  # in a stream: the attribute of the event that it copies
    table: str = ""  # the name before the dot
    timing: Timing | None = None
    default: Any = None  # for rows that were saved before it was added
    merged: bool = False  # whether USING has made it one with an earlier column
    passed: bool = False  # whether a `*` left it out, and it is there only for the query around to name

    @property
    def is_time(self) -> bool:
        return self.timing is not None and self.timing.in_order

    def is_of(self, table: str | None) -> bool:
        return table is None or table.casefold() == self.table.casefold()


ROWTIME = Column("ROWTIME", TIMESTAMP, starred=False, timing=Timing())


def with_rowtime(columns: Sequence[Column]) -> tuple[Column, ...]:
    """A stream's columns. An attribute of that name hides ROWTIME."""
    hidden = any(column.name.upper() == ROWTIME.name for column in columns)
    return replace(ROWTIME, name="") if hidden else ROWTIME, *columns


def read(position: int, kind: Type, name: str = "") -> Expr:
    return Expr("field", kind, value=(ROW, (position,)), text=name)


def reads(columns: Sequence[Column]) -> list[Expr]:
    return [read(at, column.type, column.name) for at, column in enumerate(columns)]


def position_of(expr: Expr) -> int | None:
    """Of the column that the expression is, if it is nothing else."""
    return expr.value[1][0] if expr.op == "field" else None


def positions_in(expr: Expr) -> set[int]:
    return {part.value[1][0] for part in expr.walk() if part.op == "field"}


def moved(expr: Expr, new_position: Callable[[int], int]) -> Expr:
    if (position := position_of(expr)) is not None:
        return read(new_position(position), expr.type, expr.text)
    return replace(expr, args=tuple(moved(argument, new_position) for argument in expr.args))


def hashable(expr: Expr) -> Expr:
    """Equal values of the result are one key of a dictionary."""
    if expr.type.kind in REAL and expr.op == "field":
        return operation("self_equal", expr.type, expr)
    return expr if expr.type.is_scalar and expr.type.kind not in REAL else apply(frozen, expr.type, expr)


def stored_key(expr: Expr) -> Expr:
    """Equal values of the result also pack alike."""
    return expr if is_exact(expr.type) else apply(frozen, expr.type, expr)


def is_exact(kind: Type) -> bool:
    return kind.is_scalar and kind.kind not in (*REAL, "decimal")


def aggregated(expr: Expr) -> Expr:
    """Aggregates skip infinities, as they skip nulls."""
    return apply(finite, expr.type.or_null(), expr) if expr.type.kind in REAL else expr


class Code:
    """Generates the functions of one query."""

    def __init__(self, place: Place) -> None:
        self.place, self.faults = place, Faults()
        self.generated: list[Generated | str] = []
        self._sources: dict[Function, Generated] = {}

    def value(self, expr: Expr, purpose: str, is_condition: bool = False) -> Function:
        unit = Unit(self.place)
        names = {at: part.text for part in expr.walk() if (at := position_of(part)) is not None and part.text}
        unit.name_positions("row", names)
        emitter = Emitter(unit, {ROW: lambda path: f"row[{path[0]}]"})
        with unit.block(f"def {purpose}(row)"):
            with unit.block("try"):
                unit.line(f"return {emitter.holds(expr) if is_condition else emitter.value(expr)}")
            with unit.block("except Exception as why"):
                unit.line(f"{unit.constant(self.faults.note, 'note')}(why, row)")
        generated = unit.finish(purpose)
        self.generated.append(generated)
        function: Function = generated.bind()
        self._sources[function] = generated
        return function

    def list_in_place_of(self, steps: Sequence[RowStep], generated: Generated) -> None:
        """For code that has taken these steps in."""
        replaced = {id(self._sources.get(step.function)) for step in steps}
        self.generated = [*(other for other in self.generated if id(other) not in replaced), generated]

    def take_listing(self) -> list[Generated | str]:
        """For the first of the query's operators that asks."""
        generated, self.generated = self.generated, []
        return generated

    def show(self, text: str) -> None:
        """Adds a comment to what `plan` prints. It is never compiled."""
        self.generated.append("".join(f"# {line}\n" for line in text.splitlines()))

    def values(self, exprs: Sequence[Expr], purpose: str) -> Function:
        return self.value(Expr("tuple", STRING, tuple(exprs)), purpose)

    def keep(self, condition: Expr) -> RowStep:
        return RowStep(self.value(condition, "where", is_condition=True), True, self.faults, condition)

    def select(self, exprs: Sequence[Expr]) -> RowStep:
        row = Expr("tuple", STRING, tuple(exprs))
        return RowStep(self.value(row, "select"), False, self.faults, row)

    def identity(self, types: Sequence[Type]) -> Function | None:
        """What to hash in place of rows of these types, unless they will do themselves."""
        parts = [hashable(read(position, kind)) for position, kind in enumerate(types)]
        return None if all(part.op == "field" for part in parts) else self.values(parts, "identity")
