"""Rows, and what happens to each on its own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from rejoinder.expressions.tree import Expr
from rejoinder.model.types import FIRST_ATTRIBUTE, TIME, Event
from rejoinder.notations.sql.operators.faults import Faults

Row: TypeAlias = tuple[Any, ...]  # a stream's row begins with its ROWTIME
Columns: TypeAlias = tuple[tuple[str, Any], ...]  # each one's name with its type, and its default
LOG = 1  # where the table of a window or of matches has its log of rows
Function: TypeAlias = Callable[[Row], Any]  # generated; it gives None where it cannot be worked out
Changes: TypeAlias = list[tuple[Row, int, Any]]  # rows, how many times each entered (below zero: left), and its Why


class RowStep(NamedTuple):
    """Keeps the rows for which `function` holds, or else replaces each with what it gives."""

    function: Function
    filters: bool
    faults: Faults  # where `function` notes what it cannot work out
    expr: Expr  # what `function` gives


def through(steps: Sequence[RowStep], row: Row) -> Row | None:
    for function, filters, _, _ in steps:
        result = function(row)
        if result is None or result is False:
            return None
        if not filters:
            row = result
    return row


class Reading(NamedTuple):
    """How events become a stream's rows."""

    attributes: int  # a subtype has more
    steps: tuple[RowStep, ...]

    def row(self, event: Event) -> Row | None:
        row = event[TIME], *event[FIRST_ATTRIBUTE : FIRST_ATTRIBUTE + self.attributes]
        return through(self.steps, row) if self.steps else row
